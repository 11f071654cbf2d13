"""Arithmetic, comparisons and logic."""

import re
from collections.abc import Sequence

from pyspark.sql import types as T

from spec_metrics.engine.quoting import quoted
from spec_metrics.engine.sail.sql.syntax import Unsupported
from spec_metrics.engine.sail.sql.values import (
    INTEGERS,
    LAMBDA,
    MOST_DIGITS,
    NULL,
    NUMBERS,
    Value,
    as_decimal,
    bound,
    cast,
    comparable,
    converted,
    name_of,
    number,
    opaque,
    typed,
    unified,
)

_LEAST_SCALE = 6
# Beyond this, Sail overflows even for small numbers.
_MOST_PLACES_TO_DIVIDE = 30
_MAY_FAIL = re.compile(r"CAST\((?!'|NULL)|raise_error| [/%] |DIV|pmod|element_at|make_date")


def arithmetic(operator: str, left: Value, right: Value) -> Value:
    kinds = {left.kind, right.kind} - {"void"}
    if left.kind == "date" and right.kind in INTEGERS[:3] and operator in "+-":
        days = cast(right, "int")
        return typed(f"date_{'add' if operator == '+' else 'sub'}({left}, {days})", "date")
    if not kinds <= {"string", *NUMBERS} or not kinds & {*NUMBERS}:
        raise Unsupported(
            f"{left.kind} {operator} {right.kind}",
            "For times write `datediff`, `unix_seconds` or `+ INTERVAL 1 DAY`",
        )
    if operator == "DIV":
        if not kinds <= {*INTEGERS}:
            raise Unsupported("DIV of other than whole numbers", "Write `CAST(a / b AS bigint)`")
        return typed(f"({cast(left, 'bigint')} DIV {cast(right, 'bigint')})", "bigint")
    if "decimal" in kinds and {left.kind, right.kind} <= {"decimal", *INTEGERS}:
        return _of_decimals(operator, left, right)
    left, right = unified([left, right])
    if operator == "/":
        left, right = cast(left, "double"), cast(right, "double")
    if left.kind in INTEGERS and operator != "%":
        # Sail lets whole numbers overflow in silence, but not a cast.
        wide = [f"CAST({value} AS decimal(19,0))" for value in (left, right)]
        return Value(f"CAST({wide[0]} {operator} {wide[1]} AS {left.kind})", left.type)
    return Value(f"({left} {operator} {right})", left.type)


def _of_decimals(operator: str, left: Value, right: Value) -> Value:
    """Spark's result has these digits before and after the point. Sail cuts a quotient short."""
    a, b = as_decimal(left), as_decimal(right)
    wholes, scale = (a.precision - a.scale, b.precision - b.scale), max(a.scale, b.scale)
    whole, scale = {
        "*": (sum(wholes) + 1, a.scale + b.scale),
        "/": (wholes[0] + b.scale, max(_LEAST_SCALE, a.scale + b.precision + 1)),
        "%": (min(wholes), scale),
    }.get(operator, (max(wholes) + 1, scale))
    if whole + scale > MOST_DIGITS:
        scale = max(MOST_DIGITS - whole, min(scale, _LEAST_SCALE))
    if operator == "/" and max(scale, a.scale) + b.scale > _MOST_PLACES_TO_DIVIDE:
        raise Unsupported("a quotient of decimals with so many places", "Cast one to a double")
    if operator == "/" and scale > a.scale:
        a = T.DecimalType(min(wholes[0] + scale, MOST_DIGITS), scale)
    result = T.DecimalType(min(whole + scale, MOST_DIGITS), scale)
    sql = f"CAST(({cast(left, a)} {operator} {cast(right, b)}) AS {name_of(result)})"
    return Value(opaque(sql, result), result)


def negated(value: Value) -> Value:
    value = numeric(value)
    if value.kind in INTEGERS:
        return arithmetic("-", cast(number("0"), value.type), value)
    return Value(f"(-{value})", value.type)


def numeric(value: Value) -> Value:
    return value if value.kind in NUMBERS else converted(value, "double")


def compared(operator: str, left: Value, right: Value) -> Value:
    left, right = unified([left, right])
    if isinstance(left.type, T.StructType) and operator == "=":
        # To Spark two NULL fields are equal.
        alike = [
            compared("<=>", field_of(left, f.name), field_of(right, f.name)) for f in left.type
        ]
        are_there = f"{left} IS NOT NULL AND {right} IS NOT NULL"
        return typed(f"CASE WHEN {are_there} THEN {joined('AND', alike)} END", "boolean")
    return typed(f"({comparable(left)} {operator} {comparable(right)})", "boolean")


def is_in(value: Value, choices: Sequence[Value]) -> Value:
    first, *others = map(comparable, unified([value, *choices]))
    if all(choice.constant is not None for choice in choices):
        return typed(f"({first} IN ({', '.join(map(str, others))}))", "boolean")
    # Sail takes a CASE in the list for a constant.
    return joined("OR", [typed(f"({first} = {other})", "boolean") for other in others])


def field_of(struct: Value, name: str) -> Value:
    """`name` is spelled as in the type."""
    assert isinstance(struct.type, T.StructType)
    own = "outer_struct" if LAMBDA in struct.sql else struct.sql
    # In a struct that is NULL, Sail finds a 0 or an empty text.
    sql = f"CASE WHEN {own} IS NOT NULL THEN ({own}).{quoted(name)} END"
    return Value(sql if own == struct.sql else bound(struct, own, sql), struct.type[name].dataType)


def joined(operator: str, conditions: Sequence[Value]) -> Value:
    """Joins conditions with AND or OR as a balanced tree, as a deep one overflows Sail's stack."""
    if len(conditions) == 1:
        return converted(conditions[0], "boolean")
    half = len(conditions) // 2
    left, right = joined(operator, conditions[:half]), joined(operator, conditions[half:])
    # Sail works out both sides for every row, so that `n <> 0 AND 1 / n > 1` would fail.
    if _MAY_FAIL.search(right.sql) and "(SELECT " not in left.sql + right.sql:
        settled = "false" if operator == "AND" else "true"
        right = case([typed(f"({left} IS DISTINCT FROM {settled})", "boolean")], [right, NULL])
    return typed(f"({left} {operator} {right})", "boolean")


def case(conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """The last of `results` is for the rows that meet no condition."""
    *results, other = unified(results)
    if other.kind == "boolean":
        # Sail turns a CASE of booleans into AND and OR, and so works out every branch.
        return cast(case(conditions, [cast(each, "int") for each in (*results, other)]), "boolean")
    pairs = zip(conditions, results, strict=True)
    whens = " ".join(f"WHEN {converted(when, 'boolean')} THEN {then}" for when, then in pairs)
    return Value(f"(CASE {whens} ELSE {other} END)", other.type)
