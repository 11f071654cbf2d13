"""The user's SQL on an input: the query that reshapes it, and the condition on the result."""

import unicodedata

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.outcomes import as_number, trimmed
from spec_metrics.counting.rows.schema import Field
from spec_metrics.engine.errors import spark_errors
from spec_metrics.engine.kinds import LOCAL, engine_of
from spec_metrics.engine.quoting import quoted
from spec_metrics.engine.sail.expressions import transformed
from spec_metrics.errors import SettingsError, SetupError, listed, shown
from spec_metrics.formatting import folded, name_key
from spec_metrics.queries import (
    compared_with_numbers,
    equated_texts,
    names_in,
    statement_of,
    with_null_as_nan,
)
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.outcome import MISSING_WORDS

_AS_READ = "spec_metrics_row"


def queried(frame: DataFrame, role: str, query: str, is_text: bool) -> DataFrame:
    """`is_text` says that the file's format has no types, so that numbers were read as text."""
    setting = setting_for(role, "query")
    doing, fix = f"run `{setting}`", f"The columns of `input` are {listed(frame.columns, 100)}."
    query = with_null_as_nan(query)
    with spark_errors(doing, fix, SettingsError, sql=query):
        seen_as, compared = _without_nan(frame, query), compared_with_numbers(query)
        if is_text and "'nan'" not in query.lower():
            for field in _texts(frame, role, names_in(query)):
                seen_as[field.name] = F.when(~field.column.isin("NaN", "nan"), field.column)
        if is_text and (fields := _texts(frame, role, compared)):
            seen_as |= _numbers(frame, fields, compared)
        frame = frame.withColumns(seen_as) if seen_as else frame
        if engine_of(frame.sparkSession) == LOCAL:
            from spec_metrics.engine.sail.sql import running

            with running.refusals(doing, fix):
                result = running.queried(frame, query)
        else:
            result = _queried_by_spark(frame, setting, query)
        result.schema  # noqa: B018  Spark Connect resolves a plan only when asked about it.
    return result


def _queried_by_spark(frame: DataFrame, setting: str, query: str) -> DataFrame:
    statement = statement_of(query).replace("{", "{{").replace("}", "}}")
    # In brackets, nothing but a query parses. Spark keeps no view of a frame passed this way.
    whole = f"WITH input AS (SELECT * FROM {{given}}) SELECT * FROM (\n{statement}\n)"
    try:
        # Dropping the view of a frame would also drop the caller's cache of that very frame.
        return frame.sparkSession.sql(whole, given=frame.select("*"))
    except TypeError:
        raise SetupError(
            f"`{setting}` is set, but this Spark Connect client cannot put a DataFrame in a "
            "query. Use a client of 4.0 or later, or make the query a view and name that."
        ) from None


def filtered(frame: DataFrame, role: str, settings: Settings, is_text: bool) -> DataFrame:
    setting = setting_for(role, "where")
    condition = getattr(settings, setting)
    doing = f"apply `{setting}`, {shown(condition, 200)}"
    fix = "Write a Spark SQL condition on its columns."
    with spark_errors(doing, fix, SettingsError):
        fields = _texts(frame, role, names_in(condition))
        seen_as = _without_nan(frame, condition) | _names_as_asked(fields, condition, settings)
        if is_text and fields:
            seen_as |= _numbers(frame, fields, compared_with_numbers(condition))
        condition = with_null_as_nan(condition)
        seen = frame.withColumn(_AS_READ, F.struct("*")).withColumns(seen_as) if seen_as else frame
        if engine_of(frame.sparkSession) == LOCAL:
            from spec_metrics.engine.sail.sql import running

            with running.refusals(doing, fix):
                kept = running.filtered(seen, condition)
        else:
            kept = seen.filter(condition)
        kept = kept.select(f"{_AS_READ}.*") if seen_as else kept
        # Spark Connect resolves a plan only when asked, and a filter answers from memory.
        kept.select("*").schema  # noqa: B018
    return kept


def _texts(frame: DataFrame, role: str, names: set[str]) -> list[Field]:
    """The text columns among `names`, which are folded."""
    return [
        Field(role, "where", (field.name,), field.dataType)
        for field in frame.schema.fields
        if isinstance(field.dataType, T.StringType) and folded(field.name) in names
    ]


def _names_as_asked(fields: list[Field], condition: str, settings: Settings) -> dict[str, Column]:
    """GPT is the judge gpt everywhere else, so `model = 'gpt'` takes its rows too."""
    columns, asked = {}, equated_texts(condition)
    for field in fields:
        if folded(field.name) not in map(folded, settings.name_columns):
            continue
        names = asked.get(folded(field.name))
        # A condition that tells two spellings apart means to.
        if names and len(set(map(name_key, names))) == len(names):
            word, seen = F.lower(trimmed(field.column)), field.column
            for name in sorted(names):
                forms = {unicodedata.normalize(form, name.lower()) for form in ("NFC", "NFD")}
                seen = F.when(word.isin(*sorted(forms)), name).otherwise(seen)
            columns[field.name] = seen
    return columns


def _without_nan(frame: DataFrame, sql: str) -> dict[str, Column]:
    """The columns that `sql` names, with NULL for NaN. To Spark, NaN is the greatest number."""
    names, compared, columns = names_in(sql), compared_with_numbers(sql), {}

    def may_hold_nan(name: str, type_: T.DataType) -> bool:
        if isinstance(type_, T.StructType):
            return any(folded(f.name) in names and may_hold_nan(f.name, f.dataType) for f in type_)
        if isinstance(type_, T.ArrayType):
            return may_hold_nan(name, type_.elementType)
        if isinstance(type_, T.MapType):
            return may_hold_nan(name, type_.valueType)
        is_number_text = isinstance(type_, T.StringType) and folded(name) in compared
        return is_number_text or isinstance(type_, T.FloatType | T.DoubleType)

    def known(value: Column, name: str, type_: T.DataType) -> Column:
        if not may_hold_nan(name, type_):
            return value
        if isinstance(type_, T.StructType):
            fields = (known(value[f.name], f.name, f.dataType).alias(f.name) for f in type_)
            return F.when(value.isNotNull(), F.struct(*fields))
        if isinstance(type_, T.ArrayType):
            return transformed(value, lambda each: known(each, name, type_.elementType))
        if isinstance(type_, T.MapType):
            values = known(F.map_values(value), name, T.ArrayType(type_.valueType))
            return F.map_from_arrays(F.map_keys(value), values)
        if isinstance(type_, T.StringType):
            return F.when(F.lower(trimmed(value)) != "nan", value)
        return F.when(~F.isnan(value), value)

    for field in frame.schema.fields:
        if folded(field.name) in names and may_hold_nan(field.name, field.dataType):
            columns[field.name] = known(F.col(quoted(field.name)), field.name, field.dataType)
    return columns


def _numbers(frame: DataFrame, fields: list[Field], compared: set[str]) -> dict[str, Column]:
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
        if folded(field.name) in compared:
            is_plain = F.lit(True)
        is_float = (number.isNotNull() & text.rlike("[.eE]")) | (F.lower(text) == "nan")
        facts.append(is_plain & (F.count_if(is_float) > 0))
    found = frame.agg(*facts).collect()[0]
    return {f.name: as_number(f) for f, is_number in zip(fields, found, strict=True) if is_number}
