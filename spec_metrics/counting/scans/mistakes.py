"""The labelled rows whose verdict is not their label."""

from collections.abc import Iterable

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import is_flagged, trimmed
from spec_metrics.counting.rows.repeats import SHOWN
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import scoring_of
from spec_metrics.tables.misjudged import FALSE_ALARM, MISS
from spec_metrics.tally.scale import MISSING, POSITIVE


def mistakes(rows: Rows, models: Iterable[str], is_dated: bool, most: int) -> pd.DataFrame:
    """By model, the most confident first. Each model has an equal claim on the `most` rows."""
    settings, labelled = rows.settings, rows.labelled
    if is_dated:
        labelled = labelled.filter(F.col("day").isNotNull())
    if settings.no_verdict == "exclude":
        labelled = labelled.filter(F.col("verdict") < MISSING)
    flagged = is_flagged(F.col("verdict"), settings.no_verdict)
    labelled = labelled.withColumn("model", trimmed(F.col("model")))
    has_score = "score" in labelled.columns
    confidence = _confidence(flagged, models, settings) if has_score else F.lit(0)
    wrong = labelled.withColumn("confidence", confidence).filter(
        flagged != (F.col("label") == POSITIVE)
    )
    derived = {
        "mistake": F.when(flagged, FALSE_ALARM).otherwise(MISS),
        "copy": F.explode(F.sequence(F.lit(1), "n_labels")),
    }
    if "tags" in wrong.columns:
        derived["tags"] = F.to_json("tags")
    wrong = wrong.withColumns(derived)

    wanted = ["mistake", *id_keys(settings.id), *settings.breakdown.cell_keys, "score", "tags"]
    wanted += [name for name in wrong.columns if name.startswith(SHOWN)]
    names = [name for name in wanted if name in wrong.columns]
    order = [F.desc_nulls_last("confidence"), F.desc("mistake"), *map(F.col, names)]
    place = F.row_number().over(SparkWindow.partitionBy("model").orderBy(*order))
    kept = wrong.withColumn("place", place).orderBy("place", "model").limit(most)
    found: pd.DataFrame = kept.orderBy("model", "place").select(*names).toPandas()
    return found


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
