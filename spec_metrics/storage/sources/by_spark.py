"""What Spark opens itself: tables, Parquet, and text that is too large to send to a cluster."""

import io
import operator
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial, reduce
from typing import BinaryIO
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.engine.errors import is_spark_error, refusal, spark_errors
from spec_metrics.engine.kinds import shares_disk
from spec_metrics.engine.quoting import catalog_name, delta_name, quoted
from spec_metrics.errors import InputError, SetupError, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import SPACES
from spec_metrics.storage.locations import Location, bare
from spec_metrics.storage.sources import csv_rows, local_formats, parquet
from spec_metrics.storage.sources.files import Files, Input, refuse_partition, require_files
from spec_metrics.storage.sources.json_files import not_json
from spec_metrics.storage.sources.sheets import separator_of
from spec_metrics.storage.spark_paths import files_under, has_delta_log, latest_version

_STRICT_CSV = {
    **{"header": "true", "multiLine": "true", "ignoreLeadingWhiteSpace": "true"},
    **{"mode": "FAILFAST", "unescapedQuoteHandling": "RAISE_ERROR"},
    # Otherwise files are read by position, and a row with a cell too many is read shifted.
    **{"enforceSchema": "false", "columnPruning": "false"},
}
_NEEDS = (
    "On a cluster, large CSV needs UTF-8, a header on its first line, dates as YYYY-MM-DD and "
    "numbers such as 1234.5."
)


def open_table(spark: SparkSession, setting: str, location: str) -> Input:
    name = catalog_name(setting, location)
    version = latest_version(spark, name)
    if version is not None:
        frame = spark.read.option("versionAsOf", version).table(name)
        return Input(frame, location, version, partial(_table_id, spark, name))
    fix = f"If it is a folder, write it with a slash: './{location}'."
    with spark_errors(f"find `{setting}`, {location!r}, in Spark's catalog", fix):
        frame = spark.table(name)
        frame.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    return Input(frame, location)


def open_path(spark: SparkSession, setting: str, path: str, settings: Settings) -> Input | Files:
    refuse_partition(setting, path, partial(has_delta_log, spark))
    version = latest_version(spark, delta_name(path))
    if version is not None:
        frame = spark.read.format("delta").option("versionAsOf", version).load(path)
        return Input(frame, path, version, partial(_table_id, spark, delta_name(path)))
    if has_delta_log(spark, path):
        spark.read.format("delta").load(path).schema  # noqa: B018  Raises Spark's own reason.
        raise SetupError(
            f"`{setting}` is the Delta table {path!r}, but this Spark session cannot read its "
            "history: start it with Delta's extension and catalog."
        )
    names = [bare(unquote(uri)) for uri in require_files(setting, path, files_under(spark, path))]
    contents = cache(partial(_contents, spark, path, "content"))

    def open_raw(name: str) -> BinaryIO:
        if shares_disk(spark) and name.startswith("/"):
            return Location.of(setting, name).open()
        return io.BytesIO(contents()[name])

    files = Files(spark, setting, path, settings, names, open_raw)
    _refuse_deleted_files(files)
    return files


def _refuse_deleted_files(files: Files) -> None:
    """A pattern inside a Delta table also matches the files that the table has dropped."""
    root = re.sub(r"(/[^/=]+=[^/]*)*/[^/]*[*?\[{].*", "", files.path)
    if root not in ("", files.path) and has_delta_log(files.spark, root):
        current = files.spark.read.format("delta").load(root).inputFiles()
        if {*files.names} - {bare(unquote(uri)) for uri in current}:
            raise InputError(
                f"`{files.role}` is {files.path!r}, which takes in deleted rows of the Delta table "
                f"{root!r}. Name that table."
            )


def _table_id(spark: SparkSession, name: str) -> str:
    return spark.sql(f"DESCRIBE DETAIL {name}").select("id").collect()[0][0]


def _reader(spark: SparkSession, format_: str, **options: str) -> DataFrameReader:
    return spark.read.format(format_).options(ignoreCorruptFiles="false", **options)


def _contents(spark: SparkSession, path: str, part: str) -> dict[str, bytes]:
    rows = _reader(spark, "binaryFile", recursiveFileLookup="true").load(path)
    found = rows.selectExpr("_metadata.file_path", part).collect()
    return {bare(unquote(uri)): bytes(content) for uri, content in found}


