"""Two models' verdicts side by side, with one row for each item and failure type."""

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import MISSING, POSITIVE, is_flagged, trimmed
from spec_metrics.counting.rows.repeats import has_id
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.aggregates import exact_sum
from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings

_MOST_PAIRS = 4_000_000


def paired_items(rows: Rows, first: str, second: str, dated_only: bool) -> DataFrame:
    """`first` and `second` say if that model flags the item; NULL if it has no single verdict.

    `is_failure` is NULL without a label, and where the two rows' labels conflict.
    """
    settings = rows.settings
    ids, strata = id_keys(settings.id), settings.breakdown.stratum_keys
    models = [first, second, settings.flagged_by or first]
    both = _of_models(rows.each, models, settings, dated_only).drop("label", "weight", "tags")
    labelled = _of_models(rows.labelled, models, settings, dated_only)
    both = both.unionByName(labelled, allowMissingColumns=True)
    model, label, flag = F.col("model"), F.col("label"), F.col("flag")

    def verdict_of(name: str) -> Column:
        if settings.on_duplicate == "error":
            return _if_agreed(F.when(model == name, flag))
        # Each day's rows have one verdict already, and the last day's stands.
        return F.max(F.when((model == name) & flag.isNotNull(), F.struct("day", flag)))["flag"]

    columns = {
        "day": F.max(F.when(model == models[-1], F.col("day"))),
        "first": verdict_of(first),
        "second": verdict_of(second),
        "drawn_flagged": F.coalesce(verdict_of(models[-1]), F.lit(False)),
        "is_failure": _if_agreed(label == POSITIVE),
        "has_conflict": F.coalesce(F.min(label) != F.max(label), F.lit(False)),
        "n_delivered": F.count(F.when(label.isNull(), 1)),
        "strata": F.min(F.struct(*strata, F.lit(0).alias("unused"))),
    }
    if "weight" in both.columns:
        # The mean of two rows' weights is right whether they share one draw or had one each.
        columns["weight"] = F.sum("weight") / 2
    if "tags" in both.columns:
        columns["tags"] = F.array_sort(F.array_distinct(F.flatten(F.collect_list("tags"))))
    items = both.groupBy(*ids, "failure_type").agg(*(c.alias(n) for n, c in columns.items()))
    return items.withColumns({key: F.col(f"strata.{key}") for key in strata}).drop("strata")


def collect_pairs(items: DataFrame, settings: Settings) -> pd.DataFrame:
    """The items counted by cell, verdicts and label. A flag or label is 1, 0, or -1 if missing."""
    states = ("first", "second", "drawn_flagged", "is_failure", "has_conflict")
    keys = [F.col(key) for key in ("day", "failure_type", *settings.breakdown.stratum_keys)]
    keys += [F.coalesce(F.col(name).cast("int"), F.lit(-1)).alias(name) for name in states]
    keys += [F.to_json("tags").alias("tags")] if "tags" in items.columns else []
    sums = [
        F.count(F.when(has_id(settings), 1)).alias("n_items"),
        F.sum(F.when(~has_id(settings), F.col("n_delivered")).otherwise(0)).alias("n_without_id"),
    ]
    if "weight" in items.columns:
        weight = F.col("weight")
        sums += [exact_sum(weight).alias("weight"), exact_sum(weight * weight).alias("squares")]
    pairs: pd.DataFrame = items.groupBy(*keys).agg(*sums).limit(_MOST_PAIRS + 1).toPandas()
    if len(pairs) > _MOST_PAIRS:
        raise InputError(
            f"The two models' verdicts make more than {_MOST_PAIRS:,} counts (day x failure type x "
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


def _of_models(rows: DataFrame, models: list[str], settings: Settings, dated: bool) -> DataFrame:
    verdict = F.col("verdict")
    flag = is_flagged(verdict, settings.no_verdict)
    if settings.no_verdict == "exclude":
        flag = F.when(verdict < MISSING, flag)
    texts = ("model", "failure_type", *settings.breakdown.stratum_keys)
    rows = rows.filter(F.col("day").isNotNull() | F.lit(not dated))
    return rows.select(
        *id_keys(settings.id),
        "day",
        *(F.when(trimmed(F.col(key)) != "", trimmed(F.col(key))).alias(key) for key in texts),
        F.when(has_id(settings), flag).alias("flag"),
        *(name for name in ("label", "weight", "tags") if name in rows.columns),
    ).filter(F.col("model").isin(models))


def _if_agreed(value: Column) -> Column:
    return F.when(F.min(value) == F.max(value), F.min(value))
