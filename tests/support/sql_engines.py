"""Running one piece of SQL on Spark, as it is, and on Sail, as the product writes it again."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException

from spec_metrics.engine.sail.sql import running
from spec_metrics.engine.sail.sql.syntax import Mistake, Unsupported
from tests.support.sql_rows import N_ORDINARY, N_ROWS

ALL_ROWS = list(range(N_ROWS))
_AT_ONCE = 10


@dataclass(frozen=True)
class Failed:
    why: str
    is_in_the_plan: bool


def selecting(*expressions):
    items = (f"{expression} AS v{place}" for place, expression in enumerate(expressions))
    return f"SELECT id, {', '.join(items)} FROM input"


class Engines:
    def __init__(self, spark, sail, path):
        self.spark, self.sail_rows = spark, sail.read.parquet(path)
        # Held in memory, the rows are not skipped by statistics that leave out NaN.
        rows = spark.read.option("datetimeRebaseMode", "CORRECTED").parquet(path)
        self.view = f"rows_{Path(path).stem}"
        spark.createDataFrame(rows.toArrow(), rows.schema).createOrReplaceTempView(self.view)
        self._values = {
            name: [repr(value) + _sign(value) for value in _plain(column).to_pylist()]
            for name, column in zip(rows.columns, pq.read_table(path).columns, strict=True)
        }
        self._subsets, self._last_failed = {tuple(ALL_ROWS): self.sail_rows}, {}

    def on_spark(self, query, ids=ALL_ROWS):
        given = f"WITH input AS (SELECT * FROM {self.view} WHERE id IN ({_listed(ids)}))"
        return _answer(lambda: self.spark.sql(f"{given} SELECT * FROM (\n{query}\n)"))

    def on_bare_sail(self, query):
        self.sail_rows.createOrReplaceTempView("input")
        return _answer(lambda: self.sail_rows.sparkSession.sql(query))

    def on_sail(self, query, ids=ALL_ROWS):
        return _answer(lambda: running.queried(self._given(ids), query))

    def _given(self, ids):
        """Kept, since a new frame asks the engine for its schema."""
        if (key := tuple(ids)) not in self._subsets:
            # A LIMIT keeps the query's conditions off the other rows.
            self._subsets[key] = self.sail_rows.filter(f"id IN ({_listed(ids)})").limit(N_ROWS)
        return self._subsets[key]

    def kept_by(self, condition):
        """The ids that Spark keeps, and those that Sail does.

        None if Sail refuses or fails, or if Spark ends on a row that Sail had no need to work out.
        """
        with suppress(Mistake, Unsupported):
            ours = _answer(lambda: running.filtered(self.sail_rows, condition).select("id"))
            if not isinstance(ours, Failed):
                sparks = self.on_spark(f"SELECT id FROM input WHERE {condition}")
                if not isinstance(sparks, Failed) or sparks.is_in_the_plan:
                    return sparks, ours
        return None

    def differences(self, expressions):
        """Each expression that has one, with its `difference`."""
        found = {}
        for start in range(0, len(expressions), _AT_ONCE):
            some = expressions[start : start + _AT_ONCE]
            ours = self.on_sail(selecting(*some))
            if isinstance(ours, Failed) or ours != self.on_spark(selecting(*some)):
                found |= {e: self.difference(selecting(e), self._read_by(e)) for e in some}
        return {expression: how for expression, how in found.items() if how}

    def difference(self, query, columns=("id",)):
        """None if Sail gives Spark's answer on every row that it does not fail on.

        It may fail on an odd row, but on an ordinary one only if Spark does. Rows that are alike in
        `columns` fail alike, so one of them is tried for all.
        """
        ids = ALL_ROWS
        if isinstance(ours := self.on_sail(query), Failed):
            first_alike = self._first_alike(columns)
            failed = self._failed(query, sorted({*first_alike}), columns)
            ids = [id_ for id_ in ids if first_alike[id_] not in failed]
            for id_ in failed & {*range(N_ORDINARY)}:
                if not isinstance(self.on_spark(query, [id_]), Failed):
                    return f"fails on the ordinary row {id_}: {self.on_sail(query, [id_]).why}"
            if not ids or isinstance(ours := self.on_sail(query, ids), Failed):
                return f"fails on all rows: {ours.why}"
        return told_apart(self.on_spark(query, ids), ours)

    def _read_by(self, expression):
        """The columns that it may read."""
        if re.search(r"[(,.]\s*\*", expression):
            return ("id",)
        words = re.findall(r"\w+", expression.lower())
        return tuple(name for name in self._values if name in words)

    def _first_alike(self, columns):
        rows = [[self._values[name][id_] for name in columns] for id_ in ALL_ROWS]
        return [rows.index(row) for row in rows]

    def _failed(self, query, ids, columns):
        """Those of `ids` on which Sail fails when it is given that row alone."""
        # Neighbours in the list of forms mostly fail on the same rows, which saves halving.
        suspects = self._last_failed.get(columns, set())
        parts = [[id_] for id_ in suspects] + [[id_ for id_ in ids if id_ not in suspects]]
        failed = set()
        while parts:
            if (part := parts.pop()) and self._fails(query, part):
                if half := len(part) // 2:
                    parts += [part[:half], part[half:]]
                else:
                    failed.update(part)
        self._last_failed[columns] = failed
        return failed

    def _fails(self, query, ids):
        try:
            running.queried(self._given(ids), query).toArrow()
        except PySparkException:
            return True
        return False


def told_apart(sparks, ours):
    if isinstance(sparks, Failed):
        return f"Spark alone fails: {sparks.why}"
    only = [[row for row in a if row not in b][:4] for a, b in ((sparks, ours), (ours, sparks))]
    return None if sparks == ours else f"Spark has {only[0]}, and Sail {only[1]}"


def _sign(value):
    """`repr` hides that of a NaN."""
    return str(math.copysign(1, value)) if isinstance(value, float) else ""


def _listed(ids):
    return ", ".join(map(str, ids))


def _answer(frame_of):
    """The columns with their types, and then the rows, sorted, as text that shows every digit."""
    try:
        frame = frame_of()
        columns = [(name.lower(), type_) for name, type_ in frame.dtypes]
        is_distinct = len(dict(columns)) == len(columns)
        table = (frame if is_distinct else frame.toDF(*map(str, range(len(columns))))).toArrow()
    except (PySparkException, Py4JError) as error:
        return Failed(str(error).strip()[:200], isinstance(error, AnalysisException))
    rows = zip(*(_plain(column).to_pylist() for column in table.columns), strict=True)
    return [str(columns), *sorted(map(repr, rows))]


def _plain(column):
    """Python's own times end in 9999."""
    if pa.types.is_temporal(column.type):
        return column.cast(pa.int32() if column.type == pa.date32() else pa.int64())
    return column
