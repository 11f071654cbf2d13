"""CSV files too large for the driver. They are read as small ones are, or refused."""

import operator
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.errors import shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.outcome import SPACES
from spec_metrics.settings.query import names_in
from spec_metrics.spark_errors import refusal
from spec_metrics.spark_names import quoted
from spec_metrics.storage.sources import local_formats
from spec_metrics.storage.sources.listing import Files
from spec_metrics.storage.sources.small_files import MOST_SHEET_BYTES

_ONLY_SMALL = f"which is read only in CSV of up to {MOST_SHEET_BYTES / 1e6:.0f} MB"


def tidied(frame: DataFrame, files: Files, settings: Settings) -> DataFrame:
    """`frame` has the cells as they are written, and then any partitions."""
    partitions = files.partitions_of(files.uris[0])
    own = [name for name in frame.columns if name not in partitions]
    unnamed = [name for place, name in enumerate(frame.columns) if name == f"_c{place}"]
    names = {name: name.strip(SPACES) for name in own}
    trimmed = {name: F.btrim(F.col(quoted(name)), F.lit(SPACES)) for name in own}
    cells = {name: F.when(cell != "", cell) for name, cell in trimmed.items()}
    # Files that were pasted together repeat their header.
    named = (name for name in own if name not in unnamed)
    is_header = reduce(operator.and_, (cells[n].eqNullSafe(names[n]) for n in named), F.lit(True))
    rows = frame.filter(F.coalesce(*cells.values()).isNotNull() & ~is_header)
    return rows.select(
        *(_plain(cells[n], names[n], files.role, settings).alias(names[n]) for n in own),
        *(quoted(name) for name in frame.columns if name not in own),
    )


def refuse_title(header: list[str], files: Files, settings: Settings) -> None:
    asked = {*settings.named_columns, *names_in(settings.query_on(files.role))}
    if len(header) == 1 and folded(header[0]) not in asked:
        raise files.fault(
            files.uris[0],
            f"starts with {shown(header[0])}. If that is a title, {_ONLY_SMALL}, "
            "put the header first.",
        )


def _plain(cell: Column, name: str, role: str, settings: Settings) -> Column:
    """Spark cannot weigh a column's values to tell how they are written, so it takes one way."""

    def is_among(names: list[str]) -> bool:
        return folded(name) in map(folded, names)

    def refusing(is_wrong: Column, why: str) -> Column:
        message = F.concat(
            F.lit(f"`{role}` has '"), F.substring(cell, 1, 60), F.lit(f"' in {shown(name)}, {why}")
        )
        return F.when(is_wrong, refusal(message)).otherwise(value)

    value = cell
    if is_among(local_formats.guarded_columns(role, settings)):
        value = F.regexp_replace(cell, local_formats.GUARDED, "$1")
    if is_among(local_formats.date_columns(role, settings)):
        is_local = cell.rlike(local_formats.LOCAL_DATE) & ~cell.rlike(local_formats.YEAR_FIRST)
        value = refusing(is_local, f"{_ONLY_SMALL}. Write dates as YYYY-MM-DD.")
    if is_among(local_formats.number_columns(role, settings)):
        marks = ",' \u00a0\u202f" + ("." if settings.decimal == "comma" else "")
        is_local = cell.rlike(rf"^[+-]?[\d.]*[{marks}][\d.{marks}]*\d(?:[eE][+-]?\d+)?$")
        value = refusing(is_local, f"{_ONLY_SMALL}. Write numbers such as 1234.5.")
    if folded(name) in settings.named_columns:
        fix = (
            f"Save it as CSV UTF-8, or set `{setting_for(role, 'encoding')}`, such as to 'cp1252'."
        )
        value = refusing(cell.contains("\ufffd"), f"which is not in the encoding given. {fix}")
    return value
