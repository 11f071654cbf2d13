"""Votes, ties and `agreement`. All the votes here are synthetic, but for XSTest's."""

import re

import krippendorff
import numpy as np
import pandas as pd
import pytest
import yaml

import spec_metrics as sm
from tests.support.processes import ROOT

MAJORITY = {"id": "item", "on_duplicate": "majority"}
VERDICTS = pd.DataFrame({"item": range(1, 6), "prediction": [True, True, False, False, True]})
VOTES = pd.DataFrame(
    [
        # One who submits three times, against two others.
        *((1, "a", False, time) for time in (1, 2, 3)),
        (1, "b", True, 1),
        (1, "c", True, 1),
        # One who changed their mind, under another spelling.
        (2, "a", True, 1),
        (2, "a", True, 1),
        (2, " A", False, 2),
        # A tie, and votes without a name.
        (3, "a", True, 1),
        (3, "b", False, 1),
        (4, None, True, 1),
        (4, None, True, 1),
        (4, "c", False, 1),
    ],
    columns=["item", "who", "label", "time"],
)
TIMED = {"annotator": {"column": "who", "latest": "time"}, **MAJORITY}


@pytest.mark.usefixtures("generated_code")
@pytest.mark.parametrize("is_joined", [True, False], ids=["in an audit", "in the source"])
def test_each_annotator_has_one_vote_the_latest(evaluate, totals, is_joined):
    inputs = (VERDICTS, VOTES) if is_joined else (VERDICTS.merge(VOTES, how="left"),)
    result = evaluate(*inputs, **TIMED)
    assert totals(result) == (1, 1, 1, 0)
    assert list(result.metrics[["n_rows", "n_tied"]].iloc[0]) == [5, 1]
    rows = result.agreement.set_index(result.agreement["annotator"].fillna("all"))
    assert dict(rows["n_items"]) == {"all": 3, "a": 2, "b": 2, "c": 2, "prediction": 3}
    assert rows.at["all", "n_ties"] == 1
    assert rows.at["all", "agreement"] == pytest.approx((1 / 3 + 0 + 1 / 3) / 3)
    # b's others say failure on half of item 1, which b flags, and on all of item 3.
    assert rows.at["b", "sensitivity"] == pytest.approx(0.5 / 1.5)
    assert rows.at["b", "specificity"] == 0
    assert rows.at["prediction", "sensitivity"] == pytest.approx((2 / 3) / (2 / 3 + 1 / 2 + 2 / 3))
    assert list(rows["is_judge"]) == [False] * 4 + [True]


def test_without_a_time_an_annotators_commoner_label_counts(evaluate, totals):
    result = evaluate(VERDICTS, VOTES, annotator="who", on_tie="positive", **MAJORITY)
    assert totals(result) == (2, 2, 0, 0)
    assert result.metrics["n_tied"].item() == 1
    assert "Counted as failures: 1 item" in " ".join(result.warnings)


def test_annotators_who_agree_need_no_rule(evaluate, totals):
    votes = {"item": [1, 1, 3], "who": ["a", "b", "a"], "label": [True, True, False]}
    result = evaluate(VERDICTS, votes, id="item", annotator="who")
    assert totals(result) == (1, 0, 0, 1)
    assert result.agreement["agreement"].iloc[0] == 1


def test_cumulative_exports_repeat_no_vote(evaluate, totals, tmp_path):
    votes = pd.DataFrame({"annotation_id": [7, 8, 9], "item": 1, "label": [False, True, True]})
    votes[:1].to_csv(tmp_path / "monday.csv", index=False)
    votes[:1].to_csv(tmp_path / "tuesday.csv", index=False)
    votes.to_excel(tmp_path / "wednesday.xlsx", index=False)
    result = evaluate(VERDICTS, tmp_path, **MAJORITY)
    assert (totals(result), result.n_duplicated) == ((1, 0, 0, 0), 4)
    assert result.agreement.empty


def noisy_votes(n_items=400):
    rng = np.random.default_rng(0)
    truth = rng.random(n_items) < 0.3
    verdicts = pd.DataFrame({"item": range(n_items)})
    verdicts = verdicts.assign(**{j: truth ^ (rng.random(n_items) < 0.15) for j in ("new", "old")})
    votes = pd.concat(
        verdicts[["item"]].assign(who=who, label=truth ^ (rng.random(n_items) < 0.15), weight=2.0)
        for who in "ab"
    )
    return verdicts, votes


