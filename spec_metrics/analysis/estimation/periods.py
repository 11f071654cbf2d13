"""The periods that are reported, and refusing those that would not fit on the driver."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spec_metrics.days import ALL, Span, span_of
from spec_metrics.errors import InputError, listed, shown
from spec_metrics.tables.daily import CLUSTER_KEY
from spec_metrics.tally.tally import Tally

# For each kind of period, its spans in order. None stands for `all` without a `date`.
Periods = dict[str, Sequence[Span | None]]

MOST_RESULT_ROWS = 2_000_000
MOST_CLUSTER_ENTRIES = 12_000_000


def reported_spans(tally: Tally, periods: Sequence[str], whole: Span | None) -> Periods:
    """Every period with traffic. A trailing window ends on each day that has some."""
    days = tally.days
    return {
        period: [whole] if period == ALL else sorted({span_of(period, day) for day in days})
        for period in periods
    }


def refuse_too_many_rows(tally: Tally, spans: Periods) -> None:
    """Each period has a row for every group of every level that has an entry in it."""
    levels, all_spans = tally.strata.levels, [span for own in spans.values() for span in own]
    each = max(len(tally.scale), len(tally.label_scale)) if tally.is_graded else 1
    if len(tally) * len(all_spans) * len(levels) * each <= MOST_RESULT_ROWS:
        return
    for period, own in spans.items() if CLUSTER_KEY in tally else ():
        # The buckets of different days do not merge, and overlapping periods each hold a copy.
        if sum(map(len, tally.within(own))) > MOST_CLUSTER_ENTRIES:
            raise InputError(
                f"With `cluster`, the figures for {shown(period)} would rest on more than "
                f"{MOST_CLUSTER_ENTRIES:,} rows of `tally`, which is the limit. Name fewer "
                "`strata`, or run over fewer days at a time."
            )
    series = tally.grouped_by("model", "failure_type")
    groups, n_rows = [tally.split(series, level).ids for level in levels], 0
    for entries in tally.within(all_spans):
        n_rows += each * sum(len(pd.unique(ids[entries])) for ids in groups)
        if n_rows > MOST_RESULT_ROWS:
            codes = {name: tally.keys[key] for name, key in tally.strata.key_of.items()}
            raise _too_many(codes, list(spans), tally.is_graded)


def _too_many(codes: dict[str, np.ndarray], periods: list[str], has_classes: bool) -> InputError:
    fix = "Ask for fewer or shorter periods, or run over fewer days at a time."
    if codes:
        widest = max(codes, key=lambda name: codes[name].max())
        fix = (
            f"The column {shown(widest)} in `strata` has {codes[widest].max() + 1:,} values: take "
            f"it out, or group them. {fix}"
        )
    return InputError(
        f"The figures for {listed(periods)} would take more than {MOST_RESULT_ROWS:,} rows "
        f"(period x judge x failure type x strata{' x class' * has_classes}), "
        f"which is the limit. {fix}"
    )
