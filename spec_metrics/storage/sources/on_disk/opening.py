"""Opening an input for the local engine: a Delta table pinned at one version, or files."""

import re
from pathlib import Path

from deltalake import DeltaTable
from pyspark.sql import DataFrame, SparkSession

from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings
from spec_metrics.storage.delta_rs import delta_rs_errors
from spec_metrics.storage.locations import delta_folder, disk_path, visible_files
from spec_metrics.storage.sources.files import read_files
from spec_metrics.storage.sources.input import Input, refuse_partition
from spec_metrics.storage.sources.on_disk.csv_cells import csv_cells
from spec_metrics.storage.sources.on_disk.json_files import read_json
from spec_metrics.storage.sources.on_disk.listing import DiskFiles, files_on_disk
from spec_metrics.storage.sources.on_disk.parquet import read_parquet
from spec_metrics.storage.sources.on_disk.scratch import scratch_path


def open_on_disk(spark: SparkSession, setting: str, settings: Settings) -> Input:
    location = getattr(settings, setting)
    path = str(disk_path(setting, location))
    with delta_rs_errors(f"read `{setting}`, {location!r}", InputError):
        refuse_partition(setting, path, _has_delta_log)
        if _has_delta_log(path):
            folder = delta_folder(setting, path)
            table = DeltaTable(folder)
            version, table_id = table.version(), str(table.metadata().id)
            return Input(_delta(spark, folder, version), path, version, lambda: table_id)
        files = DiskFiles.of(spark, setting, path, files_on_disk(path))
        return read_files(files, settings, read_parquet, read_json, csv_cells)


def _has_delta_log(path: str) -> bool:
    return bool(visible_files(Path(path, "_delta_log")))


def _delta(spark: SparkSession, folder: Path, version: int) -> DataFrame:
    if not re.fullmatch(r"[\w/.:-]+", folder.as_posix(), re.ASCII):
        # Sail finds no log below a name with a space or an accent.
        link = scratch_path()
        link.symlink_to(folder, target_is_directory=True)
        folder = link
    return spark.read.format("delta").option("versionAsOf", version).load(folder.as_uri())
