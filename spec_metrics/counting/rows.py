"""The source, as rows with known names and meanings."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.days import day_of, in_window
from spec_metrics.counting.outcomes import as_number, outcome_state
from spec_metrics.counting.schema import Schema
from spec_metrics.errors import SettingsError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.counts import stratum_keys


def standard_rows(source: DataFrame, settings: Settings, window: Window) -> DataFrame:
    """Keys, `verdict` and `label` states and `weight`, and each `raw_` value for messages."""
    schema = Schema("source", source.schema)
    prediction = schema.find("prediction", settings.prediction.names[0])
    label = schema.find("label", settings.label.names[0])
    columns = {
        "day": F.lit(None).cast("date"),
        "raw_date": F.lit(None).cast("string"),
        "model": F.lit(prediction.name),
        "failure_type": F.lit(label.name),
    }
    for key in ("model", "failure_type"):
        if name := getattr(settings, key):
            columns[key] = schema.find(key, name).as_text()
    strata = settings.strata or ()
    for key, name in zip(stratum_keys(strata), strata, strict=True):
        columns[key] = schema.find("strata", name).as_text()
    columns |= {
        "verdict": outcome_state(prediction, settings.prediction, columns["model"]),
        "raw_verdict": prediction.as_text(),
        "label": outcome_state(label, settings.label, columns["model"]),
        "raw_label": label.as_text(),
    }
    if settings.design == "weighted":
        columns["weight"] = as_number(schema.find("weight", settings.weight)).cast("double")
    if settings.where:
        source = _filtered(source, settings.where)
    if settings.date:
        date = schema.find("date", settings.date)
        columns |= {"day": day_of(date, settings.timezone), "raw_date": date.as_text()}
        if not window.is_everything:
            source = source.filter(in_window(date, settings.timezone, window))
    return source.select(*(column.alias(name) for name, column in columns.items()))


def _filtered(source: DataFrame, where: str) -> DataFrame:
    fix = "Write a Spark SQL condition on the source's columns."
    with spark_errors(f"apply `where`, {shown(where, 200)}", fix, SettingsError):
        filtered = source.filter(where)
        filtered.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    return filtered
