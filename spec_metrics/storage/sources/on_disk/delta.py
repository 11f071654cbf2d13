"""A Delta table for Sail to read, at the version that delta-rs found."""

import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyspark.sql import SparkSession

from spec_metrics.engine.names import USE_SPARK
from spec_metrics.errors import InputError, shown
from spec_metrics.storage.locations import delta_folder
from spec_metrics.storage.sources.input import Input
from spec_metrics.storage.sources.on_disk.scratch import scratch_path


def read_delta(spark: SparkSession, setting: str, path: str) -> Input:
    folder = delta_folder(setting, path)
    table = DeltaTable(folder)
    _refuse_hidden_nan(table, folder, setting)
    if not re.fullmatch(r"[\w/.:-]+", folder.as_posix(), re.ASCII):
        # Sail finds no log below a name with a space or an accent.
        link = scratch_path()
        link.symlink_to(folder, target_is_directory=True)
        folder = link
    version, table_id = table.version(), str(table.metadata().id)
    frame = spark.read.format("delta").option("versionAsOf", version).load(folder.as_uri())
    return Input(frame, path, version, lambda: table_id)


def _refuse_hidden_nan(table: DeltaTable, folder: Path, setting: str) -> None:
    """Where the log gives a file's column one value, Sail puts that in every row, even for NaN."""
    floats = [f.name for f in pa.schema(table.schema().to_arrow()) if pa.types.is_floating(f.type)]
    if not floats:
        return
    files = pa.table(table.get_add_actions(flatten=True))
    for name in (name for name in floats if f"min.{name}" in files.column_names):
        has_one_value = pc.equal(files[f"min.{name}"], files[f"max.{name}"])
        is_filled = pc.equal(files[f"null_count.{name}"], 0)
        for path in files["path"].filter(pc.and_(has_one_value, is_filled)).to_pylist():
            with pq.ParquetFile(folder / unquote(path)) as file:
                values = file.read([name]).columns
            if any(pc.any(pc.is_nan(column)).as_py() for column in values):
                raise InputError(
                    f"`{setting}` is {str(folder)!r}, in which a file has NaN and just one other "
                    f"value in {shown(name)}. The local engine would misread it. Write NULL in "
                    f"place of NaN, or {USE_SPARK}."
                )
