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

from spec_metrics.engine.errors import REFUSAL_MARKS
from spec_metrics.engine.kinds import USE_SPARK
from spec_metrics.engine.quoting import quoted
from spec_metrics.engine.sail.expressions import float_text
from spec_metrics.engine.sail.sql.syntax import Unsupported
from spec_metrics.errors import shown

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
LAMBDA = " -> "
_BLANKS = r"[\x00- ]*"
_DECIMAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_PARTS_OF_A_NUMBER = r"^([+-]?)([0-9]*)\.?([0-9]*)[eE]?(.*)"
_MONTH = "[0-9]{4}(?:-[0-9][0-9]?)?"
_DAY = "[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?"
_ZONE = " ?(?:Z|UTC|[+-](?:0[0-9]|1[0-7])(?::?[0-5][0-9])?)"
_CLOCK = rf"[0-9][0-9]?(?::[0-9][0-9]?(?::[0-5]?[0-9](?:\.[0-9]*)?(?:{_ZONE})?)?)?"
_FAR_YEAR = "[+-][0-9]{4}|[0-9]{5,7}(?:[^0-9]|$)"
_FLOAT = (
    f"({_DECIMAL}(?:[eE][+-]?[0-9]+)?|(?i:[+-]?inf|[+-]?infinity|nan))",
    rf"[+-]?(?:NaN|0[xX].*[pP]|[0-9.]+(?:[eE][+-]?[0-9]+)?[dfDF]{_BLANKS}$)",
)
_TIME = (f"({_MONTH})|({_DAY}(?:[ T]{_CLOCK})?)", f"{_FAR_YEAR}|{_DAY}[ T]|T[0-9]|[0-9]+:")
# For each type: the texts that both engines read alike, and how others start that Spark may read.
_READABLE = {
    "boolean": ("((?i:t|true|y|yes|1|f|false|n|no|0))", r"\x7f"),
    **dict.fromkeys(INTEGERS, ("([+-]?[0-9]+)", r"\x7f")),
    "decimal": (f"({_DECIMAL}(?:[eE][+-]?[0-9][0-9]?)?)", r"[+-]?[\d.]+(?:[eE][+-]?\d+)?\s*$"),
    **dict.fromkeys(FLOATS, _FLOAT),
    "date": (f"({_MONTH})|({_DAY})(?:[ T].*)?", _FAR_YEAR),
    **dict.fromkeys(TIMES[1:], _TIME),
}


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
    problem = f"The local engine cannot run {what} as Spark does on the value"
    return failure(problem, found, f"Correct or leave out such rows, or {USE_SPARK}.")


def failure(problem: str, found: Value | str, fix: str) -> str:
    opening, closing = REFUSAL_MARKS
    start, end = text(f"{opening}{problem} '"), text(f"'. {fix}{closing}")
    return f"raise_error(concat({start}, substring(CAST({found} AS string), 1, 80), {end}))"


def bound(value: Value | str, name: str, body: str) -> str:
    """`body`, in which `name` stands for a value that is too long or too slow to repeat."""
    return f"get(transform(array({value}), {name} -> {body}), 0)"


def opaque(sql: str, type_: T.DataType) -> str:
    """Sail undoes a cast or `floor` on both sides of a comparison, so that int(2.5) <> 2."""
    return f"nullif({sql}, CAST(NULL AS {name_of(type_)}))"


def matches(subject: Value | str, pattern: str) -> str:
    """`pattern` is a regular expression of Rust."""
    return f"regexp_like({subject}, {text(pattern)})"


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
    common = reduce(_wider, (value.type for value in values), NULL.type)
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
    """Casts the value. With `tries`, one that does not fit gives NULL and not an error."""
    to = TYPES[to] if isinstance(to, str) else to
    if value.type.simpleString() == to.simpleString():
        return value
    if value.constant is not None and (value.kind, to) == ("int", T.LongType()):
        return Value(f"CAST('{value.constant}' AS bigint)", to, value.constant)
    return Value(_cast(value, to, tries), to)


