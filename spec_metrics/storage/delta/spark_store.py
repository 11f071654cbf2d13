"""The job's tables through Spark: in a catalog schema, or in a folder wherever Spark reaches."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

import numpy as np
import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.engine.errors import is_spark_error, spark_errors
from spec_metrics.engine.quoting import catalog_name, delta_name, is_folder, quoted
from spec_metrics.errors import OutputError
from spec_metrics.storage.delta.store import (
    PLAIN_FORMAT,
    PROPERTIES,
    RECENT_COMMITS,
    Change,
    Query,
    user_metadata,
)
from spec_metrics.storage.locations import absolute, refuse_foreign_path
from spec_metrics.storage.spark_paths import files_under
from spec_metrics.tables.columns import Column

_ROWS_A_FILE = 500_000
_CONFLICT = re.compile(
    r"DELTA_CONCURRENT_|DELTA_PROTOCOL_CHANGED|DELTA_METADATA_CHANGED|TABLE_OR_VIEW_ALREADY_EXISTS"
    r"|(Concurrent(Append|Delete\w+|Transaction|Write)|(Protocol|Metadata)Changed)Exception"
)


class SparkStore:
    def __init__(self, spark: SparkSession, location: str) -> None:
        refuse_foreign_path("output", location)
        self._spark = spark
        self._is_folder = is_folder(location)
        self.location = absolute(location) if self._is_folder else location

    def errors(self, doing: str) -> AbstractContextManager[None]:
        fix = "Name a folder with a slash, such as './results', or a catalog schema."
        return spark_errors(doing, fix, OutputError)

    def is_table(self) -> bool:
        if self._is_folder:
            return bool(self._properties(delta_name(self.location)))
        # `catalog.schema` is not even a valid name for a table.
        with suppress(AnalysisException):
            return self._properties(self._schema) is not None and not self._has_schema()
        return False

    def properties(self, table: str) -> dict[str, str] | None:
        return self._properties(self._name(table))

    def files(self, folder: str) -> list[str] | None:
        return files_under(self._spark, f"{self.location}/{folder}") if self._is_folder else None

    def history(self, table: str, most: int) -> tuple[int, list[str | None]]:
        history = self._spark.sql(f"DESCRIBE HISTORY {self._name(table)} LIMIT {most}")
        commits = sorted(history.select("version", "userMetadata").collect(), reverse=True)
        return commits[0][0], [text for _, text in commits]

    def read(self, table: str, query: Query) -> pd.DataFrame:
        rows = self._spark.table(self._name(table)).filter(query.where)
        # A stratum may have the name of an aggregate.
        sums = {c._replace(name=f"sum {i}"): sql for i, (c, sql) in enumerate(query.sums.items())}
        if sums:
            stored = {name.lower() for name in rows.columns}
            keys = (quoted(key.name) for key in query.columns if key.name.lower() in stored)
            rows = rows.groupBy(*keys).agg(*(F.expr(sql).alias(c.name) for c, sql in sums.items()))
        return to_pandas(rows.limit(query.limit), [*query.columns, *sums])

    def commit(self, table: str, change: Change) -> bool:
        after, note = change.after, user_metadata(change.note)
        options = (
            {"txnAppId": after.next_id, "txnVersion": "0", "userMetadata": note} if after else {}
        )
        rows = to_spark(self._spark, change.rows, change.columns)
        rows = rows.coalesce(1 + len(change.rows) // _ROWS_A_FILE)
        try:
            if after and after.version is None:
                self._create(table, rows, options)
            else:
                self._change(table, rows, change.replacing, options)
        except Exception as error:
            if is_spark_error(error) and _CONFLICT.search(f"{type(error)} {error}"):
                return False
            raise
        # Delta skips a commit whose id is taken, without a word.
        return after is None or note in self.history(table, RECENT_COMMITS)[1]

    def compact(self, table: str) -> None:
        self._spark.sql(f"OPTIMIZE {self._name(table)}").collect()

    @property
    def _schema(self) -> str:
        return catalog_name("output", self.location)

    def _has_schema(self) -> bool:
        return self._spark.catalog.databaseExists(self._schema)

    def _name(self, table: str) -> str:
        if self._is_folder:
            return delta_name(f"{self.location}/{table}")
        return f"{self._schema}.{quoted(table)}"

    def _properties(self, name: str) -> dict[str, str] | None:
        try:
            return {r[0]: r[1] for r in self._spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}
        except AnalysisException as error:
            # Delta and Spark have several words for a path that holds no Delta table.
            if self._is_folder or "NOT_FOUND" in str(error):
                return None
            raise

    def _create(self, table: str, rows: DataFrame, options: dict[str, str]) -> None:
        # Asking first spares a job that may use the schema but not create one.
        if not (self._is_folder or self._has_schema()):
            self._spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")

        def create(properties: dict[str, str]) -> None:
            creator = rows.writeTo(self._name(table)).using("delta").options(**options)
            for key, value in properties.items():
                creator = creator.tableProperty(key, value)
            # `create` refuses the files of a creation that was killed. The options see to it
            # that a table which another run has just created is not replaced.
            creator.createOrReplace()

        try:
            create(PROPERTIES | PLAIN_FORMAT)
        except Exception as error:
            # Open-source Unity Catalog requires those features of the tables that it manages.
            if not (is_spark_error(error) and any(key in str(error) for key in PLAIN_FORMAT)):
                raise
            create(PROPERTIES)

    def _change(
        self, table: str, rows: DataFrame, replacing: str | None, options: dict[str, str]
    ) -> None:
        writer = rows.write.format("delta").mode("append").options(mergeSchema="true", **options)
        if replacing is not None:
            writer = writer.mode("overwrite").option("replaceWhere", replacing)
        if self._is_folder:
            writer.save(f"{self.location}/{table}")
        else:
            writer.saveAsTable(self._name(table))


# Between pandas frames and Spark DataFrames with a table's types and comments.

_SENT_AS: dict[str, T.DataType] = {
    "string": T.StringType(),
    "date": T.DateType(),
    "bigint": T.LongType(),
    "double": T.DoubleType(),
    "boolean": T.BooleanType(),
    # As microseconds, which neither Python's zone nor the session's can shift.
    "timestamp": T.LongType(),
}


def to_spark(spark: SparkSession, frame: pd.DataFrame, columns: Sequence[Column]) -> DataFrame:
    """A column that `frame` lacks is NULL, and so is every NaN."""
    # Users' names may hold dots and backticks, so columns travel under plain ones.
    sent = {column: f"c{i}" for i, column in enumerate(columns) if column.name in frame}
    plain = pd.DataFrame({alias: _sendable(frame[c.name], c) for c, alias in sent.items()})
    schema = T.StructType([T.StructField(alias, _SENT_AS[c.type]) for c, alias in sent.items()])

    def received(column: Column) -> SparkColumn:
        if column not in sent:
            return F.lit(None).cast(column.type)
        value = F.col(sent[column])
        if column.type == "timestamp":
            return F.timestamp_micros(value)
        return F.when(~F.isnan(value), value) if column.type == "double" else value

    return spark.createDataFrame(plain if len(plain) else [], schema).select(
        *(received(c).alias(c.name, metadata={"comment": c.comment}) for c in columns)
    )


def to_pandas(rows: DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """A column that `rows` lacks is missing throughout. Timestamps are in UTC."""
    present = {name.lower() for name in rows.columns}

    def sent(column: Column) -> SparkColumn:
        is_stored = column.name.lower() in present
        value = F.col(quoted(column.name)) if is_stored else F.lit(None).cast(column.type)
        return F.unix_micros(value) if column.type == "timestamp" else value

    plain = rows.select(*(sent(column).alias(f"c{i}") for i, column in enumerate(columns)))
    frame: pd.DataFrame = plain.toPandas()
    frame.columns = [column.name for column in columns]
    for column in columns:
        if column.type == "timestamp":
            frame[column.name] = pd.to_datetime(frame[column.name], unit="us", utc=True)
        elif column.type == "double":
            frame[column.name] = frame[column.name].astype(float)
    return frame


def _sendable(values: pd.Series, column: Column) -> np.ndarray:
    if column.type == "timestamp":
        return np.array([round(moment.timestamp() * 1e6) for moment in values], dtype="int64")
    if column.type == "bigint" and values.hasnans:
        values = values.astype("Int64")
    if column.type in ("string", "date") or values.dtype == "Int64":
        return values.astype(object).where(values.notna(), None).to_numpy()
    return values.to_numpy()
