"""Small CSV files and Excel workbooks, as people save them, read on the driver."""

import csv
import datetime as dt
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from spec_metrics.errors import InputError, listed, shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.outcome import SPACES

SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 30
_MOST_UNPACKED_BYTES = 300_000_000

QUOTE_FAULT = (
    "has a stray or unclosed quote{place}. Put the value in quotes, and double each quote inside "
    "it. If the file was cut short, export it again."
)

Row = list[str]


@dataclass(frozen=True)
class Sheet:
    role: str
    name: str
    content: bytes
    settings: Settings

    def table(self) -> pd.DataFrame:
        """Text under the header's names, with None for an empty cell."""
        rows = self._workbook_rows() if self.name.lower().endswith(".xlsx") else self._text_rows()
        rows = [[cell.strip(SPACES) for cell in row] for row in rows]
        if not any(map(any, rows)):
            raise self.fault("is empty. Check the path.")
        start = _header_of(rows, self.settings)[1]
        header = rows[start]
        body = []
        for number, row in enumerate(rows[start + 1 :], start + 2):
            if any(row[len(header) :]):
                raise self.fault(
                    f"has {len(row)} cells in row {number}, but {len(header)} in its header, "
                    f"{listed(header, 8)}. Put quotes around a value that holds the separator."
                )
            # Files that were pasted together repeat their header.
            if any(row) and row != header:
                cells = [cell or None for cell in row[: len(header)]]
                body.append(cells + [None] * (len(header) - len(cells)))
        names = [name or f"_c{position}" for position, name in enumerate(header)]
        return pd.DataFrame(body, columns=names, dtype=object)

    def fault(self, problem: str) -> InputError:
        return InputError(f"`{self.role}`: the file {self.name!r} {problem}")

    def _text_rows(self) -> list[Row]:
        setting = setting_for(self.role, "encoding")
        encoding = getattr(self.settings, setting)
        try:
            text = self.content.decode(encoding).removeprefix("\ufeff")
        except UnicodeError:
            text = "\0"
        if "\0" in text:
            raise self.fault(
                f"is not text in the encoding {encoding!r}. Save it as CSV UTF-8, or set "
                f"`{setting}`: Excel on Windows writes 'cp1252', or 'utf-16' for Unicode Text."
            )
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        separator = separator_of(text, self.settings)
        rows, is_whole = _parsed(text, separator)
        # Spark's own writer puts a backslash before a quote, where others double it.
        if '\\"' in text and not (is_whole and _are_even(rows)):
            other_rows, other_is_whole = _parsed(with_doubled_quotes(text), separator)
            if other_is_whole and _are_even(other_rows):
                return other_rows
        if not is_whole:
            raise self.fault(QUOTE_FAULT.format(place=f" in row {len(rows) + 1}"))
        is_cut = rows[2:] and _are_even(rows[:-1]) and len(rows[-1]) < len(rows[0])
        if is_cut and any(rows[-1]) and not text.endswith(("\n", "\r")):
            raise self.fault(
                f"ends in the middle of row {len(rows)}, as if it was cut short. Export it again, "
                "or complete that row."
            )
        return rows

    def _workbook_rows(self) -> list[Row]:
        import openpyxl

        try:
            parts = ZipFile(io.BytesIO(self.content)).infolist()
            if sum(part.file_size for part in parts) > _MOST_UNPACKED_BYTES:
                raise self.fault("unpacks to over 300 MB, which is the limit. Save it as CSV.")
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(
                    io.BytesIO(self.content), read_only=True, data_only=True
                )
                rows = list(_rows_of(self._worksheet(book)))
        except (BadZipFile, KeyError, OSError, SyntaxError):
            raise self.fault(
                "is not an Excel workbook, or has a password. Save it again as .xlsx or CSV."
            ) from None
        width = max(map(len, rows), default=0)
        return [row + [""] * (width - len(row)) for row in rows]

    def _worksheet(self, book: Any) -> Any:
        setting = setting_for(self.role, "sheet")
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if name := getattr(self.settings, setting):
            if name not in sheets:
                raise self.fault(
                    f"has no sheet {shown(name)}. Set `{setting}` to one of {listed(sheets)}."
                )
            return sheets[name]
        fits = {title: _header_of(_rows_of(s), self.settings)[0][0] for title, s in sheets.items()}
        best = [title for title, fit in fits.items() if fit == max(fits.values())]
        if best[1:] and fits[best[0]]:
            raise self.fault(
                f"has the columns in the sheets {listed(best)}. Name one in `{setting}`."
            )
        return sheets[best[0]]


def separator_of(text: str, settings: Settings) -> str:
    """The one under which a header shows."""
    return max(SEPARATORS, key=lambda mark: _header_of(split(text, mark), settings)[0])


def _parsed(text: str, separator: str) -> tuple[list[Row], bool]:
    """The rows up to the first stray quote, and whether those are all."""
    rows: list[Row] = []
    try:
        rows.extend(split(text, separator, strict=True))
    except csv.Error:
        return rows, False
    return rows, True


def _are_even(rows: list[Row]) -> bool:
    return len({len(row) for row in rows if row}) == 1


def with_doubled_quotes(text: str) -> str:
    def doubled(value: re.Match[str]) -> str:
        return re.sub(r'\\(["\\])', lambda mark: mark[1].replace('"', '""'), value[0])

    return re.sub(r'"(?:[^"\\]++|\\.)*+"', doubled, text, flags=re.DOTALL)


def split(text: str | Iterable[str], separator: str, strict: bool = False) -> Iterator[Row]:
    lines = io.StringIO(text, newline="") if isinstance(text, str) else text
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _header_of(rows: Iterable[Row], settings: Settings) -> tuple[tuple[int, int], int]:
    """The first row with the most columns that the settings name: its fit and its position."""
    wanted = settings.named_columns
    top = list(islice(rows, _MOST_TITLE_ROWS + 1))
    named = [len(wanted.intersection(map(folded, row))) for row in top]
    # A title fills one cell.
    filled = [min(2, sum(map(bool, row))) for row in top]
    first_filled = filled.index(max(filled)) if top else 0
    position = named.index(max(named)) if any(named) else first_filled
    return (max(named, default=0), len(top[position]) if top else 0), position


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