def is_larger(files: Files, most: int) -> bool:
    """Whether the files together, unpacked, have more than so many bytes."""
    rows = _reader(files.spark, "binaryFile", recursiveFileLookup="true").load(files.path)
    if rows.agg(F.sum("length")).collect()[0][0] > most:
        return True
    for name in files.names:
        with files.opened(name) as file:
            most -= len(file.read(max(most + 1, 0)))
    return most < 0


def _load(files: Files, format_: str, **options: str) -> DataFrame:
    """Spark guesses a partition's type, and would make one judge of 1.1 and 1.10."""
    frame = _reader(files.spark, format_, **options).load(files.path)
    files.refuse_unread(frame)
    are_guessed = [
        f for f in frame.schema if f.name in files.partitions and f.dataType != T.DateType()
    ]
    if not are_guessed:
        return frame
    fields = [
        T.StructField(f.name, T.StringType()) if f in are_guessed else f for f in frame.schema
    ]
    return _reader(files.spark, format_, **options).schema(T.StructType(fields)).load(files.path)


def read_parquet(files: Files) -> DataFrame:
    """Spark neither widens types nor reads nanoseconds, so then each schema is read on its own."""
    try:
        # Columns such as the label may have been added after the first files were written.
        return _load(files, "parquet", mergeSchema="true")
    except Exception as error:
        is_about_types = re.search("CANNOT_MERGE|PARQUET_TYPE|Parquet type", str(error))
        if not (is_spark_error(error) and is_about_types):
            raise
    alike = _by_schema(files)
    whole = parquet.for_spark(parquet.merged(files, list(alike)), files.partitions)
    kept = {*map(str.lower, whole.names)}
    parts = [
        _read_alike(
            files, names, [f for f in own if f.name.lower() in kept and f.type != pa.null()]
        )
        for own, names in alike.items()
    ]
    frame = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), parts)
    present = {*map(str.lower, frame.columns)}
    values = (
        F.col(quoted(name)) if name.lower() in present else F.lit(None) for name in whole.names
    )
    return frame.select(
        *(x.cast(f.dataType).alias(f.name) for x, f in zip(values, whole, strict=True))
    )


def _by_schema(files: Files) -> dict[pa.Schema, list[str]]:
    """Groups the files by their schemas, for which Spark sends only their footers."""
    # A file ends with its footer, the footer's length in four bytes, and the letters PAR1.
    digits = ", ".join(f"hex(substring(content, {-5 - byte}, 1))" for byte in range(4))
    footer = f"substring(content, -8 - cast(conv(concat({digits}), 16, 10) AS int))"
    footers, alike = _contents(files.spark, files.path, footer), defaultdict(list)
    tails = replace(files, open_raw=lambda name: io.BytesIO(b"PAR1" + footers[name]))
    for name in files.names:
        alike[parquet.schema_of(tails, name)].append(name)
    return alike


def _read_alike(files: Files, names: list[str], fields: list[pa.Field]) -> DataFrame:
    """Reads files of one schema. A time in nanoseconds is read as a number, and then converted."""
    times = (field for field in fields if pa.types.is_timestamp(field.type))
    nanos = {f.name: _as_time(f.name, f.type.tz) for f in times if f.type.unit == "ns"}
    stored = [field.with_type(pa.int64()) if field.name in nanos else field for field in fields]
    reader = _reader(files.spark, "parquet", **{"basePath": files.path} if files.partitions else {})
    patterns = [re.sub(r"([\\*?\[\]{}])", r"\\\1", name) for name in names]
    frame = reader.schema(parquet.for_spark(stored, files.partitions)).load(patterns)
    return frame.withColumns(nanos) if nanos else frame


