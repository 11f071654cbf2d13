import datetime as dt

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import spec_metrics as sm
from benchmarks.coverage.cells import as_asked, tally_of_counts
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.days import Span, days_as_text, days_from_text, span_of
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.nights.days import History, Restatement
from tests.support.nightly_cases import cell, day


def job(**more):
    return load_settings({"design": "random", "date": "d", "late_label_days": 3} | more)


def days(first, last):
    return {day(number) for number in range(first, last + 1)}


def run_record(first, last, final, run_id="r", empty=None, fingerprint="now"):
    return {
        "run_id": run_id,
        "fingerprint": fingerprint,
        "window_start": day(first),
        "window_end": day(last),
        "restated_days": f"{day(first)} to {day(last)}",
        "empty_days": empty,
        "final_through": day(final),
    }


def history(*records):
    alike = [record["run_id"] for record in records if record["fingerprint"] == "now"]
    return History.of(pd.DataFrame(records), alike)


@given(st.dates(dt.date(1990, 1, 1), dt.date(2100, 1, 1)))
def test_weeks_and_months_are_those_of_pandas(date):
    for period, frequency in (("week", "W-SUN"), ("month", "M")):
        expected = pd.Period(date, frequency)
        assert span_of(period, date) == (expected.start_time.date(), expected.end_time.date())
    assert span_of("28d", date) == (date - dt.timedelta(days=27), date)


@given(st.sets(st.integers(0, 30)))
def test_days_survive_being_written_down(numbers):
    assert days_from_text(days_as_text(map(day, numbers))) == set(map(day, numbers))


@pytest.mark.parametrize(
    ("period", "message"),
    [("weekly", "Did you mean 'week'"), ("0d", "not a period"), ("400d", "limit, '366d'")],
)
def test_an_unknown_period_is_refused(period, message):
    with pytest.raises(sm.SettingsError, match=message):
        job(periods=[period])


@hypothesis_settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.none() | st.integers(1, 9), st.sampled_from(["a", None]), st.integers(0, 9))
    ),
    st.integers(0, 5),
)
def test_overlapping_periods_sum_their_days_and_the_undated_cells_once(rows, length):
    daily = pd.DataFrame(
        [(n and day(n), key, x) for n, key, x in rows], columns=["day", "model", "tp"]
    )
    spans = [Span(day(first), day(first + length)) for first in (1, 2, 7)]
    expected = {}
    for span in spans:
        for number, key, x in rows:
            if number is None or span.start <= day(number) <= span.end:
                expected[*span, key] = expected.get((*span, key), 0) + x
    cells = Tally.of(daily.assign(failure_type="t"), job(strata=[]).breakdown, sums=["tp"])
    found = cells.in_periods(spans).frame.drop(columns="failure_type")
    assert {tuple(row[:3]): row[3] for row in found.itertuples(index=False)} == expected


def test_a_period_is_final_once_its_last_day_has_had_all_its_late_days():
    settings = job(periods=["day", "week"], strata=[])
    daily = pd.DataFrame([cell(number) for number in range(1, 9)])
    metrics, _ = build_metrics(
        *as_asked(tally_of_counts(daily, settings), settings, Window.of(settings, day(7)), "r")
    )
    final = metrics[metrics["is_final"]]
    assert list(final["period_end"]) == [day(1), day(2), day(3), day(4), day(4)]


def test_a_backfill_reaches_the_later_periods_that_rest_on_it_and_no_others():
    settings = job(periods=["day", "week", "3d"], calibration_days=2)
    plan = Restatement.of(days(10, 10), Span(day(10), day(10)), days(1, 30), settings)
    ends = {period: [span.end for span in spans] for period, spans in plan.periods.items()}
    assert ends == {
        "day": sorted(days(10, 12)),
        "week": [day(11), day(18)],
        "3d": sorted(days(10, 14)),
    }
    assert plan.needed == days(3, 18)


def test_a_trailing_window_is_reported_only_for_days_with_traffic():
    plan = Restatement.of(days(1, 3), Span(day(1), day(3)), set(), job(periods=["3d"]))
    assert [span.end for span in plan.with_traffic({day(1), day(3)})["3d"]] == [day(1), day(3)]


@pytest.mark.parametrize(("night", "start"), [(11, 8), (12, 8), (42, 8), (46, 43)])
def test_a_night_catches_up_on_days_left_open_for_up_to_a_month(night, start):
    window = history(run_record(7, 10, final=7)).continued(Window.of(job(), day(night)), job())
    assert (window.start, window.end) == (day(start), day(night))


def test_a_gap_that_is_not_caught_up_is_named():
    assert history(run_record(7, 10, final=7)).skipped_before(day(43)) == (day(8), day(42))
    assert history(run_record(7, 10, final=10)).skipped_before(day(20)) == (day(11), day(19))
    assert history(run_record(7, 10, final=7)).skipped_before(day(8)) is None


def test_a_range_is_never_widened():
    asked = Window.of(job(), start=day(12), end=day(13))
    assert history(run_record(7, 10, final=7)).continued(asked, job()) == asked


def test_only_days_counted_by_a_finished_run_under_these_settings_are_reused():
    past = history(
        run_record(1, 1, final=1, run_id="before", empty=str(day(1)), fingerprint="old"),
        run_record(2, 8, final=6, empty=f"{day(5)}, {day(8)}"),
    )
    stored = pd.DataFrame(
        [
            (day(2), "now", "r"),
            (day(3), "old", "before"),
            (day(4), "now", "killed"),
            (day(7), "now", "r"),
            # Counted for its week while labels were arriving, and never restated.
            (day(9), "now", "r"),
        ],
        columns=["day", "fingerprint", "run_id"],
    )
    assert past.reusable(stored) == {day(2), day(5), day(7)}
