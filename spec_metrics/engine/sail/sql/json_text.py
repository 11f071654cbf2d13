"""`get_json_object`, `from_json` and `to_json`, as Spark's JSON library reads and writes.

Sail takes no single quotes, line breaks in a text or words after the end. It finds values in JSON
that is cut short, leaves 1.50 as it is, loses a long number's last digit, and lets an int overflow.

So a document is first written again as strict JSON in which every key and value is a text, with a
letter in front for its type: {'a': 1.50} becomes {"sa":"n1.5"}. Sail reads that rightly.
"""

import re

from pyspark.sql import types as T

from spec_metrics.engine.sail.expressions import float_text
from spec_metrics.engine.sail.sql.syntax import Unsupported
from spec_metrics.engine.sail.sql.values import (
    INTEGERS,
    Value,
    bound,
    constant_text,
    converted,
    kind_of,
    name_of,
    refusal,
    text,
    typed,
)
from spec_metrics.errors import shown

_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = rf"""(?s){_TEXT}|[^ \t\r\n"'\[\]{{}}:,]+|[^ \t\r\n]"""
_WHOLE = "-?(?:0|[1-9][0-9]*)"
_NOT_FINITE = "NaN|[+-]?Infinity|[+-]INF"
# What Sail gives for these is not sure to be Spark's.
_NUMBER_OR_NESTED = rf"^(?:[\[{{]|-0$|{_WHOLE}[.eE])"
_SHORT_FRACTION = (
    r"^-?(?:[1-9][0-9]{0,6}\.(?:0|[0-9]{0,7}[1-9])|0\.(?:0|0{0,2}[1-9](?:[0-9]{0,7}[1-9])?))$"
)
# Half an emoji, or a control character other than a tab or a line end.
_HALF = r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
_PAIR_OR_BACKSLASH = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\\\"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_STEP = re.compile(
    r"\.([^.\[\]*'\s][^.\[\]*']*)|\['([^.\[\]*'?\s][^.\[\]*'?]*)'\]|\[([0-9]{1,9})\]"
)
_MOST_LEVELS = 12
_START, _OPENING = r"(?s)^[ \t\r\n]*", r"[\[{]"
_NESTED, _NOT_BLANK = f"^{_OPENING}", r"[^ \t\r\n]"
_ESCAPE_OR_RUN = r"\\u00..|\\.|[^\\]+"
_U = text(r"\u")


def get_json_object(document: Value, path: Value) -> Value:
    steps = constant_text(path, "a JSON path")
    if not re.fullmatch(rf"\$(?:{_STEP.pattern})+", steps):
        raise Unsupported(f"the JSON path {shown(steps)}", "Write one such as '$.a[0].b'")

    def found(json: str, tag: str) -> str:
        own = _STEP.sub(lambda s: s[0] if s[3] else f".{tag}{s[1] or s[2]}", steps)
        return f"get_json_object({json}, {text(own)})"

    # Spark gives the first of two equal keys that has a value, and both inside an object.
    is_unsure = f"try_parse_json(tagged) IS NULL AND NOT {_is('coalesce(raw, {})'.format(text('')), '^[snb]')}"
    from_tagged = (
        f"CASE WHEN json_array_length(concat('[', tagged, ']')) IS NULL THEN NULL "
        f"WHEN {is_unsure} THEN {refusal('`get_json_object` with a key twice', 'json')} "
        f"ELSE {_as_text(_compact('raw'))} END"
    )
    slow = bound(
        _tagged("json", "get_json_object"),
        "tagged",
        bound(found("tagged", "s"), "raw", from_tagged),
    )
    is_plain = f"NOT {_is('quick', _NUMBER_OR_NESTED)} OR {_is('quick', _SHORT_FRACTION)}"
    quick = f"CASE WHEN try_parse_json(json) IS NOT NULL AND ({is_plain}) IS NOT FALSE THEN quick ELSE {slow} END"
    body = bound(found("json", ""), "quick", quick)
    return typed(bound(converted(document, "string"), "json", body), "string")


