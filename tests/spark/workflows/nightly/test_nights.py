import datetime as dt

import pandas as pd
import pytest
from deltalake import DeltaTable
from sklearn.metrics import roc_auc_score

import spec_metrics as sm
from tests.support.nightly_cases import (
    as_of,
    assert_same_metrics,
    day,
    job,
    save,
    stored,
    traffic,
    weighted_labels,
)


@pytest.fixture
def on_day_31(monkeypatch):
    """Which periods are final, and so which may be provisional, depends on the date of a run."""
    monkeypatch.setattr("spec_metrics.settings.arguments.today_in", lambda settings: day(31))


def in_one_go(spark, settings, **more):
    keywords = {k: v for k, v in (settings | more).items() if k not in ("source", "output")}
    return sm.evaluate(settings["source"], spark=spark, **keywords).metrics


def totals(metrics, period):
    rows = metrics[(metrics["period"] == period) & (metrics["stratum_by"] == "total")]
    return rows.groupby("period_end")["n_rows"].sum()


@pytest.mark.usefixtures("on_day_31")
def test_thirty_days_of_nights_end_in_the_metrics_of_one_run(spark, month_of_nights, tmp_path):
    settings = month_of_nights.settings
    once = settings | {"output": str(tmp_path)}
    sm.run(once, spark=spark)
    metrics = stored(settings, "metrics")
    assert_same_metrics(metrics, stored(once, "metrics"))
    changes = stored(settings, "changes")
    assert_same_metrics(changes, stored(once, "changes"))
    for table in (metrics, changes):
        assert (table["is_final"] == (table["period_end"] <= day(27))).all()

    rows = month_of_nights.rows
    january = rows[(rows["number"] < 18) & (rows["model"] == "new")]
    row = metrics.query("period == 'month' and model == 'new' and stratum_by == 'total'")
    row = row[row["period_end"] == dt.date(2026, 1, 31)].iloc[0]
    assert row["n_rows"] == len(january)
    assert row["tp"] == (january["prediction"] & january["label"]).sum()


def test_a_provisional_day_is_restated_once_its_labels_arrive(month_of_nights):
    def statuses(night):
        metrics = month_of_nights.results[night].metrics
        rows = metrics[(metrics["period"] == "day") & (metrics["stratum_by"] == "total")]
        return set(rows["prevalence_status"][rows["period_end"] == day(4)])

    assert statuses(4) == {"provisional"}
    assert "ok" in statuses(5)
    assert statuses(15) == {"ok"}


def test_each_night_records_what_it_restated(month_of_nights):
    runs = stored(month_of_nights.settings, "runs").sort_values("finished_at")
    assert list(runs["source_version"]) == [0, 1, 2, 3, 4]
    # Night 5 follows night 4. Night 15 begins with the days that night 5 left open.
    assert list(runs["window_start"]) == [day(n) for n in (1, 2, 3, 13, 21)]
    assert list(runs["final_through"]) == [day(n) for n in (1, 2, 12, 20, 27)]
    assert runs["empty_days"].iloc[2] == "2026-01-26"
    assert "No traffic on 2026-01-26" in runs["warnings"].iloc[2]


@pytest.mark.usefixtures("on_day_31")
def test_a_backfill_restates_later_periods_and_removes_a_vanished_day(spark, nights):
    rows = nights.rows[nights.rows["number"] != 9].copy()
    rows.loc[rows["number"] == 10, "label"] = pd.NA
    save(rows, nights.settings["source"])
    before = stored(nights.settings, "metrics")
    result = sm.run(nights.settings, spark=spark, start=day(9), end=day(10))

    metrics = stored(nights.settings, "metrics")
    assert_same_metrics(metrics, in_one_go(spark, nights.settings))
    assert day(9) not in set(stored(nights.settings, "counts")["day"])
    assert any("no longer has rows for 2026-01-23" in warning for warning in result.warnings)
    for untouched in ("period_end < @first", "period_start > @last"):
        variables = {"first": day(9), "last": day(15)}
        kept, old = (frame.query(untouched, local_dict=variables) for frame in (metrics, before))
        assert_same_metrics(kept, old, but=())


@pytest.mark.usefixtures("on_day_31")
def test_a_new_stratum_keeps_the_history_and_never_mixes_definitions(spark, nights):
    """Retention has dropped the days before 15, which the old definition alone has counted."""
    save(nights.rows[nights.rows["number"] >= 15], nights.settings["source"])
    before = stored(nights.settings, "metrics")
    changed = nights.settings | {"strata": ["product", "language"], "periods": ["day", "20d"]}
    result = sm.run(changed, spark=spark, date=day(30))

    metrics, counts = stored(changed, "metrics"), stored(changed, "counts")
    old = metrics[metrics["period_end"] < day(27)]
    assert old["product"].isna().all()
    assert_same_metrics(old.drop(columns="product"), before[before["period_end"] < day(27)], but=())
    new = metrics[metrics["period_end"] >= day(27)]
    expected = in_one_go(spark, changed)
    assert_same_metrics(new, expected[expected["period_end"] >= day(27)], ("product", "language"))
    assert totals(new, "20d")[day(30)] == 16 * 400
    assert counts.groupby("day")["fingerprint"].nunique().max() == 1
    assert counts["n_rows"].sum() == len(nights.rows)
    warnings = "\n".join(result.warnings)
    assert "were counted under other settings" in warnings
    assert "Changed since the last run: `strata`, `periods`" in warnings


