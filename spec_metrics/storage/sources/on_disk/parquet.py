"""Parquet files, with the types that Spark gives them. Sail would keep those of their writer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from spec_metrics.engine.sail.reading import finds_partitions, needs_a_copy
from spec_metrics.errors import InputError
from spec_metrics.spark_names import quoted
from spec_metrics.storage.locations import has_delta_log
from spec_metrics.storage.sources.listing import NULL_PARTITION
from spec_metrics.storage.sources.on_disk.listing import DiskFiles, path_of
from spec_metrics.storage.sources.on_disk.scratch import ROWS_A_BATCH, converted

_IN_SPARK = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.date64(): pa.date32(),
}


def read_parquet(files: DiskFiles) -> DataFrame:
    """Sail would infer the columns from a few files, and a label may be only in the last."""
    _refuse_files_of_delta(files)
    written = list({_schema_of(files, uri): None for uri in files.uris})
    schema = _merged(files, written)
    folders = list(map(files.partitions_of, files.uris))
    names = dict.fromkeys(name for own in folders for name in own)
    partitions = {name: {own.get(name) for own in folders} for name in names}
    is_plain = all(
        field.name in schema.names and not needs_a_copy(field.type)
        for own in written
        for field in own
    )
    paths = map(path_of, files.uris)
    if is_plain and (not partitions or finds_partitions(Path(files.path), paths, list(partitions))):
        frame = _in_place(files, schema, list(partitions))
    else:
        frame = converted(files, list(schema), partial(_batches, schema))
    values = {name: _partition(name, texts) for name, texts in partitions.items()}
    return frame.withColumns(values) if values else frame


def _refuse_files_of_delta(files: DiskFiles) -> None:
    """Among them are the rows that the table has deleted."""
    for folder in sorted({folder for uri in files.uris for folder in path_of(uri).parents}):
        if has_delta_log(folder):
            raise InputError(
                f"`{files.role}` is {files.path!r}, which takes in files of the Delta table "
                f"{str(folder)!r}. Name that table."
            )


def _schema_of(files: DiskFiles, uri: str) -> pa.Schema:
    try:
        with pq.ParquetFile(path_of(uri), coerce_int96_timestamp_unit="us") as file:
            # Spark's own way to write an instant, which Arrow takes for a time without a zone.
            instants = {column.path for column in file.schema if column.physical_type == "INT96"}
            return pa.schema(
                (field.name, pa.timestamp("us", "UTC") if field.name in instants else field.type)
                for field in file.schema_arrow
            )
    except pa.ArrowException:
        raise files.fault(uri, "is not Parquet, or is cut short. Export it again.") from None


def _merged(files: DiskFiles, written: list[pa.Schema]) -> pa.Schema:
    """A column of a type that Spark lacks is reported as missing if a setting names it."""
    names: dict[str, str] = {}
    alike = [
        pa.schema((names.setdefault(f.name.lower(), f.name), _as_in_spark(f.type)) for f in own)
        for own in written
    ]
    try:
        merged = pa.unify_schemas(alike)
    except pa.ArrowException as error:
        raise InputError(
            f"`{files.role}` is {files.path!r}, whose columns do not fit together: "
            f"{str(error).rstrip('.')}. Give each one type, and a name of its own in any case."
        ) from None
    fields = []
    for field in merged:
        with suppress(PySparkException):
            from_arrow_type(field.type)
            fields.append(field)
    return pa.schema(fields)


def _as_in_spark(type_: pa.DataType) -> pa.DataType:
    if isinstance(type_, pa.DictionaryType):
        return _as_in_spark(type_.value_type)
    if isinstance(type_, pa.MapType):
        return pa.map_(_as_in_spark(type_.key_type), _as_in_spark(type_.item_type))
    if isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.list_(_as_in_spark(type_.value_type))
    if isinstance(type_, pa.StructType):
        return pa.struct((field.name, _as_in_spark(field.type)) for field in type_)
    if isinstance(type_, pa.TimestampType):
        return pa.timestamp("us", type_.tz and "UTC")
    return pa.int64() if isinstance(type_, pa.DurationType) else _IN_SPARK.get(type_, type_)


def _in_place(files: DiskFiles, schema: pa.Schema, partitions: list[str]) -> DataFrame:
    types = {f.name: from_arrow_type(f.type, True) for f in schema if f.name not in partitions}
    types |= dict.fromkeys(partitions, T.StringType())
    reader = files.spark.read.schema(T.StructType([T.StructField(*t) for t in types.items()]))
    frame = reader.parquet(*([Path(files.path).as_uri()] if partitions else files.uris))
    files.refuse_unread(frame)
    return frame


def _batches(schema: pa.Schema, uri: str) -> Iterator[list[pa.Array]]:
    with pq.ParquetFile(path_of(uri), coerce_int96_timestamp_unit="us") as file:
        for batch in file.iter_batches(ROWS_A_BATCH):
            own = dict(zip(map(str.lower, batch.schema.names), batch.columns, strict=True))
            # Only nanoseconds can be lost.
            yield [
                own.get(field.name.lower(), pa.nulls(len(batch))).cast(field.type, safe=False)
                for field in schema
            ]


def _partition(name: str, texts: set[str | None]) -> Column:
    value = F.nullif(F.col(quoted(name)), F.lit(NULL_PARTITION))
    are_days = all(text is None or re.fullmatch(r"\d{4}-\d\d-\d\d", text) for text in texts)
    return value.try_cast("date") if are_days and any(texts) else value
