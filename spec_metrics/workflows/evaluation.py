"""What `evaluate` and `run` return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables import METRICS

if TYPE_CHECKING:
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
    run_id: str
    spark: SparkSession = field(repr=False)

    def to_spark(self) -> DataFrame:
        """`metrics` as a Spark DataFrame, with NULL for what is undefined."""
        from spec_metrics.storage.frames import to_spark

        return to_spark(self.spark, self.metrics, METRICS.columns(self.settings.strata or ()))
