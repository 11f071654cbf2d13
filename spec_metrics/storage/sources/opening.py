"""Opening an input: a catalog table, a Delta table pinned at one version, or files."""

import re
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from spec_metrics.errors import InputError, SetupError
from spec_metrics.settings.job import Settings
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import catalog_name
from spec_metrics.storage.locations import (
    absolute,
    delta_name,
    has_delta_log,
    is_path,
    latest_version,
)
from spec_metrics.storage.sources.files import read_files


@dataclass(frozen=True)
class Input:
    frame: DataFrame
    location: str = "a DataFrame"
    delta_table: str | None = None
    version: int | None = None
    # Whether the format has no types, so that every column is text.
    is_text: bool = False

    def table_id(self) -> str | None:
        """Tells a table from one recreated in its place, whose versions start again."""
        if self.delta_table is None:
            return None
        detail = self.frame.sparkSession.sql(f"DESCRIBE DETAIL {self.delta_table}")
        return detail.select("id").collect()[0][0]


def open_input(spark: SparkSession, setting: str, settings: Settings) -> Input:
    """`setting` is `source` or `audit`."""
    location = getattr(settings, setting)
    with spark_errors(f"read `{setting}`, {location!r}", "Check the location and its files."):
        if is_path(location):
            return _open_path(spark, setting, absolute(location), settings)
        return _open_table(spark, setting, location)


def _open_table(spark: SparkSession, setting: str, location: str) -> Input:
    name = catalog_name(setting, location)
    version = latest_version(spark, name)
    if version is not None:
        return Input(spark.read.option("versionAsOf", version).table(name), location, name, version)
    fix = f"If it is a folder, write it with a slash: './{location}'."
    with spark_errors(f"find `{setting}`, {location!r}, in Spark's catalog", fix):
        frame = spark.table(name)
        frame.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    return Input(frame, location)


def _open_path(spark: SparkSession, setting: str, path: str, settings: Settings) -> Input:
    # Read as plain Parquet, a Delta table's folder would bring back its deleted rows.
    root = re.sub(r"(/[^/=]+=[^/]*)+$", "", path)
    if root != path and not has_delta_log(spark, path) and has_delta_log(spark, root):
        raise InputError(
            f"`{setting}` is {path!r}, a partition of a Delta table. Name the table, {root!r}, "
            "and pick rows with `where`, or with `start` and `end`."
        )
    version = latest_version(spark, delta_name(path))
    if version is not None:
        frame = spark.read.format("delta").option("versionAsOf", version).load(path)
        return Input(frame, path, delta_name(path), version)
    if has_delta_log(spark, path):
        spark.read.format("delta").load(path).schema  # noqa: B018  Raises Spark's own reason.
        raise SetupError(
            f"`{setting}` is the Delta table {path!r}, but this Spark session cannot read its "
            "history: start it with Delta's extension and catalog."
        )
    frame, is_text = read_files(spark, setting, path, settings)
    return Input(frame, path, is_text=is_text)