def _cast(value: Value, to: T.DataType, tries: bool) -> str:
    old, new = value.kind, kind_of(to)

    def plain(sql: Value | str) -> str:
        sql = f"{'TRY_CAST' if tries else 'CAST'}({sql} AS {name_of(to)})"
        is_harmless = value.constant is not None or (old in INTEGERS and new in NUMBERS)
        return sql if is_harmless and not tries else opaque(sql, to)

    if old == "void":
        return f"CAST(NULL AS {name_of(to)})"
    if isinstance(value.type, T.ArrayType) and isinstance(to, T.ArrayType) and not tries:
        element = cast(Value("element", value.type.elementType), to.elementType)
        return f"transform({value}, element -> {element})"
    if old in FLOATS and new == "string":
        return bound(value, "number", float_text("number"))
    if old in PLAIN and new == "string":
        return plain(value)
    if old == "decimal" and new in FLOATS:
        # Sail divides the digits by a power of ten, which rounds twice.
        return plain(f"CAST({value} AS string)")
    if old in FLOATS and new == "decimal":
        # Spark rounds the digits that it prints, so that 0.285 gives 0.29.
        return plain(_without_exponent(f"CAST(CAST({value} AS double) AS string)"))
    if (old, new) == ("string", "decimal"):
        return plain(_without_exponent(_readable(value, new, tries)))
    if {old, new} == {"decimal", "boolean"}:
        return f"({value} <> 0)" if old == "decimal" else plain(f"CAST({value} AS int)")
    if old == "string" and new in _READABLE:
        return plain(_readable(value, new, tries))
    if {old, new} <= {"boolean", *NUMBERS} or {old, new} <= {*TIMES}:
        return plain(value)
    if old in INTEGERS and new == "timestamp" and not tries:
        return f"timestamp_seconds({value})"
    if old in ("double", "decimal") and new == "timestamp" and not tries:
        scale = "1000000D" if old == "double" else "CAST(1000000 AS decimal(7,0))"
        return f"timestamp_micros(CAST({value} * {scale} AS bigint))"
    if (old, new) == ("timestamp", "bigint"):
        return since_1970(value, 10**6)
    raise Unsupported(f"a cast from {old} to {new}")


def since_1970(time: Value, micros: int) -> str:
    """Returns the time in units of `micros`. Sail's own functions round up before 1970."""
    return f"((unix_micros({time}) - pmod(unix_micros({time}), {micros})) DIV {micros})"


def _readable(value: Value, kind: str, tries: bool) -> str:
    """The text to cast. Sail takes 'tr' for true, and no time with a zone for a date."""
    known, doubtful = _READABLE[kind]
    known, doubtful = f"(?s)^{_BLANKS}(?:{known}){_BLANKS}$", rf"^{_BLANKS}(?:{doubtful})|\x7f"
    if isinstance(value.constant, str) and (found := re.match(known, value.constant)):
        bare = found[1] or found[2]
        if kind == "timestamp_ntz" and re.search(f":.*{_ZONE}$", bare):
            raise Unsupported(
                f"{shown(bare)} beside a time without a zone, where its own zone would be lost",
                "Leave the zone out",
            )
        return text(bare).sql
    own = "written" if LAMBDA in value.sql else value.sql
    fix = "Correct the value, or write `try_cast` to take it for NULL."
    unfit = "NULL" if tries else failure(f"The SQL needs a value of type {kind}, and has", own, fix)
    body = (
        f"CASE WHEN {matches(own, known)} THEN regexp_replace({own}, {text(known)}, '$1$2') "
        f"WHEN {matches(own, doubtful)} THEN {refusal(f'a cast to {kind}', own)} "
        f"WHEN {own} IS NOT NULL THEN {unfit} END"
    )
    return body if own == value.sql else bound(value, own, body)


def _without_exponent(number: str) -> str:
    """Sail reads no decimal such as 1e-7, nor one with very many digits after its point."""
    sign, whole, fraction, power = (
        f"regexp_extract(digits, {text(_PARTS_OF_A_NUMBER)}, {place})" for place in range(1, 5)
    )
    padded = f"concat(repeat('0', 80), {whole}, {fraction}, repeat('0', 80))"
    shift = f"greatest(-80, least(40, coalesce(TRY_CAST({power} AS int), 0)))"
    point = f"80 + length({whole}) + {shift}"
    moved = (
        f"concat({sign}, '0', left({padded}, {point}), '.', substring({padded}, {point} + 1, 39))"
    )
    is_odd = matches("digits", "[0-9.][eE]|[0-9]{39}")
    return bound(number, "digits", f"CASE WHEN {is_odd} THEN {moved} ELSE digits END")


def converted(value: Value, kind: str) -> Value:
    """Converts a function's argument as Spark does, which allows less than a cast."""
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
