import re

import pytest

from tests.support.nightly_cases import day, stored, weighted_labels
from tests.support.processes import ROOT

PAGE = (ROOT / "docs/tables.md").read_text()


@pytest.fixture
def query(spark, month_of_nights):
    def run(heading):
        sql = re.search(rf"### {heading}\n.*?```sql\n(.*?)```", PAGE, re.DOTALL)[1]
        output = month_of_nights.settings["output"]
        return spark.sql(re.sub(r"\b(metrics|changes)\b", rf"delta.`{output}/\1`", sql)).toPandas()

    return run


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
    """Version 4 is night 30, which found the labels that night 23 still waited for."""
    days = query("What a run restated").query("period == 'day'")
    assert set(days["period_end"]) == {day(21), day(22), day(23)}
    last = days[days["period_end"] == day(23)]
    assert set(zip(last["old_status"], last["new_status"], strict=True)) == {("provisional", "ok")}
    assert last["more_labels"].sum() == month_of_nights.rows.query("number == 23")["label"].count()


@pytest.mark.parametrize("table", ["metrics", "changes", "runs"])
def test_every_stored_column_is_described(month_of_nights, table):
    columns = stored(month_of_nights.settings, table).columns
    assert {c for c in columns if f"`{re.sub('_low$|_high$', '', c)}`" not in PAGE} == set()
