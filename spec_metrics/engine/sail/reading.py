"""What Sail needs in order to read Delta tables and Parquet files rightly."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Protocol, Self
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from spec_metrics.engine.kinds import USE_SPARK
from spec_metrics.errors import InputError, listed

if TYPE_CHECKING:
    from deltalake import DeltaTable, Field

# pandas writes its categories as a dictionary.
_UNCONVERTED = re.compile(r"dictionary<|large_list<|fixed_size_list<|date64|duration\[|: null")
_WIDENED = re.compile(r"unsupported Delta type widening change at (.+): (\S+) -> (\S+)")


def needs_a_copy(type_: pa.DataType) -> bool:
    """Sail cannot read a Parquet column of these types as the type that Spark gives it."""
    return bool(_UNCONVERTED.search(str(type_)))


def finds_partitions(root: str, files: Iterable[str], names: list[str]) -> bool:
    """Sail passes over any other subfolder, and finds no value under a name with an escape."""
    form = re.compile(
        re.escape(root) + "".join(f"/{re.escape(n)}=[^/=]*" for n in names) + "/[^/]+"
    )
    are_plain = all(re.fullmatch(r"\w+", name, re.ASCII) for name in names)
    return are_plain and all(map(form.fullmatch, files))


def uri_of(path: str) -> str:
    scheme, _, rest = path.rpartition("://")
    return f"{scheme or 'file'}://{quote(rest, '/=@')}"


class Folder(Protocol):
    """A place on a disk or in a store."""

    @property
    def path(self) -> str: ...
    def __truediv__(self, name: str) -> Self: ...
    def open(self) -> BinaryIO: ...
    def files(self) -> dict[str, int] | None: ...


def delta_frame(
    spark: SparkSession,
    setting: str,
    folder: Folder,
    table: DeltaTable,
    scratch: Callable[[], Path],
) -> DataFrame:
    """The rows of the version that delta-rs opened. `scratch` gives an unused path."""
    reader = spark.read.format("delta").option("versionAsOf", table.version())
    frame = reader.load(uri_of(_plainly_named(folder.path, scratch)))
    fault = _unknown_type(frame, table) or _bad_compaction(frame, table, folder)
    if fault := fault or _hidden_nan(table, folder):
        raise InputError(f"`{setting}` is {folder.path!r}, {fault}")
    return frame


def _plainly_named(folder: str, scratch: Callable[[], Path]) -> str:
    """Sail finds no log below a name with a space or an accent."""
    if re.fullmatch(r"[\w/.:-]+", folder, re.ASCII) or "://" in folder:
        return folder
    link = scratch()
    link.symlink_to(folder, target_is_directory=True)
    return str(link)


def _hidden_nan(table: DeltaTable, folder: Folder) -> str | None:
    """Where the log gives a file's column one value, Sail puts that in every row, even for NaN.

    It leaves the fields of a struct alone.
    """
    floats = [field for field in table.schema().fields if field.type.type in ("float", "double")]
    if not floats:
        return None
    files = pa.table(table.get_add_actions()).flatten()
    suspects: dict[str, list[Field]] = defaultdict(list)
    for field in floats:
        name, paths = _physical_name(field), files["path"]
        # delta-rs hides the statistics of a column that is no longer indexed, and Sail uses them.
        if f"min.{name}" in files.column_names:
            has_one_value = pc.equal(files[f"min.{name}"], files[f"max.{name}"])
            paths = paths.filter(pc.and_(has_one_value, pc.equal(files[f"null_count.{name}"], 0)))
        elif field.name in table.metadata().partition_columns:
            continue
        for path in paths.to_pylist():
            suspects[path].append(field)
    for path, fields in suspects.items():
        with pq.ParquetFile((folder / unquote(path)).open()) as file:
            if names := [field.name for field in fields if _has_nan_and_one_value(file, field)]:
                return (
                    f"in which a file has NaN and just one other value in {listed(names)}. The "
                    f"local engine would misread it. Write NULL in place of NaN, or {USE_SPARK}."
                )
    return None


def _physical_name(field: Field) -> str:
    return field.metadata.get("delta.columnMapping.physicalName", field.name)


def _has_nan_and_one_value(file: pq.ParquetFile, field: Field) -> bool:
    number = str(field.metadata.get("delta.columnMapping.id")).encode()
    names = [
        own.name
        for own in file.schema_arrow
        if own.name.lower() == _physical_name(field).lower()
        or (own.metadata or {}).get(b"PARQUET:field_id") == number
    ]
    values = set()
    # Most columns show a second value, or a NULL, in their first rows.
    for batch in file.iter_batches(1024, columns=names) if names else ():
        # Adding zero makes -0.0 and 0.0 one value.
        values |= set(map(str, pc.add(batch[0], 0.0).unique().to_pylist()))
        if "None" in values or len(values) > 2:
            return False
    return len(values) == 2 and "nan" in values


def _unknown_type(frame: DataFrame, table: DeltaTable) -> str | None:
    """Sail opens no table with a `void` column, or with an integer widened to a short decimal."""
    try:
        frame.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    except PySparkException as error:
        if voids := [f.name for f in table.schema().fields if '":"void"' in f.to_json()]:
            return (
                f"and the local engine cannot read the type void in {listed(voids)}. Write a new "
                f"table, with that column cast or left out, or {USE_SPARK}."
            )
        # Spark refuses such a change too.
        if change := _WIDENED.search(str(error)):
            return (
                f"whose column {change[1]!r} was widened from {change[2]} to {change[3]}, which "
                "Delta does not allow. Write a new table that has this type from the start."
            )
        raise
    return None


def _bad_compaction(frame: DataFrame, table: DeltaTable, folder: Folder) -> str | None:
    """Sail trusts a file that sums up several commits. delta-rs reads the commits themselves."""
    if not (folder / "_delta_log/*.compacted.json").files():
        return None
    files = pa.table(table.get_add_actions()).select(["path", "num_records"]).to_pylist()
    # `count` allows for deletion vectors, but leaves out the files that have no statistics.
    uncounted = (folder / unquote(file["path"]) for file in files if file["num_records"] is None)
    expected = table.count() + sum(pq.read_metadata(path.open()).num_rows for path in uncounted)
    if (found := frame.count()) == expected:
        return None
    return (
        f"whose log is damaged: its commits give {expected:,} rows, and its compaction files give "
        f"{found:,}. Move the files *.compacted.json out of _delta_log; the table needs none."
    )
