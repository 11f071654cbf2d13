"""JSON files, with the types that Spark would infer: an object on each line, or one document."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from spec_metrics.errors import shown
from spec_metrics.storage.locations import ending_of
from spec_metrics.storage.sources.files import Files

Record = dict[str, Any]

# A record may hold whole conversations.
_RECORDS_A_BATCH = 2000
# One array or object is held in memory, several times over.
MOST_DOCUMENT_BYTES = 100_000_000


def read_json(files: Files) -> DataFrame:
    """It reads them twice, as a column's type depends on all its values."""

    def batches(name: str) -> Iterator[list[Record]]:
        records = _records(files, name)
        return iter(lambda: list(islice(records, _RECORDS_A_BATCH)), [])

    shape = Shape()
    for batch in (batch for name in files.names for batch in batches(name)):
        shape.add(batch)
    whole = _arrow_type(shape.spark_type)
    if whole is None or not pa.types.is_struct(whole):
        raise files.fault(files.names[0], "has no values. Check the path.")
    return files.as_frame(
        list(whole), lambda name: (_array(batch, whole).flatten() for batch in batches(name))
    )


def _records(files: Files, name: str) -> Iterator[Record]:
    with files.opened(name) as file:
        is_first = True
        for line in file:
            if not (line := line.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n,")):
                continue
            if (records := _parsed(line)) is None:
                break
            is_first = False
            yield from records
        else:
            return
    with files.opened(name) as file:
        is_document = is_first and ending_of(name) == ".json"
        if not is_document or (records := _parsed(file.read(MOST_DOCUMENT_BYTES))) is None:
            raise files.fault(name, not_json(line.decode(errors="replace")))
    yield from records


def not_json(line: str) -> str:
    return (
        f"has a line that is not one whole JSON object: {shown(line[:100])}. Write one object on "
        f"each line, or one array of up to {MOST_DOCUMENT_BYTES / 1e6:.0f} MB in a '.json' file, "
        "in UTF-8. If the file was cut short or pasted to another, export it again."
    )


def _parsed(content: bytes) -> list[Record] | None:
    """Returns the records, or None unless the content is one object or one array of them."""
    try:
        value = json.loads(content.decode().removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    records = value if type(value) is list else [value]
    return records if all(type(record) is dict for record in records) else None


def _arrow_type(type_: T.DataType) -> pa.DataType | None:
    """Spark sorts an object's fields by name, and leaves out an object that has none."""
    if isinstance(type_, T.ArrayType):
        element = _arrow_type(type_.elementType)
        return None if element is None else pa.list_(element)
    if isinstance(type_, T.StructType):
        inner = {field.name: _arrow_type(field.dataType) for field in type_}
        fields = [(name, inner[name]) for name in sorted(inner) if inner[name] is not None]
        return pa.struct(fields) if fields else None
    return to_arrow_type(type_)


def _array(values: list[Any], type_: pa.DataType) -> pa.Array:
    if pa.types.is_nested(type_):
        is_null = pa.array([value is None for value in values], pa.bool_())
        if pa.types.is_struct(type_):
            inner = [_array([v.get(f.name) if v else None for v in values], f.type) for f in type_]
            return pa.StructArray.from_arrays(inner, fields=list(type_), mask=is_null)
        ends = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
        elements = _array([each for value in values for each in value or ()], type_.value_type)
        return pa.ListArray.from_arrays(ends, elements, type_, mask=is_null)
    try:
        return pa.array(values, type_)
    except (pa.ArrowException, OverflowError, UnicodeError):
        convert = _text if pa.types.is_string(type_) else float
        return pa.array([None if value is None else convert(value) for value in values], type_)


def _text(value: object) -> str:
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # Half of an emoji is valid JSON, and no valid text.
    return value.encode(errors="replace").decode()


# The Spark type of lists and dictionaries, and a pandas column of them as JSON text.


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
