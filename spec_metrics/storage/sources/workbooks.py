"""The cells of an Excel workbook as text, through openpyxl."""

import datetime as dt
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from zipfile import BadZipFile, ZipFile

from spec_metrics.errors import listed, shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import setting_for
from spec_metrics.storage.sources.csv_rows import Row
from spec_metrics.storage.sources.files import Files

_MOST_BYTES, _MOST_UNPACKED_BYTES = 32_000_000, 300_000_000
# openpyxl shows neither of these unless it holds the whole workbook in memory.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_NEVER_CALCULATED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)

# From a sheet's rows to how many of the job's columns its header has, and that header's place.
HeaderOf = Callable[[Iterable[Row]], tuple[int, int]]


def workbook_rows(files: Files, name: str, header_of: HeaderOf) -> list[Row]:
    """A value that is merged over several rows stands in each of them."""
    import openpyxl
    from openpyxl.utils import column_index_from_string

    with files.opened(name) as file:
        content = file.read(_MOST_BYTES + 1)
    too_large = "is over 32 MB, or 300 MB unpacked, the limits for Excel files. Save it as CSV."
    if len(content) > _MOST_BYTES:
        raise files.fault(name, too_large)
    try:
        parts = ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in parts.infolist()) > _MOST_UNPACKED_BYTES:
            raise files.fault(name, too_large)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheet = _worksheet(book, files, name, header_of)
            rows, xml = list(_rows_of(sheet)), parts.read(sheet._worksheet_path)
    except (BadZipFile, KeyError, OSError, SyntaxError):
        raise files.fault(
            name, "is not an Excel workbook, or has a password. Save it again as .xlsx or CSV."
        ) from None
    width, start = max(map(len, rows), default=0), header_of(rows)[1]
    rows = [row + [""] * (width - len(row)) for row in rows]
    for letters, number in _NEVER_CALCULATED.findall(xml):
        column = rows[start][column_index_from_string(letters.decode()) - 1]
        if folded(column) in files.settings.named_columns:
            raise files.fault(
                name,
                f"has a formula without a stored value in {(letters + number).decode()}, under "
                f"{shown(column)}. Open it in a spreadsheet and save it, which calculates it.",
            )
    for letters, first, last in _MERGED.findall(xml):
        place, merged = (
            column_index_from_string(letters.decode()) - 1,
            rows[int(first) - 1 : int(last)],
        )
        for row in merged[1:] if int(first) - 1 > start and place < width else ():
            row[place] = merged[0][place] * any(row)
    return rows


def _worksheet(book: Any, files: Files, name: str, header_of: HeaderOf) -> Any:
    setting, sheets = setting_for(files.role, "sheet"), {s.title: s for s in book.worksheets}
    if title := files.setting("sheet"):
        if title not in sheets:
            raise files.fault(
                name, f"has no sheet {shown(title)}. Set `{setting}` to one of {listed(sheets)}."
            )
        return sheets[title]
    fits = {title: header_of(_rows_of(sheet))[0] for title, sheet in sheets.items()}
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if best[1:] and fits[best[0]]:
        raise files.fault(
            name, f"has the columns in the sheets {listed(best)}. Name one in `{setting}`."
        )
    return sheets[best[0]]


def _rows_of(sheet: Any) -> Iterator[Row]:
    # Some programs write a wrong size, which would cut rows off.
    sheet.reset_dimensions()
    return ([_cell_text(cell) for cell in row] for row in sheet.iter_rows())


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, dt.datetime):
        return str(value.date() if value.time() == dt.time() else value)
    return "" if value is None else str(value)
