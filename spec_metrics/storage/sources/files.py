"""Reading Parquet, CSV, Excel and JSON: one file, or a folder that may be partitioned."""

from collections.abc import Callable
from typing import TypeVar

from pyspark.sql import DataFrame

from spec_metrics.errors import InputError, listed
from spec_metrics.settings.duplicates import ANNOTATION_ID
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.storage.endings import FORMAT_OF_ENDING, ending_of
from spec_metrics.storage.sources.input import Input
from spec_metrics.storage.sources.large_csv import tidied
from spec_metrics.storage.sources.listing import Files
from spec_metrics.storage.sources.small_files import MOST_SHEET_BYTES, read_sheets

Found = TypeVar("Found", bound=Files)


def read_files(
    files: Found,
    settings: Settings,
    read_parquet: Callable[[Found], DataFrame],
    read_json: Callable[[Found], DataFrame],
    csv_cells: Callable[[Found, Settings], DataFrame],
) -> Input:
    """Each engine brings its own readers, for all but the small sheets."""
    setting, path = files.role, files.path
    endings = {ending_of(file) for file in files.uris}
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

    if format_ in ("parquet", "json"):
        frame = (read_json if format_ == "json" else read_parquet)(files)
        if format_ == "json" and setting == "audit" and not settings.audit_query:
            _refuse_task_numbers(frame, path, settings)
        return Input(frame, path)
    if (small := read_sheets(files, settings)) is not None:
        return Input(small, path, is_text=True)
    if format_ == "xlsx":
        raise InputError(
            f"`{setting}` is {path!r}, which is over {MOST_SHEET_BYTES / 1e6:.0f} MB, the "
            "limit for Excel files. Save it as CSV or Parquet."
        )
    return Input(tidied(csv_cells(files, settings), files, settings), path, is_text=True)


def _refuse_task_numbers(frame: DataFrame, path: str, settings: Settings) -> None:
    """Ids that are small numbers would match them, and take other items' labels."""
    if "id" in map(folded, settings.id) and {"id", ANNOTATION_ID, "lead_time"} <= {*frame.columns}:
        raise InputError(
            f"`id` names 'id', but `audit`, {path!r}, is Label Studio's JSON-MIN export, which has "
            "the task's number there. Export as JSON. If the source's ids are those numbers, set "
            "`audit_query: SELECT * FROM input`."
        )
