"""Telling the DataFrames among a call's arguments from its settings. Imports no Spark."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from spec_metrics.errors import SettingsError
from spec_metrics.session.local import get_session
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import Config, load_settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Data: TypeAlias = "DataFrame | pd.DataFrame | str | os.PathLike[str]"


def settings_and_frames(config: Config, **data: Data | None) -> tuple[Settings, dict[str, Any]]:
    """The settings with each location in `data`, and the DataFrames in it by their setting."""
    locations: dict[str, Any] = {}
    frames: dict[str, Any] = {}
    for setting, given in data.items():
        if isinstance(given, str | os.PathLike):
            locations[setting] = given
        elif isinstance(given, pd.DataFrame) or _is_spark_frame(given):
            locations[setting], frames[setting] = None, given
        elif given is not None:
            raise SettingsError(
                f"`{setting}` is a {type(given).__name__}. "
                "Give a Spark or pandas DataFrame, a table's name or a path."
            )
    settings = load_settings(config, **locations)
    if settings.source is None and "source" not in frames:
        raise SettingsError("`source` is missing. Set it to the table or path of the verdicts.")
    return settings, frames


def session_for(frames: dict[str, Any], given: SparkSession | None) -> SparkSession:
    owners = (frame.sparkSession for frame in frames.values() if _is_spark_frame(frame))
    return get_session(next(owners, given))


def _is_spark_frame(given: object) -> bool:
    return hasattr(type(given), "sparkSession")
