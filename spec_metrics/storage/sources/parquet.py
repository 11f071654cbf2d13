"""Parquet files, with the types that Spark gives them. Those of several files may widen."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from spec_metrics.engine.quoting import quoted
from spec_metrics.engine.sail.reading import finds_partitions, needs_a_copy, uri_of
from spec_metrics.errors import InputError, listed, shown
from spec_metrics.formatting import folded
from spec_metrics.storage.sources.files import NULL_PARTITION, Columns, Files

_ROWS_A_BATCH = 50_000
# By name, since older releases of Arrow lack some of these types.
_IN_SPARK = {
    "uint8": pa.int16(),
    "uint16": pa.int32(),
    "uint32": pa.int64(),
    "uint64": pa.decimal128(20),
    "large_string": pa.string(),
    "string_view": pa.string(),
    "large_binary": pa.binary(),
    "date64[ms]": pa.date32(),
}


def read_parquet(files: Files) -> DataFrame:
    """Reads Parquet with the columns of all its files. Sail would infer them from a few."""
    written = list({schema_of(files, name): None for name in files.names})
    schema, partitions = merged(files, written), files.partitions
    types = dict(zip(schema.names, schema.types, strict=True))
    is_plain = all(
        types.get(field.name) == _as_in_spark(field.type) and not needs_a_copy(field.type)
        for own in written
        for field in own
    )
    if is_plain and (not partitions or finds_partitions(files.path, files.names, partitions)):
        paths = map(uri_of, [files.path] if partitions else files.names)
        frame = files.spark.read.schema(for_spark(schema, partitions)).parquet(*paths)
        files.refuse_unread(frame)
    else:
        frame = files.as_frame(list(schema), partial(_batches, files, schema))
    values = {key: _partition(files, key) for key in partitions}
    return frame.withColumns(values) if values else frame


def schema_of(files: Files, name: str) -> pa.Schema:
    try:
        with pq.ParquetFile(files.open_raw(name), coerce_int96_timestamp_unit="us") as file:
            # Spark's own way to write an instant, which Arrow takes for a time without a zone.
            instants = {column.path for column in file.schema if column.physical_type == "INT96"}
            return pa.schema(
                (field.name, pa.timestamp("us", "UTC") if field.name in instants else field.type)
                for field in file.schema_arrow
            )
    except pa.ArrowException:
        raise files.fault(name, "is not Parquet, or is cut short. Export it again.") from None


def merged(files: Files, written: list[pa.Schema]) -> pa.Schema:
    """Types widen, as from whole numbers to doubles.

    A column whose types clash, or that Spark lacks, is left out unless a setting names it.
    """
    columns: dict[str, list[pa.Field]] = defaultdict(list)
    for field in (field for own in written for field in own):
        columns[field.name.lower()].append(field)
    fields = []
    for own in columns.values():
        name, types = own[0].name, dict.fromkeys(_as_in_spark(field.type) for field in own)
        try:
            alike = [pa.schema({name: type_}) for type_ in types]
            (field,) = pa.unify_schemas(alike, promote_options="permissive")
            from_arrow_type(field.type)
        except (pa.ArrowException, PySparkException):
            if folded(name) in files.settings.named_columns:
                raise InputError(
                    f"`{files.role}` is {files.path!r}, whose column {shown(name)} is "
                    f"{listed(map(str, types))}. Write it with one plain type in every file."
                ) from None
        else:
            fields.append(field.with_type(pa.string()) if field.type == pa.null() else field)
    return pa.schema(fields)


def for_spark(fields: Iterable[pa.Field], partitions: list[str]) -> T.StructType:
    """Partitions are text. A guess at their type would make one judge of 1.1 and 1.10."""
    types = {f.name: from_arrow_type(_as_in_spark(f.type), True) for f in fields}
    types = {n: x for n, x in types.items() if n not in partitions}
    types |= dict.fromkeys(partitions, T.StringType())
    return T.StructType([T.StructField(*own) for own in types.items()])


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
    return pa.int64() if isinstance(type_, pa.DurationType) else _IN_SPARK.get(str(type_), type_)


def _batches(files: Files, schema: pa.Schema, name: str) -> Iterator[Columns]:
    with pq.ParquetFile(files.open_raw(name), coerce_int96_timestamp_unit="us") as file:
        for batch in file.iter_batches(_ROWS_A_BATCH):
            own = dict(zip(map(str.lower, batch.schema.names), batch.columns, strict=True))
            columns = (own.get(field.name.lower(), pa.nulls(len(batch))) for field in schema)
            # A time may lose its nanoseconds, but an id must not lose its last digits.
            yield [
                column.cast(type_, safe=pa.types.is_floating(type_))
                for column, type_ in zip(columns, schema.types, strict=True)
            ]


def _partition(files: Files, name: str) -> Column:
    texts = {files.partitions_of(file).get(name) for file in files.names}
    value = F.nullif(F.col(quoted(name)), F.lit(NULL_PARTITION))
    are_days = all(text is None or re.fullmatch(r"\d{4}-\d\d-\d\d", text) for text in texts)
    return value.try_cast("date") if are_days and any(texts) else value
