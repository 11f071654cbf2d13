"""What earlier runs did, day by day, as their records in `runs` tell it."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Days, Span, days_from_text, shifted
from spec_metrics.settings.window import Window

MOST_DAYS_CAUGHT_UP = 31


@dataclass
class History:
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
