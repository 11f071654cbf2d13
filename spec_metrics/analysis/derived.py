"""The per-period tables, from the daily state."""

from typing import NamedTuple

import pandas as pd

from spec_metrics.analysis.audits.rechecks import noise_cautions
from spec_metrics.analysis.cautions import thin_spot_cautions
from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.analysis.estimation.grades import apart
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.tally.tally import Tally


class Daily(NamedTuple):
    """The tally, and the rows of `score_counts` and `vote_counts` if the job has those."""

    tally: Tally
    scores: pd.DataFrame | None = None
    votes: pd.DataFrame | None = None


class Derived(NamedTuple):
    metrics: pd.DataFrame
    roc: pd.DataFrame
    curves: Curves
    warnings: list[str]
    classes: pd.DataFrame
    confusion: pd.DataFrame


def rates_from(
    daily: Daily, settings: Settings, window: Window, run_id: str, spans: Periods
) -> Derived:
    metrics, warnings = build_metrics(daily.tally, settings, window, run_id, spans)
    metrics, classes, confusion = apart(metrics, settings.method)
    curves = Curves(daily.tally, daily.scores, settings)
    warnings += thin_spot_cautions(metrics, settings) + noise_cautions(metrics)
    return Derived(*curves.add_to(metrics), curves, warnings, classes, confusion)
