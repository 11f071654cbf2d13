"""A user's condition or query on a frame of the local engine."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from pyspark.sql import DataFrame

from spec_metrics.engine.kinds import USE_SPARK
from spec_metrics.engine.sail.sql.queries import Queries, Relation
from spec_metrics.engine.sail.sql.scope import Named
from spec_metrics.engine.sail.sql.syntax import Mistake, Unsupported, parsed
from spec_metrics.engine.sail.sql.values import Value
from spec_metrics.errors import SettingsError

# Far beyond this depth Sail overflows its stack, which ends the whole process.
_MOST_LEVELS = 120
_MOST_LETTERS = 2_000_000
_TOO_INVOLVED = Unsupported("SQL that is nested so deeply", "Simplify it")


def filtered(frame: DataFrame, condition: str) -> DataFrame:
    plain, columns = _numbered(frame)
    sql = Queries({}).filter(columns, parsed(condition, _names(frame)))
    return plain.filter(_bounded(sql)).toDF(*frame.columns)


def queried(frame: DataFrame, query: str) -> DataFrame:
    """The query calls the frame `input`."""
    plain, columns = _numbered(frame)
    rows = Queries({"input": Relation("given", columns)}).relation(parsed(query, _names(frame)))
    sql = _bounded(f"SELECT * FROM {rows.sql}").replace("{", "{{").replace("}", "}}")
    result = frame.sparkSession.sql(f"WITH given AS (SELECT * FROM {{given}}) {sql}", given=plain)
    return result.toDF(*(column.name for column in rows.columns))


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
        way_out = error.instead or "Keep to the SQL that docs/reference/engines.md lists"
        raise SettingsError(
            f"Cannot {doing}: the local engine does not run {error.what}. "
            f"{way_out}, or {USE_SPARK}."
        ) from None


def _numbered(frame: DataFrame) -> tuple[DataFrame, list[Named]]:
    fields = enumerate(frame.schema.fields)
    columns = [Named(field.name, Value(f"i{place}", field.dataType)) for place, field in fields]
    return frame.toDF(*(column.value.sql for column in columns)), columns


def _names(frame: DataFrame) -> set[str]:
    return {name.lower() for name in frame.columns}


def _bounded(sql: str) -> str:
    marks = re.findall(r"'[^']*'|`[^`]*`|(\(|\bCASE\b)|(\)|\bEND\b)", sql)
    depths = accumulate(bool(opening) - bool(closing) for opening, closing in marks)
    if len(sql) > _MOST_LETTERS or max(depths, default=0) > _MOST_LEVELS:
        raise _TOO_INVOLVED
    return sql
