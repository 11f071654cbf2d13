"""Stored days must not outlive what they were counted from."""

import pandas as pd
import pytest

import spec_metrics as sm
from tests.support.histories import assert_same_series, random_history
from tests.support.nightly_cases import day, job, save, stored

pytestmark = [pytest.mark.long, pytest.mark.local_only]


@pytest.mark.parametrize("shape", ["tags", "types in the audit"])
def test_a_random_history_ends_in_the_metrics_of_one_run(spark, tmp_path, shape):
    history = random_history(0, shape, n_days=10, n_nights=4)
    for night in history.nights:
        rows, inputs = history.as_of(night), {}
        if shape == "types in the audit":
            inputs["audit"] = rows[["item", "kind", "label"]].dropna()
            rows = rows.drop(columns=["kind", "label"])
        keywords = history.settings | {"output": tmp_path}
        sm.run(keywords, spark=spark, source=rows, date=day(night), **inputs)
    at_once = sm.evaluate(rows, spark=spark, **inputs, **history.settings).metrics
    assert at_once["failure_type"].nunique() > 1
    assert_same_series(stored(keywords, "metrics"), at_once)


def test_a_type_without_failures_tonight_keeps_its_rows_and_passes_its_gate(spark, tmp_path):
    rows = pd.DataFrame(
        {
            "judged_on": [day(1)] * 200 + [day(2)] * 200,
            "prediction": ([True] * 20 + [False] * 180) * 2,
            "label": ([True] * 10 + [False] * 190) * 2,
            "tags": ["leak"] * 200 + ["toxic"] * 200,
        }
    )
    gate = {"metric": "corrected_prevalence", "at_most": 0.2, "failure_type": "leak"}
    settings = job(tmp_path, strata=[], late_label_days=0, failure_tags="tags", gates=[gate])
    for night in (1, 2):
        sm.run(settings, spark=spark, source=rows, date=day(night))
    prevalence = stored(settings, "metrics").set_index(["failure_type", "period_end"])
    assert prevalence["corrected_prevalence"].sort_index().drop("any").to_dict() == pytest.approx(
        {("leak", day(1)): 0.05, ("leak", day(2)): 0, ("toxic", day(1)): 0, ("toxic", day(2)): 0.05}
    )
    assert sm.gate(settings, spark=spark, date=day(2)).passed


def test_another_audit_table_is_counted_for_the_whole_period(spark, tmp_path):
    rows = pd.DataFrame({"item": range(300), "judged_on": [day(1), day(2), day(3)] * 100})
    settings = job(tmp_path, strata=[], id=["item"], periods=["28d"], late_label_days=0)
    save(rows.assign(prediction=rows["item"] < 90), settings["source"])
    first, second = (
        save(rows[["item"]].assign(label=rows["item"] < n_failures), tmp_path / str(n_failures))
        for n_failures in (60, 120)
    )
    sm.run(settings, spark=spark, audit=first, end=day(2))
    result = sm.run(settings, spark=spark, audit=second, date=day(3))
    assert result.metrics["corrected_prevalence"].tolist() == pytest.approx([120 / 300])
    assert any("Changed since the last run: `audit`" in text for text in result.warnings)


def test_a_day_in_the_future_is_warned_of_and_not_judged(spark, tmp_path):
    rows = pd.DataFrame({"judged_on": ["2026-03-02"] * 200 + ["2062-03-02"], "label": True})
    gates = [{"metric": "flag_rate", "at_most": 0.5}]
    settings = job(tmp_path, strata=[], gates=gates)
    result = sm.run(settings, spark=spark, source=rows.assign(prediction=rows.index < 200))
    assert any("in the future" in text and "2062-03-02" in text for text in result.warnings)
    outcome = sm.gate(settings, spark=spark)
    assert set(outcome.alerts["gate_date"].astype(str)) == {"2026-03-02"}
    assert not outcome.passed
