"""One scan that tallies the labelled rows by cell, label, verdict and score."""

import math

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.outcomes import is_flagged, named
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.entries import exact_sum
from spec_metrics.tables.daily import IS_RERUN, QUEUE_WEIGHT
from spec_metrics.tally.scale import MISSING, NEGATIVE, POSITIVE


def collect_scores(rows: Rows, n_bins: int | None, most: int) -> pd.DataFrame:
    """Up to `most` tallies. With `failure_tags` they are also split by `tags`, a JSON list.

    The rows of one cell, label and verdict are binned if they have more scores than `n_bins`.
    """
    settings, labelled = rows.settings, rows.labelled
    if settings.no_verdict == "exclude":
        labelled = labelled.filter(F.col("verdict") < MISSING)
    drawn_on = F.col("drawn_on") if "drawn_on" in labelled.columns else F.lit(NEGATIVE)
    keys = {key: F.col(key) for key in settings.breakdown.cell_keys} | {
        "is_failure": F.col("label") == POSITIVE,
        "is_flagged": is_flagged(F.col("verdict"), settings.method.scale),
        "drawn_flagged": F.when(drawn_on < MISSING, drawn_on == POSITIVE),
    }
    keys |= {key: F.col(key) for key in (QUEUE_WEIGHT, IS_RERUN, "tags") if key in labelled.columns}
    size, weight = F.col("n_labels"), F.col("weight")
    sums = {"n_labelled": F.sum(size)}
    if "weight" in labelled.columns:
        sums["weight"] = exact_sum(weight * size)
        sums["weight_squared"] = exact_sum(weight * weight * size)
    tallies = labelled.groupBy(*named(keys), "score").agg(*named(sums))
    if n_bins is None:
        tallies = tallies.withColumn("is_binned", F.lit(False))
    else:
        tallies = _binned(tallies, list(keys), list(sums), n_bins)
    return tallies.limit(most).toPandas()


def _binned(tallies: DataFrame, keys: list[str], sums: list[str], n_bins: int) -> DataFrame:
    """Bins of rank, each under its middle score, so that the scores' range does not matter.

    They narrow toward both ends, where the two classes of a good judge overlap.
    """
    n, score = F.col("n_labelled"), F.col("score")
    ordered = SparkWindow.partitionBy(*keys).orderBy("score")
    whole = ordered.rowsBetween(SparkWindow.unboundedPreceding, SparkWindow.unboundedFollowing)
    so_far = ordered.rowsBetween(SparkWindow.unboundedPreceding, SparkWindow.currentRow)
    ranked = tallies.withColumns(
        {
            "rank": F.sum(n).over(so_far),
            "n_all": F.sum(n).over(whole),
            "n_scores": F.count(F.lit(1)).over(whole),
        }
    )

    def place(rank: Column) -> Column:
        return F.acos(1 - 2 * rank / F.col("n_all")) * (n_bins / math.pi)

    start, middle, end = (place(F.col("rank") - part) for part in (n, n / 2, F.lit(0)))
    is_large_tie = (n > 1) & (F.floor(start) != F.floor(end))
    stands_alone = (F.col("n_scores") <= n_bins) | is_large_tie | score.isNull()
    bin_ = F.when(stands_alone, -F.col("rank")).otherwise(F.floor(middle))
    off_centre = F.abs(middle - F.floor(middle) - 0.5)
    totals = {
        name: F.sum(name) if name == "n_labelled" else exact_sum(F.col(name)) for name in sums
    }
    totals["score"] = F.min_by(score, F.struct(off_centre, score))
    totals["is_binned"] = F.count(F.lit(1)) > 1
    return ranked.groupBy(*keys, bin_.alias("bin")).agg(*named(totals)).drop("bin")
