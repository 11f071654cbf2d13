"""The file that a page is written to."""

import os
from pathlib import Path

from spec_metrics.errors import OutputError, SettingsError
from spec_metrics.storage.locations import Location, file_errors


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
