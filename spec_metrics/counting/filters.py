"""The user's SQL condition on an input."""

import re

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.outcomes import as_number
from spec_metrics.counting.schema import Schema
from spec_metrics.errors import SettingsError, shown
from spec_metrics.settings.outcome import MISSING_WORDS, NUMBER
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import quoted

_SAMPLE_ROWS = 100_000
_AS_READ = "spec_metrics_row"


def filtered(frame: DataFrame, setting: str, condition: str, is_text: bool) -> DataFrame:
    """`is_text` says that the file's format has no types, so that numbers were read as text."""
    fix = "Write a Spark SQL condition on its columns."
    with spark_errors(f"apply `{setting}`, {shown(condition, 200)}", fix, SettingsError):
        if is_text and (names := _columns_of_fractions(frame, condition)):
            # Against a whole number Spark casts text to one, so that '0.5' > 0 would be false.
            schema = Schema("input", frame.schema)
            numbers = {name: as_number(schema.find(setting, name)) for name in names}
            typed = frame.withColumn(_AS_READ, F.struct("*")).withColumns(numbers)
            kept = typed.filter(condition).select(f"{_AS_READ}.*")
        else:
            kept = frame.filter(condition)
        kept.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    return kept


def _columns_of_fractions(frame: DataFrame, condition: str) -> list[str]:
    names = [
        field.name
        for field in frame.schema.fields
        if isinstance(field.dataType, T.StringType)
        and re.search(rf"(?<!\w){re.escape(field.name)}(?!\w)", condition, re.IGNORECASE)
    ]
    if not names:
        return []
    sample: pd.DataFrame = frame.select(*map(quoted, names)).limit(_SAMPLE_ROWS).toPandas()
    return [name for i, name in enumerate(names) if _are_fractions(sample.iloc[:, i])]


def _are_fractions(values: pd.Series) -> bool:
    texts = {text.strip() for text in values.dropna().unique()}
    texts = {text for text in texts if text.lower() not in MISSING_WORDS}
    if not all(re.fullmatch(NUMBER, text) for text in texts) or "." not in "".join(texts):
        return False
    # 1.1 beside 1.10 is a version, and 1 beside 1.0 is not.
    return len({float(text) for text in texts}) == len({text.removesuffix(".0") for text in texts})
