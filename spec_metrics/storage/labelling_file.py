"""The file that goes to the labellers: a CSV sheet, or tasks for Label Studio."""

import json
import re
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from spec_metrics.errors import OutputError, SettingsError
from spec_metrics.formatting import inert

# Keys that a spreadsheet would run, or save back changed: 007, 16 digits, 1e5, 1.50, 3-4, 12:30.
_FRAGILE = re.compile(
    r"[=+\-@'\t\r].*|0\d+|\d{12,}|\d*\.\d*|[\d.]+[eE][+-]?\d+|\d+(?:[-/:,. T]\d+)+|\d+%", re.DOTALL
)


def labelling_path(file: str) -> Path:
    path = Path(file).expanduser()
    if path.suffix.lower() not in (".csv", ".json") or "://" in file:
        raise SettingsError(
            f"`file` is {file!r}. Name a file on this machine that ends in '.csv', or in '.json' "
            "for Label Studio's tasks."
        )
    return path


def is_tasks(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def labelling_tasks(sheet: pd.DataFrame, shown: Collection[str]) -> bytes:
    """Without the columns to fill in, whose names the export's `audit_query` gives to its own."""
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
def written(path: Path, content: bytes) -> Iterator[None]:
    """The file is whole before the block starts. If the block fails, a new file is taken back."""
    try:
        is_new = not path.exists()
        if is_new:
            _write_whole(path.resolve(), content)
        elif not (path.is_file() and path.read_bytes() == content):
            raise OutputError(
                f"`file` is {str(path)!r}, which exists and may hold labels. It was left "
                "untouched. Name another file."
            )
    except OSError as error:
        raise OutputError(
            f"`file` is {str(path)!r}, which cannot be written: {error.strerror}. Name another."
        ) from None
    try:
        yield
    except BaseException:
        if is_new:
            path.resolve().unlink(missing_ok=True)
        raise


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Hidden, so that a part left by a killed process is not read as labels.
    part = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        part.write_bytes(content)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _kept_as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FRAGILE.fullmatch(value) else value
