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
    matches,
    name_of,
    refusal,
    text,
    typed,
)
from spec_metrics.errors import shown

_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = rf"""(?s){_TEXT}|[^ \t\r\n"'\[\]{{}}:,]+|[^ \t\r\n]"""
_WHOLE = "-?(?:0|[1-9][0-9]*)"
_FRACTION = rf"{_WHOLE}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_NOT_FINITE = "NaN|[+-]?Infinity|[+-]INF"
_NUMBER_OR_NESTED = rf"^(?:[\[{{]|-0$|{_WHOLE}[.eE])"
# Java writes any other fraction with an exponent.
_NEAR_ONE = r"^-?(?:[1-9][0-9]{0,6}\.[0-9]+|0\.(?:0|0{0,2}[1-9][0-9]*))$"
_EMOJI_OR_BACKSLASH = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\\\"
_HALF_AN_EMOJI_OR_CONTROL = r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}|[\x00-\x08\x0b\x0c\x0e-\x1f]"
_STEP = re.compile(
    r"\.([^.\[\]*'\s][^.\[\]*']*)|\['([^.\[\]*'?\s][^.\[\]*'?]*)'\]|\[([0-9]{1,9})\]"
)
_FLAT = rf"^\{{(?:{_TEXT}|[:,]|null)*\}}$"
_CONTAINERS = ("array", "map", "struct")
_MOST_LEVELS = 12
_START, _OPENING = r"(?s)^[ \t\r\n]*", r"[\[{]"
_NESTED, _NOT_BLANK = f"^{_OPENING}", r"[^ \t\r\n]"
_ESCAPE_OR_RUN = r"\\u00..|\\.|[^\\]+"
_U = text(r"\u")
# Of the variables `json`, the document, and `tagged`, its tagged form.
_IS_VALID = "json_array_length(concat('[', tagged, ']')) IS NOT NULL"
_IS_PLAIN = "try_parse_json(json) IS NOT NULL"
_HAS_A_KEY_TWICE = "try_parse_json(tagged) IS NULL"


def get_json_object(document: Value, path: Value, takes_the_first: bool = True) -> Value:
    steps = constant_text(path, "a JSON path")
    if not re.fullmatch(rf"\$(?:{_STEP.pattern})+", steps):
        raise Unsupported(f"the JSON path {shown(steps)}", "Write one such as '$.a[0].b'")
    # For a null in an array, Spark gives the word.
    spells_null = bool(re.search(r"[0-9]\]$", steps))

    def found(json: str, tag: str) -> str:
        own = _STEP.sub(lambda s: s[0] if s[3] else f".{tag}{s[1] or s[2]}", steps)
        return f"get_json_object({json}, {text(own)})"

    # Spark gives the first of two equal keys that has a value, and both inside an object.
    is_on_the_way = _has_more_than(1, [step[1] or step[2] for step in _STEP.finditer(steps)])
    if takes_the_first:
        is_on_the_way += f" AND {matches('raw', '^[snb]')} IS NOT TRUE"
    is_unsure = f"{_HAS_A_KEY_TWICE} AND ({matches('raw', _NESTED)} OR {is_on_the_way})"
    refused = refusal("JSON with a key twice", "json")
    written = bound(_compact("raw"), "compact", _as_text("compact"))
    slow = f"CASE WHEN NOT {_IS_VALID} THEN NULL WHEN {is_unsure} THEN {refused} ELSE {written} END"
    slow = bound(found("tagged", "s"), "raw", slow)
    slow = bound(_tagged("get_json_object", spells_null), "tagged", slow)
    is_strict = "json_array_length(concat('[', json, ']')) = 1"
    is_right = f"{is_strict} AND {_is_as_in_spark('quick')}" if takes_the_first else "false"
    is_absent = "false" if spells_null else f"quick IS NULL AND {_IS_PLAIN}"
    body = (
        f"CASE WHEN quick IS NOT NULL AND {is_right} THEN quick WHEN {is_absent} THEN NULL "
        f"ELSE {slow} END"
    )
    body = bound(found("json", ""), "quick", body)
    return typed(bound(converted(document, "string"), "json", body), "string")


def json_tuple(document: Value, key: Value) -> Value:
    path = text(f"$['{constant_text(key, 'a key')}']")
    return get_json_object(document, path, takes_the_first=False)


def from_json(document: Value, type_: T.DataType) -> Value:
    simple = type_ if isinstance(type_, T.StructType) and all(map(_is_simple, type_)) else None
    is_unsure = _HAS_A_KEY_TWICE
    if simple:
        is_unsure += f" AND (NOT {matches('tagged', _FLAT)} OR {_has_more_than(2, simple.names)})"
    cases = {
        is_unsure: refusal("JSON with a key twice", "json"),
        f"startswith(tagged, {text(_opening(type_))})": "tagged",
    }
    if isinstance(type_, T.ArrayType) and isinstance(type_.elementType, T.StructType):
        cases[f"startswith(tagged, {text('{')})"] = "concat('[', tagged, ']')"
    whens = " ".join(f"WHEN {_IS_VALID} AND {when} THEN {then}" for when, then in cases.items())
    if isinstance(type_, T.StructType):
        # Anything but an object gives a struct of NULLs.
        whens += f" WHEN {matches('json', _NOT_BLANK)} THEN {text('{}')}"
    tagged = bound(_tagged("from_json"), "tagged", f"CASE {whens} END")
    read = bound(tagged, "raw0", _read("raw0", type_, 1))
    if simple:
        read = _quickly(simple, otherwise=read)
    return Value(bound(converted(document, "string"), "json", read), type_)


