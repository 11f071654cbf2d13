"""The functions that the local engine runs. Each takes values, and gives one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pyspark.sql import types as T

from spec_metrics.engine.sail.sql import json_text, patterns, times
from spec_metrics.engine.sail.sql.operators import (
    arithmetic,
    case,
    compared,
    negated,
    numeric,
)
from spec_metrics.engine.sail.sql.syntax import Unsupported
from spec_metrics.engine.sail.sql.values import (
    FLOATS,
    INTEGERS,
    MOST_DIGITS,
    NULL,
    TYPES,
    Value,
    cast,
    comparable,
    constant_integer,
    constant_text,
    converted,
    failure,
    kind_of,
    name_of,
    number,
    opaque,
    since_1970,
    text,
    typed,
    unified,
)

Function = Callable[..., Value]
_LONGEST = number("2147483647")


@dataclass(frozen=True)
class _Template:
    """`signature` is such as `string int -> string`. `defaults` are for its last arguments."""

    signature: str
    sql: str
    defaults: tuple[Value, ...] = ()

    def __call__(self, *given: Value) -> Value:
        *kinds, _, result = self.signature.split()
        if not 0 <= (n_left_out := len(kinds) - len(given)) <= len(self.defaults):
            raise Unsupported(f"{len(given)} arguments")
        values = [*given, *self.defaults[len(self.defaults) - n_left_out :]]
        return typed(self.sql.format(*map(converted, values, kinds)), result)


def _same(signature: str, *names: str) -> dict[str, Function]:
    """Functions that Sail has right, once their arguments have these types."""
    arguments = ", ".join("{}" for _ in signature.split()[:-2])
    return {name: _Template(signature, f"{name}({arguments})") for name in names}


def element_type(array: Value) -> T.DataType:
    if not isinstance(array.type, T.ArrayType):
        raise Unsupported(f"a value of type {array.kind} in place of an array")
    return array.type.elementType


def _coalesce(first: Value, *others: Value) -> Value:
    values = unified([first, *others])
    return Value(f"coalesce({', '.join(map(str, values))})", values[0].type)


def _extreme(name: str, first: Value, second: Value, *others: Value) -> Value:
    values = _not_text((first, second, *others))
    found = Value(f"{name}({', '.join(comparable(v).sql for v in values)})", values[0].type)
    if found.kind not in FLOATS:
        return found
    # `comparable` has dropped the sign of -0.0.
    return case([compared("=", value, found) for value in values[:-1]], values)


def _not_text(values: tuple[Value, ...]) -> list[Value]:
    """Returns the values in one type, for functions in which Spark converts no text."""
    if len(kinds := {value.kind for value in values} - {"void"}) > 1 and "string" in kinds:
        raise Unsupported("a mix of text and other types", "Cast one to the other's type")
    return unified(values)


def _is_null(value: Value, negation: str = "") -> Value:
    return typed(f"({value} IS {negation}NULL)", "boolean")


def _abs(value: Value) -> Value:
    value = numeric(value)
    if value.kind in INTEGERS:
        return case([compared("<", value, number("0"))], [negated(value), value])
    return Value(f"abs({value})", value.type)


def _round(value: Value, digits: Value | None = None) -> Value:
    value, scale = numeric(value), constant_integer(digits or number("0"), "a number of digits")
    if not 0 <= scale <= 15 or value.kind == "float":
        raise Unsupported(f"{scale} digits of a {value.kind}", "Round a double to 0 to 15 digits")
    if isinstance(value.type, T.DecimalType):
        scale = min(scale, value.type.scale)
        whole = value.type.precision - value.type.scale + 1
        return cast(value, T.DecimalType(min(whole + scale, MOST_DIGITS), scale))
    if value.kind in INTEGERS:
        return value
    # Spark rounds the digits that it prints, and Sail the binary number: 0.285 to 0.28.
    rounded = cast(cast(value, T.DecimalType(MOST_DIGITS, scale)), "double")
    return typed(f"CASE WHEN abs({value}) < 1e16 THEN {rounded} ELSE {value} END", "double")


def _to_whole(name: str, value: Value) -> Value:
    if isinstance(value.type, T.DecimalType):
        whole = T.DecimalType(value.type.precision - value.type.scale + bool(value.type.scale), 0)
        return Value(opaque(f"CAST({name}({value}) AS {name_of(whole)})", whole), whole)
    if value.kind == "bigint":
        return value
    value = converted(value, "double")
    return typed(opaque(f"{name}({value})", T.LongType()), "bigint")


def _pmod(value: Value, divisor: Value) -> Value:
    rest = arithmetic("%", value, divisor)
    if rest.kind not in INTEGERS:
        raise Unsupported("other than whole numbers")
    raised = arithmetic("%", arithmetic("+", rest, divisor), divisor)
    return case([compared("<", rest, number("0"))], [raised, rest])


def _try_divide(value: Value, divisor: Value) -> Value:
    return arithmetic("/", value, _nullif(numeric(divisor), number("0")))


def _nullif(value: Value, other: Value) -> Value:
    return case([compared("=", value, other)], [NULL, value])


def _substring(value: Value, place: Value, length: Value | None = None) -> Value:
    """Sail takes NULL for a place, and counts a length from the start if the place is before it."""
    value = converted(value, "string")
    place, length = (cast(converted(n, "int"), "bigint") for n in (place, length or _LONGEST))
    from_the_end = f"length({value}) + {place}"
    start = f"CASE WHEN {place} < 0 THEN {from_the_end} ELSE greatest({place} - 1, 0) END"
    first = f"left({value}, greatest({start} + {length}, 0))"
    rest = f"substring({first}, greatest({start}, 0) + 1)"
    return typed(f"CASE WHEN {place} + {length} IS NOT NULL THEN {rest} END", "string")


def _concat(first: Value, *others: Value) -> Value:
    values = (first, *others)
    if any(value.kind != "array" for value in values):
        return typed(f"concat({', '.join(converted(v, 'string').sql for v in values)})", "string")
    arrays = unified(values)
    are_there = " AND ".join(f"{array} IS NOT NULL" for array in arrays)
    sql = f"CASE WHEN {are_there} THEN concat({', '.join(map(str, arrays))}) END"
    return Value(sql, arrays[0].type)


def _concat_ws(separator: Value, first: Value, *others: Value) -> Value:
    parts = (
        value if value.type.simpleString() == "array<string>" else converted(value, "string")
        for value in (first, *others)
    )
    return typed(
        f"concat_ws({converted(separator, 'string')}, {', '.join(map(str, parts))})", "string"
    )


def _digest(name: str, value: Value) -> Value:
    if value.kind != "string":
        raise Unsupported(f"a value of type {value.kind}", "Cast it to a string")
    return typed(f"{name}({value})", "bigint" if name == "crc32" else "string")


def _sha2(value: Value, bits: Value) -> Value:
    if (value.kind, constant_integer(bits, "a length")) not in (("string", 256), ("string", 512)):
        raise Unsupported("other than a text, and 256 or 512 bits")
    return typed(f"sha2({value}, {bits.constant})", "string")


def _hash(name: str, first: Value, *others: Value) -> Value:
    if odd := {value.kind for value in (first, *others)} - {"string", "int", "bigint"}:
        raise Unsupported(f"a value of type {odd.pop()}", "Cast it to a string")
    sql = f"{name}({', '.join(map(str, (first, *others)))})"
    return typed(sql, "int" if name == "hash" else "bigint")


def _array(*values: Value) -> Value:
    values = tuple(unified(values))
    return Value(f"array({', '.join(map(str, values))})", T.ArrayType((*values, NULL)[0].type))


def _named_struct(*pairs: Value) -> Value:
    if not pairs or len(pairs) % 2:
        raise Unsupported(f"{len(pairs)} arguments")
    names = (constant_text(name, "a field's name") for name in pairs[::2])
    fields = [T.StructField(n, value.type) for n, value in zip(names, pairs[1::2], strict=True)]
    return Value(f"named_struct({', '.join(map(str, pairs))})", T.StructType(fields))


def _map(*pairs: Value) -> Value:
    names = [constant_text(key, "a key") for key in pairs[::2]]
    if not pairs or len(pairs) != 2 * len({*names}):
        raise Unsupported("other than distinct keys, each with a value")
    values = _array(*pairs[1::2])
    type_ = T.MapType(T.StringType(), element_type(values))
    return Value(f"map_from_arrays({_array(*pairs[::2])}, {values})", type_)


def _size(collection: Value) -> Value:
    array = _of_map("map_keys", collection) if collection.kind == "map" else collection
    element_type(array)
    return typed(f"size({array})", "int")


def _of_map(name: str, map_: Value) -> Value:
    if not isinstance(map_.type, T.MapType):
        raise Unsupported(f"a value of type {map_.kind} in place of a map")
    element = map_.type.keyType if name == "map_keys" else map_.type.valueType
    return Value(f"{name}({map_})", T.ArrayType(element))


def element_at(name: str, collection: Value, key: Value) -> Value:
    """`name` is `get`, `element_at`, `try_element_at`, or empty for `collection[key]`."""
    if isinstance(collection.type, T.MapType) and name != "get":
        if key.type != collection.type.keyType or key.kind not in ("string", *INTEGERS):
            raise Unsupported(f"a key of type {key.kind}", "Cast it to that of the map's keys")
        return Value(f"try_element_at({collection}, {key})", collection.type.valueType)
    if key.kind not in INTEGERS:
        raise Unsupported(f"a position of type {key.kind}", "Cast it to an int")
    place = cast(key, "int")
    if name.endswith("element_at"):
        return Value(f"{name}({collection}, {place})", element_type(collection))
    # Sail's `get` counts a negative place from the end.
    beyond = failure("An array has no place", place, "Write `get` to take that for NULL.")
    is_inside = f"{place} BETWEEN 0 AND size({collection}) - 1"
    inside = f"CASE WHEN {is_inside} THEN {place} + 1"
    if not name:
        inside += f" WHEN NOT {is_inside} AND {collection} IS NOT NULL THEN CAST({beyond} AS int)"
    return Value(f"try_element_at({collection}, {inside} END)", element_type(collection))


def _array_contains(array: Value, value: Value) -> Value:
    element, _ = _not_text((Value("member", element_type(array)), value))
    found = f"exists({array}, member -> {compared('=', element, value)})"
    return typed(f"CASE WHEN {value} IS NOT NULL THEN {found} END", "boolean")


def _of_plain_array(name: str, array: Value) -> Value:
    kind = kind_of(element_type(array))
    if kind not in ("string", "date", *INTEGERS):
        raise Unsupported(f"an array of {kind}")
    return Value(f"{name}({array})", TYPES[kind] if name.endswith(("min", "max")) else array.type)


def _array_join(array: Value, separator: Value) -> Value:
    if kind_of(element_type(array)) != "string":
        raise Unsupported("an array of other than text", "Cast it to array<string>")
    between = text(constant_text(separator, "a separator"))
    return typed(f"array_join({array}, {between})", "string")


def _since_1970(micros: int, time: Value) -> Value:
    return typed(since_1970(converted(time, "timestamp"), micros), "bigint")


def _extract(field: Value, time: Value) -> Value:
    name = constant_text(field, "a field of a date").lower()
    name = {"dow": "dayofweek", "doy": "dayofyear", "week": "weekofyear"}.get(name, name)
    if name not in (*_OF_A_DAY, "hour", "minute") or name == "dayofmonth":
        raise Unsupported(f"the field {name!r}")
    return FUNCTIONS[name](time)


_OF_A_DAY = (
    "year",
    "quarter",
    "month",
    "day",
    "dayofmonth",
    "dayofweek",
    "dayofyear",
    "weekofyear",
)
_MICROS = {"seconds": 10**6, "millis": 1000, "micros": 1}
_NOT_NEGATIVE = "CASE WHEN {1} < 0 THEN 0 ELSE {1} END"
_CASTS = ("boolean", "string", "int", "bigint", *FLOATS, "date", "timestamp")

FUNCTIONS: dict[str, Function] = {
    **{kind: partial(lambda kind, value: cast(value, kind), kind) for kind in _CASTS},
    # NULL and choices
    "coalesce": _coalesce,
    "greatest": partial(_extreme, "greatest"),
    "least": partial(_extreme, "least"),
    "nvl": lambda value, other: _coalesce(value, other),
    "nvl2": lambda value, then, other: case([_is_null(value, "NOT ")], [then, other]),
    "nullif": _nullif,
    "if": lambda when, then, other: case([when], [then, other]),
    "isnull": lambda value: _is_null(value),
    "isnotnull": lambda value: _is_null(value, "NOT "),
    # Numbers
    "positive": numeric,
    "abs": _abs,
    "round": _round,
    "floor": partial(_to_whole, "floor"),
    "ceil": partial(_to_whole, "ceil"),
    "mod": partial(arithmetic, "%"),
    "pmod": _pmod,
    "try_divide": _try_divide,
    **_same("double -> double", "sqrt"),
    # Sail drops the sign of -0.0, and gives NULL for NULL.
    "sign": _Template("double -> double", "CASE WHEN abs({0}) > 0D THEN sign({0}) ELSE {0} END"),
    "isnan": _Template("double -> boolean", "coalesce(isnan({}), false)"),
    **_same("double double -> double", "nanvl"),
    # Text
    **_same("string -> string", "lower", "upper", "trim", "ltrim", "rtrim", "reverse"),
    **_same("string -> int", "length"),
    **_same("string string -> boolean", "contains", "startswith", "endswith"),
    **_same("string string -> int", "instr"),
    **_same("string string int -> string", "split_part", "substring_index"),
    "btrim": _Template("string string -> string", "btrim({}, {})", (text(" "),)),
    "substring": _substring,
    # Sail takes a negative length for all but so many, or crashes.
    "left": _Template("string int -> string", f"left({{0}}, {_NOT_NEGATIVE})"),
    "right": _Template("string int -> string", f"right({{0}}, {_NOT_NEGATIVE})"),
    **{
        name: _Template(
            "string int string -> string", f"{name}({{0}}, {_NOT_NEGATIVE}, {{2}})", (text(" "),)
        )
        for name in ("lpad", "rpad")
    },
    **_same("string int -> string", "repeat"),
    **_same("string string -> int", "levenshtein"),
    "locate": _Template("string string -> int", "instr({1}, {0})"),
    "replace": _Template("string string string -> string", "replace({}, {}, {})", (text(""),)),
    "concat": _concat,
    "concat_ws": _concat_ws,
    "rlike": patterns.rlike,
    "regexp_extract": patterns.regexp_extract,
    "regexp_replace": patterns.regexp_replace,
    "split": lambda value, at: Value(patterns.split(value, at), T.ArrayType(T.StringType())),
    **{name: partial(_digest, name) for name in ("md5", "sha1", "crc32")},
    "sha2": _sha2,
    "hash": partial(_hash, "hash"),
    "xxhash64": partial(_hash, "xxhash64"),
    # Dates and times
    **_same("date -> int", *_OF_A_DAY),
    "weekday": times.weekday,
    **_same("timestamp -> int", "hour", "minute", "second"),
    **_same("date int -> date", "date_add", "date_sub", "add_months"),
    "datediff": _Template("date date -> int", "CAST(datediff({}, {}) AS int)"),
    **_same("date -> date", "last_day"),
    **_same("date -> int", "unix_date"),
    "dayname": lambda day: times.date_format(converted(day, "date"), text("E")),
    **_same("int int int -> date", "make_date"),
    **_same("-> date", "current_date"),
    **_same("-> timestamp", "current_timestamp"),
    **{f"unix_{unit}": partial(_since_1970, micros) for unit, micros in _MICROS.items()},
    **_same("bigint -> timestamp", "timestamp_millis", "timestamp_micros"),
    "timestamp_seconds": lambda seconds: cast(numeric(seconds), "timestamp"),
    "date_part": _extract,
    "date_format": times.date_format,
    "date_trunc": times.date_trunc,
    "trunc": times.trunc,
    "to_date": times.to_date,
    "to_timestamp": times.to_timestamp,
    "try_to_timestamp": lambda value: cast(value, "timestamp", tries=True),
    "from_unixtime": times.from_unixtime,
    "unix_timestamp": times.unix_timestamp,
    "from_utc_timestamp": times.from_utc_timestamp,
    # Arrays, maps, structs and JSON
    "array": _array,
    "map": _map,
    "named_struct": _named_struct,
    "size": _size,
    "array_contains": _array_contains,
    "array_join": _array_join,
    **{name: partial(element_at, name) for name in ("get", "element_at", "try_element_at")},
    **{name: partial(_of_map, name) for name in ("map_keys", "map_values")},
    **{
        name: partial(_of_plain_array, name)
        for name in ("array_distinct", "sort_array", "array_min", "array_max")
    },
    "get_json_object": lambda document, path: json_text.get_json_object(document, path),
    "to_json": json_text.to_json,
}
SYNONYMS = {
    "ifnull": "nvl",
    "ceiling": "ceil",
    "lcase": "lower",
    "ucase": "upper",
    "len": "length",
    "char_length": "length",
    "substr": "substring",
    "regexp": "rlike",
    "regexp_like": "rlike",
    "dateadd": "date_add",
    "date_diff": "datediff",
    "now": "current_timestamp",
    "to_unix_timestamp": "unix_timestamp",
    "array_size": "size",
    "cardinality": "size",
    "mean": "avg",
    "every": "bool_and",
    "some": "bool_or",
}
INSTEAD = {
    "decode": "Write CASE",
    "pow": "Multiply",
    "power": "Multiply",
    "bround": "Write `round`",
    "first": "Write `max`, `max_by` or `row_number`",
    "any_value": "Write `max`",
    "rand": "Write `pmod(hash(id), 100)`",
}


def called(function: Function, values: list[Value]) -> Value:
    try:
        inspect.signature(function).bind(*values)
    except TypeError:
        raise Unsupported(f"{len(values)} arguments") from None
    return function(*values)
