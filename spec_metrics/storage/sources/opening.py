"""Opening an input: a table, a Delta table pinned at one version, or files of one format."""

import re
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from spec_metrics.engine.errors import spark_errors
from spec_metrics.engine.kinds import LOCAL, engine_of, shares_disk
from spec_metrics.engine.quoting import catalog_name
from spec_metrics.engine.sail.reading import delta_frame
from spec_metrics.errors import InputError, listed
from spec_metrics.formatting import folded
from spec_metrics.settings.job import Settings
from spec_metrics.settings.voters import ANNOTATION_ID
from spec_metrics.storage.locations import (
    FORMAT_OF_ENDING,
    Location,
    absolute,
    delta_folder,
    ending_of,
    file_errors,
    is_path,
    refuse_foreign_path,
)
from spec_metrics.storage.sources import by_spark, parquet
from spec_metrics.storage.sources.files import (
    Files,
    Input,
    refuse_partition,
    require_files,
    scratch_path,
)
from spec_metrics.storage.sources.json_files import MOST_DOCUMENT_BYTES, read_json
from spec_metrics.storage.sources.sheets import read_sheets
from spec_metrics.storage.spark_paths import files_under

# The most text that the driver reads and sends to a cluster.
MOST_BYTES_SENT = 32_000_000


def open_input(spark: SparkSession, setting: str, settings: Settings) -> Input:
    """`setting` is `source` or `audit`."""
    location = getattr(settings, setting)
    # `prod.eval` may well be a table of a catalog.
    if location.endswith(".eval") and Path(location).expanduser().is_file():
        raise InputError(
            f"`{setting}` is {location!r}, a log in Inspect's own format. Convert it with "
            "`inspect log convert LOG --to json --output-dir FOLDER`, and name the JSON file."
        )
    refuse_foreign_path(setting, location)
    doing = f"read `{setting}`, {location!r}"
    with spark_errors(doing, "Check the location and its files."), file_errors(doing, InputError):
        if engine_of(spark) == LOCAL:
            found = _without_spark(spark, setting, settings)
        elif is_path(location):
            found = by_spark.open_path(spark, setting, absolute(location), settings)
        else:
            found = by_spark.open_table(spark, setting, location)
        return found if isinstance(found, Input) else _read(found)


def _without_spark(spark: SparkSession, setting: str, settings: Settings) -> Input | Files:
    # Only the `local` extra has delta-rs.
    from spec_metrics.storage.delta_rs import delta_rs_errors, table_at

    place = Location.of(setting, getattr(settings, setting))
    with delta_rs_errors(f"read `{setting}`, {place.path!r}", InputError):
        place.require_bucket()
        refuse_partition(setting, place.path, lambda path: place.at(path).has_delta_log())
        if place.has_delta_log() and (table := table_at(delta_folder(setting, place.path))):
            frame = delta_frame(spark, setting, place, table, scratch_path)
            return Input(frame, place.path, table.version(), lambda: str(table.metadata().id))
        names = require_files(setting, place.path, place.files())
        # A Delta table's files also hold the rows that it has deleted.
        for folder in sorted({re.sub(r"(/[^/=]+=[^/]*)*/[^/]*$", "", name) for name in names}):
            if ending_of(names[0]) == ".parquet" and place.at(folder).has_delta_log():
                raise InputError(
                    f"`{setting}` is {place.path!r}, which takes in files of the Delta table "
                    f"{folder!r}. Name that table."
                )
    return Files(spark, setting, place.path, settings, names, lambda name: place.at(name).open())


def _read(files: Files) -> Input:
    endings = {ending_of(name) for name in files.names}
    # Hive writes Parquet files with no ending. Labellers send a sheet back as CSV or as a workbook.
    formats = {FORMAT_OF_ENDING.get(ending or ".parquet") for ending in endings}
    format_, *others = formats - {"csv"} if formats == {"csv", "xlsx"} else formats
    if others or format_ is None:
        raise InputError(
            f"`{files.role}` is {files.path!r}, whose files end in {listed(sorted(endings))}. Name "
            f"one file, a pattern such as 'folder/*.csv', or a folder of one kind of file: "
            f"{', '.join(FORMAT_OF_ENDING)}."
        )
    if format_ == "parquet":
        is_local = engine_of(files.spark) == LOCAL
        return Input(
            (parquet.read_parquet if is_local else by_spark.read_parquet)(files), files.path
        )
    is_near = shares_disk(files.spark) and (
        engine_of(files.spark) == LOCAL or files.names[0][0] == "/"
    )
    most = MOST_DOCUMENT_BYTES if ".json" in endings else MOST_BYTES_SENT
    by_driver = is_near or format_ == "xlsx" or not by_spark.is_larger(files, most)
    if format_ != "json":
        return Input(
            (read_sheets if by_driver else by_spark.read_csv)(files), files.path, is_text=True
        )
    frame = (read_json if by_driver else by_spark.read_json)(files)
    if files.role == "audit" and not files.settings.audit_query:
        _refuse_task_numbers(frame, files.path, files.settings)
    return Input(frame, files.path)


def _refuse_task_numbers(frame: DataFrame, path: str, settings: Settings) -> None:
    """Ids that are small numbers would match them, and take other items' labels."""
    if "id" in map(folded, settings.id) and {"id", ANNOTATION_ID, "lead_time"} <= {*frame.columns}:
        raise InputError(
            f"`id` names 'id', but `audit`, {path!r}, is Label Studio's JSON-MIN export, which has "
            "the task's number there. Export as JSON. If the source's ids are those numbers, set "
            "`audit_query: SELECT * FROM input`."
        )


def exists(spark: SparkSession, setting: str, location: str) -> bool:
    if engine_of(spark) == LOCAL:
        with file_errors(f"look for `{setting}`, {location!r}", InputError):
            return bool(Location.of(setting, location).files())
    with spark_errors(f"look for `{setting}`, {location!r}"):
        if is_path(location):
            return bool(files_under(spark, absolute(location)))
        return spark.catalog.tableExists(catalog_name(setting, location))
