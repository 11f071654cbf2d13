"""The kinds of period that results are reported for, and the days that each covers."""

import calendar
import datetime as dt
import re
from typing import Annotated

from pydantic import AfterValidator

from spec_metrics.errors import shown, suggestion
from spec_metrics.settings.fields import Name, Names
from spec_metrics.settings.spans import Span, shifted

ALL = "all"
_NAMED = ("day", "week", "month", ALL)
_LONGEST_WINDOW = 366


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


def _known(period: str) -> str:
    n_days = trailing_days(period)
    if n_days is None and period not in _NAMED:
        raise ValueError(
            f"{shown(period)} is not a period. Use 'day', 'week', 'month', 'all', or a trailing "
            f"window such as '28d'.{suggestion(period, _NAMED)}"
        )
    if n_days and n_days > _LONGEST_WINDOW:
        raise ValueError(
            f"{shown(period)} is longer than the limit, '{_LONGEST_WINDOW}d'. "
            "Shorten it, or use 'all'."
        )
    return period


Period = Annotated[Name, AfterValidator(_known)]
Periods = Annotated[Names, AfterValidator(lambda periods: tuple(map(_known, periods)))]
