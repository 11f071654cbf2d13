"""The values that messages and `check` quote from an input. Each call scans its rows again."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.repeats import has_id
from spec_metrics.counting.rows.standard import verdict_rows
from spec_metrics.errors import shown
from spec_metrics.settings.window import Window
from spec_metrics.tally.scale import MISSING

_MOST_VALUES = 5
_MOST_QUOTED = 10
_MOST_ITEMS = 3


class Repeats(NamedTuple):
    n_rows: int
    n_repeats: int
    n_without_id: int
    examples: str


def commonest(rows: DataFrame, condition: Column, raw: str) -> str:
    value = F.substring(raw, 1, 200).alias("value")
    tallies = rows.filter(condition).groupBy(value).count()
    top = tallies.orderBy(F.desc("count"), "value").limit(_MOST_QUOTED + 1).collect()
    examples = [f"{shown(text)} ({count:,})" for text, count in top[:_MOST_QUOTED]]
    return ", ".join(examples) + (" and others" if len(top) > _MOST_QUOTED else "")


def some_items(rows: DataFrame, keys: Sequence[str]) -> str:
    """The first few values of `keys`, the parts of each joined by slashes."""
    items = rows.select(*keys).orderBy(*map(F.asc_nulls_last, keys)).limit(100).collect()
    distinct = dict.fromkeys(" / ".join(shown(part, 100) for part in item) for item in items)
    return ", ".join(list(distinct)[:_MOST_ITEMS])


def values_read(reader: Reader, setting: str, window: Window | None) -> pd.DataFrame:
    """For each column of an outcome and each state, its rows and commonest values.

    Scores that were read are given as their range, in `least` and `greatest`.
    """
    outcome = getattr(reader.settings, setting)
    key = "verdict" if setting == "prediction" else "label"
    read = reader.verdicts(if_unnamed=" ") if key == "verdict" else reader.labels()
    parts = [
        {"column": F.lit(name), "state": part[key], "raw": F.substring(part[f"raw_{key}"], 1, 200)}
        for name, part in zip(outcome.names, read, strict=True)
    ]
    is_score = (F.col("state") < MISSING) & F.lit(outcome.is_scored)
    number = F.when(is_score, F.expr("try_cast(raw AS double)"))
    tallies = (
        reader.select(window, parts)
        .groupBy("column", "state", F.when(~is_score, F.col("raw")).alias("value"))
        .agg(
            F.count(F.lit(1)).alias("n"),
            F.min(number).alias("least"),
            F.max(number).alias("greatest"),
        )
    )
    state = SparkWindow.partitionBy("column", "state")
    ranked = tallies.withColumns(
        {
            "n_state": F.sum("n").over(state),
            "rank": F.row_number().over(state.orderBy(F.desc("n"), "value")),
        }
    )
    return ranked.filter(F.col("rank") <= _MOST_VALUES).orderBy("state", "rank").toPandas()


def values_by(frame: DataFrame, key: str, column: str) -> dict[str, list[str]]:
    """The commonest values of `key`, each with the commonest of `column` beside it."""
    tallies = frame.select(key, F.substring(column, 1, 100).alias(column)).dropna()
    tallies = tallies.groupBy(key, column).count()
    order = (F.desc("count"), key, column)
    rank = F.row_number().over(SparkWindow.partitionBy(key).orderBy(*order))
    ranked = tallies.withColumn("rank", rank).filter(F.col("rank") <= _MOST_VALUES)
    found: dict[str, list[str]] = {}
    for name, value, *_ in ranked.orderBy("rank", *order).limit(_MOST_VALUES**2).collect():
        found.setdefault(name, []).append(value)
    return found


def repeated_verdicts(source: Reader, window: Window) -> Repeats:
    """Rows that share their id, model and failure type. It shuffles all the traffic."""
    settings = source.settings
    ids = id_keys(settings.id)
    # Where the types come from the labels, one verdict serves them all.
    rows = verdict_rows(source, window, types=[""])
    items = rows.groupBy(*ids, "model", "failure_type").count()
    known, size = has_id(settings), F.col("count")
    sums = (size, F.when(known, size - 1), F.when(~known, size))
    totals = [total or 0 for total in items.agg(*map(F.sum, sums)).collect()[0]]
    examples = some_items(items.filter(known & (size > 1)), ids) if totals[1] else ""
    return Repeats(totals[0], totals[1], totals[2], examples)
