"""Which models, failure types and strata the stored counts have, without reading their cells."""

import datetime as dt
from dataclasses import dataclass
from typing import Self

import pandas as pd

from spec_metrics.analysis.cells.shared_types import evidence_columns
from spec_metrics.analysis.nights.history import History
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Days
from spec_metrics.settings.window import Window
from spec_metrics.storage.delta.conditions import on_days, within
from spec_metrics.storage.delta.output import Output
from spec_metrics.tables.columns import Column
from spec_metrics.tables.counts import COUNTS


@dataclass(frozen=True)
class StoredSeries:
    """`rows` has one for each model, failure type and stratum.

    `days_alike` lie outside the run's window, and were restated by runs with the same origin.
    """

    rows: pd.DataFrame
    days_alike: Days
    settings: Settings

    @classmethod
    def read(cls, output: Output, history: History, window: Window, settings: Settings) -> Self:
        first, last = window.start or dt.date.min, window.end or dt.date.max
        alike = {day for day in history.restated_alike if not first <= day <= last}
        is_labelled = " + ".join(evidence_columns(settings)) + " > 0"
        summaries = {
            Column("first_day", "date", ""): "min(day)",
            Column("last_day", "date", ""): "max(day)",
            Column("first_labelled", "date", ""): f"min(CASE WHEN {is_labelled} THEN day END)",
            Column("last_labelled", "date", ""): f"max(CASE WHEN {is_labelled} THEN day END)",
            Column("n_rows", "bigint", ""): "sum(n_rows)",
            Column("n_cells_alike", "bigint", ""): (
                f"count(CASE WHEN n_rows > 0 AND ({on_days(alike)}) THEN 1 END)"
            ),
        }
        where = f"day IS NOT NULL AND fingerprint = '{settings.fingerprint()}'"
        if window.span:
            where += f" AND NOT ({within('day', [window.span])})"
        return cls(output.summary(COUNTS, where, settings.breakdown, summaries), alike, settings)

    def names(self, window: Window) -> dict[str, list[str]]:
        """By cell key, the earliest first. Days that are counted anew have no say."""
        rows = self.rows[_reach_beyond(self.rows["first_day"], self.rows["last_day"], window)]
        rows = rows.sort_values(["first_day", "n_rows"], ascending=[True, False])
        keys = self.settings.breakdown.series_keys
        return {key: list(rows[key].dropna().unique()) for key in keys}

    def types_labelled(self, window: Window) -> set[str]:
        rows = self.rows.dropna(subset=["first_labelled", "failure_type"])
        beyond = _reach_beyond(rows["first_labelled"], rows["last_labelled"], window)
        return set(rows["failure_type"][beyond])

    def n_cells_to_alter(self, types: set[str]) -> int:
        """0 if `days_alike` all have just these types."""
        sizes = self.rows.groupby("failure_type")["n_cells_alike"].sum()
        sizes = sizes[sizes > 0]
        return 0 if set(sizes.index) == types and sizes.nunique() == 1 else int(sizes.sum())


def _reach_beyond(first: pd.Series, last: pd.Series, window: Window) -> pd.Series:
    return (first < (window.start or dt.date.min)) | (last > (window.end or dt.date.max))
