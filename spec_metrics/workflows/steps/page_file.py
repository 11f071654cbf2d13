"""The file that a page is written to."""

import os
from pathlib import Path

from spec_metrics.errors import OutputError, SettingsError


def report_file(path: str | os.PathLike[str]) -> Path:
    """The ending is required so that a slip cannot overwrite the settings or the data."""
    file = Path(path).expanduser().absolute()
    if "://" in str(path) or str(path).startswith("dbfs:"):
        raise SettingsError(
            f"The report's path is {str(path)!r}, which is a URI. Name a local or mounted file."
        )
    if file.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(
            f"The report's path is {str(path)!r}. Name a file that ends in .html, "
            "such as 'report.html'."
        )
    return file


def write_page(html: str, file: Path) -> Path:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(html, encoding="utf-8")
    except OSError as error:
        raise OutputError(
            f"The report's path is {str(file)!r}: {error.strerror}. Name a file to write."
        ) from None
    return file
