"""SQL text to sqlglot's tree, with nothing in it but the syntax that the local engine runs."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import Token, TokenType

from spec_metrics.engine.kinds import USE_SPARK
from spec_metrics.errors import SetupError, shown
from spec_metrics.queries import COMPARISONS
from spec_metrics.sql_tokens import joined_texts, tokenized


class Mistake(Exception):
    """SQL that Spark would not run either, as a sentence."""


class Unsupported(Exception):
    """SQL for which Sail is not known to give Spark's answer."""

    def __init__(self, what: str, instead: str = "") -> None:
        self.what, self.instead = what, instead


_ORDERINGS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_PREDICATES = (*_ORDERINGS, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.RegexpLike)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.DPipe)
_LEAVES = (exp.Null, exp.Boolean, exp.Var, exp.CurrentDate, exp.CurrentTimestamp)
_WRAPPERS = (exp.Paren, exp.Not, exp.Neg, exp.Any, exp.All, exp.From, exp.Where, exp.Having)
# Each kind of node that may occur, with the parts that it may have.
_PARTS: dict[type[exp.Expr], str] = {
    **dict.fromkeys((*_LEAVES, *_WRAPPERS, exp.DataTypeParam), "this"),
    **dict.fromkeys((*_PREDICATES, *_ARITHMETIC), "this expression safe"),
    **dict.fromkeys((exp.And, exp.Or, exp.Dot, exp.Escape, exp.Extract), "this expression"),
    **dict.fromkeys((exp.Like, exp.ILike), "this expression negate"),
    **dict.fromkeys((exp.Anonymous, exp.Lambda, exp.Bracket, exp.Aliases), "this expressions"),
    **dict.fromkeys((exp.Tuple, exp.Distinct, exp.Order, exp.With), "expressions"),
    **dict.fromkeys((exp.Cast, exp.TryCast), "this to safe"),
    **dict.fromkeys((exp.Alias, exp.Table, exp.Subquery, exp.CTE), "this alias"),
    exp.Literal: "this is_string",
    exp.Identifier: "this quoted",
    exp.Column: "this table db catalog",
    exp.DataType: "this expressions nested",
    exp.ColumnDef: "this kind",
    exp.Interval: "this unit",
    exp.In: "this expressions query",
    exp.Between: "this low high",
    exp.Case: "this ifs default",
    exp.If: "this true",
    exp.Window: "this partition_by order over",
    exp.Ordered: "this desc nulls_first",
    exp.Star: "except_",
    exp.Select: "expressions distinct with_ from_ joins laterals where group having order limit",
    exp.Union: "this expression distinct with_",
    exp.TableAlias: "this columns",
    exp.Join: "this side kind on using",
    exp.Lateral: "this view outer alias",
    exp.Group: "expressions all",
    exp.Limit: "expression",
}
_INSTEAD: dict[type[exp.Expr], str] = {
    exp.Qualify: "Put the window function in a subquery, and filter that",
    exp.Pivot: "Write `stack` for UNPIVOT, or `max(CASE ...)` and GROUP BY for PIVOT",
    exp.Exists: "Write `IN (SELECT ...)` or a join",
    exp.Except: "Write LEFT ANTI JOIN",
    exp.Intersect: "Write LEFT SEMI JOIN",
}


class _Parser(SparkParser):
    """Every call stays a name and its arguments. sqlglot would turn some into other functions."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    EXTRACT_FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: SparkParser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST", "EXTRACT")
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: SparkParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("CASE", "ANY")
    }
    # sqlglot drops a plus sign, with which Spark turns text into a number.
    UNARY_PARSERS: ClassVar[dict[TokenType, Any]] = SparkParser.UNARY_PARSERS | {
        TokenType.PLUS: lambda self: exp.Anonymous(
            this="positive", expressions=[self._parse_unary()]
        )
    }
    # In Spark, `||` binds as tightly as `+`.
    TERM: ClassVar[dict[TokenType, Any]] = SparkParser.TERM | {TokenType.DPIPE: exp.DPipe}
    STRICT_CAST = True
    ADD_JOIN_ON_TRUE = False


def _parser() -> _Parser:
    try:
        return _Parser(dialect="spark")
    except TypeError:
        raise SetupError(
            "The local engine cannot read SQL while sqlglotc is installed, as its compiled parser "
            f"cannot be extended. Run `pip uninstall sqlglotc`, or {USE_SPARK}."
        ) from None


def parsed(sql: str, columns: Collection[str] = ()) -> exp.Expr:
    """`columns` are in lower case, and may be words that sqlglot reserves, such as `group`."""
    try:
        tokens = joined_texts(sql, tokenized(sql))
        _unreserve(tokens, columns)
        tree, *others = _parser().parse(tokens, sql)
    except TokenError:
        raise Mistake("A quote or a comment is not closed.") from None
    except ParseError as error:
        fault = error.errors[0] if error.errors else {"line": 1, "highlight": sql}
        raise Unsupported(
            f"the syntax at {shown(fault['highlight'], 40)} in line {fault['line']}",
            "Correct it",
        ) from None
    if tree is None or others:
        raise Mistake("It is not one expression.")
    for node in tree.walk():
        _refuse_unlisted(node)
    return tree


def parsed_type(text: str) -> exp.DataType:
    """Parses a schema such as `array<int>`, or a list of fields such as `a int, b string`."""
    is_type = text.partition("<")[0].strip().lower() in ("array", "map", "struct")
    return parsed(f"CAST(NULL AS {text if is_type else f'struct<{text}>'})").args["to"]


def written(node: exp.Expr) -> str:
    return shown(node.sql("spark", comments=False, normalize_functions=False).strip())


def _unreserve(tokens: list[Token], columns: Collection[str]) -> None:
    kept = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.NUMBER, TokenType.END, TokenType.NULL)
    for token, after in pairwise(tokens):
        is_operand = after.text.lower() in (*COMPARISONS, ",", ")", "in", "is", "like", "between")
        if is_operand and token.text.lower() in columns and token.token_type not in kept:
            is_reserved = token.token_type not in _Parser.ID_VAR_TOKENS
            token.token_type = TokenType.VAR if is_reserved else token.token_type


def _refuse_unlisted(node: exp.Expr) -> None:
    if type(node) not in _PARTS:
        raise Unsupported(written(node), _INSTEAD.get(type(node), ""))
    for name, part in node.args.items():
        if part and name not in _PARTS[type(node)].split():
            first = part[0] if isinstance(part, list) else part
            if isinstance(first, exp.Identifier) or not isinstance(first, exp.Expr):
                first = node
            raise Unsupported(written(first), _INSTEAD.get(type(first), ""))
    # sqlglot and Spark group the likes of `a = b IS NULL` differently.
    if isinstance(node, _PREDICATES):
        operands = (node.args.get(name) for name in ("this", "expression", "low", "high"))
        if any(isinstance(operand, (*_PREDICATES, exp.Not, exp.Escape)) for operand in operands):
            raise Unsupported(written(node), "Put brackets around the inner comparison")
