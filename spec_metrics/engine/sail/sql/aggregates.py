"""Functions of a group or a window of rows. `over` is the window's clause, or empty."""

from pyspark.sql import types as T

from spec_metrics.engine.sail.sql.functions import Function
from spec_metrics.engine.sail.sql.operators import numeric
from spec_metrics.engine.sail.sql.syntax import Unsupported
from spec_metrics.engine.sail.sql.values import (
    FLOATS,
    INTEGERS,
    MOST_DIGITS,
    Value,
    cast,
    comparable,
    constant_integer,
    converted,
    name_of,
    number,
    typed,
)

RANKS = ("row_number", "rank", "dense_rank")
OF_WINDOWS = (*RANKS, "lag", "lead")


def aggregates(over: str) -> dict[str, Function]:
    def count(value: Value, distinct: str = "") -> Value:
        return typed(f"count({distinct}{value}){over}", "bigint")

    def count_if(condition: Value) -> Value:
        return count(typed(f"CASE WHEN {converted(condition, 'boolean')} THEN 1 END", "int"))

    def extreme(name: str, value: Value) -> Value:
        if value.kind not in FLOATS:
            return Value(f"{name}({comparable(value)}){over}", value.type)
        # Within groups, Sail passes over NaN, and starts from the greatest finite number.
        nan = f"CAST('NaN' AS {value.kind})"
        last = f"CAST('{'' if name == 'min' else '-'}inf' AS {value.kind})"
        number = f"CASE WHEN NOT isnan({value}) THEN {value} END"
        n_values, n_numbers = f"count({value}){over}", f"count({number}){over}"
        is_nan = (
            f"{n_numbers} = 0 AND {n_values} > 0" if name == "min" else f"{n_numbers} < {n_values}"
        )
        return Value(
            f"CASE WHEN {is_nan} THEN {nan} WHEN bool_and({number} = {last}){over} THEN {last} "
            f"ELSE {name}({number}){over} END",
            value.type,
        )

    def sum_(value: Value) -> Value:
        value = numeric(value)
        if value.kind in INTEGERS:
            # Sail lets a sum overflow in silence, but not a cast.
            return typed(f"CAST(sum(CAST({value} AS decimal(19,0))){over} AS bigint)", "bigint")
        if isinstance(value.type, T.DecimalType):
            wider = T.DecimalType(min(value.type.precision + 10, MOST_DIGITS), value.type.scale)
            return Value(f"CAST(sum({value}){over} AS {name_of(wider)})", wider)
        return typed(f"sum({cast(value, 'double')}){over}", "double")

    def avg(value: Value) -> Value:
        if value.kind == "decimal":
            raise Unsupported("decimals", "Cast them to doubles")
        return typed(f"avg({converted(value, 'double')}){over}", "double")

    def of_booleans(name: str, value: Value) -> Value:
        return typed(f"{name}({converted(value, 'boolean')}){over}", "boolean")

    def by(name: str, value: Value, order: Value) -> Value:
        return Value(f"{name}({value}, {comparable(order)}){over}", value.type)

    def collect(distinct: str, value: Value) -> Value:
        if over or value.kind not in ("string", "date", *INTEGERS):
            raise Unsupported("a window" if over else f"values of type {value.kind}")
        return Value(f"collect_{distinct}({value})", T.ArrayType(value.type))

    def neighbour(name: str, value: Value, offset: Value | None) -> Value:
        rows = constant_integer(offset or number("1"), "an offset")
        return Value(f"{name}({value}, {rows}){over}", value.type)

    def rank(name: str) -> Function:
        return lambda: typed(f"CAST({name}(){over} AS int)", "int")

    return {
        "count": lambda value: count(value),
        "count distinct": lambda value: count(comparable(value), "DISTINCT "),
        "count_if": count_if,
        "min": lambda value: extreme("min", value),
        "max": lambda value: extreme("max", value),
        "sum": sum_,
        "avg": avg,
        "bool_and": lambda value: of_booleans("bool_and", value),
        "bool_or": lambda value: of_booleans("bool_or", value),
        "min_by": lambda value, order: by("min_by", value, order),
        "max_by": lambda value, order: by("max_by", value, order),
        "collect_list": lambda value: collect("list", value),
        "collect_set": lambda value: collect("set", value),
        "lag": lambda value, offset=None: neighbour("lag", value, offset),
        "lead": lambda value, offset=None: neighbour("lead", value, offset),
        **{name: rank(name) for name in RANKS},
    }


AGGREGATES = frozenset(aggregates(""))
