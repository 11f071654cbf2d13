"""A few of the values behind a message. Each call scans its rows again."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.errors import shown

_MOST_VALUES = 10
_MOST_ITEMS = 3


def commonest(rows: DataFrame, condition: Column, raw: str) -> str:
    value = F.substring(raw, 1, 200).alias("value")
    tallies = rows.filter(condition).groupBy(value).count()
    top = tallies.orderBy(F.desc("count"), "value").limit(_MOST_VALUES + 1).collect()
    examples = [f"{shown(text)} ({count:,})" for text, count in top[:_MOST_VALUES]]
    return ", ".join(examples) + (" and others" if len(top) > _MOST_VALUES else "")


def some_items(rows: DataFrame, keys: Sequence[str]) -> str:
    """The first few values of `keys`, the parts of each joined by slashes."""
    items = rows.select(*keys).orderBy(*map(F.asc_nulls_last, keys)).limit(100).collect()
    distinct = dict.fromkeys(" / ".join(shown(part, 100) for part in item) for item in items)
    return ", ".join(list(distinct)[:_MOST_ITEMS])
