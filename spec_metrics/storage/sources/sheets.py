"""CSV files and workbooks as people save them: their headers, and their cells as text."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import chain, islice
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from spec_metrics.errors import InputError, listed
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import SPACES
from spec_metrics.storage.endings import ending_of
from spec_metrics.storage.sources import csv_rows
from spec_metrics.storage.sources.csv_rows import Row
from spec_metrics.storage.sources.files import Columns, Files
from spec_metrics.storage.sources.local_formats import respelled
from spec_metrics.storage.sources.workbooks import workbook_rows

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
        return columns if not is_row.false_count else [own.filter(is_row) for own in columns]
