"""From a pandas frame to a Spark DataFrame with a table's types and comments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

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


def _sendable(values: pd.Series, column: Column) -> np.ndarray:
    if column.type == "timestamp":
        return np.array([round(moment.timestamp() * 1e6) for moment in values], dtype="int64")
    if column.type in ("string", "date"):
        return values.astype(object).where(values.notna(), None).to_numpy()
    return values.to_numpy()
