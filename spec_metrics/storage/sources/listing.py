"""The files of one input, and the ways in which Spark opens them."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import types as T

from spec_metrics.errors import InputError

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Files:
    """`role` is `source` or `audit`, and `uris` are the files at `path`."""

    spark: SparkSession
    role: str
    path: str
    uris: list[str]

    def contents(self) -> DataFrame:
        """A row for each file: `path`, `length` and `content`."""
        return self._recursive().format("binaryFile").load(self.path)

    def lines(self, whole: bool = False) -> DataFrame:
        """A row for each `line`, or `whole` file, with its `file` and where its `block` begins."""
        lines = self._recursive().text(self.path, wholetext=whole)
        return lines.selectExpr(
            "_metadata.file_path AS file", "_metadata.file_block_start AS block", "value AS line"
        )

    def load(
        self, format_: str, schema: T.StructType | None = None, /, **options: str
    ) -> DataFrame:
        def loaded(schema: T.StructType | None) -> DataFrame:
            reader = self.spark.read.format(format_).options(ignoreCorruptFiles="false", **options)
            return (reader.schema(schema) if schema else reader).load(self.path)

        frame = loaded(schema)
        # Spark passes over subfolders that are not named like partitions, without a word.
        if unread := sorted(set(self.uris) - set(frame.inputFiles())):
            raise InputError(
                f"`{self.role}` is {self.path!r}, but Spark would skip files in it, such as "
                f"{unquote(unread[0])!r}. Name subfolders as partitions, 'column=value', or use a "
                "pattern such as 'folder/*/*.parquet'."
            )
        as_text = self._with_text_partitions(frame.schema)
        return frame if as_text == frame.schema else loaded(as_text)

    def partitions_of(self, uri: str) -> dict[str, str | None]:
        """The columns that a file's folders stand for, below the path that was asked for."""
        form = r"/([^/=]+)=([^/]*)(?=/)"
        folders = re.findall(form, unquote(uri))[len(re.findall(form, f"{self.path}/")) :]
        return {
            unquote(name): None if value == _NULL_PARTITION else unquote(value)
            for name, value in folders
        }

    def fault(self, uri: str, problem: str) -> InputError:
        return InputError(f"`{self.role}`: the file {name_of(uri)!r} {problem}")

    def _recursive(self) -> DataFrameReader:
        return self.spark.read.options(recursiveFileLookup="true", ignoreCorruptFiles="false")

    def _with_text_partitions(self, schema: T.StructType) -> T.StructType:
        """Spark guesses a partition column's type, and would make one judge of 1.1 and 1.10."""
        partitions = set(map(unquote, re.findall(r"/([^/=]+)=", unquote(self.uris[0]))))
        return T.StructType(
            [
                T.StructField(field.name, T.StringType())
                if field.name in partitions and not isinstance(field.dataType, T.DateType)
                else field
                for field in schema.fields
            ]
        )


def name_of(uri: str) -> str:
    return PurePosixPath(unquote(uri)).name
