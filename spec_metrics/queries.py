"""What a user's `query` or `where` says, read from its tokens.

Tokens can be had of any SQL that Spark takes, and a syntax tree only of most.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, dropwhile, pairwise, takewhile
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from spec_metrics.errors import shown
from spec_metrics.formatting import folded

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token

EQUALITIES = ("=", "==", "!=", "<>", "<=>")
COMPARISONS = (*EQUALITIES, "<", "<=", ">", ">=")
_CONSTANTS = {"true", "false", "null"}
_JSON_READERS = ("get_json_object", "from_json", "json_tuple")
_FOR_NULL = {"isnan": "isnull", "nanvl": "coalesce"}


def words_of(query: str) -> list[str]:
    """Splits a query into words, without comments and spacing. Stored fingerprints rest on this."""
    spans = dict.fromkeys((token.start, token.end + 1) for token in _tokens(query, joins=False))
    word = re.compile(r"""[rR]?'.*'|".*"|`.*`|\w+|\S""", re.DOTALL)
    return [each for start, end in spans for each in word.findall(query, start, end)]


def statement_of(query: str) -> str:
    """Returns the query as it was typed, up to its last word."""
    return query[: _tokens(query)[-1].end + 1]


def names_in(sql: str | None) -> set[str]:
    """Every word that may name a column, folded."""
    return set(map(_name, _tokens(sql))) - {"", *_CONSTANTS}


def before_renaming(query: str | None, names: list[str]) -> list[str]:
    """`names`, and the columns that the query only renames to them."""
    tokens, wanted = _tokens(query), set(map(folded, names))
    runs = zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False)
    return names + [
        _name(old)
        for before, old, word, new in runs
        if _word(before) in ("select", ",", ".") and _word(word) == "as" and _name(new) in wanted
    ]


def parsed_as_json(query: str | None) -> set[str]:
    """The columns that the query takes to be JSON text, folded."""
    tokens = _tokens(query)
    return {
        _name(argument)
        for function, argument, after in zip(tokens, tokens[2:], tokens[3:], strict=False)
        if _word(function) in _JSON_READERS and _word(after) == ","
    }


def compared_with_numbers(sql: str) -> set[str]:
    """The columns in the likes of `cost > 0`, `0 < cost` and `cost IN (1, 2)`, folded."""
    tokens = _tokens(sql)
    names = {
        name
        for name, operands in _comparisons(tokens, (*COMPARISONS, "in", "between"))
        if any(map(_is_number, list(dropwhile(_opens_a_number, operands))[:1]))
    }
    return names | {
        _name(column)
        for number, operator, column in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if _is_number(number) and _word(operator) in COMPARISONS
    }


def equated_texts(sql: str) -> dict[str, set[str]]:
    """Maps each column, folded, to the texts that follow it after `=`, `<>` or `IN`."""
    texts: dict[str, set[str]] = defaultdict(set)
    for name, operands in _comparisons(_tokens(sql), (*EQUALITIES, "in")):
        listed = takewhile(lambda token: _is_text(token) or _word(token) in ("(", ","), operands)
        texts[name] |= {token.text for token in listed if _is_text(token)}
    return dict(texts)


def with_null_as_nan(sql: str) -> str:
    """`isnan` and `nanvl` take NULL for NaN, which is what the NaN of an input becomes."""
    tokens, insertions = _tokens(sql), []
    for place, (function, opening) in enumerate(pairwise(tokens)):
        if (outer := _FOR_NULL.get(_word(function))) and _word(opening) == "(":
            rest = tokens[place + 2 :]
            depths = accumulate((_word(t) == "(") - (_word(t) == ")") for t in rest)
            ends = (t for t, n in zip(rest, depths, strict=True) if n < (_word(t) == ","))
            if end := next(ends, None):
                insertions += [(function.start, function.end + 1, f"{outer}(nanvl")]
                insertions += [(end.start, end.start, ", NULL)")]
    for start, stop, text in sorted(insertions, reverse=True):
        sql = sql[:start] + text + sql[stop:]
    return sql


def _comparisons(
    tokens: list[Token], operators: tuple[str, ...]
) -> Iterator[tuple[str, list[Token]]]:
    """Each name before one of `operators`, with the tokens after that."""
    tokens = [token for token in tokens if _word(token) != "not"]
    for place, (column, operator) in enumerate(pairwise(tokens)):
        if _word(operator) in operators:
            yield _name(column), tokens[place + 2 :]


@lru_cache(maxsize=32)
def _tokens(sql: str | None, joins: bool = True) -> list[Token]:
    """Empty if a quote is left open. The engine then names the place."""
    if not sql:
        return []
    # A job without SQL is spared a tenth of a second.
    from spec_metrics.sql_tokens import TokenError, joined_texts, tokenized

    try:
        return joined_texts(sql, tokenized(sql)) if joins else tokenized(sql)
    except TokenError:
        return []


def _is_text(token: Token) -> bool:
    return token.token_type.name == "STRING"


def _is_number(token: Token) -> bool:
    return token.token_type.name == "NUMBER"


def _opens_a_number(token: Token) -> bool:
    return _word(token) in ("(", "+", "-", ".")


def _word(token: Token) -> str:
    """A keyword, a symbol or a bare name, in lower case. Empty for anything in quotes."""
    return "" if token.token_type.name in ("STRING", "IDENTIFIER") else token.text.lower()


def _name(token: Token) -> str:
    is_name = token.token_type.name in ("IDENTIFIER", "VAR") or _word(token).isidentifier()
    return folded(token.text) if is_name else ""


def _one_select(query: str) -> str:
    words = [word.lower() for word in words_of(query)]
    depths = list(accumulate((word == "(") - (word == ")") for word in words))
    if not words:
        fault = "is empty, or has a quote or a comment that is not closed"
    elif next((word for word in words if word != "("), "") not in ("select", "with"):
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
