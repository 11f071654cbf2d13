"""How near each score lies to its threshold, which shows labels that were drawn on another."""

import operator
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores, scoring_of
from spec_metrics.tables.tally import BAND_EDGES, SCORE_BAND

# A score that gave no verdict is taken for a probability.
_USUAL_THRESHOLD = 0.5


def has_bands(settings: Settings) -> bool:
    """Only where the rows of one verdict are said to have had one chance of a label."""
    has_one_chance = settings.audit_design.samples_traffic and not settings.weight_column
    is_joined = settings.audit_kind != "reference"
    return has_scores(settings) and has_one_chance and is_joined and not settings.drawing_rule


def with_bands(rows: DataFrame, settings: Settings) -> DataFrame:
    if not has_bands(settings):
        return rows
    rules, band = settings.prediction.positive_when, _band(settings, None)
    for model in rules if isinstance(rules, dict) else ():
        band = F.when(trimmed(F.col("model")) == model, _band(settings, model)).otherwise(band)
    return rows.withColumn(SCORE_BAND, F.coalesce(band, F.lit(len(BAND_EDGES))))


def _band(settings: Settings, model: str | None) -> Column:
    rule = scoring_of(settings, model).rule
    threshold = rule.number if rule else _USUAL_THRESHOLD
    distance, unit = F.abs(F.col("score") - threshold), abs(threshold) or 1
    return reduce(operator.add, ((distance > edge * unit).cast("int") for edge in BAND_EDGES))
