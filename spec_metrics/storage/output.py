"""The job's Delta tables: checking that they are ours, and writing to them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from spec_metrics.errors import OutputError
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import catalog_name, is_folder, quoted
from spec_metrics.storage.frames import to_pandas, to_spark
from spec_metrics.storage.locations import absolute, delta_name, files_under, is_path
from spec_metrics.tables.columns import FORMAT_PROPERTY, FORMAT_VERSION, Table

_PROPERTIES = {
    FORMAT_PROPERTY: str(FORMAT_VERSION),
    # Databricks may switch these on for new tables, and then other readers cannot open them.
    "delta.enableDeletionVectors": "false",
    "delta.checkpointPolicy": "classic",
}
_ROWS_A_FILE = 500_000


class Output:
    """A folder or a catalog schema."""

    def __init__(self, spark: SparkSession, location: str) -> None:
        self.spark = spark
        self.is_folder = is_folder(location)
        self.location = absolute(location) if self.is_folder else location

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
        name = self.name_of(table)
        properties = self._properties(name)
        path = f"{self.location}/{table.name}"
        if properties is None and not (self.is_folder and files_under(self.spark, path)):
            return False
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
        return True

    def read(self, table: Table, where: str = "true", strata: Sequence[str] = ()) -> pd.DataFrame:
        """The rows that meet `where`, with the table's columns. There are none without a table."""
        columns = table.columns(strata)
        with self._errors(f"read `{table.name}` from"):
            if not self.exists(table):
                return pd.DataFrame(columns=[column.name for column in columns])
            return to_pandas(self.spark.table(self.name_of(table)).filter(where), columns)

    def write(
        self,
        table: Table,
        frame: pd.DataFrame,
        strata: Sequence[str] = (),
        replacing: str | None = None,
    ) -> None:
        """Adds the rows and drops those that match `replacing`, in one commit."""
        with self._errors(f"write `{table.name}` to"):
            rows = to_spark(self.spark, frame, table.columns(strata))
            rows = rows.coalesce(1 + len(frame) // _ROWS_A_FILE)
            if not self.exists(table):
                self._create_schema()
                creator = rows.writeTo(self.name_of(table)).using("delta")
                for key, value in _PROPERTIES.items():
                    creator = creator.tableProperty(key, value)
                creator.create()
                return
            writer = rows.write.format("delta").mode("append").option("mergeSchema", "true")
            if replacing is not None:
                writer = writer.mode("overwrite").option("replaceWhere", replacing)
            if self.is_folder:
                writer.save(f"{self.location}/{table.name}")
            else:
                writer.saveAsTable(self.name_of(table))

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
        if not self.spark.catalog.databaseExists(name) and self._properties(name) is not None:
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
