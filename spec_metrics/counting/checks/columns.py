"""A profile of every plain column of a table that no settings describe yet."""

from collections import defaultdict

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.schema import Schema
from spec_metrics.engine.sail.expressions import about_distinct
from spec_metrics.settings.outcome import MISSING_WORDS, NUMBER
from spec_metrics.tables.column_profile import FEW_VALUES, ColumnProfile

_MOST_COLUMNS = 300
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
    cells = frame.select(F.posexplode(texts).alias("place", "raw")).select("place", _text())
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
            fields[place].name,
            **{key: row[key] for key in _FACTS},
            span=tuple(row["numbers" if row["is_numeric"] else "texts"]),
            values=values[place],
        )
        for place, row in sorted(found.items())
    ]


def _text() -> Column:
    text = F.substring(trimmed(F.col("raw")), 1, _LONGEST_VALUE)
    return F.when(~F.lower(text).isin(*sorted(MISSING_WORDS)), text).alias("text")
