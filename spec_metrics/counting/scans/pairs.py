"""Two models' verdicts side by side, with one row for each item and failure type."""

import json
from collections.abc import Sequence
from itertools import combinations

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import MISSING, POSITIVE, is_flagged, trimmed
from spec_metrics.counting.rows.repeats import has_id
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.aggregates import exact_sum
from spec_metrics.engine.sail.expressions import sortable, stacked
from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings
from spec_metrics.tables.cluster_counts import CLUSTER_KEY, NO_CLUSTER

_MOST_PAIRS = 4_000_000


def paired_items(rows: Rows, names: Sequence[str], dated_only: bool) -> DataFrame:
    """A row for each item and each `pair` of `names`, numbered as `combinations` lists them.

    `first` and `second` say if that model flags the item; NULL if it has no single verdict.
    `is_failure` is NULL without a label, and where the two rows' labels conflict.
    """
    settings = rows.settings
    ids, strata = id_keys(settings.id), settings.breakdown.stratum_keys
    both = with_labels_apart(rows, dated_only)
    both = both.withColumn("flag", F.when(has_id(settings), F.col("flag")))
    model, label, flag = F.col("model"), F.col("label"), F.col("flag")
    pairs = [
        {"pair": number, "one": one, "other": other, "driver": settings.flagged_by or one}
        for number, (one, other) in enumerate(combinations(names, 2))
    ]
    shape = "array<struct<pair:int,one:string,other:string,driver:string>>"
    own = F.filter(
        F.from_json(F.lit(json.dumps(pairs)), shape),
        lambda pair: model.isin(pair["one"], pair["other"], pair["driver"]),
    )
    both = both.select("*", F.inline(own))

    def verdict_of(role: str) -> Column:
        name = F.col(role)
        if settings.on_duplicate == "error":
            return if_agreed(F.when(model == name, flag))
        # Each day's rows have one verdict already, and the last day's stands.
        return F.max(F.when((model == name) & flag.isNotNull(), sortable("day", "flag")))["flag"]

    columns = {
        "day": F.max(F.when(model == F.col("driver"), F.col("day"))),
        "first": verdict_of("one"),
        "second": verdict_of("other"),
        "drawn_flagged": F.coalesce(verdict_of("driver"), F.lit(False)),
        "is_failure": if_agreed(label == POSITIVE),
        "has_conflict": F.coalesce(F.min(label) != F.max(label), F.lit(False)),
        "has_two_labels": F.min(F.when(label.isNotNull(), model))
        != F.max(F.when(label.isNotNull(), model)),
        "n_delivered": F.count(F.when(label.isNull(), 1)),
        "strata": F.min(sortable(*strata)),
    }
    if "weight" in both.columns:
        # The mean of two rows' weights is right whether they share one draw or had one each.
        columns["weight"] = F.sum("weight") / 2
    if settings.cluster:
        columns[CLUSTER_KEY] = F.min(CLUSTER_KEY)
    if "tags" in both.columns:
        columns["tags"] = F.array_sort(F.array_distinct(F.flatten(F.collect_list("tags"))))
    items = both.groupBy(*ids, "failure_type", "pair").agg(
        *(c.alias(n) for n, c in columns.items())
    )
    return items.select("*", *(f"strata.{key}" for key in strata)).drop("strata")


def collect_pairs(items: DataFrame, settings: Settings) -> pd.DataFrame:
    """The items counted by cell, verdicts and label. A flag or label is 1, 0, or -1 if missing."""
    states = ("first", "second", "drawn_flagged", "is_failure", "has_conflict", "has_two_labels")
    keys = [F.col(key) for key in ("pair", "day", "failure_type", *settings.breakdown.stratum_keys)]
    keys += [F.coalesce(F.col(name).cast("int"), F.lit(-1)).alias(name) for name in states]
    keys += [F.to_json("tags").alias("tags")] if "tags" in items.columns else []
    if settings.cluster:
        keys.append(F.coalesce(F.col(CLUSTER_KEY), F.lit(NO_CLUSTER)).alias(CLUSTER_KEY))
    sums = [
        F.count(F.when(has_id(settings), 1)).alias("n_items"),
        F.sum(F.when(~has_id(settings), F.col("n_delivered")).otherwise(0)).alias("n_without_id"),
    ]
    if "weight" in items.columns:
        weight = F.col("weight")
        sums += [exact_sum(weight).alias("weight"), exact_sum(weight * weight).alias("squares")]
    return collected(items.groupBy(*keys).agg(*sums))


def collected(counts: DataFrame) -> pd.DataFrame:
    pairs: pd.DataFrame = counts.limit(_MOST_PAIRS + 1).toPandas()
    if len(pairs) > _MOST_PAIRS:
        raise InputError(
            f"The paired verdicts make more than {_MOST_PAIRS:,} counts (day x failure type x "
            "strata x verdicts), which is the limit. Name fewer `strata`, or compare fewer days."
        )
    return pairs


def disagreeing(items: DataFrame, settings: Settings, names: list[str]) -> DataFrame:
    """Labelled items first. `names` are for the id columns, and then for the strata."""
    ids, strata = id_keys(settings.id), settings.breakdown.stratum_keys
    first, is_failure = F.col("first"), F.col("is_failure")
    differing = items.filter(first != F.col("second"))
    own = [F.col(key).alias(name) for key, name in zip([*ids, *strata], names, strict=True)]
    return differing.orderBy(is_failure.isNull(), "failure_type", *ids).select(
        *own[: len(ids)],
        "failure_type",
        *own[len(ids) :],
        first.alias("first_flagged"),
        F.col("second").alias("second_flagged"),
        is_failure,
        F.when(first == is_failure, "first").when(first != is_failure, "second").alias("correct"),
    )


def with_labels_apart(rows: Rows, dated_only: bool, *carried: str) -> DataFrame:
    """Every row without its label, and then the labels that count. Names are trimmed."""
    settings, verdict = rows.settings, F.col("verdict")
    flag = is_flagged(verdict, settings.no_verdict)
    if settings.no_verdict == "exclude":
        flag = F.when(verdict < MISSING, flag)
    texts = (*settings.breakdown.series_keys, *carried)

    def tidy(frame: DataFrame, *optional: str) -> DataFrame:
        return frame.filter(F.col("day").isNotNull() | F.lit(not dated_only)).select(
            "day",
            *(F.when(trimmed(F.col(key)) != "", trimmed(F.col(key))).alias(key) for key in texts),
            flag.alias("flag"),
            *(name for name in (*id_keys(settings.id), *optional) if name in frame.columns),
        )

    labelled = tidy(rows.labelled, "label", "weight", "tags", CLUSTER_KEY)
    return stacked(tidy(rows.each), labelled)


def if_agreed(value: Column) -> Column:
    return F.when(F.min(value) == F.max(value), F.min(value))
