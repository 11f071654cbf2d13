"""The scans for rows that come in clusters. Only labelled clusters reach the driver."""

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import GRADE_ENDS, MISSING, trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.settings.job import Settings
from spec_metrics.tables.cluster_counts import BUCKETS, CLUSTER_KEY


def by_cluster(
    tallied: DataFrame, sums: dict[str, Column], settings: Settings, trims: bool
) -> DataFrame:
    """In each cell, a row for each labelled cluster, and one for the others of each bucket.

    They have the `sums`, and those `OF_PIECES`. Squares cannot be added up afterwards, so names
    with outer spaces need `trims`.
    """
    strata, number = settings.breakdown, F.col(CLUSTER_KEY)
    names = [
        F.coalesce(trimmed(F.col(key)), F.lit("")).alias(key) if trims else F.col(key)
        for key in strata.series_keys
    ]
    tags = [F.to_json("tags").alias("tags")] if "tags" in tallied.columns else []
    pieces = tallied.groupBy("day", *names, *tags, CLUSTER_KEY).agg(
        *(sum_.alias(name) for name, sum_ in sums.items())
    )
    whole = {name: F.col(name) for name in ("n_flagged", "n_passed", "n_labelled")}
    is_first = F.lit(True)
    if tags:
        piece = Window.partitionBy(*strata.cell_keys, CLUSTER_KEY)
        whole = {name: F.sum(name).over(piece) for name in whole}
        is_first = F.row_number().over(piece.orderBy("tags")) == 1
    own = _of_piece(whole["n_flagged"], whole["n_passed"], number >= 0)
    pieces = pieces.withColumns(
        {name: F.when(is_first, value).otherwise(0) for name, value in own.items()}
        | {"labelled": F.when(whole["n_labelled"] > 0, number)}
    )

    # Only a labelled piece has weights that are stored, so their order cannot matter here.
    totals = (GRADE_ENDS.get(name, F.sum)(name).alias(name) for name in (*sums, *own))
    bucket = F.when(number >= 0, number % BUCKETS).alias("bucket")
    keys = [*strata.cell_keys, *(["tags"] if tags else []), "labelled"]
    buckets = pieces.groupBy(*keys, bucket).agg(*totals, F.min(number).alias(CLUSTER_KEY))
    return buckets.drop("labelled", "bucket")


def _of_piece(flagged: Column, passed: Column, is_one_cluster: Column) -> dict[str, Column]:
    """Rows that have no cluster are each a piece."""
    one, none = F.lit(1), F.lit(0)
    cases = {
        "flagged_squared": (flagged * flagged, flagged),
        "passed_squared": (passed * passed, passed),
        "flagged_by_passed": (flagged * passed, none),
        "n_pieces_flagged": (F.least(flagged, one), flagged),
        "n_pieces_passed": (F.least(passed, one), passed),
        "n_passed_beside_flags": (F.least(flagged, one) * passed, none),
    }
    return {name: F.when(is_one_cluster, x).otherwise(y) for name, (x, y) in cases.items()}


def collect_bunches(labels: Reader, columns: list[str], apart: list[str]) -> pd.DataFrame:
    """How the labelled items of all days bunch by each of the id `columns`.

    A row says that `count` values of the column at `place` have `n` items each, of which
    `n_failures` fail. Each `series` is one failure type, and one value of the id columns `apart`.
    """
    ids = dict(zip(labels.settings.id, id_keys(labels.settings.id), strict=True))
    rows = labels.select(None, [labels.ids()], labels.labels()).filter(F.col("label") < MISSING)
    items = rows.dropna(subset=list(ids.values())).groupBy(*ids.values(), "failure_type")
    series = F.concat_ws("\n", "failure_type", *(F.col(ids[n]).cast("string") for n in apart))
    values = F.array(*(F.col(ids[name]).cast("string") for name in columns))
    each = items.agg(F.max("label").alias("label")).select(
        series.alias("series"), "label", F.posexplode(values).alias("place", "value")
    )
    bunches = each.groupBy("series", "place", "value").agg(
        F.count(F.lit(1)).alias("n"), F.sum("label").alias("n_failures")
    )
    found: pd.DataFrame = bunches.groupBy("series", "place", "n", "n_failures").count().toPandas()
    return found


def n_values_of(source: Reader, name: str) -> int:
    """Of one id column."""
    value = source.ids()[id_keys(source.settings.id)[source.settings.id.index(name)]]
    return source.frame.select(value).distinct().count()
