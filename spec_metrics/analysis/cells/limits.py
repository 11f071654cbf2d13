"""Refusing a result that would not fit on the driver, before any of it is built."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.periods import Spans, rows_of_each
from spec_metrics.errors import InputError, listed, shown
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import Grouping, codes_of

MOST_RESULT_ROWS = 2_000_000
MOST_CLUSTER_ROWS = 5_000_000


def refuse_too_many_rows(daily: pd.DataFrame, spans: Spans, settings: Settings) -> None:
    """Each period has a row for every group of every level that has a cell in it."""
    strata = settings.breakdown
    all_spans = [span for of_period in spans.values() for span in of_period]
    if len(daily) * len(all_spans) * len(strata.levels) <= MOST_RESULT_ROWS:
        return
    if settings.cluster:
        _refuse_too_many_clusters(daily, spans)
    codes = {name: codes_of(daily[key]) for name, key in strata.key_of.items()}
    series = Grouping.by(codes_of(daily["model"]), codes_of(daily["failure_type"]))
    groups = [series.split(*(codes[name] for name in level)).ids for level in strata.levels]
    n_rows = 0
    for rows in rows_of_each(daily["day"], all_spans):
        n_rows += sum(len(pd.unique(ids[rows])) for ids in groups)
        if n_rows > MOST_RESULT_ROWS:
            raise _too_many(codes, list(spans))


def _refuse_too_many_clusters(daily: pd.DataFrame, spans: Spans) -> None:
    """The buckets of different days do not merge, and overlapping periods each hold a copy."""
    for period, of_period in spans.items():
        if sum(map(len, rows_of_each(daily["day"], of_period))) > MOST_CLUSTER_ROWS:
            raise InputError(
                f"With `cluster`, the figures for {shown(period)} would rest on more than "
                f"{MOST_CLUSTER_ROWS:,} rows of `cluster_counts`, which is the limit. Name fewer "
                "`strata`, or run over fewer days at a time."
            )


def _too_many(codes: dict[str, np.ndarray], periods: list[str]) -> InputError:
    fix = "Ask for fewer or shorter periods, or run over fewer days at a time."
    if codes:
        widest = max(codes, key=lambda name: codes[name].max())
        fix = (
            f"The column {shown(widest)} in `strata` has {codes[widest].max() + 1:,} values: take "
            f"it out, or group them. {fix}"
        )
    return InputError(
        f"The figures for {listed(periods)} would take more than {MOST_RESULT_ROWS:,} rows "
        f"(period x model x failure type x strata), which is the limit. {fix}"
    )
