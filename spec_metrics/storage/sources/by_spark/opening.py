"""Opening an input: a catalog table, a Delta table pinned at one version, or files."""

import re
from functools import partial

from pyspark.sql import SparkSession

from spec_metrics.errors import InputError, SetupError
from spec_metrics.settings.job import Settings
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import catalog_name, delta_name
from spec_metrics.storage.locations import absolute, is_path, refuse_foreign_path
from spec_metrics.storage.sources.by_spark.csv_cells import csv_cells
from spec_metrics.storage.sources.by_spark.json_files import read_json
from spec_metrics.storage.sources.by_spark.listing import SparkFiles
from spec_metrics.storage.sources.by_spark.parquet import read_parquet
from spec_metrics.storage.sources.files import read_files
from spec_metrics.storage.sources.input import Input, refuse_partition
from spec_metrics.storage.sources.listing import name_of
from spec_metrics.storage.spark_paths import files_under, has_delta_log, latest_version


def open_by_spark(spark: SparkSession, setting: str, settings: Settings) -> Input:
    location = getattr(settings, setting)
    refuse_foreign_path(setting, location)
    if is_path(location):
        return _open_path(spark, setting, absolute(location), settings)
    return _open_table(spark, setting, location)


def _open_table(spark: SparkSession, setting: str, location: str) -> Input:
    name = catalog_name(setting, location)
    version = latest_version(spark, name)
    if version is not None:
        frame = spark.read.option("versionAsOf", version).table(name)
        return Input(frame, location, version, partial(_table_id, spark, name))
    fix = f"If it is a folder, write it with a slash: './{location}'."
    with spark_errors(f"find `{setting}`, {location!r}, in Spark's catalog", fix):
        frame = spark.table(name)
        frame.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    return Input(frame, location)


def _open_path(spark: SparkSession, setting: str, path: str, settings: Settings) -> Input:
    refuse_partition(setting, path, partial(has_delta_log, spark))
    version = latest_version(spark, delta_name(path))
    if version is not None:
        frame = spark.read.format("delta").option("versionAsOf", version).load(path)
        return Input(frame, path, version, partial(_table_id, spark, delta_name(path)))
    if has_delta_log(spark, path):
        spark.read.format("delta").load(path).schema  # noqa: B018  Raises Spark's own reason.
        raise SetupError(
            f"`{setting}` is the Delta table {path!r}, but this Spark session cannot read its "
            "history: start it with Delta's extension and catalog."
        )
    files = SparkFiles.of(spark, setting, path, files_under(spark, path))
    _refuse_deleted_files(files)
    return read_files(files, settings, read_parquet, read_json, csv_cells)


def _refuse_deleted_files(files: SparkFiles) -> None:
    """A pattern inside a Delta table also matches the files that the table has dropped."""
    root = re.sub(r"(/[^/=]+=[^/]*)*/[^/]*[*?\[{].*", "", files.path)
    if root not in ("", files.path) and has_delta_log(files.spark, root):
        current = files.spark.read.format("delta").load(root).inputFiles()
        if {*map(name_of, files.uris)} - {*map(name_of, current)}:
            raise InputError(
                f"`{files.role}` is {files.path!r}, which takes in deleted rows of the Delta table "
                f"{root!r}. Name that table."
            )


def _table_id(spark: SparkSession, name: str) -> str:
    return spark.sql(f"DESCRIBE DETAIL {name}").select("id").collect()[0][0]
