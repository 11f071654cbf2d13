"""Expressions that give Spark's answer on Sail too, where the plain ones would not."""

from collections.abc import Callable

from pyspark.sql import Column, DataFrame, SparkSession, WindowSpec
from pyspark.sql import functions as F

from spec_metrics.engine.kinds import LOCAL, engine_of, local_sessions
from spec_metrics.engine.quoting import quoted

_QUOTED_EITHER_WAY = r""""((?:[^"\\]|\\.)*)"|'([^'"]*)'"""
_DECIMAL = "^(-?)([0-9]+)[.]?([0-9]*)e?(-?[0-9]*)$"
_FAR_FROM_ONE = "^-?(?:[0-9]{8,}[.][0-9]+|0[.]000[0-9]+|[0-9.]+e-?[0-9]+)$"


def value_at(*path: str) -> str:
    """SQL for a column or a field. In a struct that is NULL, Sail finds a 0 or an empty text."""
    outer = [f"{quoted(*path[:depth])} IS NOT NULL" for depth in range(1, len(path))]
    # On Spark, the plain name lets a filter skip files.
    if not (outer and local_sessions):
        return quoted(*path)
    return f"CASE WHEN {' AND '.join(outer)} THEN {quoted(*path)} END"


def sortable(*names: str) -> Column:
    """A struct of the columns, for `min` and `max`. Spark puts a NULL first, and Sail does not."""
    fields = ((F.col(name).isNotNull().alias(f"has {name}"), F.col(name)) for name in names)
    # Sail cannot compare structs that have no field.
    return F.struct(*(field for pair in fields for field in pair), F.lit(0).alias("never empty"))


def concatenated(arrays: Column, over: WindowSpec) -> Column:
    """All the elements in a window. In Sail, one NULL among the arrays would make it NULL."""
    present = F.filter(F.collect_list(arrays).over(over), lambda array: array.isNotNull())
    return F.flatten(present)


def transformed(array: Column, each: Callable[[Column], Column]) -> Column:
    """Sail fails on a lambda that it has moved toward the scan, but moves nothing random."""
    result = F.transform(array, each)
    return F.when(F.rand() < 2, result) if local_sessions else result


def parsed_list(text: Column) -> Column:
    """A JSON list of texts. Python writes single quotes, which Spark reads and Sail does not."""
    requoted = F.regexp_replace(text, _QUOTED_EITHER_WAY, '"$1$2"')
    return F.coalesce(*(F.from_json(form, "array<string>") for form in (text, requoted)))


def stacked(narrow: DataFrame, wide: DataFrame) -> DataFrame:
    """The rows of both. With `allowMissingColumns`, Sail gives a missing column no type."""
    absent = {name: type_ for name, type_ in wide.dtypes if name not in narrow.columns}
    nulls = {name: F.lit(None).cast(type_) for name, type_ in absent.items()}
    return narrow.withColumns(nulls).unionByName(wide)


def about_distinct(spark: SparkSession, values: Column) -> Column:
    """The number of distinct values, to about 2%. Sail takes no precision, and its own is finer."""
    return F.approx_count_distinct(values, None if engine_of(spark) == LOCAL else 0.02)


def float_text(number: str) -> str:
    """SQL for a number as Java writes it: 1.0E7 and Infinity, not Sail's 10000000.0 and inf."""
    text = f"CAST({number} AS string)"
    sign, whole, fraction, power = (
        f"regexp_extract({text}, '{_DECIMAL}', {n})" for n in range(1, 5)
    )
    digits = f"regexp_replace(concat({whole}, {fraction}), '^0+', '')"
    exponent = f"coalesce(TRY_CAST({power} AS int), 0) + length({digits}) - length({fraction}) - 1"
    mantissa = f"regexp_replace(concat({digits}, '0'), '^(.)(.+?)0*$', '$1.$2')"
    return (
        f"CASE WHEN regexp_like({text}, '{_FAR_FROM_ONE}') "
        f"THEN concat({sign}, {mantissa}, 'E', CAST({exponent} AS string)) "
        f"ELSE replace({text}, 'inf', 'Infinity') END"
    )


def least(struct: Column) -> Column:
    """The aggregate `min`, which takes Sail thirty times as long on structs."""
    return F.get(F.sort_array(F.collect_list(struct)), 0)
