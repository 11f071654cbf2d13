"""Which days a run counts, and which periods it restates. Nothing here reads or writes."""

from __future__ import annotations

import datetime as dt
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.days import (
    ALL,
    Days,
    Span,
    days_from_text,
    joined,
    shifted,
    span_of,
    trailing_days,
)
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings

MOST_DAYS_CAUGHT_UP = 31


@dataclass
class History:
    """What earlier runs did, day by day, as their records in `runs` tell it."""

    # The days that have been restated, those of them with traffic, and those left awaiting labels.
    reported: Days = field(default_factory=set)
    with_traffic: Days = field(default_factory=set)
    left_open: Days = field(default_factory=set)
    # The days that are final, and hold no traffic under the present settings.
    empty: Days = field(default_factory=set)
    # The days of a run that wrote some of its tables and stopped.
    unfinished: Days = field(default_factory=set)
    # For each run that succeeded, the last day that it took as final.
    final_through: dict[str, dt.date] = field(default_factory=dict)
    # The runs that counted the same inputs in the same way as the present one.
    alike: set[str] = field(default_factory=set)
    # The days with traffic that one of those was the last to restate.
    restated_alike: Days = field(default_factory=set)

    @classmethod
    def of(cls, runs: pd.DataFrame, alike: Iterable[str] = ()) -> History:
        """`runs` has those that succeeded, oldest first."""
        history = cls(alike=set(alike))
        for run in runs[runs["final_through"].notna()].itertuples():
            restated, empty = days_from_text(run.restated_days), days_from_text(run.empty_days)
            history.reported |= restated
            history.with_traffic -= restated
            history.with_traffic |= restated - empty
            history.left_open -= restated | Span(run.window_start, run.window_end).days()
            history.left_open |= {day for day in restated if day > run.final_through}
            history.empty -= restated
            history.restated_alike -= restated
            if run.run_id in history.alike:
                history.restated_alike |= restated - empty
                history.empty |= {day for day in empty if day <= run.final_through}
            history.final_through[run.run_id] = run.final_through
        return history

    @property
    def last_final_day(self) -> dt.date:
        return max(self.final_through.values(), default=dt.date.min)

    def continued(self, window: Window, settings: Settings) -> Window:
        """The window, with the days that missed nights left open, and a clock that never goes back.

        Running an old night again must not reopen days that no later night will close.
        """
        today = max(window.today, shifted(self.last_final_day, settings.late_label_days + 1))
        start = window.start
        if start and window.is_nightly:
            recent = Span(shifted(start, -MOST_DAYS_CAUGHT_UP), start).days()
            start = min(self.left_open & recent, default=start)
        return replace(window, start=start, today=today)

    def reusable(self, stored: pd.DataFrame) -> Days:
        """The days that need not be counted again, given the `stored` cells.

        A reported day that awaits labels is restated by its own night. Any other must be final.
        """
        good: Days = set()
        bad: Days = set()
        for day, run_id in stored[["day", "run_id"]].drop_duplicates().itertuples(index=False):
            final_through = self.final_through.get(run_id)
            is_kept_up = final_through and (day in self.reported or day <= final_through)
            (good if is_kept_up and run_id in self.alike else bad).add(day)
        return (good | self.empty) - bad

    def skipped_before(self, start: dt.date) -> Span | None:
        """The days between the last one that was closed and `start`, if there is a gap."""
        last = max((day for day in self.reported if day < start), default=None)
        if last is None or last == shifted(start, -1):
            return None
        while last in self.left_open:
            last = shifted(last, -1)
        return Span(shifted(last, 1), shifted(start, -1))


@dataclass(frozen=True)
class Restatement:
    """What a run must compute when `days` are counted anew.

    `periods` has, by kind, those that hold one of the days or look back on one.
    `needed` has every day whose cells those periods add up.
    """

    days: Days
    periods: dict[str, list[Span]]
    needed: Days

    @classmethod
    def of(
        cls,
        days: Days,
        window: Span,
        reported: Days,
        settings: Settings,
        altered: Collection[dt.date] = (),
    ) -> Restatement:
        """`altered` days keep their counts, but the failure types have changed.

        A trailing window that ends after the run's days changes too. It is restated only if its
        last day is among the `reported` ones, which an earlier run has stored.
        """
        in_order = sorted(days | reported.intersection(altered))
        candidates = set(in_order) | {day for day in reported if day > in_order[0]}
        n_days_back = settings.method.days_looked_back

        def reach(span: Span) -> Span:
            return Span(shifted(span.start, -n_days_back), span.end)

        def touched(period: str) -> list[Span]:
            spans = {window} if period == ALL else {span_of(period, day) for day in candidates}
            return sorted(span for span in spans if _holds_any(reach(span), in_order))

        periods = {period: touched(period) for period in settings.reported_periods}
        needed = joined(reach(span) for spans in periods.values() for span in spans)
        return cls(days, periods, days.union(altered, *(span.days() for span in needed)))

    def to_count(self, stored: pd.DataFrame, history: History, today: dt.date) -> Days:
        """`days`, and the needed ones for which the `stored` entries will not do."""
        unknown, known = self.needed - history.reusable(stored), days_in(stored)
        return self.days | {day for day in unknown if day < today or day in known}

    def with_traffic(self, days: Days) -> Periods:
        """The periods that get rows. A trailing window needs traffic on its last day."""
        in_order = sorted(days)
        return {
            period: [
                span
                for span in spans
                if (span.end in days if trailing_days(period) else _holds_any(span, in_order))
            ]
            for period, spans in self.periods.items()
        }


def days_in(rows: pd.DataFrame) -> Days:
    return set(rows["day"].dropna().unique())


def _holds_any(span: Span, in_order: list[dt.date]) -> bool:
    position = bisect_left(in_order, span.start)
    return position < len(in_order) and in_order[position] <= span.end
