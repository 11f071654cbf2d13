"""The changes frame: each period against the `baseline_days` before it."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.findings import Question, findings
from spec_metrics.analysis.differences.sides import Sides
from spec_metrics.analysis.estimation.metrics import estimated
from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Span, shifted
from spec_metrics.settings.window import Window
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.interval import Interval
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tally.tally import Tally

_PERIOD = ["period", "period_start", "period_end"]


def build_changes(
    tally: Tally, settings: Settings, window: Window, run_id: str, spans: Periods
) -> pd.DataFrame:
    """A row for each group of `spans` that has traffic both there and in its baseline."""
    names = [column.name for column in CHANGES.columns(settings.breakdown)]
    days = tally.days if settings.baseline_days else set()
    starts = {span.start for of_period in spans.values() for span in of_period if span}
    baselines = {
        day: Span(shifted(day, -settings.baseline_days), shifted(day, -1)) for day in starts
    }
    baselines = {day: span for day, span in baselines.items() if span.days() & days}
    if not baselines:
        return pd.DataFrame(columns=names)

    parts, final_through = settings.method.as_parts(), window.final_through(settings)
    # A provisional figure takes every move in the flags for one in the failures.
    periods, _ = estimated(tally, parts, spans, final_through, prefers_labels=True)
    periods = periods[periods["period_start"].isin(baselines)]
    before, _ = estimated(tally, parts, {"baseline_days": sorted(baselines.values())})
    start_after = {span.end: day for day, span in baselines.items()}
    before = before.drop(columns=_PERIOD).assign(period_start=before["period_end"].map(start_after))
    before = periods[_PERIOD].drop_duplicates().merge(before, on="period_start")

    sides = Sides.of(periods, before, parts, *_PERIOD)
    gaps = sides.independent_gaps()
    # A reference set without dates corrects every period alike, and cannot show a drift.
    is_shared = bool(tally.has("day", None).any())
    if is_shared:
        n = len(sides.keys)
        unknown = Interval(np.full(n, np.nan), -np.ones(n), np.ones(n))
        gaps["sensitivity"] = gaps["specificity"] = Gap.stretching(unknown, settings.confidence)
    found = findings(sides, gaps, Question(sides.levels, is_routine=True, is_shared=is_shared))
    own = sides.keys["period_start"].map(baselines)
    frame = pd.DataFrame(sides.keys_in(CHANGES) | found).assign(
        baseline_start=own.str[0],
        baseline_end=own.str[1],
        is_final=sides.first["is_final"] == 1,
        run_id=run_id,
    )
    has_both = sides.first.rows["n_rows"].notna() & (frame["n_rows_second"] > 0)
    return frame.loc[has_both, names].reset_index(drop=True)
