"""Expressions that give Spark's answer on Sail too, where the plain ones would not."""

from pyspark.sql import Column, WindowSpec
from pyspark.sql import functions as F

_DECIMAL = "^(-?)([0-9]+)[.]?([0-9]*)e?(-?[0-9]*)$"
_FAR_FROM_ONE = "^-?(?:[0-9]{8,}[.][0-9]+|0[.]000[0-9]+|[0-9.]+e-?[0-9]+)$"


def sortable(*names: str) -> Column:
    """A struct of the columns, for `min` and `max`. Spark puts a NULL first, and Sail does not."""
    fields = ((F.col(name).isNotNull().alias(f"has {name}"), F.col(name)) for name in names)
    return F.struct(*(field for pair in fields for field in pair), F.lit(0).alias("never empty"))


def concatenated(arrays: Column, over: WindowSpec) -> Column:
    """All the elements in a window. In Sail, one NULL among the arrays would make it NULL."""
    present = F.filter(F.collect_list(arrays).over(over), lambda array: array.isNotNull())
    return F.flatten(present)


def float_text(number: str) -> str:
    """SQL for a number as Java writes it, such as 1.0E7 and Infinity. Sail's are 10000000.0 and inf."""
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
