"""Expressions that give Spark's answer on Sail too, where the plain ones would not."""

from pyspark.sql import Column, WindowSpec
from pyspark.sql import functions as F

_DECIMAL = r"^(-?)([0-9]+)\.?([0-9]*)e?(-?[0-9]*)$"


def sortable(*names: str) -> Column:
    """A struct of the columns, for `min` and `max`. Spark puts a NULL first, and Sail does not."""
    fields = ((F.col(name).isNotNull().alias(f"has {name}"), F.col(name)) for name in names)
    return F.struct(*(field for pair in fields for field in pair), F.lit(0).alias("never empty"))


def concatenated(arrays: Column, over: WindowSpec) -> Column:
    """All the elements in a window. In Sail, one NULL among the arrays would make it NULL."""
    present = F.filter(F.collect_list(arrays).over(over), lambda array: array.isNotNull())
    return F.flatten(present)


def float_text(number: Column) -> Column:
    """As Java writes it, such as 1.0E7 and Infinity. Sail's are 10000000.0 and inf."""
    text = number.cast("string")
    sign, whole, fraction, power = (F.regexp_extract(text, _DECIMAL, n) for n in (1, 2, 3, 4))
    digits = F.regexp_replace(F.concat(whole, fraction), "^0+", "")
    exponent = F.when(power != "", power.cast("int")).otherwise(0)
    exponent += F.length(digits) - F.length(fraction) - 1
    mantissa = F.regexp_replace(F.concat(digits, F.lit("0")), "^(.)(.+?)0*$", "$1.$2")
    is_far = text.rlike(r"^-?(?:[0-9]{8,}\.[0-9]+|0\.000[0-9]+|[0-9.]+e-?[0-9]+)$")
    return F.when(is_far, F.concat(sign, mantissa, F.lit("E"), exponent.cast("string"))).otherwise(
        F.replace(text, F.lit("inf"), F.lit("Infinity"))
    )
