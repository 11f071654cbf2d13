"""The ways in which Spark opens an input's files."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import types as T

from spec_metrics.storage.sources.listing import Files


class SparkFiles(Files):
    def sizes(self) -> list[int]:
        return [row[0] for row in self.binaries().select("length").collect()]

    def contents(self) -> Iterator[tuple[str, bytes]]:
        rows = self.binaries().selectExpr("_metadata.file_path", "content").collect()
        return ((uri, bytes(content)) for uri, content in sorted(rows))

    def binaries(self) -> DataFrame:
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
        self.refuse_unread(frame)
        as_text = self._with_text_partitions(frame.schema)
        return frame if as_text == frame.schema else loaded(as_text)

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
