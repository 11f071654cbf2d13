"""A SELECT of sqlglot's tree as SQL for Sail, in which every column has a name of its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from pyspark.sql import types as T
from sqlglot import exp

from spec_metrics.engine.sail.sql.aggregates import AGGREGATES
from spec_metrics.engine.sail.sql.functions import FUNCTIONS, element_type
from spec_metrics.engine.sail.sql.json_text import json_tuple
from spec_metrics.engine.sail.sql.operators import compared, field_of, joined
from spec_metrics.engine.sail.sql.scope import Named, Scope, name_called, naming
from spec_metrics.engine.sail.sql.syntax import Mistake, Unsupported, written
from spec_metrics.engine.sail.sql.values import (
    LAMBDA,
    NULL,
    Value,
    comparable,
    constant_integer,
    unified,
)
from spec_metrics.errors import shown

_EXPLODES = ("explode", "explode_outer", "posexplode", "posexplode_outer")
GENERATORS = (*_EXPLODES, "inline", "stack", "json_tuple")


@dataclass(frozen=True)
class Relation:
    """`sql` can follow FROM."""

    sql: str
    columns: list[Named]


@dataclass(frozen=True)
class Queries:
    """`tables` are those that a query may read, by their names in lower case."""

    tables: Mapping[str, Relation]
    names_outside: frozenset[str] = frozenset()
    numbers: Iterator[int] = field(default_factory=count)

    def relation(self, node: exp.Expr) -> Relation:
        if with_ := node.args.get("with_"):
            node.set("with_", None)
            inner = self
            for table in with_.expressions:
                own = {table.alias.lower(): inner._aliased(inner.relation(table.this), table)}
                inner = replace(inner, tables={**inner.tables, **own})
            found = inner.relation(node)
            node.set("with_", with_)
            return found
        match node:
            case exp.Table() if node.name.lower() in self.tables:
                return self._aliased(self.tables[node.name.lower()], node)
            case exp.Table():
                raise Unsupported(f"the table {written(node)}, as it has no catalog")
            case exp.Subquery():
                return self._aliased(self.relation(node.this), node)
            case exp.Union():
                return self._union(node)
            case exp.Select():
                return self._select(node)
        raise Unsupported(written(node))

    def scope(self, columns: list[Named]) -> Scope:
        def subquery(node: exp.Expr) -> Value:
            names = self.names_outside | {column.name.lower() for column in columns}
            rows = replace(self, names_outside=names).relation(node)
            if len(rows.columns) != 1:
                raise Mistake(f"{written(node)} has more than one column.")
            return Value(f"(SELECT * FROM {rows.sql})", rows.columns[0].value.type)

        return Scope(columns, subquery, self.names_outside)

    def filter(self, columns: list[Named], node: exp.Expr) -> str:
        sql = self.scope(columns).condition(node)
        if LAMBDA in sql and node.find(exp.Subquery):
            raise Unsupported(f"a subquery in {written(node)}", "Give it a WHERE of its own")
        return f"{_pinned(f'CAST({sql} AS int)')} = 1" if LAMBDA in sql else sql

    def _fresh(self, column: Named) -> Named:
        return replace(column, value=Value(f"c{next(self.numbers)}", column.value.type))

    def _selected(self, columns: list[Named], rest: str, distinct: bool = False) -> Relation:
        """`rest` is what follows FROM."""
        fresh = list(map(self._fresh, columns))
        items = ", ".join(
            f"{_key(old.value) if distinct else old.value} AS {new.value}"
            for old, new in zip(columns, fresh, strict=True)
        )
        rows = Relation(f"(SELECT {'DISTINCT ' * distinct}{items} FROM {rest})", fresh)
        pairs = zip(columns, fresh, strict=True)
        return _with_pinned(rows, [new.value.sql for old, new in pairs if LAMBDA in old.value.sql])

    def _aliased(self, rows: Relation, node: exp.Expr) -> Relation:
        names = node.alias_column_names or [column.name for column in rows.columns]
        table = node.alias or (node.name if isinstance(node, exp.Table) else "")
        columns = _renamed(rows.columns, names, node)
        return self._selected([replace(column, table=table) for column in columns], rows.sql)

    def _union(self, node: exp.Union) -> Relation:
        first, second = self.relation(node.this), self.relation(node.expression)
        if len(first.columns) != len(second.columns):
            raise Mistake("The two sides of UNION differ in their number of columns.")
        pairs = [
            unified([a.value, b.value]) for a, b in zip(first.columns, second.columns, strict=True)
        ]
        first, second = (
            self._selected(
                [Named(c.name, pair[side]) for c, pair in zip(first.columns, pairs, strict=True)],
                rows.sql,
            )
            for side, rows in enumerate((first, second))
        )
        both = f"(SELECT * FROM {first.sql} UNION ALL SELECT * FROM {second.sql})"
        return self._selected(first.columns, both, bool(node.args.get("distinct")))

    def _select(self, node: exp.Select) -> Relation:
        rows, items = self._with_items(self._rows_of(node), node)
        scope, clauses = replace(self.scope(rows.columns), aliases=items), ""
        if keys := _group_keys(node, scope):
            clauses += f" GROUP BY {', '.join(keys)}"
        if having := node.args.get("having"):
            _refuse_shadowed(having, scope)
            clauses += f" HAVING {scope.condition(having.this)}"
        if node.args.get("limit"):
            clauses += _limit(node, scope)
        columns = [
            Named(item.name, Value(_as_grouped(item.value.sql, keys), item.value.type))
            for item in items
        ]
        rest = rows.sql + _as_grouped(clauses, keys)
        return self._selected(columns, rest, bool(node.args.get("distinct")))

    def _rows_of(self, node: exp.Select) -> Relation:
        """What its FROM, joins, views and WHERE give."""
        source = node.args.get("from_")
        rows = self.relation(source.this) if source else Relation("(SELECT 1)", [])
        for join in node.args.get("joins") or ():
            rows = self._joined(rows, join)
        for view in node.args.get("laterals") or ():
            names, is_outer = view.alias_column_names, bool(view.args.get("outer"))
            rows = self._with_view(rows, view.this, names, view.alias, is_outer)
        if where := node.args.get("where"):
            condition = self.filter(rows.columns, where.this)
            rows = replace(rows, sql=f"(SELECT * FROM {rows.sql} WHERE {condition})")
        return rows

    def _with_items(self, rows: Relation, node: exp.Select) -> tuple[Relation, list[Named]]:
        """A generator among the items adds to the rows."""
        items: list[Named] = []
        for item in node.expressions:
            call = item.this if isinstance(item, exp.Alias | exp.Aliases) else item
            if name_called(call) not in GENERATORS:
                items += _items(item, replace(self.scope(rows.columns), aliases=items))
                continue
            if _is_grouped(node) or any(each.find(exp.Window) for each in node.expressions):
                raise Unsupported(f"`{call.name}` beside an aggregate", "Put it in a subquery")
            aliases = item.aliases if isinstance(item, exp.Aliases) else [item.args.get("alias")]
            spread = self._with_view(rows, call, [alias.name for alias in aliases if alias])
            items += spread.columns[len(rows.columns) :]
            rows = replace(rows, sql=spread.sql)
        return rows, items

    def _joined(self, left: Relation, join: exp.Join) -> Relation:
        right, how = self.relation(join.this), f"{join.side} {join.kind}".strip()
        columns, condition = left.columns + right.columns, "true"
        if on := join.args.get("on"):
            condition = self.scope(columns).condition(on)
        elif using := join.args.get("using"):
            pairs = [
                [self.scope(side.columns).value(exp.column(name.name)) for side in (left, right)]
                for name in using
            ]
            condition = joined("AND", [compared("=", *pair) for pair in pairs]).sql
            merged = [
                Named(name.name, _merged(join.side, *pair))
                for name, pair in zip(using, pairs, strict=True)
            ]
            keys = [value for pair in pairs for value in pair]
            hidden = (replace(c, is_hidden=c.is_hidden or c.value in keys) for c in columns)
            columns = [*merged, *hidden]
        if join.kind in ("SEMI", "ANTI"):
            how, columns = f"LEFT {join.kind}", columns[: -len(right.columns)]
        if LAMBDA in condition:
            left, right = (_with_pinned(s, re.findall(r"\w+", condition)) for s in (left, right))
        how = "" if how == "CROSS" else how
        return self._selected(columns, f"{left.sql} {how} JOIN {right.sql} ON {condition}")

    def _with_view(
        self,
        rows: Relation,
        call: exp.Expr,
        names: list[str],
        table: str = "",
        is_outer: bool = False,
    ) -> Relation:
        """The rows, each once for every row that the generator `call` makes of it."""
        if (name := name_called(call)) not in GENERATORS:
            raise Unsupported(
                f"the function `{name}`" if name else written(call), "Write `explode`"
            )
        with naming(call):
            values = list(map(self.scope(rows.columns).value, call.expressions))
            generator, made = _generated(name.removesuffix("_outer"), values)
        made = list(map(self._fresh, made))
        outer = "OUTER " * (is_outer or name.endswith("_outer"))
        view = f"LATERAL VIEW {outer}{generator} AS {', '.join(c.value.sql for c in made)}"
        if name == "inline":
            made = _fields(made[0].value)
        made = [
            replace(c, table=table) for c in _renamed(made, names or [c.name for c in made], call)
        ]
        # Sail takes no WHERE right after LATERAL VIEW.
        return Relation(f"(SELECT * FROM {rows.sql} {view})", rows.columns + made)


def _pinned(sql: str) -> str:
    """Sail fails on a lambda that it has moved toward the scan, but moves nothing random."""
    return f"CASE WHEN rand() < 2 THEN {sql} END"


def _with_pinned(rows: Relation, names: list[str]) -> Relation:
    if not names:
        return rows
    own = (column.value.sql for column in rows.columns)
    items = ", ".join(f"{_pinned(name)} AS {name}" if name in names else name for name in own)
    return replace(rows, sql=f"(SELECT {items} FROM {rows.sql})")


def _merged(side: str, left: Value, right: Value) -> Value:
    """The column that `USING` makes of two."""
    return FUNCTIONS["coalesce"](left, right) if side == "FULL" else (left, right)[side == "RIGHT"]


def _stacked(n_rows: int, cells: list[Value]) -> tuple[str, list[Named]]:
    if not 0 < n_rows <= len(cells):
        raise Unsupported(f"{n_rows} rows of {len(cells)} values")
    width = -(-len(cells) // n_rows)
    cells = [*cells, *[NULL] * (n_rows * width - len(cells))]
    columns = [cells[place::width] for place in range(width)]
    if any(len({v.type.simpleString() for v in column} - {"void"}) > 1 for column in columns):
        raise Mistake("The values in one column of `stack` differ in type.")
    columns = list(map(unified, columns))
    listed = ", ".join(cell.sql for row in zip(*columns, strict=True) for cell in row)
    made = [Named(f"col{place}", column[0]) for place, column in enumerate(columns)]
    return f"stack({n_rows}, {listed})", made


def _generated(name: str, values: list[Value]) -> tuple[str, list[Named]]:
    """A generator's SQL, and its columns under Spark's names."""
    if name == "stack" and values:
        return _stacked(constant_integer(values[0], "a number of rows"), values[1:])
    if name == "json_tuple" and values[1:]:
        generator, made = _stacked(1, [json_tuple(values[0], key) for key in values[1:]])
        return generator, [replace(column, name=f"c{place}") for place, column in enumerate(made)]
    if len(values) != 1:
        raise Unsupported(f"{len(values)} arguments")
    (whole,) = values
    if isinstance(whole.type, T.MapType) and name != "inline":
        types = {"key": whole.type.keyType, "value": whole.type.valueType}
    else:
        types = {"col": element_type(whole)}
    types = {"pos": T.IntegerType(), **types} if name == "posexplode" else types
    made = [Named(own, Value("", type_)) for own, type_ in types.items()]
    return f"{'explode' if name == 'inline' else name}({whole})", made


def _items(item: exp.Expr, scope: Scope) -> list[Named]:
    """The columns that one item of a SELECT stands for."""
    star = item if isinstance(item, exp.Star) else item.this if item.is_star else None
    if not isinstance(star, exp.Star):
        inner = item.unalias()
        while isinstance(inner, exp.Cast | exp.Paren):
            inner = inner.this
        name = item.alias or (inner.output_name if isinstance(inner, exp.Column | exp.Dot) else "")
        name = name or item.sql("spark", normalize_functions="lower")
        return [Named(name, scope.value(item.unalias()))]
    if star is item:
        columns = [column for column in scope.columns if not column.is_hidden]
    elif not isinstance(item, exp.Column):
        raise Unsupported(written(item), "Name the struct in a subquery first")
    else:
        path = [part.name.lower() for part in item.parts[:-1]]
        columns = [column for column in scope.columns if [column.table.lower()] == path]
        columns = columns or _fields(scope.value(exp.column(*path[::-1])))
    for name in star.args.get("except_") or ():
        left_out = replace(scope, columns=columns, aliases=[]).value(name)
        if left_out not in [column.value for column in columns]:
            raise Unsupported(f"EXCEPT of the field {written(name)}")
        columns = [column for column in columns if column.value != left_out]
    return columns


def _fields(struct: Value) -> list[Named]:
    if not isinstance(struct.type, T.StructType):
        raise Mistake(f"A value of type {struct.kind} has no fields.")
    return [Named(name, field_of(struct, name)) for name in struct.type.names]


def _renamed(columns: list[Named], names: list[str], node: exp.Expr) -> list[Named]:
    if len(names) != len(columns):
        raise Mistake(f"{written(node)} has {len(columns)} columns, and {len(names)} names.")
    return [replace(column, name=name) for column, name in zip(columns, names, strict=True)]


def _has_aggregate(node: exp.Expr) -> bool:
    calls = node.walk(prune=lambda each: isinstance(each, exp.Subquery))
    return any(name_called(c) in AGGREGATES and not isinstance(c.parent, exp.Window) for c in calls)


def _is_grouped(node: exp.Select) -> bool:
    return bool(node.args.get("group")) or any(map(_has_aggregate, node.expressions))


def _group_keys(node: exp.Select, scope: Scope) -> dict[str, Value]:
    if not (group := node.args.get("group")):
        return {}
    if group.args.get("all"):
        keys = [item.unalias() for item in node.expressions if not _has_aggregate(item)]
        values = list(map(scope.value, keys))
    else:
        values = [_item_or_value(key, scope) for key in group.expressions]
    return {value.sql: _key(value) for value in values}


def _as_grouped(sql: str, keys: Mapping[str, Value]) -> str:
    """Writes each key in the form that is grouped by, as Sail finds a key by its form."""
    if not (changed := [re.escape(old) for old, new in keys.items() if old != new.sql]):
        return sql
    key_or_text = rf"(?<!\w)(?:{'|'.join(changed)})(?!\w)|'[^']*'|`[^`]*`"
    return re.sub(key_or_text, lambda found: str(keys.get(found[0], found[0])), sql)


def _item_or_value(key: exp.Expr, scope: Scope) -> Value:
    if not (isinstance(key, exp.Literal) and key.is_int):
        return scope.value(key)
    if not 0 < int(key.this) <= len(scope.aliases):
        raise Mistake(f"The SELECT has no item {key.this}.")
    return scope.aliases[int(key.this) - 1].value


def _key(value: Value) -> Value:
    """Returns the value in a form in which what is equal to Spark is equal to Sail."""
    is_nested = value.kind in ("array", "struct")
    if is_nested and not any(
        word in value.type.simpleString() for word in ("double", "float", "map<")
    ):
        return value
    return comparable(value)


def _refuse_shadowed(clause: exp.Expr, scope: Scope) -> None:
    """Spark takes such a name for the column or for the alias, by rules of its own."""
    named = {column.name.lower() for column in clause.find_all(exp.Column)}
    for alias in (alias for alias in scope.aliases if alias.name.lower() in named):
        if any(
            c.name.lower() == alias.name.lower() and c.value != alias.value for c in scope.columns
        ):
            raise Unsupported(
                f"{clause.key.upper()} with {shown(alias.name)}, which is a column and an alias",
                "Choose another alias",
            )


def _limit(node: exp.Select, scope: Scope) -> str:
    """Returns ORDER BY with LIMIT. Without LIMIT an order changes no row, and is left out."""
    if not (order := node.args.get("order")):
        raise Unsupported("LIMIT without ORDER BY, which takes any rows", "Add ORDER BY")
    if node.args.get("distinct"):
        raise Unsupported("DISTINCT beside LIMIT", "Put DISTINCT in a subquery")
    _refuse_shadowed(order, scope)
    if any(each.this.is_int for each in order.expressions):
        raise Unsupported("ORDER BY a number", "Name the column")
    n_rows = constant_integer(scope.value(node.args["limit"].expression), "a LIMIT")
    return f" ORDER BY {scope.ordering(order)} LIMIT {n_rows}"