def _is_simple(field: T.StructField) -> bool:
    kinds = ("string", "boolean", "int", "bigint", "double")
    return field.name.isidentifier() and kind_of(field.dataType) in kinds


def _quickly(type_: T.StructType, otherwise: str) -> str:
    """Tagging is slow, and most documents need none. Sail's own reading tells the types."""
    checks, fields = ["sails IS NOT NULL"], []
    for field in type_:
        raw, kind = f"get_json_object(json, '$.{field.name}')", kind_of(field.dataType)
        fits = f"sails.`{field.name}` IS NOT NULL AND {raw} <> '-0'"
        checks.append(f"({raw} IS NULL OR {_is_as_in_spark(raw) if kind == 'string' else fits})")
        fields.append(f"'{field.name}', TRY_CAST({raw} AS {kind})")
    sails = f"from_json(CASE WHEN {_IS_PLAIN} THEN json END, {text(name_of(type_))})"
    body = f"CASE WHEN {' AND '.join(checks)} THEN named_struct({', '.join(fields)}) "
    return bound(sails, "sails", f"{body}ELSE {otherwise} END")


def _has_more_than(n_times: int, keys: list[str]) -> str:
    """Whether `tagged` may have one of the keys so often. An escape can spell any."""
    written = ("".join(rf"\x{{{ord(c):x}}}" for c in f'"s{key}":') for key in keys if key)
    return matches(
        "tagged", "|".join([r"(?s)\\[u/]", *(f"(?:{w}.*){{{n_times + 1}}}" for w in written)])
    )


def _is_as_in_spark(found: str) -> str:
    """Whether Spark writes a value as it stands in the document. It writes 1.50 as 1.5."""
    is_shortest = f"CAST(TRY_CAST({found} AS double) AS string) = {found}"
    is_plain_fraction = f"{matches(found, _NEAR_ONE)} AND {is_shortest}"
    return f"(NOT {matches(found, _NUMBER_OR_NESTED)} OR {is_plain_fraction})"


def to_json(value: Value) -> Value:
    if value.kind not in _CONTAINERS:
        raise Unsupported(f"`to_json` of a value of type {value.kind}")
    _refuse_unwritable(value.type)
    is_odd = matches("json", r"[0-9]{8}\.|0\.000|[0-9]e|\\u00")
    again = bound(_tagged("to_json"), "tagged", _as_text("tagged"))
    body = f"CASE WHEN {is_odd} THEN {again} ELSE json END"
    return typed(bound(f"to_json({value})", "json", body), "string")


def _tagged(function: str, tags_null: bool = False) -> str:
    """The first value in `json`, as tagged JSON. It is valid if Spark finds that value so."""
    value = rf"""[\[{{](?:{_TEXT}|[^"'\[\]{{}}])*[\]}}]"""
    for _ in range(_MOST_LEVELS - 1):
        value = rf"""[\[{{](?:{_TEXT}|[^"'\[\]{{}}]|{value})*[\]}}]"""
    first = f"coalesce(nullif(regexp_extract(json, {text(_START + value)}, 0), ''), json)"
    tokens = f"regexp_extract_all({first}, {text(_TOKEN)}, 0)"
    tagged = f"transform({tokens}, token -> {_tagged_token(function, tags_null)})"
    is_odd = matches(_replaced("json", _EMOJI_OR_BACKSLASH, ""), _HALF_AN_EMOJI_OR_CONTROL)
    refused = refusal(f"`{function}` with half an emoji or a control character", "json")
    return (
        f"CASE WHEN {matches('json', _START + _OPENING)} IS NOT TRUE THEN NULL "
        f"WHEN {is_odd} THEN {refused} ELSE array_join({tagged}, '') END"
    )


