"""An expression of sqlglot's tree as a value, given what its names stand for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain

from pyspark.sql import types as T
from sqlglot import exp

from spec_metrics.engine.sail.sql import json_text, operators, patterns, times
from spec_metrics.engine.sail.sql.aggregates import AGGREGATES, OF_WINDOWS, aggregates
from spec_metrics.engine.sail.sql.functions import (
    FUNCTIONS,
    INSTEAD,
    SYNONYMS,
    called,
    element_at,
    element_type,
)
from spec_metrics.engine.sail.sql.syntax import Mistake, Unsupported, parsed_type, written
from spec_metrics.engine.sail.sql.values import (
    NULL,
    TYPES,
    Value,
    cast,
    comparable,
    constant_text,
    converted,
    number,
    text,
    typed,
    unified,
)
from spec_metrics.errors import shown, suggestion

WITH_LAMBDAS = ("exists", "forall", "filter", "transform", "aggregate")
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%", "intdiv": "DIV"}
_COMPARISONS = {"eq": "=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">=", "nullsafeeq": "<=>"}
_OPPOSITES = {"neq": "=", "nullsafeneq": "<=>"}
_TYPE_NAMES = {"text": "string", "varchar": "string", "char": "string"}
_TYPE_NAMES |= {"timestampntz": "timestamp_ntz"}
_TYPE_NAMES |= dict.fromkeys(("timestamptz", "timestampltz"), "timestamp")
# Only these hide the order in which rows were collected, which neither engine promises.
_BLIND_TO_ORDER = ("sort_array", "size", "array_contains", "array_min", "array_max")


@dataclass(frozen=True)
class Named:
    """A column. One that `USING` has merged away can be had only by its table's name."""

    name: str
    value: Value
    table: str = ""
    is_hidden: bool = False