def from_json(document: Value, type_: T.DataType) -> Value:
    is_flat = isinstance(type_, T.StructType) and not any(_is_nested(f.dataType) for f in type_)
    is_valid = "json_array_length(concat('[', tagged, ']')) IS NOT NULL"
    fitting = f"CASE WHEN {is_valid} AND startswith(tagged, {text(_opening(type_))}) THEN tagged "
    if isinstance(type_, T.StructType):
        # Anything but an object gives a struct of NULLs.
        fitting += f"WHEN {_is('json', _NOT_BLANK)} THEN {text('{}')} "
    elif isinstance(type_, T.ArrayType) and isinstance(type_.elementType, T.StructType):
        fitting += (
            f"WHEN {is_valid} AND startswith(tagged, {text('{')}) THEN concat('[', tagged, ']') "
        )
    if not is_flat:
        twice = refusal("`from_json` with a key twice", "json")
        fitting = (
            f"CASE WHEN {is_valid} AND try_parse_json(tagged) IS NULL THEN {twice} {fitting[5:]}"
        )
    tagged = bound(_tagged("json", "from_json"), "tagged", f"{fitting}END")
    raw = bound(converted(document, "string"), "json", tagged)
    return Value(f"get(transform(array({raw}), raw0 -> {_read('raw0', type_, 1)}), 0)", type_)


def to_json(value: Value) -> Value:
    if not _is_nested(value.type):
        raise Unsupported(f"`to_json` of a value of type {value.kind}")
    _refuse_unwritable(value.type)
    is_odd = _is("json", r"[0-9]{8}\.|0\.000|[0-9]e|\\u00")
    again = _as_text(_tagged("json", "to_json"))
    return typed(
        bound(f"to_json({value})", "json", f"CASE WHEN {is_odd} THEN {again} ELSE json END"),
        "string",
    )


