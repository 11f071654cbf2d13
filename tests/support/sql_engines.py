"""Running one piece of SQL on Spark, as it is, and on Sail, as the product writes it again."""

from dataclasses import dataclass

import pyarrow as pa
from pyspark.errors import PySparkException

from spec_metrics.engine.sail.sql import running
from tests.support.sql_rows import N_ORDINARY, N_ROWS


@dataclass(frozen=True)
class Failed:
    why: str


class Engines:
    def __init__(self, spark, sail, path):
        self.spark, self.sail_rows = spark, sail.read.parquet(path)
        # Held in memory, the rows are not skipped by statistics that leave out NaN.
        rows = spark.read.option("datetimeRebaseMode", "CORRECTED").parquet(path)
        spark.createDataFrame(rows.toArrow(), rows.schema).createOrReplaceTempView("odd_rows")

    def on_spark(self, query, ids):
        given = f"WITH input AS (SELECT * FROM odd_rows WHERE id IN ({_listed(ids)}))"
        return _answer(lambda: self.spark.sql(f"{given} SELECT * FROM (\n{query}\n)"))

    def on_sail(self, query, ids):
        # A LIMIT keeps the query's conditions off the other rows.
        given = self.sail_rows.filter(f"id IN ({_listed(ids)})")
        given = given if len(ids) == N_ROWS else given.limit(N_ROWS)
        return _answer(lambda: running.queried(given, query))

    def difference(self, query, must_run=True):
        """None if Sail gives Spark's answer on all the rows that it does not fail on."""
        ids = list(range(N_ROWS))
        if isinstance(ours := self.on_sail(query, ids), Failed):
            ordinary, ids = ids[:N_ORDINARY], self._answered(query, ids)
            if must_run and not {*ordinary} <= {*ids}:
                for id_ in {*ordinary} - {*ids}:
                    if not isinstance(self.on_spark(query, [id_]), Failed):
                        return f"fails on the ordinary row {id_}: {self.on_sail(query, [id_]).why}"
            if not ids or isinstance(ours := self.on_sail(query, ids), Failed):
                return f"fails on all rows: {ours.why}" if must_run else None
        if (sparks := self.on_spark(query, ids)) == ours:
            return None
        if isinstance(sparks, Failed):
            return f"Spark alone fails: {sparks.why}"
        only = [[row for row in a if row not in b][:4] for a, b in ((sparks, ours), (ours, sparks))]
        return f"Spark has {only[0]}, and Sail {only[1]}"

    def _answered(self, query, ids):
        halves = ids[: len(ids) // 2], ids[len(ids) // 2 :]
        return [
            id_
            for half in filter(None, halves if ids[1:] else ())
            for id_ in (
                self._answered(query, half) if isinstance(self.on_sail(query, half), Failed) else half
            )
        ]


def _listed(ids):
    return ", ".join(map(str, ids))


def _answer(frame_of):
    """The columns with their types, and then the rows, sorted, as text that shows every digit."""
    try:
        frame = frame_of()
        table = frame.toDF(*map(str, range(len(frame.columns)))).toArrow()
    except PySparkException as error:
        return Failed(str(error).strip()[:200])
    rows = zip(*(_plain(column).to_pylist() for column in table.columns), strict=True)
    return [str([(name.lower(), type_) for name, type_ in frame.dtypes]), *sorted(map(repr, rows))]


def _plain(column):
    """Python's own times end in 9999."""
    if pa.types.is_temporal(column.type):
        return column.cast(pa.int32() if column.type == pa.date32() else pa.int64())
    return column
