"""Parquet files, also those with nanosecond timestamps, which pandas writes and Spark refuses."""

import io
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from spec_metrics.errors import InputError
from spec_metrics.spark_errors import is_spark_error
from spec_metrics.spark_names import quoted
from spec_metrics.storage.sources.by_spark.listing import SparkFiles

# A file ends with its footer, the footer's length in four bytes, and these four.
_MAGIC = b"PAR1"


def read_parquet(files: SparkFiles) -> DataFrame:
    try:
        # Columns such as the label may have been added after the first files were written.
        return files.load("parquet", mergeSchema="true")
    except Exception as error:
        if not (is_spark_error(error) and "TIMESTAMP(NANOS" in str(error)):
            raise
    schema = _schema_of(files)
    nanos = [f for f in schema if pa.types.is_timestamp(f.type) and f.type.unit == "ns"]
    fields = [T.StructField(field.name, T.LongType()) for field in nanos]
    for field in (field for field in schema if field not in nanos):
        # A column of a type that Spark lacks is reported as missing if a setting names it.
        with suppress(PySparkException):
            fields.append(T.StructField(field.name, from_arrow_type(field.type, True)))
    frame = files.load("parquet", T.StructType(fields))
    return frame.withColumns({field.name: _as_time(field) for field in nanos})


def _as_time(field: pa.Field) -> Column:
    micros = f"{quoted(field.name)} div 1000"
    if field.type.tz:
        return F.expr(f"timestamp_micros({micros})")
    return F.expr(f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + ({micros}) * INTERVAL '0.000001' SECOND")


def _schema_of(files: SparkFiles) -> pa.Schema:
    digits = ", ".join(f"hex(substring(content, {-5 - byte}, 1))" for byte in range(4))
    footer = f"substring(content, -8 - cast(conv(concat({digits}), 16, 10) AS int))"
    schemas = [
        pq.ParquetFile(io.BytesIO(_MAGIC + tail), coerce_int96_timestamp_unit="us").schema_arrow
        for (tail,) in files.binaries().selectExpr(footer).collect()
    ]
    try:
        return pa.unify_schemas(schemas)
    except pa.ArrowException as error:
        raise InputError(
            f"`{files.role}` is {files.path!r}, whose files disagree on a column's type: {error}. "
            "Write them alike; from pandas, with coerce_timestamps='us'."
        ) from None
