"""Sheets fetched through Spark, wherever they lie, and joined by their columns' names."""

from collections import Counter
from pathlib import PurePosixPath
from urllib.parse import unquote

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from spec_metrics.errors import InputError, listed
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.storage.pandas_input import from_pandas
from spec_metrics.storage.sheets import Sheet
from spec_metrics.storage.spellings import respelled

MOST_SHEET_BYTES = 32_000_000
# Excel keeps such a file beside each workbook that is open.
_LOCK_FILE = "~$"


def read_sheets(spark: SparkSession, role: str, path: str, settings: Settings) -> DataFrame | None:
    """None if the files together are too large for the driver."""
    files = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(path)
    if sum(row[0] for row in files.select("length").collect()) > MOST_SHEET_BYTES:
        return None
    sheets = [
        Sheet(role, name, bytes(content), settings)
        for uri, content in sorted(files.select("path", "content").collect())
        if not (name := PurePosixPath(unquote(uri)).name).startswith(_LOCK_FILE)
    ]
    if not sheets:
        raise InputError(f"`{role}` is {path!r}, which is empty. Check the path.")
    tables = [respelled(sheet.table(), sheet) for sheet in sheets]
    return from_pandas(spark, role, _by_name(tables, sheets, settings))


def _by_name(tables: list[pd.DataFrame], sheets: list[Sheet], settings: Settings) -> pd.DataFrame:
    names: dict[str, str] = {}
    for table in tables:
        seen: Counter[str] = Counter()
        keys = []
        for name in table.columns:
            # A repeated name stays repeated, and is refused only if a setting asks for it.
            keys.append(folded(name) + "\0" * seen[folded(name)])
            seen[folded(name)] += 1
            names.setdefault(keys[-1], name)
        table.columns = keys
    needed = settings.named_columns.intersection(names)
    for table, sheet in zip(tables, sheets, strict=True):
        if absent := sorted(names[key] for key in needed.difference(table.columns)):
            raise sheet.fault(
                f"has no column {listed(absent)}, which other files of its folder have. "
                "Add it, or move the file."
            )
    return pd.concat(tables, ignore_index=True).rename(columns=names)
