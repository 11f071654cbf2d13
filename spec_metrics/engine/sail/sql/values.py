"""A piece of SQL for Sail with the type that it has in Spark, and Spark's rules of conversion.

Sail has rules of its own: it compares text with a number as text, and a double with 0.3 as a
decimal. So the operands of everything are converted here first, as under Spark's ANSI mode.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce

from pyspark.sql import types as T

from spec_metrics.engine.names import USE_SPARK
from spec_metrics.engine.sail.expressions import float_text
from spec_metrics.engine.sail.sql.syntax import Unsupported
from spec_metrics.spark_errors import REFUSAL_MARKS
from spec_metrics.spark_names import quoted

TYPES: dict[str, T.DataType] = {
    type_.simpleString(): type_
    for type_ in (
        *(T.NullType(), T.BooleanType(), T.StringType()),
        *(T.ByteType(), T.ShortType(), T.IntegerType(), T.LongType()),
        *(T.FloatType(), T.DoubleType()),
        *(T.DateType(), T.TimestampNTZType(), T.TimestampType()),
    )
}
# Each from narrow to wide.
INTEGERS = ("tinyint", "smallint", "int", "bigint")
FLOATS = ("float", "double")
NUMBERS = (*INTEGERS, "decimal", *FLOATS)
TIMES = ("date", "timestamp_ntz", "timestamp")
PLAIN = ("void", "boolean", "string", *NUMBERS, *TIMES)

MOST_DIGITS = 38
_DIGITS = dict(zip(INTEGERS, (3, 5, 10, 20), strict=True))
# Spark reads these as a double too, and Sail as nothing.
_JAVA_NUMBER = r"(?i)^[\x00- ]*[+-]?(?:0x.*p.*|[0-9.]+(?:e[+-]?[0-9]+)?[df])[\x00- ]*$"
_TIME_ALONE = r"^[\x00- ]*(?:T|[0-9]+:)"


@dataclass(frozen=True)
class Value:
    sql: str
    type: T.DataType
    # Of a literal: its text, or its number.
    constant: str | Decimal | None = None

    def __str__(self) -> str:
        return self.sql

    @property
    def kind(self) -> str:
        return kind_of(self.type)


NULL = Value("NULL", T.NullType())


def kind_of(type_: T.DataType) -> str:
    """A type's name without its details, such as `decimal` or `array`."""
    return re.split("[(<]", type_.simpleString())[0]


def typed(sql: str, kind: str) -> Value:
    return Value(sql, TYPES[kind])


def text(value: str) -> Value:
    """Sail drops a doubled quote, and Python's formatter would read a brace."""
    escaped = re.sub(r"[\x00-\x1f'\\{}]", lambda found: f"\\u{ord(found[0]):04x}", value)
    return Value(f"'{escaped}'", T.StringType(), value)


def number(digits: str) -> Value:
    exact = Decimal(digits)
    if "e" in digits.lower():
        return typed(f"CAST('{digits}' AS double)", "double")
    for kind, bits in (("int", 31), ("bigint", 63)):
        if "." not in digits and -(2**bits) <= exact < 2**bits:
            return Value(f"CAST('{exact}' AS {kind})", TYPES[kind], exact)
    scale = len(digits.partition(".")[2])
    precision = max(len(exact.as_tuple().digits), scale)
    if precision > MOST_DIGITS:
        raise Unsupported(f"a number of over {MOST_DIGITS} digits")
    type_ = T.DecimalType(precision, scale)
    return Value(f"CAST('{exact:f}' AS {name_of(type_)})", type_, exact)


def constant_text(value: Value, what: str) -> str:
    if not isinstance(value.constant, str):
        raise Unsupported(f"{what} that is not written out in quotes")
    return value.constant


def constant_integer(value: Value, what: str) -> int:
    if value.kind != "int" or value.constant is None:
        raise Unsupported(f"{what} that is not written out as a whole number")
    return int(value.constant)


def refusal(what: str, found: Value | str) -> str:
    """SQL that ends the scan, for a row whose value Sail would read in another way than Spark."""
    opening, closing = REFUSAL_MARKS
    start = text(f"{opening}The local engine cannot run {what} as Spark does on the value '")
    end = text(f"'. Correct or leave out such rows, or {USE_SPARK}.{closing}")
    return f"raise_error(concat({start}, substring(CAST({found} AS string), 1, 80), {end}))"


def bound(value: Value | str, name: str, body: str) -> str:
    """`body`, in which `name` stands for a value that is too long or too slow to repeat."""
    return f"array_min(transform(array({value}), {name} -> {body}))"


def name_of(type_: T.DataType) -> str:
    if isinstance(type_, T.ArrayType):
        return f"array<{name_of(type_.elementType)}>"
    if isinstance(type_, T.MapType):
        return f"map<{name_of(type_.keyType)}, {name_of(type_.valueType)}>"
    if isinstance(type_, T.StructType):
        return f"struct<{', '.join(f'{quoted(f.name)}: {name_of(f.dataType)}' for f in type_)}>"
    return type_.simpleString()


