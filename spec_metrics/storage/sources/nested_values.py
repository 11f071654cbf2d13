"""The Spark type of lists and dictionaries, and a pandas column of them as JSON text."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import types as T


class Shape:
    """What the values that were added so far have in common."""

    def __init__(self) -> None:
        self._kinds: set[type] = set()
        # By a dictionary's key. The elements of lists are under None.
        self._inner: dict[str | None, Shape] = defaultdict(Shape)

    def add(self, values: list[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        self._kinds |= kinds
        if kinds == {int} and any(abs(value) >= 2**63 for value in values if value):
            self._kinds.add(str)
        elif kinds == {list}:
            self._inner[None].add([inner for value in values if value for inner in value])
        elif kinds == {dict}:
            by_key = defaultdict(list)
            for key, inner in (entry for value in values if value for entry in value.items()):
                by_key[key].append(inner)
            for key, inners in by_key.items():
                self._inner[key].add(inners)

    @property
    def spark_type(self) -> T.DataType:
        """Values of unlike kinds are text, as Spark has them in a JSON file."""
        if self._kinds == {list}:
            return T.ArrayType(self._inner[None].spark_type)
        if self._kinds == {dict}:
            return T.StructType(
                [T.StructField(str(k), s.spark_type) for k, s in self._inner.items()]
            )
        if self._kinds == {bool}:
            return T.BooleanType()
        if self._kinds == {int}:
            return T.LongType()
        return T.DoubleType() if self._kinds in ({float}, {int, float}) else T.StringType()


def as_json(column: pd.Series) -> tuple[pd.Series, T.DataType]:
    values = [_plain(value) for value in column]
    texts = [None if value is None else json.dumps(value, default=str) for value in values]
    shape = Shape()
    shape.add(values)
    return pd.Series(texts, dtype=object), shape.spark_type


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return None if pd.isna(value) is True else value
