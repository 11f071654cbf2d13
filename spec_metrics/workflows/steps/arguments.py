"""Telling the DataFrames among a call's arguments from its settings. Imports no Spark."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from spec_metrics.engine.choice import get_session
from spec_metrics.errors import SettingsError
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import Config, load_settings
from spec_metrics.storage.endings import FORMAT_OF_ENDING, ending_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Data: TypeAlias = "DataFrame | pd.DataFrame | str | os.PathLike[str]"


def job_of(
    first: Any, keywords: dict[str, Any], source: Data | None = None, audit: Data | None = None
) -> tuple[Settings, dict[str, Any]]:
    """`first` is a job's settings, which `keywords` override, or else its source."""
    if source is not None or _holds_settings(first, keywords):
        return settings_and_frames(load_settings(first, **keywords), source=source, audit=audit)
    return settings_and_frames(keywords, source=first, audit=audit)


def file_of(first: Any, keywords: dict[str, Any]) -> str | None:
    """The settings file, if that is what came first."""
    is_file = isinstance(first, str | os.PathLike) and _holds_settings(first, keywords)
    return os.fspath(first) if is_file else None


def _holds_settings(first: Any, keywords: dict[str, Any]) -> bool:
    if not isinstance(first, str | os.PathLike):
        return isinstance(first, Mapping | Settings)
    path = Path(first).expanduser()
    if path.suffix.lower() in (".yaml", ".yml"):
        return True
    # Data comes with its design. A settings file may have any name, and JSON is YAML too.
    if ending_of(str(path)) in FORMAT_OF_ENDING.keys() - {".json", ".txt"}:
        return False
    return os.path.isfile(path) and "design" not in keywords  # noqa: PTH113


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


def session_for(
    frames: dict[str, Any], given: SparkSession | None, output: str | None = None
) -> SparkSession:
    owners = (frame.sparkSession for frame in frames.values() if _is_spark_frame(frame))
    return get_session(next(owners, given), output)


def _is_spark_frame(given: object) -> bool:
    return hasattr(type(given), "sparkSession")
