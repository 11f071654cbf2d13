"""Opening a job's output, and the records of its runs."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TYPE_CHECKING

import pandas as pd

from spec_metrics.engine.choice import get_session, has_a_spark_in_mind
from spec_metrics.engine.kinds import LOCAL, engine_of
from spec_metrics.engine.preflight import has_delta_rs
from spec_metrics.errors import SettingsError, SetupError
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings
from spec_metrics.storage.delta.output import Output
from spec_metrics.tables.records import RUNS

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def output_of(spark: SparkSession | None, settings: Settings) -> Output:
    """Opens the output. It starts a session only if delta-rs is missing or cannot reach it."""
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
