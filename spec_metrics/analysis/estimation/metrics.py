"""The metrics frame: every period, model and failure type, rolled up to every level."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.limits import refuse_too_many_rows
from spec_metrics.analysis.cells.periods import Spans, reported_spans
from spec_metrics.analysis.estimation.calibration import with_provisional
from spec_metrics.analysis.estimation.mismatch import Suspects
from spec_metrics.analysis.estimation.rollup import roll_up
from spec_metrics.analysis.estimation.unlabelled_days import with_unlabelled_days
from spec_metrics.analysis.weights.day_weights import weighted_by_day
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.settings.job import Settings
from spec_metrics.settings.periods import trailing_days
from spec_metrics.settings.window import Window
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.strata import Level


def build_metrics(
    daily: pd.DataFrame,
    settings: Settings,
    window: Window,
    run_id: str,
    spans: Spans | None = None,
    levels: list[Level] | None = None,
    prefers_labels: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """The frame and its warnings, for `spans` or else for every period that `daily` touches.

    With `prefers_labels`, only groups without any get a provisional prevalence.
    """
    strata = settings.breakdown
    spans = spans or reported_spans(daily, settings, window)
    refuse_too_many_rows(daily, spans, settings)
    weighted = daily
    if set(spans) != {"day"} or settings.calibration_days:
        weighted = weighted_by_day(daily, settings).cells
    marked = with_unlabelled_days(weighted, settings)
    frames, final_through = [], window.final_through(settings)
    suspects = Suspects()
    for period, of_period in spans.items():
        cells = SampledCells(daily if period == "day" else marked, settings).in_periods(of_period)
        rates = roll_up(cells, suspects, _are_disjoint(period, daily), levels)
        ends, days = pd.factorize(rates["period_end"])
        is_final = np.array([*(day <= final_through for day in days), True])[ends]
        rates["period"], rates["is_final"] = period, is_final
        frames.append(with_provisional(rates, weighted, ~(is_final | prefers_labels), settings))

    metrics = pd.concat(frames, ignore_index=True) if frames[1:] else frames[0]
    metrics["confidence"] = settings.confidence
    metrics["run_id"] = run_id
    in_order = {column.name: metrics[column.name] for column in METRICS.columns(strata)}
    return pd.DataFrame(in_order, copy=False), suspects.warnings(settings)


def _are_disjoint(period: str, daily: pd.DataFrame) -> bool:
    """Whether no label lies in two periods of this kind."""
    return trailing_days(period) is None and bool(daily["day"].notna().all())