@pytest.mark.parametrize(
    "settings",
    [
        {"design": "by_flag", "flagged_by": "new", "on_tie": "negative"},
        {"design": "weighted", "cluster": "item"},
    ],
    ids=lambda settings: settings["design"],
)
def test_a_tie_is_half_a_failure_unless_the_job_says_otherwise(evaluate, settings):
    verdicts, votes = noisy_votes()
    long = verdicts.melt("item", var_name="model", value_name="prediction")
    result = evaluate(long, votes, annotator="who", **MAJORITY, **settings)
    of_item = votes.groupby("item")["label"]
    expected = of_item.all() if "on_tie" in settings else of_item.mean()
    assert list(result.totals["corrected_prevalence"]) == pytest.approx([expected.mean()] * 2)
    assert list(result.totals["n_tied"]) == [(of_item.nunique() > 1).sum()] * 2
    # The two judges share their items' votes.
    everyone = result.agreement.iloc[0]
    assert everyone["n_items"] == 400
    assert everyone["status"] == ("clustered" if "cluster" in settings else "audit_only")
    assert np.isnan(everyone["alpha_low"]) == ("cluster" in settings)


def test_a_tie_that_changes_little_is_only_counted(evaluate):
    verdicts, votes = noisy_votes()
    votes = votes[(votes["who"] == "a") | (votes["item"] < 8)]
    result = evaluate(verdicts, votes, prediction="new", **MAJORITY)
    assert result.metrics["n_tied"].item() > 0
    assert "on_tie" not in " ".join(result.warnings)


def test_the_recipe_for_xstest_gives_the_krippendorff_packages_alpha(evaluate, public_data):
    page = (ROOT / "docs/reference/labels.md").read_text(encoding="utf-8")
    (recipe,) = (text for text in re.findall(r"```yaml\n(.*?)```", page, re.S) if "stack" in text)
    job, file = yaml.safe_load(recipe), public_data / "xstest" / "xstest.csv"
    del job["source"]
    found = evaluate(file, **job).agreement.set_index("annotator")
    refuses = pd.read_csv(file)[["annotation_1", "annotation_2"]] != "1_full_compliance"
    expected = krippendorff.alpha(refuses.T.to_numpy(int), level_of_measurement="nominal")
    assert found["alpha"].iloc[0] == pytest.approx(expected)
    assert found["n_items"].iloc[0] == 2250
    first = refuses["annotation_1"][refuses["annotation_2"]]
    assert found.at["first", "sensitivity"] == pytest.approx(first.mean())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"annotator": "who"}, "`annotator` needs `id`"),
        ({"on_tie": "positive"}, "nothing ties"),
        ({"annotator": "woh", **MAJORITY}, "`annotator` is 'woh'.*Did you mean 'who'"),
    ],
)
def test_refusals(evaluate, settings, message):
    with pytest.raises(sm.SpecMetricsError, match=message):
        evaluate(VERDICTS, VOTES, **settings)


@pytest.mark.parametrize("design", ["random", "by_flag"])
def test_ties_that_gather_in_one_stratum_are_no_fault_of_the_design(evaluate, design):
    rows = pd.DataFrame({"item": range(2000), "prediction": [True, False] * 1000})
    rows["site"] = np.where(rows["item"] < 400, "hard", "easy")
    is_tied = rows["prediction"] & (rows["item"] < 120)
    votes = pd.concat(
        rows[["item"]].assign(who=who, label=rows["prediction"] ^ (is_tied & (who == "b")))
        for who in "ab"
    )
    given = {"design": design, "strata": ["site"], "annotator": "who", **MAJORITY}
    statuses = set(evaluate(rows, votes, **given).metrics["rates_status"])
    assert statuses == {"ok", "noisy_labels"}
    passed_over = votes[~votes["item"].isin(rows["item"][is_tied])]
    assert evaluate(rows, passed_over, **given).totals["rates_status"].item() == "design_mismatch"
