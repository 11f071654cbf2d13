"""The files that people open: the labellers' sheet, their tasks in Label Studio, and the page."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from spec_metrics.errors import OutputError, SettingsError
from spec_metrics.formatting import inert
from spec_metrics.storage.locations import Location, file_errors

# Keys that a spreadsheet would run, or save back changed: 007, 16 digits, 1e5, 1.50, 3-4, 12:30.
_FRAGILE = re.compile(
    r"[=+\-@'\t\r].*|0\d+|\d{12,}|\d*\.\d*|[\d.]+[eE][+-]?\d+|\d+(?:[-/:,. T]\d+)+|\d+%", re.DOTALL
)


def labelling_path(file: str) -> Location:
    if not file.lower().endswith((".csv", ".json")):
        raise SettingsError(
            f"`file` is {file!r}. Name a file that ends in '.csv', or in '.json' for Label "
            "Studio's tasks."
        )
    return Location.of("file", file)


def is_tasks(file: object) -> bool:
    return str(file).lower().endswith(".json")


def labelling_tasks(sheet: pd.DataFrame, shown: Collection[str]) -> bytes:
    """Returns Label Studio's tasks, without the columns to fill in, which the export adds."""
    data = sheet[[name for name in sheet if name in shown or sheet[name].notna().any()]]
    # Label Studio refuses the whole file if a field that it shows is null in one task.
    rows = data.fillna("").to_dict("records")
    return json.dumps([{"data": row} for row in rows], ensure_ascii=False, indent=1).encode()


def labelling_csv(sheet: pd.DataFrame, keys: Collection[str]) -> bytes:
    """An apostrophe keeps a value text. In `keys`, reading the file as `audit` drops it again."""
    safe = pd.DataFrame({n: sheet[n].map(_kept_as_text if n in keys else inert) for n in sheet})
    text = safe.rename(columns=inert).to_csv(index=False, lineterminator="\r\n")
    # Without the byte order mark, Excel does not take the file for UTF-8.
    return text.encode("utf-8-sig")


@contextmanager
def written(file: Location, content: bytes) -> Iterator[None]:
    """The file is whole before the block starts. If the block fails, a new file is taken back."""
    with file_errors(f"write `file`, {file.path!r}", OutputError):
        if is_new := not file.exists():
            file.write(content)
        elif file.files() != {file.path: len(content)} or file.open().read() != content:
            raise OutputError(
                f"`file` is {file.path!r}, which exists and may hold labels. It was left "
                "untouched. Name another file."
            )
    try:
        yield
    except BaseException:
        if is_new:
            file.delete()
        raise


def _kept_as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FRAGILE.fullmatch(value) else value


def report_file(path: str | os.PathLike[str]) -> Location:
    """The ending is required so that a slip cannot overwrite the settings or the data."""
    name = os.fspath(path)
    if not name.lower().endswith((".html", ".htm")):
        raise SettingsError(
            f"The report's path is {name!r}. Name a file that ends in .html, such as 'report.html'."
        )
    return Location.of("html", name if "/" in name else f"./{name}")


def write_page(html: str, file: Location) -> Path | str:
    with file_errors(f"write the report to {file.path!r}", OutputError):
        file.write(html.encode())
    return file.plain
