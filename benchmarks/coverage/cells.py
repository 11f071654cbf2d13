"""From count cells to the metrics frame, as a run does after Spark has counted."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.sums import CONFUSION, STORED

CELL_COUNTS = [sum_.name for sum_ in STORED if sum_.type == "bigint"]
Counts = Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame


class Frames(NamedTuple):
    metrics: pd.DataFrame
    roc: pd.DataFrame
    warnings: list[str]


def metrics_of(counts: Counts, **keywords: Any) -> tuple[pd.DataFrame, list[str]]:
    frames = frames_of(counts, None, **keywords)
    return frames.metrics, frames.warnings


def frames_of(counts: Counts, tallies: pd.DataFrame | None, **keywords: Any) -> Frames:
    daily, settings, window = daily_of(counts, **keywords)
    metrics, warnings = build_metrics(daily, settings, window, "synthetic")
    if tallies is None:
        return Frames(metrics, pd.DataFrame(), warnings)
    return Frames(*Curves(daily, _keyed(tallies, settings), settings).add_to(metrics), warnings)


def daily_of(counts: Counts, **keywords: Any) -> tuple[pd.DataFrame, Settings, Window]:
    """Strata go by their own names, and counts left out are 0."""
    settings = load_settings({"strata": [], **keywords})
    cells = _keyed(pd.DataFrame(counts), settings)
    defaults = {"day": None, "model": "judge", "failure_type": "error"}
    defaults |= dict.fromkeys(CELL_COUNTS, 0)
    cells = cells.assign(**{name: value for name, value in defaults.items() if name not in cells})
    cells = cells.fillna(dict.fromkeys(CELL_COUNTS, 0))
    cells["n_rows"] = cells["n_flagged"] + cells["n_passed"] + cells["n_no_verdict"]
    cells["n_labelled"] = sum(cells[name] for name in CONFUSION)
    window = Window.of(settings)
    if settings.date:
        window = window.closed(cells["day"].min(), cells["day"].max())
    return Cells(cells, settings).merged().frame, settings, window


def _keyed(frame: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    # Audits number their strata even where there is only one, which is then not declared.
    return frame.rename(columns=settings.breakdown.key_of).drop(columns="stratum", errors="ignore")
