"""The metrics frame: every period, model and failure type, rolled up to every level."""

import datetime as dt

import numpy as np
import pandas as pd

from spec_metrics.analysis.mismatch import Suspects
from spec_metrics.analysis.periods import period_cells
from spec_metrics.analysis.rollup import roll_up
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.counts import stratum_keys
from spec_metrics.tables.metrics import METRICS


def build_metrics(
    daily: pd.DataFrame, settings: Settings, window: Window, run_id: str
) -> tuple[pd.DataFrame, list[str]]:
    """The frame and its warnings. `daily` is as `merge_cells` leaves it."""
    strata = settings.strata or ()
    keys = ["model", "failure_type", *stratum_keys(strata)]
    frames = []
    suspects = Suspects()
    for period in settings.reported_periods:
        cells = period_cells(daily, keys, period, window)
        frames.append(roll_up(cells, settings, suspects, period == "day").assign(period=period))

    metrics = pd.concat(frames, ignore_index=True)
    open_from = window.today - dt.timedelta(days=settings.late_label_days)
    ends, days = pd.factorize(metrics["period_end"])
    metrics["is_final"] = np.array([*(day < open_from for day in days), True])[ends]
    metrics["confidence"] = settings.confidence
    metrics["run_id"] = run_id
    return metrics[[column.name for column in METRICS.columns(strata)]], suspects.warnings(settings)
