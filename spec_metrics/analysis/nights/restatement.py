"""Which periods change when some days are counted anew, and which days those periods need."""

from __future__ import annotations

import datetime as dt
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from spec_metrics.analysis.cells.periods import Spans
from spec_metrics.settings.job import Settings
from spec_metrics.settings.periods import ALL, span_of, trailing_days
from spec_metrics.settings.spans import Days, Span, joined, shifted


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
        altered: Iterable[dt.date] = (),
    ) -> Restatement:
        """`altered` days keep their counts, but a name or a failure type in them has changed.

        A trailing window that ends after the run's days changes too. It is restated only if its
        last day is among the `reported` ones, which an earlier run has stored.
        """
        in_order = sorted(days | reported.intersection(altered))
        candidates = set(in_order) | {day for day in reported if day > in_order[0]}

        def reach(span: Span) -> Span:
            return Span(shifted(span.start, -settings.days_looked_back), span.end)

        def touched(period: str) -> list[Span]:
            spans = {window} if period == ALL else {span_of(period, day) for day in candidates}
            return sorted(span for span in spans if _holds_any(reach(span), in_order))

        periods = {period: touched(period) for period in settings.reported_periods}
        needed = joined(reach(span) for spans in periods.values() for span in spans)
        return cls(days, periods, days.union(*(span.days() for span in needed)))

    def with_traffic(self, days: Days) -> Spans:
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


def _holds_any(span: Span, in_order: list[dt.date]) -> bool:
    position = bisect_left(in_order, span.start)
    return position < len(in_order) and in_order[position] <= span.end
