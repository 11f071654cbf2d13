"""SQL conditions that pick days and periods, in a form that lets Delta skip the other files."""

from collections.abc import Iterable, Mapping, Sequence

from spec_metrics.settings.periods import ALL, trailing_days
from spec_metrics.settings.spans import Days, Span, joined, stretches


def any_of(conditions: Iterable[str]) -> str:
    return " OR ".join(f"({condition})" for condition in conditions) or "false"


def on_days(days: Days) -> str:
    return within("day", stretches(days))


def on_days_or_undated(days: Days) -> str:
    return any_of(["day IS NULL", on_days(days)])


def overlapping(span: Span) -> str:
    return f"period_start <= DATE '{span.end}' AND period_end >= DATE '{span.start}'"


def holding(span: Span) -> str:
    """The periods that hold one of the days. A trailing window belongs to the day it ends on."""
    return f"{overlapping(span)} AND (period NOT LIKE '%d' OR period_end <= DATE '{span.end}')"


def in_periods(periods: Mapping[str, Sequence[Span]], days: Days) -> str:
    """The rows of `periods`, and every other that new counts for `days` put out of date.

    Those are the undated rows, earlier `all` rows, and kinds of period no longer asked for.
    """
    regular = {period: spans for period, spans in periods.items() if period != ALL}
    conditions = ["period_end IS NULL"]
    for period, spans in regular.items():
        ends = stretches(span.end for span in spans) if trailing_days(period) else joined(spans)
        conditions.append(f"period = '{period}' AND ({within('period_end', ends)})")
    others = [f"period <> '{period}'" for period in regular]
    conditions += [" AND ".join([*others, overlapping(span)]) for span in stretches(days)]
    return any_of(conditions)


def within(column: str, spans: Iterable[Span]) -> str:
    return any_of(
        f"{column} >= DATE '{start}' AND {column} <= DATE '{end}'" for start, end in spans
    )