def as_decimal(value: Value) -> T.DecimalType:
    """The decimal that Spark takes a whole number for, beside a decimal."""
    if isinstance(value.type, T.DecimalType):
        return value.type
    if isinstance(value.constant, Decimal):
        return T.DecimalType(len(value.constant.as_tuple().digits), 0)
    return T.DecimalType(_DIGITS[value.kind], 0)


def unified(values: Iterable[Value]) -> list[Value]:
    """The values in the one type that Spark would bring them to."""
    values = list(values)
    common = reduce(_wider, (value.type for value in values), T.NullType())
    return [cast(value, common) for value in values]


def _wider(first: T.DataType, second: T.DataType) -> T.DataType:
    kinds = {kind_of(first), kind_of(second)}
    if "void" in kinds or first.simpleString() == second.simpleString():
        return second if kind_of(first) == "void" else first
    if isinstance(first, T.ArrayType) and isinstance(second, T.ArrayType):
        return T.ArrayType(_wider(first.elementType, second.elementType))
    if "string" in kinds and kinds <= {*PLAIN}:
        (other,) = kinds - {"string"}
        return TYPES["bigint" if other in INTEGERS else "double" if other in NUMBERS else other]
    for order in (INTEGERS, TIMES):
        if kinds <= {*order}:
            return TYPES[max(kinds, key=order.index)]
    if kinds <= {*NUMBERS} and kinds & {*FLOATS}:
        return T.DoubleType()
    if kinds <= {*NUMBERS}:
        decimals = [as_decimal(Value("", type_)) for type_ in (first, second)]
        whole, scale = max(d.precision - d.scale for d in decimals), max(d.scale for d in decimals)
        if whole + scale <= MOST_DIGITS:
            return T.DecimalType(whole + scale, scale)
    raise Unsupported(
        f"a mix of {first.simpleString()[:60]} and {second.simpleString()[:60]}",
        "Cast one to the other's type",
    )


def cast(value: Value, to: T.DataType | str, tries: bool = False) -> Value:
    """With `tries`, a value that does not fit gives NULL and not an error."""
    to = TYPES[to] if isinstance(to, str) else to
    if value.type.simpleString() == to.simpleString():
        return value
    return Value(_cast(value, to, tries), to)


def _cast(value: Value, to: T.DataType, tries: bool) -> str:
    old, new = value.kind, kind_of(to)

    def plain(sql: Value | str) -> str:
        return f"{'TRY_CAST' if tries else 'CAST'}({sql} AS {name_of(to)})"

    if old == "void":
        return f"CAST(NULL AS {name_of(to)})"
    if isinstance(value.type, T.ArrayType) and isinstance(to, T.ArrayType) and not tries:
        element = cast(Value("element", value.type.elementType), to.elementType)
        return f"transform({value}, element -> {element})"
    if old in FLOATS and new == "string":
        return bound(value, "number", float_text("number"))
    if old in PLAIN and new == "string":
        return plain(value)
    if (old, new) == ("decimal", "float") or (old, new) == ("decimal", "double"):
        # Sail divides the digits by a power of ten, which rounds twice.
        return plain(f"CAST({value} AS string)")
    if old in FLOATS and new == "decimal":
        # Spark rounds the digits that it prints, so that 0.285 gives 0.29.
        return plain(f"CAST(CAST({value} AS double) AS string)")
    if old == "string" and new in PLAIN:
        odd = _JAVA_NUMBER if new in FLOATS else _TIME_ALONE if new in TIMES[1:] else None
        if tries and odd:
            check = f"regexp_like({value}, {text(odd)})"
            return f"CASE WHEN {check} THEN {refusal('`try_cast`', value)} ELSE {plain(value)} END"
        return plain(value)
    if {old, new} <= {"boolean", *NUMBERS} or {old, new} <= {*TIMES}:
        return plain(value)
    if old in INTEGERS and new == "timestamp" and not tries:
        return f"timestamp_seconds({value})"
    if old in ("double", "decimal") and new == "timestamp" and not tries:
        scale = "1000000D" if old == "double" else "CAST(1000000 AS decimal(7,0))"
        return f"timestamp_micros(CAST({value} * {scale} AS bigint))"
    if (old, new) == ("timestamp", "bigint"):
        return f"((unix_micros({value}) - pmod(unix_micros({value}), 1000000)) DIV 1000000)"
    raise Unsupported(f"a cast from {old} to {new}")


def converted(value: Value, kind: str) -> Value:
    """As Spark converts a function's argument, which is less than a cast may."""
    kinds = {value.kind, kind}
    is_alike = len(kinds) == 1 or kinds <= {*NUMBERS} or kinds <= {*TIMES}
    if is_alike or value.kind == "void" or ("string" in kinds and kinds <= {*PLAIN}):
        return cast(value, kind)
    raise Unsupported(f"a value of type {value.kind} in place of {kind}", "Cast it")


def comparable(value: Value) -> Value:
    """To Spark all NaN are equal and greatest, and -0.0 is 0.0. Sail orders them by their bits."""
    if value.kind in FLOATS and not value.sql.startswith("CAST('"):
        zero, nan = (f"CAST('{digits}' AS {value.kind})" for digits in ("0", "NaN"))
        return Value(f"nanvl({value} + {zero}, {nan})", value.type)
    if value.kind not in PLAIN:
        raise Unsupported(f"a comparison of values of type {value.kind}", "Compare their parts")
    return value
