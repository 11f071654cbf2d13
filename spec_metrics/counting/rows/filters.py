"""The user's SQL on an input: the query that reshapes it, and the condition on the result."""

import re
import unicodedata

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.outcomes import as_number, trimmed
from spec_metrics.counting.rows.schema import Field
from spec_metrics.engine.names import LOCAL, engine_of
from spec_metrics.errors import SettingsError, SetupError, listed, shown
from spec_metrics.settings.fields import folded, name_key
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.outcome import MISSING_WORDS
from spec_metrics.settings.query import statement_of, with_compared_doubles
from spec_metrics.spark_errors import spark_errors

_AS_READ = "spec_metrics_row"
_TEXT = r"'[^'\\]*'" + r'|"[^"\\]*"'


def queried(frame: DataFrame, role: str, query: str, is_text: bool) -> DataFrame:
    """`is_text` says that the file's format has no types, so that numbers were read as text."""
    setting = setting_for(role, "query")
    statement = _as_in_spark(statement_of(query), frame).replace("{", "{{").replace("}", "}}")
    fix = f"The columns of `input` are {listed(frame.columns, 100)}.{_dialect(frame)}"
    # Dropping the view of a frame would also drop the caller's cache of that very frame.
    given = frame.select("*")
    with spark_errors(f"run `{setting}`", fix, SettingsError, sql=query):
        compared = [f for f in _texts(frame, role, query) if _is_beside_number(f, query)]
        if is_text and compared and (numbers := _numbers(frame, compared, query)):
            given = frame.withColumns(numbers)
        # In brackets, nothing but a query parses. Spark keeps no view of a frame passed this way.
        whole = f"WITH input AS (SELECT * FROM {{given}}) SELECT * FROM (\n{statement}\n)"
        try:
            result = frame.sparkSession.sql(whole, given=given)
        except TypeError:
            raise SetupError(
                f"`{setting}` is set, but this Spark Connect client cannot put a DataFrame in a "
                "query. Use a client of 4.0 or later, or make the query a view and name that."
            ) from None
        result.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    return result


def filtered(frame: DataFrame, role: str, settings: Settings, is_text: bool) -> DataFrame:
    setting = setting_for(role, "where")
    condition = getattr(settings, setting)
    fix = f"Write a Spark SQL condition on its columns.{_dialect(frame)}"
    with spark_errors(f"apply `{setting}`, {shown(condition, 200)}", fix, SettingsError):
        fields = _texts(frame, role, condition)
        seen_as = _names_as_asked(fields, condition, settings)
        if is_text and fields:
            seen_as |= _numbers(frame, fields, condition)
        if seen_as:
            seen = frame.withColumn(_AS_READ, F.struct("*")).withColumns(seen_as)
            kept = seen.filter(_as_in_spark(condition, frame)).select(f"{_AS_READ}.*")
        else:
            kept = frame.filter(_as_in_spark(condition, frame))
        # Spark Connect resolves a plan only when asked, and a filter answers from memory.
        kept.select("*").schema  # noqa: B018
    return kept


def _as_in_spark(sql: str, frame: DataFrame) -> str:
    """Beside 0.3, Sail rounds a column to decimals, and fails on NaN. Beside 0.3D it does not."""
    return with_compared_doubles(sql) if engine_of(frame.sparkSession) == LOCAL else sql


def _dialect(frame: DataFrame) -> str:
    if engine_of(frame.sparkSession) != LOCAL:
        return ""
    return " The local engine lacks some of Spark's SQL: see docs/engines.md."


def _texts(frame: DataFrame, role: str, sql: str) -> list[Field]:
    """The text columns that `sql` mentions."""
    return [
        Field(role, "where", (field.name,), field.dataType)
        for field in frame.schema.fields
        if isinstance(field.dataType, T.StringType) and re.search(_mention(field.name), sql)
    ]


def _is_beside_number(field: Field, sql: str) -> bool:
    name = _mention(field.name)
    before = rf"{name}\s*(?:[<>=!]+|(?i:(?:not\s+)?(?:between|in)))[\s(]*[+-]?\.?\d"
    return bool(re.search(rf"{before}|\b\d+\s*[<>=!]+\s*`?{name}", sql))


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
        if _is_beside_number(field, condition):
            is_plain = F.lit(True)
        facts.append(is_plain & (F.count_if(number.isNotNull() & text.rlike("[.eE]")) > 0))
    found = frame.agg(*facts).collect()[0]
    return {f.name: as_number(f) for f, is_number in zip(fields, found, strict=True) if is_number}
