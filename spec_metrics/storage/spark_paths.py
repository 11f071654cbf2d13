"""What lies at a path or a name, seen through Spark alone."""

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import SparkSession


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
    """Returns the newest version, or None if `name` is no Delta table or Spark has no Delta."""
    try:
        history = spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").select("version").collect()
    except (AnalysisException, ParseException):
        return None
    return history[0][0] if history else None
