"""A job's stored tables as pandas frames, for the commands that only read them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.errors import InputError, SettingsError
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings
from spec_metrics.settings.spans import Span
from spec_metrics.storage.delta.conditions import holding
from spec_metrics.storage.delta.output import Output
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.columns import Table
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.roc import ROC
from spec_metrics.tables.runs import RUNS


@dataclass(frozen=True)
class Stored:
    """`runs` has the runs that succeeded, oldest first, and `settings` are the last one's.

    Of the tables by period, only the periods that hold one of `days` are read.
    """

    output: Output
    runs: pd.DataFrame
    settings: Settings
    days: Span | None = None

    def read(self, table: Table, where: str = "true", strata: Sequence[str] = ()) -> pd.DataFrame:
        """The rows that meet a SQL condition, with these strata or else those of `settings`."""
        if self.days and table in (METRICS, ROC, CHANGES, AGREEMENT):
            where = f"({where}) AND {holding(self.days)}"
        return self.output.read(table, where, strata or self.settings.breakdown)


def open_stored(spark: SparkSession, settings: Settings) -> Stored:
    output = output_of(spark, settings)
    runs = succeeded_runs(output)
    if runs.empty:
        raise InputError(
            f"`output` is {output.location!r}, which holds no finished run. "
            "Check the location, or run `spec-metrics run` first."
        )
    return Stored(output, runs, settings_of(runs.iloc[-1]))


def output_of(spark: SparkSession, settings: Settings) -> Output:
    if settings.output is None:
        raise SettingsError("`output` is missing. Set it to a folder, such as './results'.")
    return Output(spark, settings.output)


def succeeded_runs(output: Output) -> pd.DataFrame:
    runs = output.read(RUNS, "outcome = 'succeeded'")
    return runs.sort_values("finished_at", ignore_index=True)


def settings_of(run: pd.Series) -> Settings:
    """The settings that a run recorded, less any that only a later release knows."""
    recorded = json.loads(run["settings"])
    return load_settings({key: recorded[key] for key in recorded.keys() & Settings.model_fields})
