"""Paths and catalog names, and what lies at them, seen through Spark alone."""

import os

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import SparkSession

from spec_metrics.spark_names import is_folder, quoted
from spec_metrics.storage.endings import FORMAT_OF_ENDING, ending_of


def is_path(location: str) -> bool:
    return is_folder(location) or ending_of(location) in FORMAT_OF_ENDING


def absolute(path: str) -> str:
    if ":/" in path:
        return path.rstrip("/")
    path = os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111
    # On Databricks a bare path means DBFS, where workspace files are not.
    is_workspace = path.startswith("/Workspace/") and "DATABRICKS_RUNTIME_VERSION" in os.environ
    return f"file:{path}" if is_workspace else path


def delta_name(path: str) -> str:
    return f"delta.{quoted(path)}"


def files_under(spark: SparkSession, path: str) -> list[str] | None:
    """The files' URIs, less hidden and empty ones, or None if nothing is at the path."""
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", "true")
    try:
        return sorted(reader.load(path).inputFiles())
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return None


def has_delta_log(spark: SparkSession, path: str) -> bool:
    return bool(files_under(spark, f"{path}/_delta_log"))


def latest_version(spark: SparkSession, name: str) -> int | None:
    """None if `name` is not a Delta table, or the session has no Delta."""
    try:
        history = spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").select("version").collect()
    except (AnalysisException, ParseException):
        return None
    return history[0][0] if history else None