def _tagged_token(function: str, tags_null: bool) -> str:
    """s marks a text, b a word such as true, n a number and x one that is not finite."""
    inner = _replaced("substring(token, 2, length(token) - 2)", r"""\\(['"])|(\\.)""", "$1$2")
    escapes = {'"': '\\"'}
    if function == "get_json_object":
        escapes |= {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
    for bare, escaped in escapes.items():
        inner = f"replace({inner}, {text(bare)}, {text(escaped)})"
    tag = "CASE WHEN abs(number) = CAST('inf' AS double) THEN 'x' ELSE 'n' END"
    forms = {
        _TEXT: f"'s', {inner}",
        "true|false|null" if tags_null else "true|false": "'b', token",
        _WHOLE: "'n', CASE WHEN token = '-0' THEN '0' ELSE token END",
        _FRACTION: bound(
            "TRY_CAST(token AS double)", "number", f"concat({tag}, {float_text('number')})"
        ),
    }
    if function == "from_json":
        forms[_NOT_FINITE] = "'x', replace(replace(token, 'INF', 'Infinity'), '+', '')"
    whens = " ".join(
        f"""WHEN {matches("token", f"(?s)^(?:{form})$")} THEN concat('"', {parts}, '"')"""
        for form, parts in forms.items()
    )
    return f"CASE {whens} ELSE token END"


def _compact(raw: str) -> str:
    """An array or an object with its escapes resolved. Anything else as it is."""
    again = f"get(from_json(concat('[', {raw}, ']'), 'array<string>'), 0)"
    return f"CASE WHEN {matches(raw, _NESTED)} THEN {again} ELSE {raw} END"


def _as_text(raw: str) -> str:
    """A tagged value as Spark writes it."""
    untagged = _replaced(raw, r'"[nb]([^"]*)"|(")[sx]((?:[^"\\]|\\.)*")', "$1$2$3")
    pieces = f"regexp_extract_all({untagged}, {text(_ESCAPE_OR_RUN)}, 0)"
    capitals = f"concat({_U}, upper(substring(piece, 3)))"
    piece = f"CASE WHEN startswith(piece, {_U}) THEN {capitals} ELSE piece END"
    nested = f"array_join(transform({pieces}, piece -> {piece}), '')"
    return (
        f"CASE WHEN {matches(raw, _NESTED)} THEN {nested} "
        f"""WHEN startswith({raw}, 'x') THEN concat('"', substring({raw}, 2), '"') """
        f"ELSE substring({raw}, 2) END"
    )


def _read(raw: str, type_: T.DataType, level: int) -> str:
    """A tagged value as one of `type_`, or NULL if it is of another type.

    Each lambda inside another doubles the time that Sail takes to plan.
    """
    kind, inner = kind_of(type_), f"raw{level}"
    members = f"from_json({raw}, 'map<string,string>')"
    if kind == "string":
        return _as_text(raw)
    if kind == "boolean":
        return f"CASE {raw} WHEN 'btrue' THEN true WHEN 'bfalse' THEN false END"
    if kind in ("int", "bigint", "double"):
        form = f"^n{_WHOLE}$" if kind in INTEGERS else f"^[nx]|^s(?:{_NOT_FINITE})$"
        return f"CASE WHEN {matches(raw, form)} THEN TRY_CAST(substring({raw}, 2) AS {kind}) END"
    if isinstance(type_, T.ArrayType):
        read = _elements(f"from_json({raw}, 'array<string>')", type_.elementType, level)
    elif isinstance(type_, T.MapType) and type_.keyType == T.StringType():
        keys = f"transform(map_keys({members}), {inner} -> substring({inner}, 2))"
        values = _elements(f"map_values({members})", type_.valueType, level)
        read = f"map_from_arrays({keys}, {values})"
    elif isinstance(type_, T.StructType):
        fields = []
        for field in type_:
            member = f"try_element_at({inner}, {text('s' + field.name)})"
            own = _read(member, field.dataType, level + 1)
            if level == 1 and _is_simple(field) and field.dataType != T.StringType():
                # Of two equal keys, Spark takes the last whose value fits.
                first = _read(f"get_json_object({raw}, '$.s{field.name}')", field.dataType, level)
                own = f"coalesce({own}, CASE WHEN {member} IS NOT NULL THEN {first} END)"
            fields += [text(field.name).sql, own]
        read = bound(members, inner, f"named_struct({', '.join(fields)})")
    else:
        raise Unsupported(f"`from_json` to {name_of(type_)}", "Read it as a string, and cast that")
    return f"CASE WHEN startswith({raw}, {text(_opening(type_))}) THEN {read} END"


def _elements(raws: str, type_: T.DataType, level: int) -> str:
    """Reads an array's elements. One of another type is refused, as Spark may keep a part."""
    raw = f"raw{level}"
    read = _read(raw, type_, level + 1)
    if kind_of(type_) in _CONTAINERS:
        is_unfit = f"NOT startswith({raw}, {text(_opening(type_))})"
    else:
        is_unfit = "false" if kind_of(type_) == "string" else f"({read}) IS NULL"
    refused = refusal("`from_json` with an element of another type", "json")
    checked = f"CASE WHEN {raw} IS NOT NULL AND {is_unfit} THEN {refused} ELSE {raw} END"
    return f"transform(transform({raws}, {raw} -> {checked}), {raw} -> {read})"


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


def _opening(type_: T.DataType) -> str:
    return "[" if isinstance(type_, T.ArrayType) else "{"


def _replaced(sql: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({sql}, {text(pattern)}, {text(replacement)})"
