"""One vote for each annotator of an item, however many rows they gave it."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spec_metrics.counting.rows.outcomes import POSITIVE
from spec_metrics.engine.sail.expressions import concatenated


def with_votes(rows: DataFrame, is_labelled: Column, item: Sequence[str]) -> DataFrame:
    """Adds `n_votes`, and `is_current` for the labels that their voter has not replaced.

    Of a voter's latest rows, the commoner label counts. One who gave both as often `is_torn`, and
    has a vote on either side. Rows without a voter have a vote each.
    """
    each = F.when(is_labelled, F.col("n_rows")).otherwise(0)
    if "voter" not in rows.columns:
        return rows.withColumns({"n_votes": each, "is_current": is_labelled})
    is_named, voter = F.col("voter").isNotNull(), [*map(F.col, item), F.lower("voter")]
    newest = F.max(F.when(is_labelled, F.col("voted_at"))).over(Window.partitionBy(*voter))
    is_latest = F.col("voted_at").eqNullSafe(newest) | ~is_named
    rows = rows.withColumn("is_current", is_labelled & is_latest)

    is_current, side = F.col("is_current"), F.when(F.col("label") == POSITIVE, 1).otherwise(-1)
    lead = F.sum(F.when(is_current, side * F.col("n_rows"))).over(Window.partitionBy(*voter))
    alike = Window.partitionBy(*voter, "label").orderBy(is_current.desc(), "voter")
    votes = is_current & (F.row_number().over(alike) == 1) & (side * lead >= 0)
    return rows.withColumns(
        {
            "n_votes": F.when(is_named, votes.cast("long")).otherwise(each),
            "is_torn": is_named & (lead == 0),
        }
    )


def all_votes(item: WindowSpec) -> Column:
    """Of rows `with_votes`: the item's, each with its `voter` and whether it `says_failure`."""
    vote = F.struct("voter", (F.col("label") == POSITIVE).alias("says_failure"))
    own = F.when(~F.col("is_torn"), F.array_repeat(vote, F.col("n_votes").cast("int")))
    return F.sort_array(concatenated(own, item))
