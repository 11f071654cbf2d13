"""A job's stored tables as pandas frames, for the commands that only read them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from spec_metrics.engine.choice import get_session, has_a_spark_in_mind
from spec_metrics.engine.names import LOCAL, engine_of
from spec_metrics.engine.preflight import has_delta_rs
from spec_metrics.errors import InputError, SettingsError, SetupError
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

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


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


def open_stored(spark: SparkSession | None, settings: Settings) -> Stored:
    output = output_of(spark, settings)
    runs = succeeded_runs(output)
    if runs.empty:
        raise InputError(
            f"`output` is {output.location!r}, which holds no finished run. "
            "Check the location, or run `spec-metrics run` first."
        )
    return Stored(output, runs, settings_of(runs.iloc[-1]))


def output_of(spark: SparkSession | None, settings: Settings) -> Output:
    """Without a session, it starts one only if delta-rs is missing or cannot reach the output."""
    location = settings.output
    if location is None:
        raise SettingsError("`output` is missing. Set it to a folder, such as './results'.")
    if spark is None and has_delta_rs() and not has_a_spark_in_mind():
        with suppress(SetupError):
            return _through_delta_rs(location)
    spark = get_session(spark, location)
    if engine_of(spark) == LOCAL:
        return _through_delta_rs(location)

    from spec_metrics.storage.delta.spark_store import SparkStore

    return Output(SparkStore(spark, location))


def _through_delta_rs(location: str) -> Output:
    from spec_metrics.storage.delta.folder_store import FolderStore

    return Output(FolderStore(location))


def succeeded_runs(output: Output) -> pd.DataFrame:
    runs = output.read(RUNS, "outcome = 'succeeded'")
    return runs.sort_values("finished_at", ignore_index=True)


def settings_of(run: pd.Series) -> Settings:
    """The settings that a run recorded, less any that only a later release knows."""
    recorded = json.loads(run["settings"])
    return load_settings({key: recorded[key] for key in recorded.keys() & Settings.model_fields})