def _as_time(name: str, zone: str | None) -> Column:
    micros = f"{quoted(name)} div 1000"
    if zone:
        return F.expr(f"timestamp_micros({micros})")
    return F.expr(f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + ({micros}) * INTERVAL '0.000001' SECOND")


def _lines(files: Files) -> DataFrame:
    return _reader(files.spark, "text", recursiveFileLookup="true").load(files.path)


def read_json(files: Files) -> DataFrame:
    """Reads JSON Lines, and refuses text after a line's first value, which Spark passes over."""
    line = F.btrim("value", F.lit(" \t,"))
    # Only if the line is read to its end is the mark behind it reached.
    values = F.from_json(F.concat(F.lit("["), line, F.lit(', "end"]')), "array<string>")
    faulty = _lines(files).filter(
        (line != "") & ~F.slice(values, 2, 2).eqNullSafe(F.array(F.lit("end")))
    )
    for name, text in (
        faulty.selectExpr("_metadata.file_name", "left(value, 100)").limit(1).collect()
    ):
        raise files.fault(name, not_json(text))
    return _load(files, "json", mode="FAILFAST")


def read_csv(files: Files) -> DataFrame:
    """Returns what the driver's reader would, or refuses."""
    role, settings = files.role, files.settings
    lines = [f"{row[0]}\n" for row in _lines(files).limit(200).collect()]
    separator, start, width = separator_of(lines, settings)
    header = next(csv_rows.split(lines, separator, "doubled", False))
    if start or folded(files.setting("encoding")) not in ("utf-8", "utf8", "utf-8-sig"):
        raise files.fault(files.names[0], f"has a title, or another encoding. {_NEEDS}")
    shown_by = csv_rows.quoting_of(lambda: [lines], separator, 0, width)
    marks = {"none": {"quote": ""}, "doubled": {"escape": '"'}, "backslash": {"escape": "\\"}}
    quoting = files.setting("quoting") or shown_by.replace("none", "doubled")
    frame = _load(files, "csv", sep=separator, **marks[quoting], **_STRICT_CSV)
    if "" in header:  # Spark makes up a name for pandas' index, and then misses it in the file.
        written = frame.withColumnRenamed(f"_c{header.index('')}", "").schema
        reader = _reader(files.spark, "csv", sep=separator, **marks[quoting], **_STRICT_CSV)
        frame = reader.schema(written).load(files.path).toDF(*frame.columns)
    own = [name for name in frame.columns if name not in files.partitions]
    cells = {n.strip(SPACES): F.nullif(F.btrim(quoted(n), F.lit(SPACES)), F.lit("")) for n in own}
    swallows = reduce(
        operator.or_,
        (x.contains("\n") & x.rlike(csv_rows.swallowing(separator, width)) for x in cells.values()),
    )
    fault = refusal(F.lit(f"`{role}` {csv_rows.quote_fault(role, ', which swallows rows')}"))
    # Files that were pasted together repeat their header.
    are_names = (x.eqNullSafe(n) for n, x in cells.items() if not re.fullmatch(r"_c\d+", n))
    is_row = F.coalesce(*cells.values()).isNotNull() & ~reduce(operator.and_, are_names)
    rows = frame.filter(
        F.when(swallows & F.lit(not files.setting("quoting")), fault.isNull()).otherwise(is_row)
    )
    plain = (_plain(cell, name, files).alias(name) for name, cell in cells.items())
    return rows.select(*plain, *map(quoted, files.partitions))


def _plain(cell: Column, name: str, files: Files) -> Column:
    """Spark cannot weigh a column's values to tell how they are written, so it takes one way."""

    def is_among(columns: Callable[[str, Settings], list[str]]) -> bool:
        return folded(name) in map(folded, columns(files.role, files.settings))

    is_odd = cell.contains("\ufffd") & F.lit(folded(name) in files.settings.named_columns)
    if is_among(local_formats.date_columns):
        is_odd |= cell.rlike(local_formats.LOCAL_DATE) & ~cell.rlike(local_formats.YEAR_FIRST)
    if is_among(local_formats.number_columns):
        is_odd |= cell.rlike(
            local_formats.ODD_NUMBER + r"|\d\.\d" * (files.settings.decimal == "comma")
        )
    message = F.concat(
        F.lit(f"`{files.role}` has '"),
        F.substring(cell, 1, 60),
        F.lit(f"' in {shown(name)}. {_NEEDS}"),
    )
    guarded = F.regexp_replace(cell, local_formats.GUARDED, "$1")
    return F.when(is_odd, refusal(message)).otherwise(
        guarded if is_among(local_formats.guarded_columns) else cell
    )
