"""What `evaluate` and `run` return."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.errors import SettingsError
from spec_metrics.settings.goals import ThresholdGoal
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import validated
from spec_metrics.settings.scoring import has_scores
from spec_metrics.settings.window import Window
from spec_metrics.tables.columns import TOTAL, Table
from spec_metrics.tables.metrics import METRICS

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`metrics`, `counts` and `roc` are pandas frames with the columns of those tables.

    `record` is what `runs` records of the inputs: their locations and Delta versions.
    """

    metrics: pd.DataFrame
    counts: pd.DataFrame = field(repr=False)
    warnings: tuple[str, ...]
    settings: Settings = field(repr=False)
    window: Window = field(repr=False)
    n_undated: int = field(repr=False)
    n_duplicated: int = field(repr=False)
    n_unmatched: int = field(repr=False)
    run_id: str
    spark: SparkSession = field(repr=False)
    roc: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    curves: Curves | None = field(default=None, repr=False)
    record: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # The cells behind `metrics`. Its periods may reach beyond the days of `counts`.
    _cells: Mapping[Table, pd.DataFrame] = field(default_factory=dict, repr=False)

    def best_threshold(
        self,
        *,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        on: str = "estimate",
        false_flag_cost: float | None = None,
        miss_cost: float | None = None,
        prevalence: float | None = None,
        stratum_by: str | None = TOTAL,
    ) -> pd.DataFrame:
        """The best threshold of each group, by Youden's J unless limits or costs are given.

        Limits hold `on` the estimate or on its `lower_bound`. Costs are weighed at the group's
        corrected prevalence, or at `prevalence`. Every labelled score is tried, not only those
        in `roc`, so the winner looks better on this audit than it will on new rows.
        """
        floors = {"min_sensitivity": min_sensitivity, "min_specificity": min_specificity, "on": on}
        costs = {"false_flag_cost": false_flag_cost, "miss_cost": miss_cost}
        goal = validated(ThresholdGoal, floors | costs | {"prevalence": prevalence})
        return self._scored().best(self.metrics, stratum_by, goal)

    def full_roc(self, stratum_by: str | None = TOTAL) -> pd.DataFrame:
        """`roc` without thinning, for one level or, with None, for all of them."""
        return self._scored().whole(self.metrics, stratum_by)

    def _scored(self) -> Curves:
        if self.curves is None or not has_scores(self.settings):
            raise SettingsError(
                "There are no scores to choose a threshold on. Read the prediction with "
                "`positive_when`, or set `score` to a column and its direction."
            )
        return self.curves

    def to_spark(self) -> DataFrame:
        """`metrics` as a Spark DataFrame, with NULL for what is undefined."""
        from spec_metrics.storage.delta.frames import to_spark

        return to_spark(self.spark, self.metrics, METRICS.columns(self.settings.breakdown))

    def plot(self, chart: str = "prevalence", **options: Any) -> Figure:
        """One chart of the report. docs/report.md lists the charts and their options."""
        from spec_metrics.workflows.steps.reporting import plot

        return plot(self, chart, **options)

    def report(self, path: str | os.PathLike[str], **options: Any) -> Path:
        """Writes the report as one self-contained HTML file."""
        from spec_metrics.workflows.steps.reporting import write_report

        return write_report(self, path, **options)

    def _repr_html_(self) -> str:
        from spec_metrics.workflows.steps.reporting import scorecard

        return scorecard(self)
