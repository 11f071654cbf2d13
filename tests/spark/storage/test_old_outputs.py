"""Outputs of earlier releases, which every later one must open and carry on.

Each release ran its folder's job.yaml on the synthetic rows.csv for 3 and 4 March, then its gate.
- format_1: 0.1.0 (6b3a543), on Spark. Its stratum is called `mcc`, as a later rate is.
- format_2: 0.2.0 (d66a942), on the local engine, with every table. See its README.md.

What is expected comes from the old Parquet files, or from the rows counted in pandas.
"""

import datetime as dt
import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef, recall_score, roc_curve

import spec_metrics as sm
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.agreement import AGREEMENT, VOTE_COUNTS
from spec_metrics.tables.daily import COUNTS, SCORE_COUNTS
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.items import AUDIT_QUEUE, with_ids
from spec_metrics.tables.metrics import METRICS, ROC
from spec_metrics.tables.records import ALERTS, RUNS
from spec_metrics.workflows.nights.stored_days import CLUSTER_COUNTS
from spec_metrics.workflows.stored import output_of
from tests.support.nightly_cases import stored
from tests.support.report_pages import Page

HERE = Path(__file__).parent
OUTPUT = {"output": "results"}
ITEM = ["answer", "claim"]
FIRST_TABLES = [ALERTS, COUNTS, METRICS, ROC, RUNS, SCORE_COUNTS]
LATER_TABLES = [AGREEMENT, with_ids(AUDIT_QUEUE, ITEM), CHANGES, CLUSTER_COUNTS, VOTE_COUNTS]
TABLES = {"format_1": FIRST_TABLES, "format_2": FIRST_TABLES + LATER_TABLES}
STRATUM = {"format_1": "mcc", "format_2": "language"}
MARCH_2, MARCH_3, MARCH_4, MARCH_5 = (dt.date(2026, 3, day) for day in (2, 3, 4, 5))


@pytest.fixture(params=TABLES)
def old(request, spark, tmp_path, monkeypatch):
    """The name of an old output. The test runs in a copy of its folder."""
    monkeypatch.chdir(shutil.copytree(HERE / request.param, tmp_path / "job"))
    return request.param


def as_written(old, table):
    """The table's rows in the original folder, read with no Delta library."""
    folder, files = HERE / old / "results" / table, set()
    for commit in sorted(folder.glob("_delta_log/*.json")):
        for action in map(json.loads, commit.read_text().splitlines()):
            if "add" in action:
                files.add(action["add"]["path"])
            elif "remove" in action:
                files.remove(action["remove"]["path"])
    return pq.read_table([folder / file for file in files]).to_pandas()


def assert_same_rows(found, written):
    """In any order, and in the columns that were written."""

    def plain(frame):
        frame = frame[written.columns].copy()
        for time in frame.select_dtypes(["datetime", "datetimetz"]):
            frame[time] = pd.to_datetime(frame[time], utc=True)
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return Counter(rows)

    assert len(written)
    assert plain(found) == plain(written)


def inputs_of(old):
    files = {"source": "rows.csv"} | ({"audit": "votes.csv"} if old == "format_2" else {})
    return {key: pd.read_csv(file) for key, file in files.items()}


def rows_of(old, through):
    """The traffic up to a day, with each row's flag and its label, if any."""
    inputs = inputs_of(old)
    rows = inputs["source"]
    if "audit" in inputs:
        rows = rows.join(inputs["audit"].groupby(ITEM)["label"].mean() > 0.5, on=ITEM)
    rows = rows.assign(day=pd.to_datetime(rows["day"]).dt.date, flag=rows["score"] >= 4)
    return rows[rows["day"] <= through]


def labelled(rows):
    """Each label weighs the inverse of its day's rate of labelling."""
    rate = rows["label"].notna().groupby(rows["day"]).transform("mean")
    return rows.assign(weight=1 / rate).dropna(subset="label").astype({"label": bool})


def scored(function, rows, by="flag"):
    audit = labelled(rows)
    return function(audit["label"], audit[by], sample_weight=audit["weight"])


def week_of(frame):
    return frame.query("period == 'week' and stratum_by == 'total'").squeeze()


def assert_counted(counts, rows, stratum):
    audit, keys = labelled(rows), ["day", stratum]
    label, flag = audit["label"], audit["flag"]
    parts = {"n_rows": rows, "n_flagged": rows[rows["flag"]], "tp": audit[label & flag]}
    parts |= {"fn": audit[label & ~flag], "fp": audit[~label & flag], "tn": audit[~label & ~flag]}
    for name, part in parts.items():
        found = counts.groupby(keys)[name].sum()
        assert found[found > 0].to_dict() == part.groupby(keys).size().to_dict(), name


def assert_best_threshold_and_report(loaded, rows):
    false_flags, caught, cutoffs = scored(roc_curve, rows, by="score")
    assert week_of(loaded.best_threshold())["threshold"] == cutoffs[(caught - false_flags).argmax()]
    page = Page(loaded.report("report.html").read_text(encoding="utf-8"))
    assert f"Misses {1 - scored(recall_score, rows):.0%} of failures" in page.section("judges")


def test_every_row_of_every_table_opens(old, spark):
    assert {table.name for table in TABLES[old]} == {p.name for p in Path("results").iterdir()}
    output = output_of(spark, load_settings("job.yaml"))
    for table in TABLES[old]:
        assert_same_rows(output.read(table, strata=[STRATUM[old]]), as_written(old, table.name))


