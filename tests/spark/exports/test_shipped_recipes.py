"""Each recipe on a few rows, so that it is tested without the sample exports too."""

import json
from importlib import resources

import pandas as pd
import pytest
import yaml

import spec_metrics as sm
from tests.spark.exports import shapes

# For each recipe, the source and the audit: a file's name and its records.
CASES = {
    "mlflow": [("traces.jsonl", shapes.mlflow())],
    "langfuse": [("scores.jsonl", shapes.langfuse())],
    "langfuse_ui": [("scores.csv", shapes.langfuse(("traceId", "stringValue", "dataType")))],
    "phoenix": [("annotations.csv", shapes.phoenix())],
    "label_studio": [("v.csv", shapes.verdicts()), ("export.json", shapes.label_studio())],
    "label_studio_csv": [("v.csv", shapes.verdicts()), ("export.csv", shapes.label_studio_csv())],
    "argilla": [("records.json", shapes.argilla())],
    "argilla_flat": [("records.jsonl", shapes.argilla_flat())],
    "inspect": [("log.json", shapes.inspect()), ("l.csv", shapes.labels("id", epoch=1))],
    "inspect_samples": [
        ("samples.csv", shapes.inspect_samples()),
        ("l.csv", shapes.labels("id", epoch=1)),
    ],
    "promptfoo": [("results.jsonl", shapes.promptfoo()), ("l.csv", shapes.labels("item_id"))],
    "promptfoo_json": [
        ("results.json", shapes.promptfoo_json(is_rated=False)),
        ("l.csv", shapes.labels("item_id")),
    ],
    "promptfoo_rated": [("results.json", shapes.promptfoo_json(is_rated=True))],
    "openai_batch": [("out.jsonl", shapes.openai_batch()), ("l.csv", shapes.labels("custom_id"))],
    "openai_responses": [
        ("out.jsonl", shapes.openai_batch(is_responses=True)),
        ("l.csv", shapes.labels("custom_id")),
    ],
}
RECIPES = [
    path.name.removesuffix(".yaml")
    for path in (resources.files("spec_metrics") / "recipes").iterdir()
]
LONG = {"inspect", "promptfoo", "promptfoo_json", "promptfoo_rated"}


def saved(path, records):
    records = records if isinstance(records, dict) else list(records)
    if path.suffix == ".csv":
        pd.DataFrame(records).to_csv(path, index=False)
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=2))
    else:
        path.write_text("\n".join(map(json.dumps, records)))
    return str(path)


@pytest.mark.parametrize(
    "recipe", [pytest.param(r, marks=pytest.mark.long) if r in LONG else r for r in sorted(RECIPES)]
)
def test_a_recipe_avoids_its_tool_s_traps(started, totals, tmp_path, recipe):
    result = started(*(saved(tmp_path / name, records) for name, records in CASES[recipe]))
    assert totals(result) == (1, 1, 1, 1)
    [row] = result.totals.to_dict("records")
    has_row_for_error = not recipe.startswith(("langfuse", "phoenix"))
    assert (row["n_flagged"], row["n_rows"]) == (2, 5 + has_row_for_error)


@pytest.mark.local_only
@pytest.mark.parametrize("n_edits", [1, 2])
@pytest.mark.long
def test_a_person_s_score_in_inspect_is_never_the_judge_s(started, totals, tmp_path, n_edits):
    log = shapes.inspect(is_signed=n_edits > 1)
    log["samples"][4]["scores"]["model_graded_qa"]["history"] *= n_edits
    labels = saved(tmp_path / "l.csv", shapes.labels("id", epoch=1))
    assert totals(started(saved(tmp_path / "log.json", log), labels)) == (1, 1, 1, 1)


def test_inspect_s_own_format_is_refused_with_the_way_to_convert_it(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.eval").write_bytes(b"PK")
    with pytest.raises(sm.InputError, match=r"`source` is 'run.eval'.*inspect log convert"):
        sm.init("run.eval", spark=spark)


def langfuse_with(change):
    rows = pd.DataFrame(shapes.langfuse())
    return change(rows, rows["source"] == "EVAL")


@pytest.mark.local_only
@pytest.mark.parametrize(
    ("change", "opened"),
    [
        (lambda rows, _: rows, set()),
        (
            lambda rows, by_judge: rows.assign(
                value=rows.index / 20, string_value=rows["string_value"].mask(by_judge, "")
            ),
            {"prediction"},
        ),
        (
            lambda rows, by_judge: rows.assign(
                string_value=rows["string_value"].where(by_judge, "made up")
            ),
            {"label"},
        ),
        (
            lambda rows, _: rows.replace({"hallucination": "correctness"}),
            {"prediction", "label"},
        ),
        (
            lambda rows, _: pd.concat([rows.assign(observation_id=n) for n in "ab"]),
            {"id"},
        ),
    ],
)
def test_what_an_export_contradicts_is_left_open(spark, change, opened):
    job = yaml.safe_load(sm.init(langfuse_with(change), spark=spark))
    is_open = {key: not job[key].get("positive") for key in ("prediction", "label")}
    is_open["id"] = job["id"] == ["?"]
    assert {key for key in is_open if is_open[key]} == opened
