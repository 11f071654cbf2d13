"""From count cells to the metrics frame, as a run does after Spark has counted."""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from spec_metrics.analysis.differences.arms import Arms
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.estimation.periods import Periods, reported_spans
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.designs.design import Method
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import CONFUSION, COUNTS
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.nights.stored_days import Daily, as_entries

CELL_COUNTS = [column.name for column in COUNTS.values if column.type == "bigint"]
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
    metrics, warnings = build_metrics(*as_asked(daily, settings, window, "synthetic"))
    if tallies is None:
        return Frames(metrics, pd.DataFrame(), warnings)
    return Frames(
        *Daily(daily, _keyed(tallies, settings)).curves(settings).add_to(metrics), warnings
    )


def daily_of(counts: Counts, **keywords: Any) -> tuple[Tally, Settings, Window]:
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
    return tally_of_counts(cells, settings), settings, window


def tally_of_counts(cells: pd.DataFrame, settings: Settings) -> Tally:
    """From rows of `counts` whose strata go by their keys."""
    return tally_of(as_entries(cells, settings), settings.method, set(cells["failure_type"]))


def arms_of(counts: Counts, **keywords: Any) -> Arms:
    tally, settings, window = daily_of(counts, **keywords)
    return Arms(tally, settings.method, window.span)


def judges_pairs(items: pd.DataFrame) -> pd.DataFrame:
    """As a scan gives them. `items` have `first`, `second`, `is_failure`, and any weights."""
    names = {"first": "flag_first", "second": "flag_second", "is_failure": "label"}
    pairs = items.rename(columns=names | {"drawn_flagged": "flag_driver", "day": "day_driver"})
    pairs = pairs.assign(has_key=True, day_second=pairs["day_driver"])
    pairs = pairs.assign(label_first=pairs["label"], label_second=pairs["label"])
    pairs = pairs.assign(judged_first=1, judged_second=1, judged_driver=1)
    if "weight" not in items:
        return pairs
    weights = dict.fromkeys(("weight_first", "weight_second"), items["weight"])
    squares = dict.fromkeys(
        ("weight_squared_first", "weight_squared_second", "products"), items["squares"]
    )
    return pairs.assign(**weights, **squares)


def _keyed(frame: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    # Audits number their strata even where there is only one, which is then not declared.
    return frame.rename(columns=settings.breakdown.key_of).drop(columns="stratum", errors="ignore")


def as_asked(
    daily: Tally, settings: Settings, window: Window, run_id: str = "", spans: Periods | None = None
) -> tuple[Tally, Method, Periods, dt.date, str]:
    """The arguments of `build_metrics` and `build_changes`, by default for every period."""
    spans = spans or reported_spans(daily, settings.reported_periods, window.span)
    return daily, settings.method, spans, window.final_through(settings), run_id
