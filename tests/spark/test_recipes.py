import re

import pandas as pd
import pytest
import yaml

from tests.support.processes import ROOT

PAGE = (ROOT / "docs/reference/inputs.md").read_text(encoding="utf-8")
RECIPES = re.findall(r"```yaml\n(source:.*?)```", PAGE, re.DOTALL)
FLAGS, FAILURES = [1, 1, 0, 0, 0], [1, 0, 1, 0, 0]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The same five items in every shape: one each of tp, fp and fn, and two tn."""
    folder = tmp_path_factory.mktemp("recipes")
    plain = pd.DataFrame({"prediction": FLAGS, "label": FAILURES})
    words = plain.replace({1: "fail", 0: "pass"}).set_axis(["verdict", "human"], axis=1)
    words = words.assign(item=range(5), check="facts", language="en")
    pd.concat(words.assign(judge=name) for name in ("old", "new")).to_parquet(
        folder / "verdicts.parquet"
    )
    labels = words[["item", "check", "human"]]
    labels.to_excel(folder / "labels.xlsx", index=False)
    votes = [
        labels.assign(labelled_on="2026-02-01"),
        labels.assign(human="pass", labelled_on="2026-01-31"),
    ]
    pd.concat(votes).to_csv(folder / "votes.csv", index=False)
    # Only the last run is wrong throughout.
    contrary = words.assign(verdict=words["verdict"].map({"fail": "pass", "pass": "fail"}))
    runs = [words.assign(run=1), words.assign(run=2), contrary.assign(run=3)]
    pd.concat(runs)[["item", "run", "verdict"]].to_csv(folder / "runs.csv", index=False)
    judges = dict.fromkeys(["first", "second", "third"], words["verdict"])
    pd.DataFrame(judges | {"human": words["human"]}).to_csv(folder / "panel.csv", index=False)
    good = 1 - plain
    wide = {"Rouge 1": good["prediction"] / 2, "gpt-4.1": good["prediction"] + 2}
    wide |= dict.fromkeys(["facts", "grammar"], good["label"])
    pd.DataFrame(wide).to_csv(folder / "wide.csv", index=False)
    tagged = plain.assign(categories=[["facts"] * failure for failure in FAILURES])
    tagged.to_json(folder / "tagged.jsonl", orient="records", lines=True)
    splits = [plain.assign(split="golden"), plain.assign(split="live", label=0)]
    pd.concat(splits).to_csv(folder / "splits.csv", index=False)
    return folder


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.split()[1])
def test_a_recipe_reads_its_shape(evaluate, totals, files, monkeypatch, recipe):
    monkeypatch.chdir(files)
    result = evaluate(**yaml.safe_load(recipe))
    assert set(totals(result, "model", "failure_type").values()) == {(1, 1, 1, 2)}
    assert set(result.metrics["n_rows"]) == {5}


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_a_panel_follows_the_majority_of_those_who_voted(evaluate, totals, shape):
    votes = [
        ("fail", " FAIL", "pass", "fail"),
        ("pass", "fail", "pass", "fail"),
        (None, None, "fail", "pass"),
        ("pass", "pass", "fail", "pass"),
        ("pass", "pass", "pass", "pass"),
        ("fail", None, "pass", "fail"),
    ]
    wide = pd.DataFrame(votes, columns=["first", "second", "third", "human"]).assign(item=range(6))
    inputs = {"source": wide}
    if shape == "long":
        long = wide.drop(columns="human").melt("item", var_name="judge", value_name="verdict")
        inputs = {"source": long, "audit": wide[["item", "human"]]}
    recipe = [yaml.safe_load(text) for text in RECIPES if "panel" in text][shape == "long"]
    result = evaluate(**recipe | inputs)
    assert totals(result, "model")["panel"] == (1, 1, 1, 2)
    assert result.totals.set_index("model").loc["panel", "n_no_verdict"] == 1
