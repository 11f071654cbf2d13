"""Sheets read on the driver, and joined by their columns' names."""

import io
from collections import Counter

import pandas as pd
from pyspark.sql import DataFrame

from spec_metrics.errors import InputError, listed
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.storage.sources.listing import Files, name_of
from spec_metrics.storage.sources.local_formats import respelled
from spec_metrics.storage.sources.pandas_input import from_pandas
from spec_metrics.storage.sources.sheets import Sheet

MOST_SHEET_BYTES = 32_000_000
# Excel keeps such a file beside each workbook that is open.
_LOCK_FILE = "~$"


def read_sheets(files: Files, settings: Settings) -> DataFrame | None:
    """None if the files together, unpacked, are too large for the driver."""
    if sum(files.sizes()) > MOST_SHEET_BYTES:
        return None
    sheets, room = {}, MOST_SHEET_BYTES
    for uri, packed in files.contents():
        if not name_of(uri).startswith(_LOCK_FILE):
            with files.unpacked(uri, io.BytesIO(packed)) as file:
                content = file.read(room + 1)
            if (room := room - len(content)) < 0:
                return None
            sheets[uri] = Sheet(files.role, name_of(uri), content, settings)
    tables, kept = [], []
    for uri, sheet in sheets.items():
        # Spark's writer leaves packed files with nothing in them.
        if sheet.content:
            table = sheet.table()
            for name, value in files.partitions_of(uri).items():
                table[name] = value
            tables.append(respelled(table, sheet))
            kept.append(sheet)
    if not tables:
        raise InputError(f"`{files.role}` is {files.path!r}, which is empty. Check the path.")
    return from_pandas(files.spark, files.role, _by_name(tables, kept, settings))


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
