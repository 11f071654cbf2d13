"""CSV files and workbooks as people save them: their headers, and their cells as text."""

import datetime as dt
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from spec_metrics.errors import InputError, listed, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.outcome import SPACES
from spec_metrics.storage.locations import ending_of
from spec_metrics.storage.sources import csv_rows
from spec_metrics.storage.sources.csv_rows import Row
from spec_metrics.storage.sources.files import Columns, Files, any_true
from spec_metrics.storage.sources.local_formats import respelled

_MOST_TITLE_ROWS, _CELLS_A_BATCH = 30, 20_000
# Excel keeps such a file beside each workbook that is open.
_LOCK_FILE = "~$"


def read_sheets(files: Files) -> DataFrame:
    """The files of a folder are matched by their columns' names."""
    names = [name for name in files.names if not PurePosixPath(name).name.startswith(_LOCK_FILE)]
    # Spark's writer leaves packed files with nothing in them.
    sheets = {name: sheet for name in names if (sheet := Sheet(files, name)).header}
    if not sheets:
        raise InputError(f"`{files.role}` is {files.path!r}, which is empty. Check the path.")
    columns: dict[str, str] = {}
    for sheet in sheets.values():
        columns = dict(zip(sheet.keys, sheet.header, strict=True)) | columns
    columns = {key: columns[key] for sheet in sheets.values() for key in sheet.keys}
    needed = (files.settings.named_columns & columns.keys()) - {*map(folded, files.partitions)}
    for sheet in sheets.values():
        if absent := sorted(columns[key] for key in needed.difference(sheet.keys)):
            raise sheet.fault(
                f"has no column {listed(absent)}, which other files of its folder have. "
                "Add it, or move the file."
            )

    def read(name: str) -> Iterator[Columns]:
        if sheet := sheets.get(name):
            for batch in respelled(sheet.batches, sheet.header, files, name):
                own = dict(zip(sheet.keys, batch, strict=True))
                yield [own.get(key, pa.nulls(len(batch[0]), pa.string())) for key in columns]

    return files.as_frame([pa.field(name, pa.string()) for name in columns.values()], read)


def header_of(rows: Iterable[Row], settings: Settings) -> tuple[int, int, Row]:
    """The first row with the most columns that the settings name: how many, where, and which."""
    top, wanted = list(islice(rows, _MOST_TITLE_ROWS + 1)) or [[]], settings.named_columns
    named = [len(wanted.intersection(map(folded, row))) for row in top]
    # A title fills one cell.
    fits = named if any(named) else [min(2, sum(map(bool, row))) for row in top]
    return max(named), (place := fits.index(max(fits))), top[place]


def separator_of(lines: list[str], settings: Settings) -> tuple[str, int, int]:
    """The one under which a header shows, with that header's line and its width."""
    found = {}
    for mark in csv_rows.SEPARATORS:
        rows = (next(csv_rows.split([line], mark, "doubled", False), []) for line in lines)
        found[mark] = header_of(rows, settings)
    mark = max(found, key=lambda own: (found[own][0], len(found[own][2])))
    return mark, found[mark][1], len(found[mark][2])


class Sheet:
    """`keys` tell the columns of `header` apart. A repeated name is refused only if it is used."""

    def __init__(self, files: Files, name: str) -> None:
        self.fault, self._csv, settings = partial(files.fault, name), None, files.settings
        if ending_of(name) == ".xlsx":
            top = workbook_rows(files, name, lambda rows: header_of(rows, settings)[:2])
            self._rows: Callable[[], Iterable[list[Row]]] = lambda: [top]
        else:
            lines = next(csv_rows.chunks_of(files, name))
            self._csv = csv_rows.Csv.of(files, name, *separator_of(lines, settings))
            top, self._rows = self._csv.top(lines), self._csv.rows
        _, self._start, header = header_of(top, settings)
        self._written = [cell.strip(SPACES) for cell in header] * any(header)
        self.header = [cell or f"_c{place}" for place, cell in enumerate(self._written)]
        names = list(map(folded, self.header))
        self.keys = [own + "\0" * names[:place].count(own) for place, own in enumerate(names)]

    def batches(self) -> Iterator[Columns]:
        """The rows below the header, with NULL for an empty cell."""
        cells, n_before = Row(), 0
        for rows in self._rows():
            skipped = 0 if n_before else self._start + 1
            cells.extend(chain.from_iterable(self._even(rows[skipped:], n_before + skipped)))
            n_before += len(rows)
            if len(cells) > _CELLS_A_BATCH:
                yield self._columns(pa.array(cells, pa.string()))
                cells = []
        yield self._columns(pa.array(cells, pa.string()))

    def _even(self, rows: list[Row], n_before: int) -> list[Row]:
        """Each with a cell for every column."""
        width = len(self.header)
        if {*map(len, rows)} != {width}:
            for number, row in enumerate(rows, n_before + 1):
                if "".join(row[width:]).strip(SPACES):
                    raise self.fault(
                        f"has {len(row)} cells in row {number}, but {width} in its header, "
                        f"{listed(self.header, 8)}. Put quotes around a value that holds the "
                        "separator. If R wrote it, set `row.names = FALSE` there."
                    )
            rows = [(row + [""] * width)[:width] for row in rows]
        return rows

    def _columns(self, cells: pa.Array) -> Columns:
        cells = pc.utf8_trim(self._csv.unquoted(cells) if self._csv else cells, SPACES)
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        by_row = pa.FixedSizeListArray.from_arrays(cells, len(self.header))
        columns = [pc.list_element(by_row, place) for place in range(len(self.header))]
        # Files that were pasted together repeat their header.
        are_names = (
            pc.equal(own.fill_null(""), name)
            for own, name in zip(columns, self._written, strict=True)
        )
        is_row = pc.and_not(reduce(pc.or_, map(pc.is_valid, columns)), reduce(pc.and_, are_names))
        return [own.filter(is_row) for own in columns] if any_true(pc.invert(is_row)) else columns


# The cells of an Excel workbook as text, through openpyxl.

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
        place = column_index_from_string(letters.decode()) - 1
        merged = rows[int(first) - 1 : int(last)]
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
