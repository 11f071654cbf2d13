"""Between pandas frames and Spark DataFrames with a table's types and comments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.spark_names import quoted
from spec_metrics.tables.columns import Column

_SENT_AS: dict[str, T.DataType] = {
    "string": T.StringType(),
    "date": T.DateType(),
    "bigint": T.LongType(),
    "double": T.DoubleType(),
    "boolean": T.BooleanType(),
    # As microseconds, which neither Python's zone nor the session's can shift.
    "timestamp": T.LongType(),
}


def to_spark(spark: SparkSession, frame: pd.DataFrame, columns: Sequence[Column]) -> DataFrame:
    """A column that `frame` lacks is NULL, and so is every NaN."""
    # Users' names may hold dots and backticks, so columns travel under plain ones.
    sent = {column: f"c{i}" for i, column in enumerate(columns) if column.name in frame}
    plain = pd.DataFrame({alias: _sendable(frame[c.name], c) for c, alias in sent.items()})
    schema = T.StructType([T.StructField(alias, _SENT_AS[c.type]) for c, alias in sent.items()])

    def received(column: Column) -> SparkColumn:
        if column not in sent:
            return F.lit(None).cast(column.type)
        value = F.col(sent[column])
        if column.type == "timestamp":
            return F.timestamp_micros(value)
        return F.when(~F.isnan(value), value) if column.type == "double" else value

    return spark.createDataFrame(plain if len(plain) else [], schema).select(
        *(received(c).alias(c.name, metadata={"comment": c.comment}) for c in columns)
    )


def to_pandas(rows: DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """A column that `rows` lacks is missing throughout. Timestamps are in UTC."""
    present = {name.lower() for name in rows.columns}

    def sent(column: Column) -> SparkColumn:
        is_stored = column.name.lower() in present
        value = F.col(quoted(column.name)) if is_stored else F.lit(None).cast(column.type)
        return F.unix_micros(value) if column.type == "timestamp" else value

    plain = rows.select(*(sent(column).alias(f"c{i}") for i, column in enumerate(columns)))
    frame: pd.DataFrame = plain.toPandas()
    frame.columns = [column.name for column in columns]
    for column in columns:
        if column.type == "timestamp":
            frame[column.name] = pd.to_datetime(frame[column.name], unit="us", utc=True)
        elif column.type == "double":
            frame[column.name] = frame[column.name].astype(float)
    return frame


def _sendable(values: pd.Series, column: Column) -> np.ndarray:
    if column.type == "timestamp":
        return np.array([round(moment.timestamp() * 1e6) for moment in values], dtype="int64")
    if column.type == "bigint" and values.hasnans:
        values = values.astype("Int64")
    if column.type in ("string", "date") or values.dtype == "Int64":
        return values.astype(object).where(values.notna(), None).to_numpy()
    return values.to_numpy()
