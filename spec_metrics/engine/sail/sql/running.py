"""A user's condition or query on a frame of the local engine."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from pyspark.sql import DataFrame
from sqlglot import exp

from spec_metrics.engine.names import USE_SPARK
from spec_metrics.engine.sail.sql.queries import Queries, Relation
from spec_metrics.engine.sail.sql.scope import Named
from spec_metrics.engine.sail.sql.syntax import Mistake, Unsupported, parsed
from spec_metrics.engine.sail.sql.values import LAMBDA, Value
from spec_metrics.errors import SettingsError

# Far beyond this depth Sail overflows its stack, which ends the whole process.
_MOST_LEVELS = 120
_MOST_LETTERS = 2_000_000
_TOO_INVOLVED = Unsupported("SQL that is nested so deeply", "Simplify it")


def filtered(frame: DataFrame, condition: str) -> DataFrame:
    plain, columns = _numbered(frame)
    sql = Queries({}).scope(columns).condition(parsed(condition, _names(frame)))
    if LAMBDA in sql:
        sql = f"{_out_of_the_scan(f'CAST({sql} AS int)')} = 1"
    return plain.filter(_bounded(sql)).toDF(*frame.columns)


def queried(frame: DataFrame, query: str) -> DataFrame:
    """The query calls the frame `input`."""
    plain, columns = _numbered(frame)
    tree = parsed(query, _names(frame))
    rows = Queries({"input": Relation("given", columns)}).relation(tree)
    used = _computed_with(tree) if LAMBDA in rows.sql else set()
    items = ", ".join(
        f"{_out_of_the_scan(c.value.sql) if c.name.lower() in used else c.value} AS {c.value}"
        for c in columns
    )
    sql = _bounded(f"SELECT * FROM {rows.sql}").replace("{", "{{").replace("}", "}}")
    whole = f"WITH given AS (SELECT {items} FROM {{given}}) {sql}"
    return frame.sparkSession.sql(whole, given=plain).toDF(*(c.name for c in rows.columns))


@contextmanager
def refusals(doing: str, fix: str) -> Iterator[None]:
    """Words a refusal as "Cannot <doing>". `fix` is for SQL that Spark would not run either."""
    try:
        try:
            yield
        except RecursionError:
            raise _TOO_INVOLVED from None
    except Mistake as error:
        raise SettingsError(f"Cannot {doing}: {error} {fix}") from None
    except Unsupported as error:
        way_out = error.instead or "Keep to the SQL that docs/engines.md lists"
        raise SettingsError(
            f"Cannot {doing}: the local engine does not run {error.what}. "
            f"{way_out}, or {USE_SPARK}."
        ) from None


def _numbered(frame: DataFrame) -> tuple[DataFrame, list[Named]]:
    fields = enumerate(frame.schema.fields)
    columns = [Named(field.name, Value(f"i{place}", field.dataType)) for place, field in fields]
    return frame.toDF(*(column.value.sql for column in columns)), columns


def _out_of_the_scan(sql: str) -> str:
    """Sail fails on a lambda in a filter that it hands to the scan, and hands it nothing random."""
    return f"CASE WHEN rand() < 2 THEN {sql} END"


def _computed_with(query: exp.Expr) -> set[str]:
    """Not the columns that are only passed on, so that a night still reads its own days only."""
    return {
        part.name.lower()
        for column in query.find_all(exp.Column)
        if column.table or not isinstance(column.parent, exp.Select | exp.Group)
        for part in column.parts
    }


def _names(frame: DataFrame) -> set[str]:
    return {name.lower() for name in frame.columns}


def _bounded(sql: str) -> str:
    marks = re.findall(r"'[^']*'|`[^`]*`|(\(|\bCASE\b)|(\)|\bEND\b)", sql)
    depths = accumulate(bool(opening) - bool(closing) for opening, closing in marks)
    if len(sql) > _MOST_LETTERS or max(depths, default=0) > _MOST_LEVELS:
        raise _TOO_INVOLVED
    return sql