@pytest.mark.local_only
def test_days_dropped_by_retention_keep_their_results_and_an_old_night_reopens_none(spark, nights):
    save(nights.rows[nights.rows["number"] >= 20], nights.settings["source"])
    before = stored(nights.settings, "metrics")
    result = sm.run(nights.settings, spark=spark, date=day(21))
    assert_same_metrics(stored(nights.settings, "metrics"), before, but=("run_id",))
    assert any("begins after 2026-02-01 to 2026-02-02" in text for text in result.warnings)


def test_a_night_without_any_rows_deletes_nothing(spark, nights):
    save(nights.rows[nights.rows["number"] < 20], nights.settings["source"])
    table = DeltaTable(f"{nights.settings['output']}/counts")
    with pytest.raises(sm.InputError, match="no rows for 2026-02-10 to 2026-02-13"):
        sm.run(nights.settings, spark=spark, date=day(30))
    assert DeltaTable(table.table_uri).version() == table.version()


@pytest.mark.jvm_only("it has no catalog")
def test_a_reference_set_counts_once_in_each_period_of_a_catalog_output(spark, tmp_path):
    rows = as_of(traffic(range(1, 7), 100), 6).drop(columns="label")
    reference = as_of(traffic([1], 200, seed=1), 9).dropna(subset="label")
    reference = reference[["model", "language", "prediction", "label"]]
    settings = job(tmp_path, output="nightly_reference", design="by_class", periods=["3d", "all"])
    sm.run(settings, spark=spark, source=rows, audit=reference, end=day(4))
    sm.run(settings, spark=spark, source=rows, audit=reference[:50], start=day(4))

    metrics = spark.table("nightly_reference.metrics").toPandas()
    metrics = metrics[metrics["stratum_by"] == "total"]
    sums = metrics.groupby(["period", "period_end"])[["n_rows", "n_labelled"]].sum()
    n_first = len(reference)
    assert {key: tuple(row) for key, row in sums.iterrows()} == {
        ("3d", day(1)): (100, n_first),
        ("3d", day(2)): (200, n_first),
        **{("3d", day(n)): (300, n_first if n == 3 else 50) for n in range(3, 7)},
        ("all", day(6)): (300, 50),
    }
    undated = spark.table("nightly_reference.counts").filter("day IS NULL").toPandas()
    assert undated["n_labelled"].sum() == 50


@pytest.mark.parametrize(
    ("zone", "ansi"), [("Pacific/Kiritimati", "true"), ("America/Adak", "false")]
)
def test_weeks_are_whole_and_follow_the_timezone_setting_alone(spark, zone, ansi):
    """Berlin's clocks go forward on Sunday, 29 March 2026."""
    hours = pd.date_range("2026-03-20", "2026-04-08", freq="h", tz="UTC")
    seconds = [(int(hour.timestamp()), True, None) for hour in hours]
    source = spark.createDataFrame(seconds, "s long, prediction boolean, label boolean")
    changes = {"spark.sql.session.timeZone": zone, "spark.sql.ansi.enabled": ansi}
    originals = {key: spark.conf.get(key) for key in changes}
    try:
        for key, value in changes.items():
            spark.conf.set(key, value)
        metrics = sm.evaluate(
            source.selectExpr("*", "timestamp_seconds(s) AS at"),
            design="random",
            date="at",
            timezone="Europe/Berlin",
            periods=["day", "week"],
            start="2026-03-29",
            end="2026-03-30",
        ).metrics
    finally:
        for key, value in originals.items():
            spark.conf.set(key, value)
    assert totals(metrics, "day").to_dict() == {dt.date(2026, 3, 29): 23, dt.date(2026, 3, 30): 24}
    assert totals(metrics, "week").to_dict() == {
        dt.date(2026, 3, 29): 167,
        dt.date(2026, 4, 5): 168,
    }


def test_curves_of_long_periods_come_from_stored_tallies_and_go_with_the_scores(spark, tmp_path):
    rows = as_of(traffic(range(1, 7), 100), 9)
    rows["score"] = (rows["prediction"] + rows["item"] % 7 / 7) / 2
    plain = job(tmp_path, periods=["5d"], late_label_days=0, strata=[])
    scored = plain | {"prediction": {"column": "score", "positive_when": ">= 0.5"}}
    save(rows, plain["source"])
    sm.run(scored, spark=spark, end=day(5))
    sm.run(scored, spark=spark, date=day(6))
    row = stored(scored, "metrics").set_index(["period_end", "model"]).loc[day(6), "new"]
    labelled = weighted_labels(rows).query("number > 1 and model == 'new'")
    auc = roc_auc_score(labelled["label"] * 1, labelled["score"], sample_weight=labelled["weight"])
    assert row["auc"] == pytest.approx(auc)
    assert set(stored(scored, "roc")["period_end"]) == {day(n) for n in range(1, 7)}

    sm.run(plain, spark=spark, date=day(6))
    assert set(stored(plain, "roc")["period_end"]) == {day(n) for n in range(1, 6)}
