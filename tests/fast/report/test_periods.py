"""Which period the headline describes. In these cases 1 March 2026, day 1, is a Sunday."""

from dataclasses import replace

import pandas as pd
import pytest

from spec_metrics import SettingsError
from spec_metrics.analysis.findings.periods import Period, headline_period, trend_rows
from spec_metrics.workflows.results.reporting import _redefinitions
from tests.support.report_cases import cell, day, evaluation, unlabelled
from tests.support.report_pages import Page


def totals(periods, days=range(1, 11)):
    return evaluation([cell(day=day(number)) for number in days], periods=periods).metrics


@pytest.mark.parametrize(
    ("periods", "kind", "date", "expected"),
    [
        (["day"], None, None, ("day", 10, 10)),
        (["day", "all"], None, None, ("all", 1, 10)),
        (["day", "week"], None, None, ("week", 9, 15)),
        (["week", "month"], None, None, ("month", 1, 31)),
        (["week", "7d"], None, None, ("7d", 4, 10)),
        (["day", "all"], "day", None, ("day", 10, 10)),
        (["day", "3d"], None, 5, ("3d", 3, 5)),
        (["day", "week"], None, 5, ("week", 2, 8)),
    ],
)
def test_the_headline_is_the_fullest_period_that_holds_the_day(periods, kind, date, expected):
    chosen = headline_period(totals(periods), kind, date and day(date))
    assert chosen == (expected[0], day(expected[1]), day(expected[2]))


def test_an_old_backfill_does_not_take_the_headline():
    stored = pd.concat([totals(["day", "all"]), totals(["day"], days=[11])])
    assert headline_period(stored, None, None) == ("day", day(11), day(11))


def test_the_headline_is_a_row_of_metrics_and_not_a_mean_of_days():
    # 5 failures in 100 rows and 900 in 9,000: 9.9% in all, though the days' mean is 7.5%.
    cells = [cell(4, 1, 6, 89, times=1, day=day(1)), cell(720, 180, 486, 7614, times=1, day=day(2))]
    page = Page(evaluation(cells, periods=["day", "all"])._repr_html_())
    assert page.text("*[@data-period]") == "1 to 2 March 2026"
    assert page.answer("prevalence") == ["9.9%"]
    assert page.answer("latest")[0].startswith("Latest day: 10.0%")


def test_a_day_without_labels_leaves_the_headline_to_the_day_before_and_is_still_shown():
    # At sensitivity 0.80 and specificity 0.94, 15% of failures give a flag rate of 17.1%.
    cells = [cell(day=day(1)), unlabelled(1710, 8290, day=day(2))]
    page = Page(evaluation(cells, today=day(3), calibration_days=7)._repr_html_())
    line = page.text("p[@class='sm-period']")
    assert "1 March 2026 (one day)" in line
    assert "Labels may still arrive. Later periods have no labels yet." in line
    assert page.answer("prevalence") == ["5.0%"]
    assert page.answer("latest")[0].startswith("Latest day: 15.0%")
    assert page.answer("latest")[0].endswith("awaiting labels, if the judge has not drifted")


def test_an_unfinished_month_says_how_far_it_is_counted():
    result = evaluation([cell(day=day(1)), cell(day=day(9))], periods=["month"])
    assert "counted up to 9 March 2026" in Page(result._repr_html_()).text("p")
    finished = replace(result, window=replace(result.window, end=day(31)))
    assert "counted up to" not in Page(finished._repr_html_()).text("p")


def test_the_trend_is_of_one_kind_and_ends_at_the_date():
    stored = totals(["day", "week", "3d", "all"])
    assert list(trend_rows(stored, None, None)["period_end"]) == [day(n) for n in range(1, 11)]
    assert list(trend_rows(stored, None, day(3))["period_end"]) == [day(1), day(2), day(3)]
    assert list(trend_rows(stored, "week", day(3))["period_end"]) == [day(1), day(8)]
    assert trend_rows(totals(["month", "all"]), None, None).empty
    assert next(iter(trend_rows(totals(["day"], range(1, 101)), None, None)["period_end"])) == day(
        11
    )


def test_a_period_or_date_that_is_not_there_is_refused():
    with pytest.raises(SettingsError, match="`period` is 'week', but the results have only 'day'"):
        headline_period(totals(["day"]), "week", None)
    with pytest.raises(SettingsError, match="from 2026-03-01 to 2026-03-10"):
        headline_period(totals(["day"]), None, day(20))
    with pytest.raises(SettingsError, match="have no dates"):
        headline_period(evaluation([cell()]).metrics, None, day(1))


@pytest.mark.parametrize(
    ("first", "last", "text"),
    [(30, 33, "30 March to 2 April 2026"), (-60, 1, "30 December 2025 to 1 March 2026")],
)
def test_a_period_in_words(first, last, text):
    assert str(Period("all", day(first), day(last))) == text


def test_a_trend_across_a_change_of_settings_is_warned_of():
    trend = totals(["day"], days=range(1, 5)).assign(run_id=["a", "b", "c", "unfinished"])

    def warnings(*fingerprints):
        runs = pd.DataFrame({"run_id": ["a", "b", "c"], "fingerprint": fingerprints})
        return _redefinitions(trend, runs)

    assert warnings("same", "same", "same") == []
    assert "up to 2026-03-02 was counted under other settings" in warnings("old", "old", "new")[0]
