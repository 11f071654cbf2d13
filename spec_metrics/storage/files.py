"""Reading Parquet, CSV, Excel and JSON Lines: one file, or a folder that may be partitioned."""

import re
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import types as T

from spec_metrics.errors import InputError, listed
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.storage.locations import COMPRESSED, FORMAT_OF_ENDING, ending_of, files_under
from spec_metrics.storage.sheets import separator_of
from spec_metrics.storage.small_files import MOST_SHEET_BYTES, read_sheets

_OPTIONS = {
    # Columns such as the label may have been added after the first files were written.
    "parquet": {"mergeSchema": "true"},
    "json": {"mode": "FAILFAST"},
    "csv": {
        "header": "true",
        "multiLine": "true",
        "escape": '"',
        "mode": "FAILFAST",
        # Otherwise files with different column orders are read by position.
        "enforceSchema": "false",
        # Otherwise a row with a cell too many is read shifted.
        "columnPruning": "false",
    },
}


def read_files(
    spark: SparkSession, setting: str, path: str, settings: Settings
) -> tuple[DataFrame, bool]:
    """The rows, and whether every column was read as text."""
    files = files_under(spark, path)
    if not files:
        found = "does not exist" if files is None else "is empty"
        raise InputError(f"`{setting}` is {path!r}, which {found}. Check the path.")
    endings = {ending_of(file) for file in files}
    # Hive writes Parquet files with no ending.
    formats = {FORMAT_OF_ENDING.get(ending or ".parquet") for ending in endings}
    format_ = formats.pop()
    if formats or format_ is None:
        raise InputError(
            f"`{setting}` is {path!r}, whose files end in {listed(sorted(endings))}. Name one "
            f"file, a pattern such as 'folder/*.csv', or a folder of one kind of file: "
            f"{', '.join(FORMAT_OF_ENDING)}."
        )

    if format_ == "xlsx" or (format_ == "csv" and _are_loose(path, files)):
        if (small := read_sheets(spark, setting, path, settings)) is not None:
            return small, True
        if format_ == "xlsx":
            raise InputError(
                f"`{setting}` is {path!r}, which is over {MOST_SHEET_BYTES / 1e6:.0f} MB, the "
                "limit for Excel files. Save it as CSV or Parquet."
            )
    options = dict(_OPTIONS[format_])
    if format_ == "csv":
        options["encoding"] = getattr(settings, setting_for(setting, "encoding"))
        header = spark.read.option("recursiveFileLookup", "true").text(path).limit(1).collect()
        options["sep"] = separator_of("".join(row[0][:100_000] for row in header), settings)

    def reader() -> DataFrameReader:
        return spark.read.format(format_).options(**options)

    frame = reader().load(path)
    _refuse_unread_files(setting, path, files, frame)
    schema = _with_text_partitions(frame.schema, files[0])
    return frame if schema == frame.schema else reader().schema(schema).load(path), format_ == "csv"


def _are_loose(path: str, files: list[str]) -> bool:
    """Whether the files are neither compressed nor in partitions, which only Spark reads."""
    depth = path.count("=")
    return not any(
        unquote(f).rpartition("/")[0].count("=") > depth or f.endswith(COMPRESSED) for f in files
    )


def _refuse_unread_files(setting: str, path: str, files: list[str], frame: DataFrame) -> None:
    # Spark passes over subfolders that are not named like partitions, without a word.
    if unread := sorted(set(files) - set(frame.inputFiles())):
        raise InputError(
            f"`{setting}` is {path!r}, but Spark would skip files in it, such as "
            f"{unquote(unread[0])!r}. Name subfolders as partitions, 'column=value', or use a "
            "pattern such as 'folder/*/*.parquet'."
        )


def _with_text_partitions(schema: T.StructType, file: str) -> T.StructType:
    """Spark guesses a partition column's type, and would make one judge of 1.1 and 1.10."""
    partitions = {unquote(name) for name in re.findall(r"/([^/=]+)=[^/]*(?=/)", unquote(file))}
    return T.StructType(
        [
            T.StructField(field.name, T.StringType())
            if field.name in partitions and not isinstance(field.dataType, T.DateType)
            else field
            for field in schema.fields
        ]
    )
