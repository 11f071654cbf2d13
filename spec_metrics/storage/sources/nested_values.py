"""A pandas column of lists and dictionaries as JSON text, with the Spark type that reads it."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import types as T


def as_json(column: pd.Series) -> tuple[pd.Series, T.DataType]:
    values = [_plain(value) for value in column]
    texts = [None if value is None else json.dumps(value, default=str) for value in values]
    return pd.Series(texts, dtype=object), _type_of(values)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return None if pd.isna(value) is True else value


def _type_of(values: list[Any]) -> T.DataType:
    """Values of unlike kinds are text, as Spark has them in a JSON file."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds == {list}:
        return T.ArrayType(_type_of([inner for value in present for inner in value]))
    if kinds == {dict}:
        by_key = defaultdict(list)
        for key, inner in (entry for value in present for entry in value.items()):
            by_key[key].append(inner)
        return T.StructType([T.StructField(key, _type_of(inner)) for key, inner in by_key.items()])
    if kinds == {bool}:
        return T.BooleanType()
    if kinds == {int} and all(abs(value) < 2**63 for value in present):
        return T.LongType()
    return T.DoubleType() if kinds in ({float}, {int, float}) else T.StringType()
