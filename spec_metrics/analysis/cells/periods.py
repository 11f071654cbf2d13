"""The periods that are reported, and which daily cells fall into each."""

import datetime as dt
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.settings.periods import ALL, span_of
from spec_metrics.settings.spans import Span
from spec_metrics.settings.window import Window
from spec_metrics.stats.grouping import Codes

# For each kind of period, its spans in order. None stands for `all` without a `date`.
Spans = dict[str, Sequence[Span | None]]

_NO_DAY = 0


def days_in(daily: pd.DataFrame) -> set[dt.date]:
    return set(daily["day"].dropna().unique())


def reported_spans(daily: pd.DataFrame, settings: Settings, window: Window) -> Spans:
    """Every period with traffic. A trailing window ends on each day that has some."""
    days = days_in(daily)
    return {
        period: [window.span] if period == ALL else sorted({span_of(period, day) for day in days})
        for period in settings.reported_periods
    }


def rows_of_each(days: pd.Series, spans: Sequence[Span | None]) -> Iterator[Codes]:
    codes, distinct = pd.factorize(days)
    numbers = np.array([*(day.toordinal() for day in distinct), _NO_DAY])[codes]
    order = np.argsort(numbers, kind="stable")
    numbers = numbers[order]
    undated = order[numbers == _NO_DAY]
    for span in spans:
        if span is None:
            yield undated
        else:
            first, after = np.searchsorted(
                numbers, [span.start.toordinal(), span.end.toordinal() + 1]
            )
            yield np.concatenate([undated, order[first:after]])
