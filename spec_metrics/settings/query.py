"""A user's SELECT, as far as it can be understood without Spark."""

import re
from itertools import accumulate
from typing import Annotated

from pydantic import AfterValidator

from spec_metrics.errors import shown
from spec_metrics.settings.fields import folded

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_TEXT = r"""\b[rR]'[^']*'|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NAME = r"`(?:[^`]|``)*`|[^\W\d]\w*"
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_TEXT}|(?P<name>{_NAME})|\w+|\S", re.DOTALL)
_FRACTION = r"(?<![\w.])\d*\.\d+(?![\w.])"
_COMPARED_FRACTION = re.compile(
    rf"(?:[<>=]|\b(?i:between|and)\b)[\s+-]*{_FRACTION}|{_FRACTION}(?=\s*[<>=!])"
    rf"|(?P<other>{_COMMENT}|{_TEXT}|{_NAME})",
    re.DOTALL,
)
_CONSTANTS = {"true", "false", "null"}


def tokens_of(query: str) -> list[str]:
    """Without comments, spacing and a closing semicolon, which do not change what it means."""
    return [token[0] for token in _tokens(query)]


def statement_of(query: str) -> str:
    """As it was typed, up to its last word."""
    return query[: _tokens(query)[-1].end()]


def names_in(query: str | None) -> set[str]:
    """Every word that may name a column, folded."""
    return {_name(token) for token in _tokens(query or "") if token["name"]} - _CONSTANTS


def before_renaming(query: str | None, names: list[str]) -> list[str]:
    """`names`, and the columns that the query only renames to them."""
    tokens, wanted = _tokens(query or ""), set(map(folded, names))
    runs = zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False)
    return names + [
        _name(old)
        for before, old, word, new in runs
        if before[0].lower() in ("select", ",", ".")
        and word[0].lower() == "as"
        and _name(new) in wanted
    ]


def parsed_as_json(query: str | None) -> set[str]:
    """The columns that the query takes to be JSON text, folded."""
    tokens = _tokens(query or "")
    return {
        _name(argument)
        for function, argument, after in zip(tokens, tokens[2:], tokens[3:], strict=False)
        if function[0].lower() in ("get_json_object", "from_json", "json_tuple") and after[0] == ","
    }


def _tokens(query: str) -> list[re.Match[str]]:
    tokens = [token for token in _TOKEN.finditer(query) if not token["comment"]]
    return tokens[:-1] if tokens and tokens[-1][0] == ";" else tokens


def _name(token: re.Match[str]) -> str:
    return folded(token[0][1:-1].replace("``", "`") if token[0].startswith("`") else token[0])


def _one_select(query: str) -> str:
    words = [token.lower() for token in tokens_of(query)]
    depths = list(accumulate((word == "(") - (word == ")") for word in words))
    if next((word for word in words if word != "("), "") not in ("select", "with"):
        fault = "is not a SELECT"
    elif ";" in words:
        fault = "has more than one statement"
    elif min(depths) < 0 or depths[-1]:
        fault = "has a bracket without its partner"
    elif "input" not in names_in(query):
        fault = "does not read `input`"
    else:
        return query
    raise ValueError(
        f"{shown(query, 200)} {fault}. Write one SELECT that calls the table `input`, such as "
        "SELECT *, data.item AS id FROM input."
    )


Query = Annotated[str, AfterValidator(_one_select)]


def with_compared_doubles(sql: str) -> str:
    """`x > 0.3` as `x > 0.3D`, which is a double and not a decimal."""
    return _COMPARED_FRACTION.sub(lambda found: found["other"] or f"{found[0]}D", sql)