def _tagged(json: str, function: str) -> str:
    """The first value in a document, as tagged JSON. It is valid if Spark finds that value so."""
    inner = _replaced("substring(token, 2, length(token) - 2)", r"""\\(['"])|(\\.)""", "$1$2")
    escapes = {'"': '\\"'}
    if function == "get_json_object":
        escapes |= {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
    for bare, escaped in escapes.items():
        inner = f"replace({inner}, {text(bare)}, {text(escaped)})"
    fraction = bound("TRY_CAST(token AS double)", "number", float_text("number"))
    forms = {
        f"(?s)^(?:{_TEXT})$": ("s", inner),
        "^(?:true|false)$": ("b", "token"),
        f"^{_WHOLE}$": ("n", "CASE WHEN token = '-0' THEN '0' ELSE token END"),
        rf"^{_WHOLE}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?$": ("n", fraction),
    }
    if function == "from_json":
        forms[f"^(?:{_NOT_FINITE})$"] = ("x", "replace(replace(token, 'INF', 'Infinity'), '+', '')")
    cases = " ".join(
        f"""WHEN {_is("token", form)} THEN concat('"{tag}', {sql}, '"')"""
        for form, (tag, sql) in forms.items()
    )
    value = rf"""[\[{{](?:{_TEXT}|[^"'\[\]{{}}])*[\]}}]"""
    for _ in range(_MOST_LEVELS - 1):
        value = rf"""[\[{{](?:{_TEXT}|[^"'\[\]{{}}]|{value})*[\]}}]"""
    first = f"regexp_extract({json}, {text(_START + value)}, 0)"
    tokens = f"regexp_extract_all(coalesce(nullif({first}, ''), {json}), {text(_TOKEN)}, 0)"
    is_odd = _is(_replaced(json, _PAIR_OR_BACKSLASH, ""), f"{_HALF}|{_CONTROL}")
    return (
        f"CASE WHEN {_is(json, _START + _OPENING)} IS NOT TRUE THEN NULL "
        f"WHEN {is_odd} THEN {refusal(f'`{function}` with half an emoji or a control character', json)} "
        f"ELSE array_join(transform({tokens}, token -> CASE {cases} ELSE token END), '') END"
    )


def _compact(raw: str) -> str:
    """An array or an object with its escapes resolved. Anything else as it is."""
    again = f"get(from_json(concat('[', {raw}, ']'), 'array<string>'), 0)"
    return f"CASE WHEN {_is(raw, _NESTED)} THEN {again} ELSE {raw} END"


def _as_text(raw: str) -> str:
    """A tagged value as Spark writes it."""
    untagged = _replaced("tag", r'"[nb]([^"]*)"|(")[sx]((?:[^"\\]|\\.)*")', "$1$2$3")
    pieces = f"regexp_extract_all({untagged}, {text(_ESCAPE_OR_RUN)}, 0)"
    capitals = f"concat({_U}, upper(substring(piece, 3)))"
    piece = f"CASE WHEN startswith(piece, {_U}) THEN {capitals} ELSE piece END"
    body = (
        f"CASE WHEN {_is('tag', _NESTED)} THEN array_join(transform({pieces}, piece -> {piece}), '') "
        """WHEN startswith(tag, 'x') THEN concat('"', substring(tag, 2), '"') """
        "ELSE substring(tag, 2) END"
    )
    return bound(raw, "tag", body)


def _read(raw: str, type_: T.DataType, level: int) -> str:
    """A tagged value as one of `type_`, or NULL if it is of another type."""
    kind, inner = kind_of(type_), f"raw{level}"

    def element(its_type: T.DataType) -> str:
        # Spark gives up the whole array for one such element, or keeps a part.
        read = f"get(transform(array({_read(inner, its_type, level + 1)}), fit{level} -> "
        refused = refusal("`from_json` with an element of another type", _as_text(inner))
        return f"{read}CASE WHEN fit{level} IS NULL AND {inner} IS NOT NULL THEN {refused} ELSE fit{level} END), 0)"

    if kind == "string":
        return _as_text(raw)
    if kind == "boolean":
        return f"CASE {raw} WHEN 'btrue' THEN true WHEN 'bfalse' THEN false END"
    if kind in ("int", "bigint", "double"):
        form = f"^n{_WHOLE}$" if kind in INTEGERS else f"^[nx]|^s(?:{_NOT_FINITE})$"
        return f"CASE WHEN {_is(raw, form)} THEN TRY_CAST(substring({raw}, 2) AS {kind}) END"
    if isinstance(type_, T.ArrayType):
        read = (
            f"transform(from_json({raw}, 'array<string>'), {inner} -> {element(type_.elementType)})"
        )
    elif isinstance(type_, T.MapType) and type_.keyType == T.StringType():
        members = f"from_json({raw}, 'map<string,string>')"
        keys = f"transform(map_keys({members}), {inner} -> substring({inner}, 2))"
        values = f"transform(map_values({members}), {inner} -> {element(type_.valueType)})"
        read = f"map_from_arrays({keys}, {values})"
    elif isinstance(type_, T.StructType):
        fields = []
        for field in type_:
            key = text(f"s{field.name}")
            own = _read(inner, field.dataType, level + 1)
            last = f"try_element_at(from_json({raw}, 'map<string,string>'), {key})"
            fields += [text(field.name).sql, f"get(transform(array({last}), {inner} -> {own}), 0)"]
        read = f"named_struct({', '.join(fields)})"
    else:
        raise Unsupported(f"`from_json` to {name_of(type_)}", "Read it as a string, and cast that")
    return f"CASE WHEN startswith({raw}, {text(_opening(type_))}) THEN {read} END"


def _refuse_unwritable(type_: T.DataType) -> None:
    if isinstance(type_, T.ArrayType):
        _refuse_unwritable(type_.elementType)
    elif isinstance(type_, T.MapType) and type_.keyType == T.StringType():
        _refuse_unwritable(type_.valueType)
    elif isinstance(type_, T.StructType):
        for field in type_:
            _refuse_unwritable(field.dataType)
    elif kind_of(type_) not in ("void", "boolean", "string", "double", "date", *INTEGERS):
        raise Unsupported(f"`to_json` of a {kind_of(type_)}", "Cast that part to a string")


def _is_nested(type_: T.DataType) -> bool:
    return isinstance(type_, T.ArrayType | T.MapType | T.StructType)


def _opening(type_: T.DataType) -> str:
    return "[" if isinstance(type_, T.ArrayType) else "{"


def _is(sql: str, pattern: str) -> str:
    return f"regexp_like({sql}, {text(pattern)})"


def _replaced(sql: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({sql}, {text(pattern)}, {text(replacement)})"
