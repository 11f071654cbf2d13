"""Java's regular expressions and LIKE patterns, as regular expressions of Rust, which Sail uses.

In Rust `\\d`, `\\w`, `\\s` and `(?i)` take in every script, `.` matches a carriage return, `$` does
not match before a final line break, and `$1a` is the group `1a`. Sail's LIKE and ILIKE have
escapes and cases of their own.
"""

import re

from spec_metrics.engine.sail.sql.syntax import Mistake, Unsupported
from spec_metrics.engine.sail.sql.values import (
    Value,
    constant_integer,
    constant_text,
    converted,
    matches,
    number,
    refusal,
    text,
    typed,
)
from spec_metrics.errors import shown

_LINE_ENDS = r"\n\r\x{85}\x{2028}\x{2029}"
_CLASSES = {"d": "digit", "w": "word", "s": "space"}
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_CHARACTER = r"\\(?:[tnrf]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[^a-zA-Z0-9])"
_MEMBER = rf"(?:{_CHARACTER}|[^\\\[\]])"
_PIECE = re.compile(
    rf"(?P<named>\\[dwsDWS])|\[(?P<set>\^?+(?:\\[dwsDWS]|(?!&&){_MEMBER})+)\]"
    r"|(?P<same>\(\?:|\((?!\?)|[)|^]|(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??(?![*+{])|\\[Az])"
    rf"|(?P<any>\.)|(?P<end>\$(?=\)*(?:\||\Z)))|(?P<one>{_CHARACTER}|[^\\\[(*+?{{$])",
    re.DOTALL,
)
_IN_A_SET = re.compile(rf"(\\[dwsDWS])|({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)


def like(value: Value, pattern: Value, escape: str, ignores_case: bool) -> Value:
    lowered = "lower({})" if ignores_case else "{}"
    subject, pieces = lowered.format(converted(value, "string")), []
    if not isinstance(pattern.constant, str):
        own = lowered.format(converted(pattern, "string"))
        has_escape = f"contains({own}, {text(escape)}) OR contains({own}, {text(chr(92))})"
        refused = refusal("LIKE with an escape in a pattern from the rows", own)
        return typed(
            f"({subject} LIKE CASE WHEN {has_escape} THEN {refused} ELSE {own} END)", "boolean"
        )
    characters = iter(pattern.constant.lower() if ignores_case else pattern.constant)
    for character in characters:
        if character != escape:
            pieces.append({"%": ".*", "_": "."}.get(character) or _code(character))
        elif (escaped := next(characters, "")) in ("%", "_", escape):
            pieces.append(_code(escaped))
        else:
            raise Mistake(f"In LIKE, {shown(escape)} goes only before %, _ or itself.")
    return typed(matches(subject, rf"(?s)\A{''.join(pieces)}\z"), "boolean")


def rlike(value: Value, pattern: Value) -> Value:
    subject, java = converted(value, "string"), constant_text(pattern, "a regular expression")
    # Java's `$` does not match between the two characters of a Windows line end.
    usual, after_crlf = (_rust(java, rf"(?:{end})?\z") for end in (f"[{_LINE_ENDS}]", r"\r\n"))
    found = matches(subject, usual)
    if usual != after_crlf:
        is_crlf = f"endswith({subject}, {text(chr(13) + chr(10))})"
        found = f"CASE WHEN {is_crlf} THEN {matches(subject, after_crlf)} ELSE {found} END"
    return typed(found, "boolean")


def regexp_extract(value: Value, pattern: Value, group: Value | None = None) -> Value:
    subject, rust = _operands("regexp_extract", value, pattern, may_match_nothing=True)
    place = constant_integer(group or number("1"), "a group")
    if not 0 <= place <= _compiled(pattern).groups:
        raise Mistake(f"{shown(pattern.constant)} has no group {place}.")
    return typed(f"regexp_extract({subject}, {rust}, {place})", "string")


def regexp_replace(value: Value, pattern: Value, replacement: Value) -> Value:
    subject, rust = _operands("regexp_replace", value, pattern)
    java, n_groups = constant_text(replacement, "a replacement"), _compiled(pattern).groups
    if not re.fullmatch(rf"(?s)(?:\\.|\$[0-{min(n_groups, 9)}](?![0-9])|[^\\$])*", java):
        raise Unsupported(f"the replacement {shown(java)}")
    new = re.sub(
        r"(?s)\\(.)|\$(.)", lambda f: f"${{{f[2]}}}" if f[2] else f[1].replace("$", "$$"), java
    )
    # Sail takes a backslash before a digit for a group.
    return typed(
        f"regexp_replace({subject}, {rust}, {text(new.replace(chr(92), chr(92) + '${99}'))})",
        "string",
    )


def split(value: Value, pattern: Value) -> str:
    subject, rust = _operands("split", value, pattern)
    return f"split({subject}, {rust})"


def _operands(
    function: str, value: Value, pattern: Value, may_match_nothing: bool = False
) -> tuple[str, Value]:
    """Returns the text and the pattern for a function that shows where a match starts and ends."""
    subject, java = converted(value, "string").sql, constant_text(pattern, "a regular expression")
    rust = _rust(java, r"\z")
    # After a match of no characters, the two go on at different places.
    if not may_match_nothing and _compiled(pattern).search(""):
        raise Unsupported(f"`{function}` with {shown(java)}, which can match nothing", "Write +")
    if rust != _rust(java, ""):
        has_end = matches(subject, rf"[{_LINE_ENDS}]\z")
        refused = refusal(f"`{function}` with $ before a final line break", subject)
        subject = f"CASE WHEN {has_end} THEN {refused} ELSE {subject} END"
    return subject, text(rust)


def _compiled(pattern: Value) -> re.Pattern[str]:
    return re.compile(str(pattern.constant).replace(r"\z", r"\Z"))


def _rust(java: str, end: str) -> str:
    """`end` is what `$` becomes."""
    flags = re.match(r"(?:\(\?[is]+\))*", java)
    assert flags
    place, ignores_case, pieces, openings = flags.end(), "i" in flags[0], [], []
    try:
        _compiled(text(java))
        while place < len(java):
            if not (piece := _PIECE.match(java, place)):
                raise re.error("")
            place = piece.end()
            if piece[0].startswith("("):
                openings.append(piece.start())
            elif piece[0] == ")":
                group = _compiled(text(java[openings.pop() : place]))
                # The two leave different text in a group that is repeated and can match nothing.
                if java[place : place + 1] in ("*", "+", "{") and group.fullmatch(""):
                    raise re.error("")
            if piece["set"]:
                members = _members(piece["set"].removeprefix("^"), ignores_case)
                pieces.append(f"[{'^' * piece['set'].startswith('^')}{members}]")
            elif piece["named"] or piece["one"]:
                one = r"\]" if piece[0] == "]" else piece[0]
                pieces.append(f"[{_members(one, ignores_case)}]")
            elif piece["any"]:
                pieces.append("(?s:.)" if "s" in flags[0] else f"[^{_LINE_ENDS}]")
            else:
                pieces.append(end if piece["end"] else piece[0])
    except re.error:
        raise Unsupported(
            f"the regular expression {shown(java)}",
            r"Write it without look-arounds, back-references, \b and \p, with flags only as "
            "(?i) or (?s) at the start",
        ) from None
    return "".join(pieces)


def _members(java: str, ignores_case: bool) -> str:
    """The inside of a set. Java ignores the case of ASCII letters only."""
    members = []
    for named, first, last in (m.groups(m[0]) for m in _IN_A_SET.finditer(java)):
        if re.fullmatch(r"\\[dwsDWS]", named):
            members.append(f"[:{'^' * named[1].isupper()}{_CLASSES[named[1].lower()]}:]")
            continue
        low, high = _character(first), _character(last)
        members.append(f"{_code(low)}-{_code(high)}")
        letters = (chr(code) for code in range(ord(low), min(ord(high) + 1, 128)))
        members += [letter.swapcase() for letter in letters if ignores_case and letter.isalpha()]
    return "".join(members)


def _character(java: str) -> str:
    if len(java) > 2:
        return chr(int(java[2:], 16))
    return _CONTROLS.get(java[1], java[1]) if len(java) == 2 else java


def _code(character: str) -> str:
    return character if character.isalnum() else rf"\x{{{ord(character):x}}}"