@dataclass(frozen=True)
class Scope:
    """A name is one of `variables`, or else of `columns`, or else of the SELECT's `aliases`."""

    columns: list[Named]
    # Gives a query of one column as SQL in brackets, with that column's type.
    subquery: Callable[[exp.Expr], Value]
    # Of the queries around this one, in lower case.
    names_outside: frozenset[str]
    aliases: list[Named] = field(default_factory=list)
    variables: Mapping[str, Value] = field(default_factory=dict)
    depth: int = 0

    def condition(self, node: exp.Expr) -> str:
        if (value := self.value(node)).kind not in ("boolean", "void"):
            raise Mistake(f"{written(node)} is of type {value.kind}, and not true or false.")
        return cast(value, "boolean").sql

    def value(self, node: exp.Expr) -> Value:
        of = self.value
        match node:
            case exp.Paren():
                return of(node.this)
            case exp.Null():
                return NULL
            case exp.Boolean():
                return typed(str(node.this).lower(), "boolean")
            case exp.Literal():
                return text(node.this) if node.is_string else number(node.this)
            case exp.Neg(this=exp.Literal(is_string=False)):
                return number(f"-{node.this.this}")
            case exp.Neg():
                return operators.negated(of(node.this))
            case exp.Column() | exp.Identifier() | exp.Dot():
                return self._named(node)
            case exp.Bracket(expressions=[key]):
                if (whole := of(node.this)).kind == "struct":
                    return _part(whole, constant_text(of(key), "a field's name"))
                return element_at("", whole, of(key))
            case exp.Cast():
                return cast(of(node.this), type_of(node.to), isinstance(node, exp.TryCast))
            case exp.Add(expression=exp.Interval()) | exp.Sub(expression=exp.Interval()):
                amount, unit = node.expression.name, node.expression.text("unit")
                if re.fullmatch(r"-?[0-9]{1,6}", amount):
                    sign = 1 if isinstance(node, exp.Add) else -1
                    return times.shifted(of(node.this), sign * int(amount), unit)
            case exp.DPipe():
                return FUNCTIONS["concat"](*map(of, node.flatten()))
            case exp.And() | exp.Or():
                return operators.joined(node.key.upper(), list(map(of, node.flatten())))
            case exp.Not():
                return _not(of(node.this))
            case exp.Case():
                whens = [of(each.this) for each in node.args["ifs"]]
                if node.this:
                    whens = [operators.compared("=", of(node.this), when) for when in whens]
                results = [each.args["true"] for each in node.args["ifs"]]
                default = node.args.get("default") or exp.Null()
                return operators.case(whens, list(map(of, [*results, default])))
            case exp.Subquery():
                return self.subquery(node)
            case exp.Extract():
                return FUNCTIONS["date_part"](text(node.name), of(node.expression))
            case exp.CurrentDate(this=None):
                return FUNCTIONS["current_date"]()
            case exp.CurrentTimestamp(this=None):
                return FUNCTIONS["current_timestamp"]()
            case exp.Anonymous():
                return self._call(node)
            case exp.Window(this=exp.Anonymous()):
                return self._call(node.this, self._over(node))
            case _ if node.key in _ARITHMETIC:
                operator = _ARITHMETIC[node.key]
                return operators.arithmetic(operator, of(node.this), of(node.expression))
        return self._predicate(node)

    def ordering(self, order: exp.Expr) -> str:
        return ", ".join(
            f"{comparable(self.value(each.this))} {'DESC' if each.args.get('desc') else 'ASC'} "
            f"NULLS {'FIRST' if each.args['nulls_first'] else 'LAST'}"
            for each in order.expressions
        )

    def _predicate(self, node: exp.Expr) -> Value:
        of = self.value
        match node:
            case exp.Is(expression=exp.Null()):
                return FUNCTIONS["isnull"](of(node.this))
            case exp.Is(expression=exp.Boolean()):
                value = converted(of(node.this), "boolean")
                return operators.compared("<=>", value, of(node.expression))
            case exp.Between():
                value, low, high = (of(node.args[part]) for part in ("this", "low", "high"))
                sides = operators.compared(">=", value, low), operators.compared("<=", value, high)
                return operators.joined("AND", sides)
            case exp.In(this=exp.Tuple(), expressions=[_, *_]):
                return operators.joined("OR", [self._same(node.this, e) for e in node.expressions])
            case exp.In(expressions=[_, *_]):
                return operators.is_in(of(node.this), list(map(of, node.expressions)))
            case exp.In() if query := node.args.get("query"):
                _refuse_unless_a_filter(node)
                rows = self.subquery(query)
                value, member = map(comparable, unified([of(node.this), Value("one", rows.type)]))
                return typed(
                    f"({value} IN (SELECT {member} FROM {rows} AS listed(one)))", "boolean"
                )
            case exp.RegexpLike():
                return patterns.rlike(of(node.this), of(node.expression))
            case exp.Like() | exp.ILike():
                return self._like(node, "\\")
            case exp.Escape(this=exp.Like() | exp.ILike()) if len(node.expression.name) == 1:
                return self._like(node.this, node.expression.name)
            case _ if node.key in _COMPARISONS:
                return operators.compared(
                    _COMPARISONS[node.key], of(node.this), of(node.expression)
                )
            case _ if node.key in _OPPOSITES:
                return _not(
                    operators.compared(_OPPOSITES[node.key], of(node.this), of(node.expression))
                )
        raise Unsupported(written(node))

    def _same(self, row: exp.Expr, other: exp.Expr) -> Value:
        if not isinstance(other, exp.Tuple) or len(other.expressions) != len(row.expressions):
            raise Mistake(f"{written(other)} does not fit {written(row)}.")
        pairs = zip(*(map(self.value, each.expressions) for each in (row, other)), strict=True)
        return operators.joined("AND", [operators.compared("<=>", *pair) for pair in pairs])

    def _like(self, node: exp.Expr, escape: str) -> Value:
        value, choices, matches = self.value(node.this), [node.expression], []
        if isinstance(node.expression, exp.Any | exp.All):
            choices = node.expression.this.expressions or [node.expression.this]
        for choice in choices:
            found = patterns.like(value, self.value(choice), escape, node.key == "ilike")
            matches.append(_not(found) if node.args.get("negate") else found)
        return operators.joined("OR" if isinstance(node.expression, exp.Any) else "AND", matches)

    def _named(self, node: exp.Expr) -> Value:
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return _part(self.value(node.this), node.expression.name)
        parts = node.parts if isinstance(node, exp.Column) else [node]
        if not all(isinstance(part, exp.Identifier) for part in parts):
            raise Unsupported(written(node))
        first, *rest = (part.name for part in parts)
        if first.lower() in self.variables:
            value = self.variables[first.lower()]
        else:
            found = [
                c for c in self.columns if rest and _is(c.table, first) and _is(c.name, rest[0])
            ]
            rest = rest[1:] if found else rest
            for columns in (self.columns, self.aliases):
                found = found or [c for c in columns if _is(c.name, first) and not c.is_hidden]
            value = self._only(found, node, parts[0].meta.get("line", 1))
        for name in rest:
            value = _part(value, name)
        return value

    def _only(self, found: list[Named], node: exp.Expr, line: int) -> Value:
        name = (
            ".".join(part.name for part in node.parts)
            if isinstance(node, exp.Column)
            else node.name
        )
        if not found:
            nearest = suggestion(name, (column.name for column in self.columns))
            if name.rpartition(".")[2].lower() in self.names_outside:
                raise Unsupported(f"a subquery that uses the outer {shown(name)}", "Write a join")
            raise Mistake(f"There is no column {shown(name)}, in line {line}.{nearest}")
        if len({column.value.sql for column in found}) > 1:
            raise Mistake(f"{shown(name)}, in line {line}, fits {len(found)} columns.")
        return found[0].value

    def _call(self, node: exp.Anonymous, over: str = "") -> Value:
        name, arguments = name_called(node), node.expressions
        with naming(node):
            if name == "count" and [type(each) for each in arguments] == [exp.Star]:
                arguments = [exp.Literal.number(1)]
            elif [type(each) for each in arguments] == [exp.Distinct]:
                name, arguments = f"{name} distinct", arguments[0].expressions
            if name in ("date_add", "datediff") and arguments[2:]:
                raise Unsupported("a unit", "Count days, or write `+ INTERVAL` or `unix_seconds`")
            if name in AGGREGATES:
                if name in OF_WINDOWS and "ORDER BY" not in over:
                    raise Unsupported("no ORDER BY in its window")
                if name.startswith("collect") and name_called(node.parent) not in _BLIND_TO_ORDER:
                    raise Unsupported("rows in any order", "Put it inside `sort_array`")
                return called(aggregates(over)[name], list(map(self.value, arguments)))
            if name in WITH_LAMBDAS and not over:
                return self._with_lambda(name, arguments)
            if name == "from_json" and len(arguments) == 2 and not over:
                document, schema = map(self.value, arguments)
                return json_text.from_json(
                    document, type_of(parsed_type(constant_text(schema, "a schema")))
                )
            if name == "struct" and not over:
                pairs = ((_field_name(each), self.value(each.unalias())) for each in arguments)
                return FUNCTIONS["named_struct"](*chain.from_iterable(pairs))
            if name in FUNCTIONS and not over:
                return called(FUNCTIONS[name], list(map(self.value, arguments)))
        raise Unsupported(f"the function `{name}`", INSTEAD.get(name, ""))

    def _with_lambda(self, name: str, arguments: list[exp.Expr]) -> Value:
        is_folding = name == "aggregate"
        if len(arguments) != 2 + is_folding or not isinstance(
            function := arguments[-1], exp.Lambda
        ):
            raise Unsupported("these arguments")
        array, *start = map(self.value, arguments[:-1])
        types = [*(value.type for value in start), element_type(array)]
        if name in ("transform", "filter") and len(function.expressions) == 2:
            types.append(T.IntegerType())
        if len(types) != len(function.expressions):
            raise Unsupported("these arguments")
        own = [Value(f"v{self.depth}_{place}", type_) for place, type_ in enumerate(types)]
        variables = {p.name.lower(): v for p, v in zip(function.expressions, own, strict=True)}
        inner = replace(self, variables={**self.variables, **variables}, depth=self.depth + 1)
        body = inner.value(function.this)
        if is_folding and body.type != start[0].type:
            raise Unsupported(
                f"a start of type {start[0].kind} and steps of {body.kind}", "Cast them alike"
            )
        if name not in ("transform", "aggregate"):
            body = converted(body, "boolean")
        results = {"transform": T.ArrayType(body.type), "filter": array.type}
        operands = ", ".join(map(str, (array, *start)))
        sql = f"{name}({operands}, ({', '.join(map(str, own))}) -> {body})"
        return Value(sql, results.get(name, body.type))

    def _over(self, window: exp.Window) -> str:
        keys = [comparable(self.value(key)).sql for key in window.args.get("partition_by") or ()]
        clauses = [f"PARTITION BY {', '.join(keys)}"] if keys else []
        if order := window.args.get("order"):
            clauses.append(f"ORDER BY {self.ordering(order)}")
        return f" OVER ({' '.join(clauses)})"


