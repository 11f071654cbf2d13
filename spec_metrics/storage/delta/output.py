"""The job's Delta tables: checking that they are ours, and writing to them."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spec_metrics.errors import InputError, OutputError, SpecMetricsError
from spec_metrics.spark_errors import is_spark_error, spark_errors
from spec_metrics.spark_names import catalog_name, is_folder, quoted
from spec_metrics.storage.delta.commits import (
    Head,
    Overtaken,
    has_landed,
    head_of,
    is_conflict,
    retried,
)
from spec_metrics.storage.delta.frames import to_pandas, to_spark
from spec_metrics.storage.locations import absolute, delta_name, files_under, is_path
from spec_metrics.tables.columns import FORMAT_PROPERTY, FORMAT_VERSION, SERIES, Column, Table
from spec_metrics.tables.strata import Strata

# Databricks may switch these on for new tables, and then other readers cannot open them.
_PLAIN_FORMAT = {"delta.enableDeletionVectors": "false", "delta.checkpointPolicy": "classic"}
_PROPERTIES = {
    FORMAT_PROPERTY: str(FORMAT_VERSION),
    # Files are skipped by their keys, which come first. Statistics of the rest only slow writes.
    "delta.dataSkippingNumIndexedCols": "6",
    # Each commit leaves a transaction id behind, which matters only to the runs beside it.
    "delta.setTransactionRetentionDuration": "interval 30 days",
}
_ROWS_A_FILE = 500_000


class Output:
    """A folder or a catalog schema."""

    def __init__(self, spark: SparkSession, location: str) -> None:
        self.spark = spark
        self.is_folder = is_folder(location)
        self.location = absolute(location) if self.is_folder else location
        self._ours: set[str] = set()

    def name_of(self, table: Table) -> str:
        if self.is_folder:
            return delta_name(f"{self.location}/{table.name}")
        return f"{catalog_name('output', self.location)}.{quoted(table.name)}"

    def claim(self, tables: Sequence[Table], inputs: Sequence[str]) -> None:
        """Refuses an output that holds, or would disturb, something that is not ours."""
        with self._errors("use"):
            if self.is_folder:
                self._refuse_overlap(inputs)
            else:
                self._refuse_unfit_schema()
            for table in tables:
                self.exists(table)

    def exists(self, table: Table) -> bool:
        """Whether our table is there. Anything else in its place is an error."""
        if table.name in self._ours:
            return True
        properties = self._properties(self.name_of(table))
        if properties is None:
            if not (self.is_folder and self._is_occupied(f"{self.location}/{table.name}")):
                return False
            # Another run may have created the table just now.
            properties = self._properties(self.name_of(table))
        version = (properties or {}).get(FORMAT_PROPERTY)
        if version is None:
            raise OutputError(
                f"`output` is {self.location!r}, which already holds a `{table.name}` that "
                "spec-metrics did not write. It was left untouched. Choose another `output`."
            )
        if not version.isdigit() or int(version) > FORMAT_VERSION:
            raise OutputError(
                f"`output` is {self.location!r}, whose `{table.name}` has format version "
                f"{version}; this spec-metrics knows up to {FORMAT_VERSION}. It was left "
                "untouched. Upgrade spec-metrics."
            )
        self._ours.add(table.name)
        return True

    def head(self, table: Table) -> Head:
        with self._errors(f"read `{table.name}` from"):
            return head_of(self.spark, self.name_of(table)) if self.exists(table) else Head()

    def read(self, table: Table, where: str = "true", strata: Sequence[str] = ()) -> pd.DataFrame:
        """The rows that meet `where`, with the table's columns. There are none without a table."""
        return self._fetched(table, table.columns(strata), lambda rows: rows.filter(where))

    def summary(
        self, table: Table, where: str, strata: Strata, sums: Mapping[Column, str]
    ) -> pd.DataFrame:
        """For each model, type and stratum, SQL aggregates over the rows that meet `where`.

        The strata have the names that they have in cells.
        """
        keys = [*SERIES, *table.columns(strata)[len(table.keys) :][: len(strata)]]
        # A stratum may have the name of an aggregate.
        plain = {
            column._replace(name=f"sum {i}"): sql for i, (column, sql) in enumerate(sums.items())
        }

        def grouped(rows: DataFrame) -> DataFrame:
            stored = {name.lower() for name in rows.columns}
            groups = rows.filter(where).groupBy(
                *(quoted(k.name) for k in keys if k.name.lower() in stored)
            )
            return groups.agg(*(F.expr(sql).alias(column.name) for column, sql in plain.items()))

        names = [*strata.series_keys, *(column.name for column in sums)]
        return self._fetched(table, [*keys, *plain], grouped).set_axis(names, axis=1)

    def _fetched(
        self, table: Table, columns: list[Column], query: Callable[[DataFrame], DataFrame]
    ) -> pd.DataFrame:
        with self._errors(f"read `{table.name}` from"):
            if not self.exists(table):
                return pd.DataFrame(columns=[column.name for column in columns])
            rows = query(self.spark.table(self.name_of(table))).limit(table.most_rows_read + 1)
            frame = to_pandas(rows, columns)
        if len(frame) > table.most_rows_read:
            raise InputError(
                f"This needs more than {table.most_rows_read:,} rows of `{table.name}` in "
                f"{self.location!r}, which is the limit. Ask for shorter `periods`, fewer "
                "`calibration_days`, `baseline_days` or days, or name fewer `strata`."
            )
        return frame

    def write(
        self,
        table: Table,
        frame: pd.DataFrame,
        strata: Sequence[str] = (),
        replacing: str | None = None,
    ) -> None:
        """Adds the rows and drops those that match `replacing`, in one commit."""

        def attempt() -> None:
            with self._errors("use"):
                head = None if self.exists(table) else Head()
            self.commit(table, frame, strata, replacing, head, str(uuid.uuid4()))

        retried(attempt)

    def commit(
        self,
        table: Table,
        frame: pd.DataFrame,
        strata: Sequence[str],
        replacing: str | None,
        after: Head | None,
        note: str,
    ) -> None:
        """One attempt to write. It raises Overtaken if a run has written since `after`."""
        name = self.name_of(table)
        options = {} if after is None else after.next_commit(note)
        try:
            with self._errors(f"write `{table.name}` to"):
                rows = to_spark(self.spark, frame, table.columns(strata))
                rows = rows.coalesce(1 + len(frame) // _ROWS_A_FILE)
                if after is None or after.version is not None:
                    self._change(table, rows, replacing, options)
                elif not self.exists(table):
                    self._create(table, rows, options)
                if after is None or has_landed(self.spark, name, note):
                    return
        except SpecMetricsError as error:
            if not is_conflict(error):
                raise
        raise Overtaken(f"Another run wrote to `{table.name}` in {self.location!r} first.")

    def compact(self, table: Table) -> None:
        with self._errors(f"compact `{table.name}` in"):
            self.spark.sql(f"OPTIMIZE {self.name_of(table)}").collect()

    def _create(self, table: Table, rows: DataFrame, options: dict[str, str]) -> None:
        self._create_schema()

        def create(properties: dict[str, str]) -> None:
            creator = rows.writeTo(self.name_of(table)).using("delta").options(**options)
            for key, value in properties.items():
                creator = creator.tableProperty(key, value)
            # `create` refuses the files of a creation that was killed. The options see to it
            # that a table which another run has just created is not replaced.
            creator.createOrReplace()

        try:
            create(_PROPERTIES | _PLAIN_FORMAT)
        except Exception as error:
            # Open-source Unity Catalog requires those features of the tables that it manages.
            if not (is_spark_error(error) and any(key in str(error) for key in _PLAIN_FORMAT)):
                raise
            create(_PROPERTIES)

    def _change(
        self, table: Table, rows: DataFrame, replacing: str | None, options: dict[str, str]
    ) -> None:
        writer = rows.write.format("delta").mode("append").options(mergeSchema="true", **options)
        if replacing is not None:
            writer = writer.mode("overwrite").option("replaceWhere", replacing)
        if self.is_folder:
            writer.save(f"{self.location}/{table.name}")
        else:
            writer.saveAsTable(self.name_of(table))

    def _is_occupied(self, path: str) -> bool:
        """Files beside a log that is there but empty are from a creation that never committed."""
        has_files = bool(files_under(self.spark, path))
        log = files_under(self.spark, f"{path}/_delta_log")
        return has_files if log is None else bool(log)

    def _errors(self, verb: str) -> AbstractContextManager[None]:
        fix = "Name a folder with a slash, such as './results', or a catalog schema."
        return spark_errors(f"{verb} `output`, {self.location!r}", fix, OutputError)

    def _properties(self, name: str) -> dict[str, str] | None:
        try:
            return {
                row[0]: row[1] for row in self.spark.sql(f"SHOW TBLPROPERTIES {name}").collect()
            }
        except AnalysisException as error:
            # Delta and Spark have several words for a path that holds no Delta table.
            if self.is_folder or "NOT_FOUND" in str(error):
                return None
            raise

    def _refuse_overlap(self, inputs: Sequence[str]) -> None:
        for path in (absolute(location) for location in inputs if is_path(location)):
            if f"{self.location}/".startswith(f"{path}/"):
                raise OutputError(
                    f"`output` is {self.location!r}, which lies in the input {path!r}. "
                    "Choose a folder outside it."
                )
        if self._properties(delta_name(self.location)):
            raise OutputError(
                f"`output` is {self.location!r}, which is itself a Delta table. It was left "
                "untouched. Name a folder to hold the job's tables."
            )

    def _refuse_unfit_schema(self) -> None:
        name = catalog_name("output", self.location)
        is_table = False
        # `catalog.schema` is not even a valid name for a table.
        with suppress(AnalysisException):
            is_table = self._properties(name) is not None
        if is_table and not self.spark.catalog.databaseExists(name):
            raise OutputError(
                f"`output` is {self.location!r}, which is a table. It was left untouched. "
                "Name a schema to hold the job's tables."
            )

    def _create_schema(self) -> None:
        if not self.is_folder:
            name = catalog_name("output", self.location)
            # Asking first spares a job that may use the schema but not create one.
            if not self.spark.catalog.databaseExists(name):
                self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {name}")
