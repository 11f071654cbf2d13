"""A user's pandas frame as a Spark DataFrame, alike on every Spark and with or without Arrow."""

import json

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import InputError
from spec_metrics.formatting import folded
from spec_metrics.queries import names_in, parsed_as_json
from spec_metrics.settings.job import Settings
from spec_metrics.storage.sources.json_files import as_json

MOST_ROWS = 5_000_000


def from_pandas(
    spark: SparkSession, role: str, frame: pd.DataFrame, settings: Settings | None = None
) -> DataFrame:
    """A named index becomes a column. What has no plain Spark type becomes text.

    Lists and dictionaries that `settings` reach into become arrays and structs, as in a JSON file.
    """
    if len(frame) > MOST_ROWS:
        raise InputError(
            f"`{role}` is a pandas frame of {len(frame):,} rows, and the limit is {MOST_ROWS:,}. "
            "Write it to Parquet and give the path."
        )
    if frame.columns.empty:
        raise InputError(f"`{role}` is a pandas frame with no columns. Give the table's rows.")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    values, fields, received = {}, [], []
    # Users' names may repeat, or hold dots and backticks, so columns travel under plain ones.
    for position, name in enumerate(frame.columns):
        column, alias = frame.iloc[:, position], f"c{position}"
        arriving = F.col(alias)
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            values[alias], type_ = _as_micros(column)
            arriving = F.timestamp_micros(alias)
        elif settings and _is_reached_into(str(name), column, settings):
            values[alias], inner = as_json(column)
            type_ = T.StringType()
            stays_text = folded(str(name)) in parsed_as_json(settings.query_on(role))
            if isinstance(inner, T.ArrayType | T.StructType) and not stays_text:
                arriving = F.from_json(alias, inner)
        else:
            values[alias], type_ = _as_plain(column)
        fields.append(T.StructField(alias, type_))
        received.append(arriving.alias(str(name)))
    with spark_errors(f"send the pandas frame `{role}` to Spark"):
        rows = pd.DataFrame(values) if len(frame) else []
        return spark.createDataFrame(rows, T.StructType(fields)).select(*received)


def _is_reached_into(name: str, column: pd.Series, settings: Settings) -> bool:
    is_queried = folded(name) in names_in(settings.query) | names_in(settings.audit_query)
    inside = tuple(folded(name) + mark for mark in ".[")
    if not (is_queried or any(named.startswith(inside) for named in settings.named_columns)):
        return False
    return column.dtype.kind == "O" and any(map(is_list_like, column))


def _as_micros(column: pd.Series) -> tuple[pd.Series, T.DataType]:
    micros = [None if pd.isna(moment) else moment.value // 1000 for moment in column]
    return pd.Series(micros, dtype=object), T.LongType()


def _as_plain(column: pd.Series) -> tuple[pd.Series, T.DataType]:
    is_float32 = str(column.dtype).lower() == "float32"
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "bi":
        plain = column.reset_index(drop=True)
        is_bool = column.dtype.kind == "b"
        return (plain, T.BooleanType()) if is_bool else (plain.astype("int64"), T.LongType())
    present = column.notna().to_numpy()
    known = column.to_numpy(dtype=object)[present]
    kind = infer_dtype(known)
    if kind == "integer" and not all(abs(int(number)) < 2**63 for number in known):
        kind = "mixed"
    convert, type_ = {
        "boolean": (bool, T.BooleanType()),
        "integer": (int, T.LongType()),
        "floating": (float, T.FloatType() if is_float32 else T.DoubleType()),
        "mixed-integer-float": (float, T.DoubleType()),
    }.get(kind, (_as_text, T.StringType()))
    values = np.full(len(column), None, dtype=object)
    values[present] = known if kind == "string" else [convert(value) for value in known]
    return pd.Series(values, dtype=object), type_


def _as_text(value: object) -> str:
    if is_list_like(value) and not isinstance(value, dict):
        return json.dumps([None if item is None else str(item) for item in value])  # type: ignore[attr-defined]
    return str(value)
