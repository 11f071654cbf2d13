"""Reading Parquet, CSV, Excel and JSON: one file, or a folder that may be partitioned."""

from pyspark.sql import DataFrame, SparkSession

from spec_metrics.errors import InputError, listed
from spec_metrics.settings.job import Settings
from spec_metrics.storage.endings import FORMAT_OF_ENDING, ending_of
from spec_metrics.storage.locations import files_under
from spec_metrics.storage.sources.json_files import read_json
from spec_metrics.storage.sources.large_csv import read_large_csv
from spec_metrics.storage.sources.listing import Files
from spec_metrics.storage.sources.parquet import read_parquet
from spec_metrics.storage.sources.small_files import MOST_SHEET_BYTES, read_sheets


def read_files(
    spark: SparkSession, setting: str, path: str, settings: Settings
) -> tuple[DataFrame, bool]:
    """The rows, and whether every column was read as text."""
    files = files_under(spark, path)
    if not files:
        fault = "does not exist" if files is None else "is empty"
        raise InputError(f"`{setting}` is {path!r}, which {fault}. Check the path.")
    endings = {ending_of(file) for file in files}
    # Hive writes Parquet files with no ending.
    formats = {FORMAT_OF_ENDING.get(ending or ".parquet") for ending in endings}
    if formats == {"csv", "xlsx"}:  # Labellers send a sheet back in either.
        formats.remove("csv")
    format_ = formats.pop()
    if formats or format_ is None:
        raise InputError(
            f"`{setting}` is {path!r}, whose files end in {listed(sorted(endings))}. Name one "
            f"file, a pattern such as 'folder/*.csv', or a folder of one kind of file: "
            f"{', '.join(FORMAT_OF_ENDING)}."
        )

    found = Files(spark, setting, path, files)
    if format_ == "parquet":
        return read_parquet(found), False
    if format_ == "json":
        return read_json(found), False
    if (small := read_sheets(found, settings)) is not None:
        return small, True
    if format_ == "xlsx":
        raise InputError(
            f"`{setting}` is {path!r}, which is over {MOST_SHEET_BYTES / 1e6:.0f} MB, the "
            "limit for Excel files. Save it as CSV or Parquet."
        )
    return read_large_csv(found, settings), True
