"""An item's id, in a form that is equal in the source and in the audit."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.schema import Field

_LARGEST_LONG = 2**63 - 1


def id_keys(ids: Sequence[str]) -> list[str]:
    """What the id columns are called in standard rows."""
    return [f"id_{position}" for position in range(len(ids))]


def id_of(field: Field) -> Column:
    """A whole number stays one, which joins quickest. Text keeps its leading zeros."""
    return field.column.cast("long") if isinstance(field.type, T.IntegralType) else _as_text(field)


def id_like(field: Field, in_source: Field) -> Column:
    """The audit's id in the source's form, or NULL if it has none."""
    text = _as_text(field)
    if not isinstance(in_source.type, T.NumericType):
        return text
    text = F.regexp_replace(text, r"\.0+$", "")
    if not isinstance(in_source.type, T.IntegralType):
        return text
    number = F.when(text.rlike(r"^[+-]?[0-9]{1,30}$"), text.cast("decimal(38,0)"))
    return F.when(F.abs(number) <= _LARGEST_LONG, number.cast("long"))


def _as_text(field: Field) -> Column:
    value = field.column
    if isinstance(field.type, T.FractionalType):
        # pandas turns whole numbers with gaps into floats, and Spark would write 1.0E7.
        is_whole = (value % 1 == 0) & (F.abs(value.cast("double")) < 1e30)
        text = F.when(is_whole, value.cast("decimal(38,0)").cast("string"))
        return text.when(~F.isnan(value), field.as_text())
    text = F.trim(field.as_text())
    return F.when(text != "", text)
