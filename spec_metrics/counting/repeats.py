"""One label for each item, however often its rows were delivered."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spec_metrics.counting.ids import id_keys
from spec_metrics.counting.outcomes import MISSING, NEGATIVE, POSITIVE
from spec_metrics.settings.duplicates import Latest
from spec_metrics.settings.job import Settings

# What is known of a row only matters once it is labelled.
_DETAILS = ("score", "weight", "tags", "latest", "drawn_flagged")


class _Vote(NamedTuple):
    """`winner` is NULL on a tie, and where no row has a say."""

    winner: Column
    is_tied: Column


def has_id(settings: Settings) -> Column:
    return reduce(operator.and_, (F.col(key).isNotNull() for key in id_keys(settings.id)))


def collapsed(rows: DataFrame, settings: Settings) -> DataFrame:
    """Labelled rows as they are and the others added up, so that only those few are shuffled."""
    details = {*id_keys(settings.id), *_DETAILS}
    columns = (
        F.when(F.col("label") < MISSING, F.col(name)).alias(name) if name in details else name
        for name in rows.columns
        if not name.startswith("raw_")
    )
    kept = rows.select(*columns)
    return kept.groupBy(*kept.columns).agg(F.count(F.lit(1)).alias("n_rows"))


def settled(rows: DataFrame, settings: Settings, keys: Sequence[str]) -> DataFrame:
    """Among the rows of one id and `keys`, only the first keeps a label: the one agreed on.

    Each row stands for `n_rows` rows and `n_labels` labels. Rows without an id are all kept.
    """
    item = Window.partitionBy(*id_keys(settings.id), *keys)
    competes = (F.col("label") < MISSING) & has_id(settings)
    outcomes = [name for name in ("verdict", "label") if name in rows.columns]
    rows = rows.withColumn("has_say", competes)
    if isinstance(settings.on_duplicate, Latest):
        newest = F.max(F.when(competes, F.col("latest"))).over(item)
        rows = rows.withColumn("has_say", competes & F.col("latest").eqNullSafe(newest))
    votes = {name: _vote(name, item, settings) for name in outcomes}
    claims = [F.when(competes & (F.col(name) < MISSING), F.col(name)) for name in outcomes]
    claims += [F.when(competes, F.col(name)) for name in ("weight", "tags") if name in rows.columns]
    conflicts = (~F.min(c).over(item).eqNullSafe(F.max(c).over(item)) for c in claims)
    tallies = {f"{name}_winner": vote.winner for name, vote in votes.items()}
    tallies["is_conflict"] = reduce(operator.or_, conflicts)
    tallies["is_tied"] = reduce(operator.or_, (vote.is_tied for vote in votes.values()))
    if "tags" in rows.columns:
        said = F.flatten(F.collect_list(F.when(F.col("has_say"), F.col("tags"))).over(item))
        tallies["all_tags"] = F.sort_array(F.array_distinct(said))
    # The order is total, so the same row comes first on any partitioning.
    agrees = [F.col(name).eqNullSafe(F.col(f"{name}_winner")) for name in outcomes]
    preference: list[Column | str] = [
        *(c.desc() for c in (competes, *agrees, F.col("has_say"))),
        *sorted(rows.columns),
    ]
    rows = rows.withColumns(tallies).withColumn(
        "is_first", F.row_number().over(item.orderBy(*preference)) == 1
    )

    leads = competes & F.col("is_first")
    keeps = leads & ~F.col("is_tied")
    label = F.when(keeps, F.col("label_winner")).when(competes, MISSING).otherwise(F.col("label"))
    result = {
        "label": label,
        "n_labels": F.when(competes, keeps.cast("long")).otherwise(F.col("n_rows")),
        "n_duplicated": F.when(competes, F.col("n_rows") - leads.cast("long")).otherwise(0),
        "n_conflicts": (leads & F.col("is_conflict")).cast("long"),
        "n_ties": (leads & F.col("is_tied")).cast("long"),
    }
    if "tags" in rows.columns:
        tags = F.when(competes, F.col("all_tags")).otherwise(F.col("tags"))
        result["tags"] = F.when(label == POSITIVE, tags)
    working = ["has_say", *tallies]
    return rows.withColumns(result).drop(*working)


def _vote(outcome: str, item: WindowSpec, settings: Settings) -> _Vote:
    def votes_for(state: int) -> Column:
        says_so = F.col("has_say") & (F.col(outcome) == state)
        return F.sum(F.when(says_so, F.col("n_rows")).otherwise(0)).over(item)

    positive, negative = votes_for(POSITIVE), votes_for(NEGATIVE)
    is_split = (positive > 0) & (negative > 0)
    if settings.on_duplicate == "majority":
        winner = F.when(positive > negative, POSITIVE).when(negative > positive, NEGATIVE)
    else:
        winner = F.when(positive > 0, POSITIVE).when(negative > 0, NEGATIVE)
        if settings.on_duplicate != "any_positive":
            winner = F.when(~is_split, winner)
    return _Vote(winner, is_split & winner.isNull())
