"""The per-period tables, from the daily ones."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from spec_metrics.analysis.cells.cluster_cells import finest_table
from spec_metrics.analysis.cells.periods import Spans
from spec_metrics.analysis.cells.tallies import no_tallies
from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.estimation.thin_spots import thin_spot_cautions
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.columns import Table
from spec_metrics.tables.score_counts import SCORE_COUNTS


class Derived(NamedTuple):
    metrics: pd.DataFrame
    roc: pd.DataFrame
    curves: Curves
    warnings: list[str]


def rates_from(
    cells: Mapping[Table, pd.DataFrame],
    settings: Settings,
    window: Window,
    run_id: str,
    spans: Spans,
) -> Derived:
    daily = cells[finest_table(settings)]
    metrics, warnings = build_metrics(daily, settings, window, run_id, spans)
    curves = Curves(daily, cells.get(SCORE_COUNTS, no_tallies(settings)), settings)
    return Derived(
        *curves.add_to(metrics), curves, warnings + thin_spot_cautions(metrics, settings)
    )