@pytest.mark.local_only
def test_it_is_loaded_gated_and_reported_as_it_is(old):
    loaded, rows = sm.load("job.yaml"), rows_of(old, MARCH_4)
    for name in ("metrics", "counts", "roc", "changes", "agreement"):
        if Path("results", name).exists():
            assert_same_rows(getattr(loaded, name), as_written(old, name))
    assert_counted(loaded.counts, rows, STRATUM[old])
    assert_best_threshold_and_report(loaded, rows)

    alerts, earlier = sm.gate("job.yaml").alerts, as_written(old, "alerts")
    assert_same_rows(alerts, earlier[["gate_date", "period", "outcome", "estimate", "run_id"]])


@pytest.mark.parametrize("old", ["format_1"], indirect=True)
def test_a_rate_that_came_later_is_missing_and_its_gate_inconclusive(old):
    assert sm.load("job.yaml").metrics[["f1", "metrics_mcc"]].isna().all(axis=None)
    gates = [{"metric": "f1", "at_least": 0.1, "stratum_by": "total"}]
    assert set(sm.gate("job.yaml", gates=gates).alerts["outcome"]) == {"inconclusive"}


@pytest.mark.parametrize(
    "source_from", [pytest.param("2026-03-02", marks=pytest.mark.local_only), "2026-03-04"]
)
@pytest.mark.long
def test_one_more_night_is_loaded_gated_and_reported(old, source_from, monkeypatch):
    """The week needs 2 and 3 March. Once the source has dropped them, only old cells have them."""
    if source_from == "2026-03-04":  # Old cells have no second votes to show the labellers' errors.
        monkeypatch.setattr("spec_metrics.analysis.estimation.noise._TOLERATED", float("inf"))
    inputs = inputs_of(old)
    inputs["source"] = inputs["source"].query("day >= @source_from")
    night = sm.run("job.yaml", **inputs, date=MARCH_5)
    assert (night.record["window_start"], night.record["window_end"]) == (MARCH_4, MARCH_5)
    assert list(stored(OUTPUT, "metrics").columns) == list(night.metrics.columns)
    assert_history_is_kept(old)

    loaded, rows = sm.load("job.yaml"), rows_of(old, MARCH_5)
    assert list(loaded.totals["n_rows"]) == [120, 120, 120, 120, 480]
    assert_counted(loaded.counts, rows, STRATUM[old])
    assert set(loaded.metrics[STRATUM[old]].dropna()) == set(rows[STRATUM[old]])
    week = week_of(loaded.metrics)
    mcc = week["metrics_mcc" if old == "format_1" else "mcc"]
    assert week["f1"] == pytest.approx(scored(f1_score, rows))
    assert mcc == pytest.approx(scored(matthews_corrcoef, rows))
    if old == "format_2":
        assert_later_tables_carry_on(loaded, rows)
    at_once = sm.run("job.yaml", **inputs_of(old), output="./at_once", end=MARCH_5)
    figures = week_of(at_once.metrics).filter(regex="_low$|_high$|_effect$").astype(float)
    assert dict(week[figures.index]) == pytest.approx(dict(figures), nan_ok=True)

    scope = {"stratum_by": "total", "period": "week"}
    limits = [("mcc", -0.2), ("lr_positive", 1.5), ("lr_positive", 500)]
    gates = [{"metric": metric, "at_least": limit, **scope} for metric, limit in limits]
    alerts = sm.gate("job.yaml", gates=gates).alerts.set_index("at_least").sort_index()
    assert list(alerts["outcome"]) == ["pass", "pass", "fail"]
    assert "below the minimum of 500" in alerts["message"][500]
    all_alerts = stored(OUTPUT, "alerts")
    assert set(all_alerts["gate_date"]) == {MARCH_4, MARCH_5}
    assert_same_rows(all_alerts[all_alerts["gate_date"] == MARCH_4], as_written(old, "alerts"))

    assert_best_threshold_and_report(loaded, rows)


def assert_history_is_kept(old):
    def settled(frame):
        days = frame.filter(["day", "period_end", "window_end"]).squeeze(axis=1)
        # Another release counts the days again if it can, under its own run's id.
        return frame[days <= MARCH_3].drop(columns="run_id")

    for name in {table.name for table in TABLES[old]} - {"alerts", "audit_queue"}:
        assert_same_rows(settled(stored(OUTPUT, name)), settled(as_written(old, name)))


def assert_later_tables_carry_on(loaded, rows):
    week, audit = week_of(loaded.metrics), labelled(rows)
    assert week["n_labelled_clusters"] == audit["answer"].nunique()

    queue = as_written("format_2", "audit_queue")
    assert_same_rows(stored(OUTPUT, "audit_queue"), queue)
    assert week["n_awaited"] == len(queue)

    # Of an item's three pairs of votes, all agree or one does.
    is_unanimous = pd.read_csv("votes.csv").groupby(ITEM)["label"].nunique() == 1
    everyone = loaded.agreement.query("period == 'week' and annotator.isna()").squeeze()
    assert everyone["n_items"] == len(audit)
    assert everyone["agreement"] == pytest.approx(is_unanimous.map({True: 1, False: 1 / 3}).mean())

    change = loaded.changes.query("period_end == @MARCH_5 and stratum_by == 'total'").squeeze()
    baseline = rows[rows["day"].isin([MARCH_3, MARCH_4])]
    assert change["flag_rate_second"] == pytest.approx(baseline["flag"].mean())
