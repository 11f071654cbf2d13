"""The labelled rows whose verdict is not their label."""

import operator
from collections.abc import Iterable
from functools import reduce

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import is_flagged, trimmed, value_of
from spec_metrics.counting.rows.repeats import SHOWN
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import scoring_of
from spec_metrics.tables.daily import BALLOTS
from spec_metrics.tables.items import FALSE_ALARM, MISS, OTHER_CLASS, TOO_HIGH, TOO_LOW
from spec_metrics.tally.scale import MISSING, Scale


def mistakes(rows: Rows, models: Iterable[str], is_dated: bool, most: int) -> pd.DataFrame:
    """Returns each judge's mistakes, the most confident first, with an equal part of `most`."""
    settings, labelled = rows.settings, rows.labelled
    if is_dated:
        labelled = labelled.filter(F.col("day").isNotNull())
    is_by_class = by_class(settings)
    if settings.no_verdict == "exclude" or is_by_class:
        labelled = labelled.filter(F.col("verdict") < MISSING)
    flagged = is_flagged(F.col("verdict"), settings.method.scale)
    labelled = labelled.withColumn("model", trimmed(F.col("model")))
    has_score = "score" in labelled.columns
    confidence = _confidence(flagged, models, settings) if has_score else F.lit(0)
    is_wrong = flagged != is_flagged(F.col("label"), settings.label.classes)
    derived = {"mistake": F.when(flagged, FALSE_ALARM).otherwise(MISS), "confidence": confidence}
    if is_by_class:
        is_wrong, derived = _of_classes(labelled, settings.label.classes)
    wrong = labelled.filter(is_wrong)
    derived["copy"] = F.explode(F.sequence(F.lit(1), "n_labels"))
    wrong = wrong.withColumns(derived)

    wanted = ["mistake", *id_keys(settings.id), *settings.breakdown.cell_keys, "score", "tags"]
    wanted += ["verdict", "label"] * is_by_class
    wanted += [name for name in wrong.columns if name.startswith(SHOWN)]
    names = [name for name in wanted if name in wrong.columns]
    order = [F.desc_nulls_last("confidence"), F.desc("mistake"), *map(F.col, names)]
    place = F.row_number().over(SparkWindow.partitionBy("model").orderBy(*order))
    kept = wrong.withColumn("place", place).orderBy("place", "model").limit(most)
    found: pd.DataFrame = kept.orderBy("model", "place").select(*names).toPandas()
    return found


def by_class(settings: Settings) -> bool:
    """Whether a verdict is held against its label class by class, and not as a flag."""
    return settings.method.is_graded and settings.method.scale.is_like(settings.method.label_scale)


def _of_classes(rows: DataFrame, scale: Scale) -> tuple[Column, dict[str, Column]]:
    """Whether a row is wrong, and its columns. The label of split votes is their mean."""
    verdict, label = F.col("verdict"), F.col("label")
    names = {key: value_of(F.col(key), scale.classes) for key in ("verdict", "label")}
    if not scale.values:
        return verdict != label, {"mistake": F.lit(OTHER_CLASS), "confidence": F.lit(0), **names}
    value = value_of(label, scale.values)
    if BALLOTS in rows.columns:
        votes = F.split(F.btrim(F.col(BALLOTS), F.lit("[]")), ",")
        counts = [F.get(votes, place).cast("double") for place in range(len(scale))]
        total = reduce(operator.add, map(operator.mul, counts, scale.values))
        mean = F.round(total / reduce(operator.add, counts), 6)
        value, names["label"] = (
            F.coalesce(mean, value),
            F.coalesce(mean.cast("string"), names["label"]),
        )
    gap = F.round(value_of(verdict, scale.values) - value, 5)
    mistake = F.when(gap > 0, TOO_HIGH).otherwise(TOO_LOW)
    return gap != 0, {"mistake": mistake, "confidence": F.abs(gap), **names}


def _confidence(flagged: Column, models: Iterable[str], settings: Settings) -> Column:
    """How far the score lies on the verdict's side of the threshold."""
    of_model = SparkWindow.partitionBy("model")
    confidence = F.lit(None).cast("double")
    scorings = {model: scoring_of(settings, model) for model in models}
    for sign, rule in set(scorings.values()):
        suspicion = sign * F.col("score")
        if rule:
            threshold = F.lit(sign * rule.number)
        else:
            # Beside a stored verdict the threshold is unknown, but lies between flags and passes.
            least_flagged = F.min(F.when(flagged, suspicion)).over(of_model)
            most_passed = F.max(F.when(~flagged, suspicion)).over(of_model)
            threshold = F.coalesce((least_flagged + most_passed) / 2, least_flagged, most_passed)
        names = [name for name, scoring in scorings.items() if scoring == (sign, rule)]
        margin = F.when(flagged, suspicion - threshold).otherwise(threshold - suspicion)
        is_theirs = F.coalesce("model", F.lit("")).isin(names)
        confidence = F.when(is_theirs, margin).otherwise(confidence)
    return confidence
