"""A row's cluster, as a number that is the same in every format and every run."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.tables.tally import CLUSTER_KEY, NO_CLUSTER
from spec_metrics.tally.scale import MISSING


def cluster_number(values: Sequence[Column]) -> Column:
    """NULL if any of the values is."""
    number = _hash(*(value.cast("string") for value in values))
    for value in values:
        number = F.when(value.isNotNull(), number)
    return number


def with_own_clusters(rows: DataFrame, ids: Sequence[str]) -> DataFrame:
    """Without a cluster, a labelled row gets a number of its own, and the others share one."""
    own = _hash(F.col("day"), F.monotonically_increasing_id())
    if ids:
        own = F.coalesce(cluster_number([F.col(key) for key in ids]), own)
    lone = F.when(F.col("label") < MISSING, NO_CLUSTER - 1 - own).otherwise(NO_CLUSTER)
    return rows.withColumn(CLUSTER_KEY, F.coalesce(F.col(CLUSTER_KEY), lone))


def _hash(*columns: Column) -> Column:
    # A double, which is all that some readers of the tables have, holds 52 bits exactly.
    return F.shiftrightunsigned(F.xxhash64(*columns), 12)
