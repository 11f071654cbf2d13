"""Looks at the columns of a table that no settings describe yet."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.schema import Field, Reach, Schema, sql_name
from spec_metrics.engine.sail.expressions import about_distinct
from spec_metrics.settings.outcome import MISSING_WORDS, NUMBER
from spec_metrics.tables.columns import FEW_VALUES, ColumnProfile

_MOST_COLUMNS = 300
_MOST_WORDS = 1_000
_MOST_CELLS = 1_000_000
_LONGEST_VALUE = 100
_FACTS = ("n_rows", "n_filled", "n_distinct", "longest", "is_numeric")


def column_profiles(frame: DataFrame) -> list[ColumnProfile]:
    """Empty columns are left out."""
    fields = list(_plain_fields(frame).values())
    if not fields:
        return []
    texts = F.array(*(field.as_text() for field in fields))
    cells = frame.select(F.posexplode(texts).alias("place", "raw"))
    cells = cells.select("place", F.substring(_text(F.col("raw")), 1, _LONGEST_VALUE).alias("text"))
    text = F.col("text")
    number = F.when(text.rlike(f"^{NUMBER}$"), text.cast("double"))
    facts = cells.groupBy("place").agg(
        F.count("*").alias("n_rows"),
        F.count(text).alias("n_filled"),
        about_distinct(frame.sparkSession, text).alias("n_distinct"),
        F.max(F.length(text)).alias("longest"),
        (F.count(number) > 0.9 * F.count(text)).alias("is_numeric"),
        F.array(F.min(text), F.max(text)).alias("texts"),
        F.array(F.min_by(text, number), F.max_by(text, number)).alias("numbers"),
    )
    found = {row["place"]: row for row in facts.collect() if row["n_filled"]}
    few = [
        place
        for place, row in found.items()
        if row["n_distinct"] <= (FEW_VALUES if row["is_numeric"] else _MOST_WORDS)
    ]
    tallies = cells.filter(F.col("place").isin(few)).dropna().groupBy("place", "text").count()
    values: dict[int, dict[str, int]] = defaultdict(dict)
    for place, value, n in sorted(tallies.collect(), key=lambda row: (-row[2], row[1])):
        values[place][value] = n
    return [
        ColumnProfile(
            fields[place].path,
            **{key: row[key] for key in _FACTS},
            span=tuple(row["numbers" if row["is_numeric"] else "texts"]),
            values=_usual(values[place]),
        )
        for place, row in sorted(found.items())
    ]


def all_rows(frame: DataFrame) -> pd.DataFrame | None:
    """Returns all the rows as text, or None if there are too many."""
    names = list(_plain_fields(frame))
    rows = _fetched(_texts(frame, names), names)
    return rows if rows.size <= _MOST_CELLS else None


def some_rows(frame: DataFrame, n_rows: int, by: str | None) -> pd.DataFrame:
    """A sample of a larger table, in which the rows with one value of `by` stay together."""
    names = list(_plain_fields(frame))
    texts, step = _texts(frame, names), 1 + 2 * n_rows * len(names) // _MOST_CELLS
    draw = F.xxhash64(*([f"c{names.index(by)}"] if by else texts.columns))
    return _fetched(texts.filter(F.pmod(draw, F.lit(step)) == 0), names)


def n_repeats(frame: DataFrame, names: Sequence[str]) -> int:
    """The rows that equal an earlier one in these columns. The first, an id, must be filled."""
    texts = _texts(frame, names).dropna(subset="c0")
    sizes = texts.groupBy(*texts.columns).count()
    return sizes.agg(F.sum(F.col("count") - 1)).collect()[0][0] or 0


def array_queries(frame: DataFrame, columns: Sequence[ColumnProfile]) -> dict[str, str]:
    """Returns a query for each array of objects, also in JSON, that gives each object a row."""
    reaches = {
        field.name: Reach(sql_name(*field.path), field.type)
        for field in Schema("table", frame.schema).fields
        if isinstance(field.type, T.ArrayType)
        and isinstance(field.type.elementType, T.StructType | T.MapType)
    }
    for column in columns:
        keys = re.findall(r'[{,]\s*"(\w+)"\s*:', " ".join(column.span), re.ASCII)
        if keys and all(re.match(r"\[\s*[{\]]", end) for end in column.span):
            fields = [T.StructField(key, T.StringType()) for key in dict.fromkeys(keys)]
            type_ = T.ArrayType(T.StructType(fields))
            sql = f"from_json({sql_name(*column.path)}, '{type_.simpleString()}')"
            reaches[column.name] = Reach(sql, type_)
    queries = {}
    for name, reach in reaches.items():
        value, alias = reach.to_plain_value(), sql_name(f"{name.replace('.', '_')}_value")
        queries[name] = f"SELECT *, {value.sql} AS {alias} FROM input {' '.join(value.views)}"
    return queries


def _usual(values: dict[str, int]) -> dict[str, int]:
    """A judge that rambles on some rows still has a few usual answers."""
    if len(values) <= FEW_VALUES:
        return values
    total = sum(values.values())
    usual = {value: n for value, n in values.items() if n > max(1, total / FEW_VALUES)}
    return usual if sum(usual.values()) >= 0.75 * total else {}


def _plain_fields(frame: DataFrame) -> dict[str, Field]:
    """Less those that share their name."""
    fields = Schema("table", frame.schema).fields
    names = [field.name.casefold() for field in fields]
    plain = [
        field
        for field in fields
        if isinstance(field.type, T.AtomicType)
        and not isinstance(field.type, T.BinaryType)
        and names.count(field.name.casefold()) == 1
    ]
    return {field.name: field for field in plain[:_MOST_COLUMNS]}


def _texts(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    fields = _plain_fields(frame)
    raw = frame.select(*(fields[name].as_text().alias(f"c{n}") for n, name in enumerate(names)))
    return raw.select(*(_text(F.col(name)).alias(name) for name in raw.columns))


def _fetched(texts: DataFrame, names: list[str]) -> pd.DataFrame:
    def short(name: str) -> Column:
        cut = F.concat(F.substring(name, 1, _LONGEST_VALUE), F.md5(name))
        return F.when(F.length(name) > _LONGEST_VALUE, cut).otherwise(F.col(name)).alias(name)

    if not names:
        return pd.DataFrame()
    rows = texts.select(*map(short, texts.columns)).limit(_MOST_CELLS // len(names) + 1)
    return pd.DataFrame(rows.collect(), columns=names, dtype=object)


def _text(raw: Column) -> Column:
    text = trimmed(raw)
    return F.when(~F.lower(text).isin(*sorted(MISSING_WORDS)), text)
