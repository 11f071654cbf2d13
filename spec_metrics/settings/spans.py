"""Stretches of days, and sets of days written as such."""

import datetime as dt
from collections.abc import Iterable
from typing import NamedTuple

Days = set[dt.date]


def shifted(day: dt.date, n_days: int) -> dt.date:
    return day + dt.timedelta(days=n_days)


class Span(NamedTuple):
    """Both ends are inclusive."""

    start: dt.date
    end: dt.date

    def days(self) -> Days:
        return set(
            map(dt.date.fromordinal, range(self.start.toordinal(), self.end.toordinal() + 1))
        )

    def __str__(self) -> str:
        return str(self.start) if self.start == self.end else f"{self.start} to {self.end}"


def joined(spans: Iterable[Span]) -> list[Span]:
    """The same days in the fewest spans, in order."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= shifted(result[-1].end, 1):
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return result


def stretches(days: Iterable[dt.date]) -> list[Span]:
    return joined(Span(day, day) for day in days)


def days_as_text(days: Iterable[dt.date], most: int | None = None) -> str:
    """Such as "2026-01-01 to 2026-01-08, 2026-01-12"."""
    spans = stretches(days)
    more = " and others" if most and len(spans) > most else ""
    return ", ".join(map(str, spans[:most])) + more


def days_from_text(text: str | None) -> Days:
    days: Days = set()
    for part in text.split(", ") if text else ():
        ends = [dt.date.fromisoformat(end) for end in part.split(" to ")]
        days |= Span(ends[0], ends[-1]).days()
    return days
