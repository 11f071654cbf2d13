"""Looks at the columns of a table that no settings describe yet."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.nested import Reach, sql_name
from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.schema import Schema
from spec_metrics.engine.sail.expressions import about_distinct
from spec_metrics.settings.outcome import MISSING_WORDS, NUMBER
from spec_metrics.tables.column_profile import FEW_VALUES, ColumnProfile

_MOST_COLUMNS = 300
_MOST_CELLS = 1_000_000
_LONGEST_VALUE = 100
_FACTS = ("n_rows", "n_filled", "n_distinct", "longest", "is_numeric")


def column_profiles(frame: DataFrame, role: str) -> list[ColumnProfile]:
    """Columns that are empty, or that share their name, are left out."""
    fields = Schema(role, frame.schema).fields
    names = [field.name.casefold() for field in fields]
    fields = [
        field
        for field in fields
        if isinstance(field.type, T.AtomicType)
        and not isinstance(field.type, T.BinaryType)
        and names.count(field.name.casefold()) == 1
    ][:_MOST_COLUMNS]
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
    few = [place for place, row in found.items() if row["n_distinct"] <= FEW_VALUES]
    tallies = cells.filter(F.col("place").isin(few)).dropna().groupBy("place", "text").count()
    values: dict[int, dict[str, int]] = defaultdict(dict)
    for place, value, n in sorted(tallies.collect(), key=lambda row: (-row[2], row[1])):
        values[place][value] = n
    return [
        ColumnProfile(
            fields[place].path,
            **{key: row[key] for key in _FACTS},
            span=tuple(row["numbers" if row["is_numeric"] else "texts"]),
            values=values[place],
        )
        for place, row in sorted(found.items())
    ]


def sample_step(columns: Sequence[ColumnProfile]) -> int:
    """One row in so many is fetched by `some_rows`."""
    return 1 + sum(column.n_rows for column in columns) // _MOST_CELLS


def some_rows(frame: DataFrame, columns: Sequence[ColumnProfile], by: str | None) -> pd.DataFrame:
    """As text. Rows with one value of `by` stay together. Long text ends in a hash of it all."""
    texts, names = _texts(frame, columns), [column.name for column in columns]
    if (step := sample_step(columns)) > 1:
        drawn_by = [texts.columns[names.index(by)]] if by else texts.columns
        texts = texts.filter(F.pmod(F.xxhash64(*drawn_by), F.lit(step)) == 0)
    short = (
        F.concat(F.substring(name, 1, _LONGEST_VALUE), F.md5(name))
        if column.longest == _LONGEST_VALUE
        else F.col(name)
        for name, column in zip(texts.columns, columns, strict=True)
    )
    rows = texts.select(*(text.alias(f"c{place}") for place, text in enumerate(short)))
    most = 2 * _MOST_CELLS // len(columns)
    return pd.DataFrame(rows.limit(most).collect(), columns=names, dtype=object)


def n_repeats(frame: DataFrame, columns: Sequence[ColumnProfile]) -> int:
    """The rows that equal an earlier one in these columns. The first, an id, must be filled."""
    texts = _texts(frame, columns).dropna(subset="c0")
    sizes = texts.groupBy(*texts.columns).count()
    return sizes.agg(F.sum(F.col("count") - 1)).collect()[0][0] or 0


def array_queries(frame: DataFrame, columns: Sequence[ColumnProfile]) -> dict[str, str]:
    """For each array of objects, also as JSON text, a query that gives each object a row."""
    reaches = {
        field.name: Reach(sql_name(*field.path), field.type)
        for field in Schema("", frame.schema).fields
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


def _texts(frame: DataFrame, columns: Sequence[ColumnProfile]) -> DataFrame:
    fields = {f.path: f for f in Schema("", frame.schema).fields}
    texts = (_text(fields[column.path].as_text()) for column in columns)
    return frame.select(*(text.alias(f"c{place}") for place, text in enumerate(texts)))


def _text(raw: Column) -> Column:
    text = trimmed(raw)
    return F.when(~F.lower(text).isin(*sorted(MISSING_WORDS)), text)