def name_called(node: exp.Expr | None) -> str:
    """The usual name of the function that `node` calls. Empty if it is no call."""
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    return SYNONYMS.get(name, name)


@contextmanager
def naming(call: exp.Expr) -> Iterator[None]:
    """Puts the innermost function's name in a refusal that names none."""
    try:
        yield
    except Unsupported as error:
        if "`" in error.what:
            raise
        raise Unsupported(f"`{call.name.lower()}` with {error.what}", error.instead) from None


def type_of(node: exp.DataType) -> T.DataType:
    name, parts = node.this.name.lower(), node.expressions
    if name == "decimal" and all(part.name.isdecimal() for part in parts[:2]):
        return T.DecimalType(*(int(part.name) for part in parts[:2]))
    if (name, len(parts)) == ("array", 1):
        return T.ArrayType(type_of(parts[0]))
    if (name, len(parts)) == ("map", 2):
        return T.MapType(type_of(parts[0]), type_of(parts[1]))
    if name == "struct" and parts and all(isinstance(part, exp.ColumnDef) for part in parts):
        return T.StructType([T.StructField(part.name, type_of(part.kind)) for part in parts])
    if (name := _TYPE_NAMES.get(name, name)) in TYPES:
        return TYPES[name]
    raise Unsupported(f"the type {written(node)}")


