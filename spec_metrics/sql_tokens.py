"""sqlglot's tokens of Spark SQL, with texts read as Spark 4 reads them."""

import re
from typing import ClassVar

from sqlglot.dialects.spark import Spark
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

__all__ = ["TokenError", "joined_texts", "tokenized"]

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)", re.DOTALL)
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}
# These stay escaped, for LIKE.
_ESCAPED |= {"%": r"\%", "_": r"\_"}


class _Tokenizer(Spark.Tokenizer):
    # A condition may start with a column called `show` or `fetch`.
    COMMANDS: ClassVar[set[TokenType]] = set()


def tokenized(sql: str) -> list[Token]:
    """Returns the tokens, without hints and a closing semicolon."""
    tokens = [t for t in _Tokenizer("spark").tokenize(sql) if t.token_type != TokenType.HINT]
    return tokens[:-1] if tokens and tokens[-1].token_type == TokenType.SEMICOLON else tokens


def joined_texts(sql: str, tokens: list[Token]) -> list[Token]:
    """Texts in a row become one. Unlike sqlglot, Spark reads 'O''Brien' as O'Brien."""
    joined: list[Token] = []
    for token in tokens:
        if token.token_type not in (TokenType.STRING, TokenType.RAW_STRING):
            joined.append(token)
            continue
        start, opening, rest = token.start, sql[token.start], sql[token.start + 1 : token.end]
        is_raw = token.token_type == TokenType.RAW_STRING
        text = rest[1:] if is_raw else _unescaped(rest)
        if joined and joined[-1].token_type == TokenType.STRING:
            before = joined.pop()
            is_doubled = sql[start - 1] == opening and sql[before.start] not in "rR"
            start, text = before.start, before.text + opening * is_doubled + text
        joined.append(Token(TokenType.STRING, text, token.line, token.col, start, token.end))
    return joined


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) == 1:
            return _ESCAPED.get(code, code)
        return chr(int(code, 8) if code.isdecimal() else min(int(code[1:], 16), 0x10FFFF))

    # An emoji may be written as two halves.
    halves = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")
