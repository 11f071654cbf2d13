"""Daily cells, of any additive kind, added up into the periods that are reported."""

import datetime as dt
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from spec_metrics.settings.job import Settings
from spec_metrics.settings.periods import ALL, span_of
from spec_metrics.settings.spans import Span
from spec_metrics.settings.window import Window
from spec_metrics.stats.grouping import Codes, Grouping, codes_of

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


def period_cells(
    daily: pd.DataFrame, keys: Sequence[str], spans: Sequence[Span | None]
) -> pd.DataFrame:
    """One row for each span and value of `keys`, in that order, with the span's two dates.

    `daily` has `day` and `keys`, and its other numeric columns are summed. Spans may overlap.
    Cells without a day, such as those of a reference set, count once in every span.
    """
    summed = [
        name for name in daily if name not in (*keys, "day") and is_numeric_dtype(daily[name])
    ]
    values = {name: daily[name].to_numpy() for name in summed}
    key_ids = Grouping.by(*(codes_of(daily[key]) for key in keys)).ids

    members: list[Codes] = []
    sums = {name: [column[:0]] for name, column in values.items()}
    for rows in rows_of_each(daily["day"], spans):
        groups = Grouping.by(key_ids[rows])
        members.append(rows[groups.members])
        for name, column in values.items():
            sums[name].append(groups.sum(column[rows]).astype(column.dtype))

    sizes = np.array([len(rows) for rows in members], dtype=np.intp)
    ends = np.array([span or (None, None) for span in spans], dtype=object).reshape(-1, 2)
    picked = np.concatenate([key_ids[:0], *members])
    return pd.DataFrame(
        {
            "period_start": ends[:, 0].repeat(sizes),
            "period_end": ends[:, 1].repeat(sizes),
            **{key: daily[key].to_numpy()[picked] for key in keys},
            **{name: np.concatenate(parts) for name, parts in sums.items()},
        },
        copy=False,
    )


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
