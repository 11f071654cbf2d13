import re

import duckdb
import pytest
from deltalake import DeltaTable

from tests.support.nightly_cases import day, stored, weighted_labels
from tests.support.processes import ROOT

PAGE = (ROOT / "docs/reference/tables.md").read_text()


@pytest.fixture(params=["the job's engine", "DuckDB"])
def query(request, spark, month_of_nights):
    """Runs a query as it is printed. `metrics_before` is the version before the last."""
    output = month_of_nights.settings["output"]
    before = DeltaTable(f"{output}/metrics").version() - 1
    views = {"metrics": ("metrics", None), "changes": ("changes", None)}
    views["metrics_before"] = ("metrics", before)
    duck = duckdb.connect()
    for view, (table, version) in views.items():
        if request.param == "DuckDB":
            duck.register(view, DeltaTable(f"{output}/{table}", version).to_pyarrow_dataset())
        else:
            reader = spark.read.format("delta").options(
                **{"versionAsOf": version} if version else {}
            )
            reader.load(f"{output}/{table}").createOrReplaceTempView(view)

    def run(heading):
        sql = re.search(rf"### {heading}\n.*?```sql\n(.*?)```", PAGE, re.DOTALL)[1]
        if request.param == "DuckDB":
            return duck.sql(sql).df(date_as_object=True)
        return spark.sql(sql).toPandas()

    yield run
    for view in views if request.param != "DuckDB" else ():
        spark.catalog.dropTempView(view)


def test_the_traffics_failures(query, month_of_nights):
    assert list(query("The traffic's failures")["day"]) == sorted(
        {*month_of_nights.rows["judged_on"]}
    )


def test_a_trend(query, month_of_nights):
    expected = month_of_nights.rows.groupby(["model", "judged_on"])["prediction"].mean()
    trend = query("A trend")
    assert list(zip(trend["model"], trend["day"], strict=True)) == list(expected.index)
    assert list(trend["flag_rate"]) == pytest.approx(list(expected))


def test_the_worst_strata(query, month_of_nights):
    failures = weighted_labels(month_of_nights.rows).query("number >= 18 and label")
    failures = failures.assign(caught=failures["weight"] * failures["prediction"])
    sums = failures.groupby(["model", "language"], dropna=False)[["caught", "weight"]].sum()
    expected = sums["caught"] / sums["weight"]
    worst = query("The worst strata")
    assert sorted(worst["sensitivity"]) == pytest.approx(sorted(expected))
    assert worst["sensitivity_high"].is_monotonic_increasing


def test_each_model_s_latest_figures(query, month_of_nights):
    rows, latest = month_of_nights.rows, query("Each model's latest figures")
    today, before = (
        rows[rows["number"].isin(days)].groupby("model")["prediction"].mean()
        for days in ([30], range(25, 30))
    )
    assert list(zip(latest["model"], latest["day"], strict=True)) == [
        (m, day(30)) for m in today.index
    ]
    assert list(latest["flag_rate"]) == pytest.approx(list(today))
    assert list(latest["flag_rate_difference"]) == pytest.approx(list(today - before))


def test_what_changed(query, month_of_nights):
    changes = stored(month_of_nights.settings, "changes")
    moved = changes.query("period == 'day' and stratum_by == 'total' and cause != 'none'")
    found = query("What changed, and why")
    assert len(found) == len(moved) > 0
    assert found["day"].is_monotonic_decreasing


def test_what_a_run_restated(query, month_of_nights):
    """The last version is night 30, which found the labels that night 23 still waited for."""
    days = query("What a run restated").query("period == 'day'")
    assert set(days["period_end"]) == {day(21), day(22), day(23)}
    last = days[days["period_end"] == day(23)]
    assert set(zip(last["old_status"], last["new_status"], strict=True)) == {("provisional", "ok")}
    assert last["more_labels"].sum() == month_of_nights.rows.query("number == 23")["label"].count()


@pytest.mark.parametrize("table", ["metrics", "changes", "runs"])
def test_every_stored_column_is_described(month_of_nights, table):
    columns = stored(month_of_nights.settings, table).columns
    assert {c for c in columns if f"`{re.sub('_low$|_high$', '', c)}`" not in PAGE} == set()
