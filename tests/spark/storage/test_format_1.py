"""Release 0.1.0 ran format_1/job.yaml on the synthetic rows.csv for 3 and 4 March, then its gate.

Its stratum is called `mcc`, as a later rate is. The tables must open in every release.
"""

import datetime as dt
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef, roc_curve

import spec_metrics as sm
from tests.support.nightly_cases import assert_same_metrics, stored
from tests.support.report_pages import Page

FIXTURE = Path(__file__).with_name("format_1")
ROWS = pd.read_csv(FIXTURE / "rows.csv")
LABELLED = ROWS.dropna().astype({"label": bool})
OUTPUT = {"output": "results"}


@pytest.fixture(autouse=True)
def in_a_copy(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "job"))


def week_of(result):
    return result.totals.set_index("period").loc["week"]


def test_the_tables_open_as_they_are():
    loaded, as_written = sm.load("job.yaml"), stored(OUTPUT, "metrics")
    assert_same_metrics(loaded.metrics[as_written.columns], as_written, ["mcc"], but=())
    assert loaded.metrics[["f1", "metrics_mcc"]].isna().all(axis=None)
    assert loaded.counts["n_rows"].sum() == 360
    assert len(loaded.roc) == len(stored(OUTPUT, "roc"))

    rows = LABELLED[LABELLED["day"] <= "2026-03-04"]
    false_flags, caught, cutoffs = roc_curve(rows["label"], rows["score"])
    best = loaded.best_threshold().set_index("period").loc["week"]
    assert best["threshold"] == cutoffs[(caught - false_flags).argmax()]
    gates = [{"metric": "f1", "at_least": 0.1, "stratum_by": "total"}]
    assert set(sm.gate("job.yaml", gates=gates).alerts["outcome"]) == {"inconclusive"}
    page = Page(loaded.report("report.html").read_text(encoding="utf-8"))
    assert f"Misses {(rows['score'][rows['label']] < 4).mean():.0%} of" in page.section("judges")


def test_one_more_night_gains_the_new_rates_and_is_loaded_gated_and_reported():
    night = sm.run("job.yaml", source=ROWS, date="2026-03-05")
    assert list(stored(OUTPUT, "metrics").columns) == list(night.metrics.columns)
    loaded = sm.load("job.yaml")
    assert list(loaded.totals["n_rows"]) == [120, 120, 120, 120, 480]
    labels, flags = LABELLED["label"], LABELLED["score"] >= 4
    assert week_of(loaded)["f1"] == pytest.approx(f1_score(labels, flags))
    assert week_of(loaded)["metrics_mcc"] == pytest.approx(matthews_corrcoef(labels, flags))
    assert set(loaded.metrics["mcc"].dropna()) == {"airlines", "grocers"}

    scope = {"stratum_by": "total", "period": "week"}
    limits = [("mcc", -0.2), ("lr_positive", 1.5), ("lr_positive", 500)]
    gates = [{"metric": metric, "at_least": limit, **scope} for metric, limit in limits]
    alerts = sm.gate("job.yaml", gates=gates).alerts.set_index("at_least").sort_index()
    assert list(alerts["outcome"]) == ["pass", "pass", "fail"]
    assert alerts["message"][500].endswith("below the minimum of 500.")
    assert set(stored(OUTPUT, "alerts")["gate_date"]) == {dt.date(2026, 3, 4), dt.date(2026, 3, 5)}

    page = Page(loaded.report("report.html").read_text(encoding="utf-8"))
    assert f"Misses {1 - flags[labels].mean():.0%} of failures" in page.section("judges")
