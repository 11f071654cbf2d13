"""What `load` returns: an evaluation whose frames are read when they are first used."""

from __future__ import annotations

import datetime as dt
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.cluster_cells import finest_table
from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.engine.choice import get_session
from spec_metrics.errors import InputError
from spec_metrics.report.view import Selection, View
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Span
from spec_metrics.settings.window import Window
from spec_metrics.storage.delta.conditions import within
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.roc import ROC
from spec_metrics.tables.score_counts import SCORE_COUNTS
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.steps.daily_tables import stored_cells
from spec_metrics.workflows.steps.stored import Stored, settings_of
from spec_metrics.workflows.steps.stored_report import stored_view

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Loaded(Evaluation):
    """A long history may not fit on the driver, and a report or a plan needs little of it."""

    _stored: Stored
    _given_spark: SparkSession | None

    def __init__(
        self, stored: Stored, job: Settings, asked: Window, spark: SparkSession | None
    ) -> None:
        window = _closed(asked, stored)
        last = stored.runs.iloc[-1].to_dict()
        vars(self).update(
            _stored=replace(stored, days=None if asked.is_everything else window.span),
            settings=stored.settings.model_copy(update={"gates": job.gates, "output": job.output}),
            window=window,
            warnings=tuple((last["warnings"] or "").splitlines()),
            _given_spark=spark,
            record=last,
            **{name: last[name] for name in ("run_id", "n_undated", "n_duplicated", "n_unmatched")},
        )

    @cached_property
    def spark(self) -> SparkSession:
        return get_session(self._given_spark)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return _in_order(self._stored.read(METRICS, strata=self._strata), "n_rows")

    @cached_property
    def totals(self) -> pd.DataFrame:
        totals = self._stored.read(METRICS, f"stratum_by = '{TOTAL}'", self._strata)
        return _in_order(totals, "n_rows")

    @cached_property
    def counts(self) -> pd.DataFrame:
        return _in_order(self._stored.read(COUNTS, _on(self._stored.days), self._strata), "n_rows")

    @cached_property
    def roc(self) -> pd.DataFrame:
        return _in_order(self._stored.read(ROC, strata=self._strata), "threshold")

    @cached_property
    def changes(self) -> pd.DataFrame:
        return _in_order(self._stored.read(CHANGES, strata=self._strata), "baseline_start")

    @cached_property
    def agreement(self) -> pd.DataFrame:
        keys = ["period", "period_start", "failure_type", "is_judge", "annotator"]
        rows = self._stored.read(AGREEMENT)
        return rows.sort_values(keys, na_position="first", ignore_index=True)

    @cached_property
    def curves(self) -> Curves:
        starts, ends = (self.totals[end].dropna() for end in ("period_start", "period_end"))
        days = _on(Span(min(starts), max(ends)) if len(starts) else None)
        where = f"fingerprint = '{self.record['fingerprint']}' AND ({days})"
        daily, tallies = (
            stored_cells(self._stored.output, table, self.settings, where)
            for table in (finest_table(self.settings), SCORE_COUNTS)
        )
        return Curves(daily, tallies, self.settings)

    def _view(self, chosen: Selection, with_alerts: bool = True) -> View:
        gated = self.settings if with_alerts and self.settings.gates else None
        return stored_view(self._stored, gated, chosen)

    @cached_property
    def _strata(self) -> list[str]:
        """The last run's, and then those that only earlier runs split by."""
        runs = self._stored.runs[::-1].drop_duplicates("fingerprint")
        names = [name for _, run in runs.iterrows() for name in settings_of(run).breakdown]
        first = {name.lower(): name for name in reversed(names)}
        return list(dict.fromkeys(first[name.lower()] for name in names))

    @property
    def _behind_curves(self) -> pd.DataFrame:
        """A row that was counted under other settings has no curve among the present cells."""
        runs = self._stored.runs
        alike = runs["run_id"][runs["fingerprint"] == self.record["fingerprint"]]
        is_alike = self.metrics["run_id"].isin(alike)
        return self.metrics.assign(sensitivity=self.metrics["sensitivity"].where(is_alike, np.nan))


def _closed(asked: Window, stored: Stored) -> Window:
    dated = stored.runs.dropna(subset=["window_start"])
    first = min(dated["window_start"], default=dt.date.max)
    last = max(dated["window_end"], default=dt.date.min)
    if asked.is_everything and dated.empty:
        return asked
    window = asked.closed(first, last)
    if not (window.span and window.span.start <= last and first <= window.span.end):
        held = f"from {first} to {last}" if len(dated) else "without dates"
        raise InputError(
            f"`start` and `end` ask for {asked}, but {stored.output.location!r} holds results "
            f"{held}. Change them, or leave them out."
        )
    return window


def _on(days: Span | None) -> str:
    return f"day IS NULL OR {within('day', [days])}" if days else "true"


def _in_order(frame: pd.DataFrame, first_value: str) -> pd.DataFrame:
    """By the columns before `first_value`: a Delta table keeps no order."""
    keys = list(frame.columns[: frame.columns.get_loc(first_value)])
    return frame.sort_values(keys, ignore_index=True)
