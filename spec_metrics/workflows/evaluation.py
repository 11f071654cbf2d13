"""What `evaluate` and `run` return."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.metrics import METRICS

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`metrics` and `counts` are pandas frames with the columns of those tables."""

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

    def to_spark(self) -> DataFrame:
        """`metrics` as a Spark DataFrame, with NULL for what is undefined."""
        from spec_metrics.storage.frames import to_spark

        return to_spark(self.spark, self.metrics, METRICS.columns(self.settings.strata or ()))

    def plot(self, chart: str = "prevalence", **options: Any) -> Figure:
        """One chart of the report. docs/report.md lists the charts and their options."""
        from spec_metrics.workflows.reporting import plot

        return plot(self, chart, **options)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Writes the report as one self-contained HTML file."""
        from spec_metrics.workflows.reporting import write_report

        return write_report(self, path)

    def _repr_html_(self) -> str:
        from spec_metrics.workflows.reporting import scorecard

        return scorecard(self)
