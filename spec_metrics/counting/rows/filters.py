"""The user's SQL condition on an input."""

import re
import unicodedata

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.outcomes import as_number, trimmed
from spec_metrics.counting.rows.schema import Field
from spec_metrics.errors import SettingsError, shown
from spec_metrics.settings.fields import folded, name_key
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import MISSING_WORDS
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import quoted

_AS_READ = "spec_metrics_row"
_TEXT = r"'[^'\\]*'" + r'|"[^"\\]*"'


def filtered(frame: DataFrame, setting: str, settings: Settings, is_text: bool) -> DataFrame:
    """`is_text` says that the file's format has no types, so that numbers were read as text."""
    condition = getattr(settings, setting)
    fix = "Write a Spark SQL condition on its columns."
    with spark_errors(f"apply `{setting}`, {shown(condition, 200)}", fix, SettingsError):
        fields = [
            Field(setting, field.name, F.col(quoted(field.name)), field.dataType)
            for field in frame.schema.fields
            if isinstance(field.dataType, T.StringType)
            and re.search(_mention(field.name), condition)
        ]
        seen_as = _names_as_asked(fields, condition, settings)
        if is_text and fields:
            seen_as |= _numbers(frame, fields, condition)
        if seen_as:
            seen = frame.withColumn(_AS_READ, F.struct("*")).withColumns(seen_as)
            kept = seen.filter(condition).select(f"{_AS_READ}.*")
        else:
            kept = frame.filter(condition)
        # Spark Connect resolves a plan only when asked, and a filter answers from memory.
        kept.select("*").schema  # noqa: B018
    return kept


def _mention(name: str) -> str:
    return rf"(?i:(?<![\w.]){re.escape(name)}(?!\w))`?"


def _names_as_asked(fields: list[Field], condition: str, settings: Settings) -> dict[str, Column]:
    """GPT is the model gpt everywhere else, so `model = 'gpt'` takes its rows too."""
    columns = {}
    for field in fields:
        if folded(field.name) not in map(folded, settings.name_columns):
            continue
        operand = rf"\s*(?:[!<]?=+>?|<>|(?i:(?:not\s+)?in))\s*\(?((?:\s*(?:{_TEXT})\s*,?)+)"
        lists = re.findall(_mention(field.name) + operand, condition)
        names = {text[1:-1] for texts in lists for text in re.findall(_TEXT, texts)}
        # A condition that tells two spellings apart means to.
        if names and len(set(map(name_key, names))) == len(names):
            word, seen = F.lower(trimmed(field.column)), field.column
            for name in sorted(names):
                forms = {unicodedata.normalize(form, name.lower()) for form in ("NFC", "NFD")}
                seen = F.when(word.isin(*sorted(forms)), name).otherwise(seen)
            columns[field.name] = seen
    return columns


def _numbers(frame: DataFrame, fields: list[Field], condition: str) -> dict[str, Column]:
    """Against a whole number Spark casts text to one, so that '0.5' > 0 would be false."""
    facts = []
    for field in fields:
        text, number = trimmed(field.column), as_number(field)
        is_word = number.isNull() & ~F.lower(text).isin(*sorted(MISSING_WORDS))
        # 1.1 beside 1.10 is a version, and 1 beside 1.0 is not.
        spelling = F.when(number.isNotNull(), F.regexp_replace(text, r"\.0$", ""))
        is_plain = (F.count_if(is_word) == 0) & (
            F.count_distinct(spelling) == F.count_distinct(number)
        )
        name = _mention(field.name)
        beside_number = rf"{name}\s*(?:[<>=!]+|(?i:(?:not\s+)?(?:between|in)))[\s(]*[+-]?\.?\d"
        if re.search(rf"{beside_number}|\b\d+\s*[<>=!]+\s*`?{name}", condition):
            is_plain = F.lit(True)
        facts.append(is_plain & (F.count_if(number.isNotNull() & text.rlike("[.eE]")) > 0))
    found = frame.agg(*facts).collect()[0]
    return {f.name: as_number(f) for f, is_number in zip(fields, found, strict=True) if is_number}
