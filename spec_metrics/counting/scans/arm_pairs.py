"""Arms' verdicts and labels side by side, counted over the items that all of them have."""

import operator
from collections.abc import Sequence
from functools import reduce

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import POSITIVE
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.aggregates import exact_sum
from spec_metrics.counting.scans.pairs import collected, if_agreed, with_labels_apart
from spec_metrics.engine.sail.expressions import sortable
from spec_metrics.tables.differences import SIDES


def collect_arm_pairs(rows: Rows, arms: Sequence[str], keys: Sequence[str]) -> pd.DataFrame:
    """The last stratum of `rows` is the arm, and the columns `keys` name an item across arms.

    Each pair of `arms` is counted by cell, and by each side's day, flag, label (-1 for none) and
    tags. An item that is not `is_complete` lacks a verdict in some arm: its rows pair with
    themselves, and are counted in `n_rows`.
    """
    strata = rows.settings.breakdown.stratum_keys[:-1]
    answers = _answers(rows, arms, keys)
    items = answers.groupBy(*keys, "model", "failure_type").agg(
        F.collect_list("answer").alias("answers"),
        (F.count("answer.flag") == len(arms)).alias("is_complete"),
    )
    for side in SIDES:
        items = items.withColumn(side, F.explode("answers"))
    first, second = map(F.col, SIDES)
    is_wanted = F.when(F.col("is_complete"), first["place"] < second["place"])
    items = items.filter(is_wanted.otherwise(first["place"] == second["place"]))

    own = [name for name in ("arm", "day", "flag", "label", "tags") if name in _fields(answers)]
    groups = items.groupBy(
        "model",
        "failure_type",
        *(first["strata"][key].alias(key) for key in strata),
        *(F.col(side)[name].alias(f"{name}_{side}") for side in SIDES for name in own),
        "is_complete",
        (first["is_repeated"] | second["is_repeated"]).alias("is_repeated"),
        (first["strata"] != second["strata"]).alias("has_other_strata"),
    )
    sums = {"n_items": F.count(F.lit(1)), "n_rows": F.sum(first["n_rows"])}
    if "weight" in _fields(answers):
        weights = [F.coalesce(F.col(side)["weight"], F.lit(0.0)) for side in SIDES]
        sums["products"] = exact_sum(weights[0] * weights[1])
        for side, weight in zip(SIDES, weights, strict=True):
            sums |= {
                f"weight_{side}": exact_sum(weight),
                f"squares_{side}": exact_sum(weight * weight),
            }
    return collected(groups.agg(*(sum_.alias(name) for name, sum_ in sums.items())))


def _answers(rows: Rows, arms: Sequence[str], keys: Sequence[str]) -> DataFrame:
    """One `answer` for each item, model, failure type and arm."""
    settings = rows.settings
    *strata, arm = settings.breakdown.stratum_keys
    both = with_labels_apart(rows, bool(settings.date), *keys).filter(F.col(arm).isin(*arms))
    has_key = reduce(operator.and_, (F.col(key).isNotNull() for key in keys))
    n_rows = F.count(F.when(F.col("label").isNull(), 1))
    is_repeated = n_rows > 1
    if ids := [key for key in id_keys(settings.id) if key in both.columns]:
        is_repeated = F.min(sortable(*ids)) != F.max(sortable(*ids))
    flag = if_agreed(F.col("flag"))
    if settings.on_duplicate != "error":
        flag = F.max(F.when(F.col("flag").isNotNull(), sortable("day", "flag")))["flag"]
    fields: dict[str, Column] = {
        "place": F.coalesce(*(F.when(F.col(arm) == name, n) for n, name in enumerate(arms))),
        "arm": F.col(arm),
        "day": F.max("day"),
        "flag": F.when(has_key, flag).cast("int"),
        "label": F.coalesce(F.max(F.col("label") == POSITIVE).cast("int"), F.lit(-1)),
        "strata": F.min(sortable(*strata)),
        "n_rows": n_rows,
        "is_repeated": has_key & is_repeated,
    }
    if "weight" in both.columns:
        fields["weight"] = F.max("weight")
    if "tags" in both.columns:
        fields["tags"] = F.max(F.to_json("tags"))
    answer = F.struct(*(column.alias(name) for name, column in fields.items()))
    return both.groupBy(*keys, "model", "failure_type", arm).agg(answer.alias("answer"))


def _fields(answers: DataFrame) -> list[str]:
    return answers.select("answer.*").columns
