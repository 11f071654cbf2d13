"""Opening an input, in the way of the session's engine."""

from pathlib import Path

from pyspark.sql import SparkSession

from spec_metrics.engine.names import LOCAL, engine_of
from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import catalog_name
from spec_metrics.storage.locations import absolute, disk_path, is_path
from spec_metrics.storage.sources.by_spark.opening import open_by_spark
from spec_metrics.storage.sources.input import Input
from spec_metrics.storage.sources.on_disk.listing import files_on_disk
from spec_metrics.storage.spark_paths import files_under


def open_input(spark: SparkSession, setting: str, settings: Settings) -> Input:
    """`setting` is `source` or `audit`."""
    location = getattr(settings, setting)
    # `prod.eval` may well be a table of a catalog.
    if location.endswith(".eval") and Path(location).expanduser().is_file():
        raise InputError(
            f"`{setting}` is {location!r}, a log in Inspect's own format. Convert it with "
            "`inspect log convert LOG --to json --output-dir FOLDER`, and name the JSON file."
        )
    with spark_errors(f"read `{setting}`, {location!r}", "Check the location and its files."):
        if engine_of(spark) != LOCAL:
            return open_by_spark(spark, setting, settings)

        # Only the `local` extra has delta-rs.
        from spec_metrics.storage.sources.on_disk.opening import open_on_disk

        return open_on_disk(spark, setting, settings)


def exists(spark: SparkSession, setting: str, location: str) -> bool:
    if engine_of(spark) == LOCAL:
        return bool(files_on_disk(str(disk_path(setting, location))))
    with spark_errors(f"look for `{setting}`, {location!r}"):
        if is_path(location):
            return bool(files_under(spark, absolute(location)))
        return spark.catalog.tableExists(catalog_name(setting, location))