def _part(whole: Value, name: str) -> Value:
    """`whole.name`."""
    if isinstance(whole.type, T.ArrayType) and isinstance(whole.type.elementType, T.StructType):
        each = _part(Value("each", whole.type.elementType), name)
        return Value(f"transform({whole}, each -> {each})", T.ArrayType(each.type))
    if isinstance(whole.type, T.MapType):
        return element_at("", whole, text(name))
    names = whole.type.names if isinstance(whole.type, T.StructType) else []
    if len(found := [own for own in names if _is(own, name)]) != 1:
        type_ = whole.type.simpleString()[:200]
        raise Mistake(
            f"A value of type {type_} has no field {shown(name)}.{suggestion(name, names)}"
        )
    return operators.field_of(whole, found[0])


def _refuse_unless_a_filter(node: exp.Expr) -> None:
    """Elsewhere, Sail gives false for the NULL of `IN (SELECT ...)`."""
    outer = node.parent.parent if isinstance(node.parent, exp.Not) else node.parent
    while isinstance(outer, exp.And | exp.Paren):
        outer = outer.parent
    if not isinstance(outer, exp.Where):
        raise Unsupported("`IN (SELECT ...)` other than in WHERE, beside AND", "Write a LEFT JOIN")


def _field_name(node: exp.Expr) -> Value:
    if not isinstance(node, exp.Alias | exp.Column):
        raise Unsupported("a field that has no name", "Name it with AS")
    return text(node.output_name)


def _not(condition: Value) -> Value:
    return typed(f"(NOT {converted(condition, 'boolean')})", "boolean")


def _is(name: str, other: str) -> bool:
    return name.lower() == other.lower()
