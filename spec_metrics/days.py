"""Stretches of days, the days that each kind of period covers, and time zones."""

import calendar
import datetime as dt
import re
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
    """Returns the same days in the fewest spans, in order."""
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
    """Returns text such as "2026-01-01 to 2026-01-08, 2026-01-12"."""
    spans = stretches(days)
    more = " and others" if most and len(spans) > most else ""
    return ", ".join(map(str, spans[:most])) + more


def days_from_text(text: str | None) -> Days:
    days: Days = set()
    for part in text.split(", ") if text else ():
        ends = [dt.date.fromisoformat(end) for end in part.split(" to ")]
        days |= Span(ends[0], ends[-1]).days()
    return days


# The abbreviations of time zones that have one meaning. CST, IST and BST each have several.

ZONE_OFFSETS = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "WET"), "+00:00"),
    **dict.fromkeys(("CET", "MEZ", "WEST"), "+01:00"),
    **dict.fromkeys(("CEST", "MESZ", "EET", "SAST"), "+02:00"),
    **dict.fromkeys(("EEST", "MSK"), "+03:00"),
    **dict.fromkeys(("HKT", "SGT", "AWST"), "+08:00"),
    **dict.fromkeys(("JST", "KST"), "+09:00"),
    "AEST": "+10:00",
    "AEDT": "+11:00",
    "NZST": "+12:00",
    "NZDT": "+13:00",
    "EDT": "-04:00",
    **dict.fromkeys(("EST", "CDT"), "-05:00"),
    "MDT": "-06:00",
    **dict.fromkeys(("MST", "PDT"), "-07:00"),
    "PST": "-08:00",
    "HST": "-10:00",
}


ALL = "all"


def trailing_days(period: str) -> int | None:
    """The length of a trailing window such as `28d`, and None for any other period."""
    return int(period[:-1]) if re.fullmatch(r"[1-9][0-9]{0,8}d", period) else None


def span_of(period: str, day: dt.date) -> Span:
    """The day, week or month that holds `day`, or the trailing window that ends on it."""
    if period == "week":
        monday = shifted(day, -day.weekday())
        return Span(monday, shifted(monday, 6))
    if period == "month":
        _, n_days = calendar.monthrange(day.year, day.month)
        return Span(day.replace(day=1), day.replace(day=n_days))
    return Span(shifted(day, 1 - (trailing_days(period) or 1)), day)
