"""Opening an input for the local engine: a Delta table pinned at one version, or files."""

from pyspark.sql import SparkSession

from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings
from spec_metrics.storage.delta_rs import delta_rs_errors
from spec_metrics.storage.locations import disk_path, has_delta_log
from spec_metrics.storage.sources.files import read_files
from spec_metrics.storage.sources.input import Input, refuse_partition
from spec_metrics.storage.sources.on_disk.csv_cells import csv_cells
from spec_metrics.storage.sources.on_disk.delta import read_delta
from spec_metrics.storage.sources.on_disk.json_files import read_json
from spec_metrics.storage.sources.on_disk.listing import DiskFiles, files_on_disk
from spec_metrics.storage.sources.on_disk.parquet import read_parquet


def open_on_disk(spark: SparkSession, setting: str, settings: Settings) -> Input:
    location = getattr(settings, setting)
    path = str(disk_path(setting, location))
    with delta_rs_errors(f"read `{setting}`, {location!r}", InputError):
        refuse_partition(setting, path, has_delta_log)
        if has_delta_log(path):
            return read_delta(spark, setting, path)
        files = DiskFiles.of(spark, setting, path, files_on_disk(path))
        return read_files(files, settings, read_parquet, read_json, csv_cells)
