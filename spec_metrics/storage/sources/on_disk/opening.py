"""Opening an input for the local engine: a Delta table pinned at one version, or files."""

from deltalake import DeltaTable
from pyspark.sql import SparkSession

from spec_metrics.engine.sail.reading import delta_frame
from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings
from spec_metrics.storage.delta_rs import delta_rs_errors
from spec_metrics.storage.locations import delta_folder, disk_path, has_delta_log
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
        refuse_partition(setting, path, has_delta_log)
        if has_delta_log(path):
            folder = delta_folder(setting, path)
            table = DeltaTable(folder)
            frame = delta_frame(spark, setting, folder, table, scratch_path)
            table_id = str(table.metadata().id)
            return Input(frame, path, table.version(), lambda: table_id)
        files = DiskFiles.of(spark, setting, path, files_on_disk(path))
        return read_files(files, settings, read_parquet, read_json, csv_cells)
