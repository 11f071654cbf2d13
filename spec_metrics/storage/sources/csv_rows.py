"""The rows of a CSV file of any size, through Python's `csv`, with none lost to a stray quote."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from spec_metrics.settings.job import setting_for
from spec_metrics.storage.sources.files import Files, any_true

SEPARATORS = ",;\t|"
_LETTERS_A_CHUNK, _ROWS_A_TIME, _MOST_IN_A_CELL = 2**20, 250, 32_000_000
_IN_BACKSLASH_QUOTES = r'"(?:[^"\\]++|\\.)*+"'

Row = list[str]


@dataclass(frozen=True)
class Csv:
    """A file whose header has that `width`."""

    files: Files
    name: str
    separator: str
    width: int
    quoting: str

    @classmethod
    def of(cls, files: Files, name: str, separator: str, start: int, width: int) -> Self:
        chunks = partial(chunks_of, files, name)
        quoting = files.setting("quoting") or quoting_of(chunks, separator, start, width)
        return cls(files, name, separator, width, quoting)

    def top(self, lines: list[str]) -> list[Row]:
        """The first rows, in which to look for the header. A name may hold a line break."""
        if self.quoting == "none":
            return [
                next(split([line], self.separator, "doubled", False), []) for line in lines[:99]
            ]
        return list(islice(split(lines, self.separator, self.quoting, False), 99))

    def rows(self) -> Iterator[list[Row]]:
        """A few hundred at a time, so that Python's garbage collector never has to look at them."""
        last_line, n_short, number, last, rows = "", 0, 0, Row(), list[Row]()

        def chunks() -> Iterator[list[str]]:
            nonlocal last_line
            for chunk in chunks_of(self.files, self.name):
                last_line = chunk[-1]
                yield chunk

        reader = split(chain.from_iterable(chunks()), self.separator, self.quoting)
        while True:
            try:
                rows.extend(islice(reader, _ROWS_A_TIME))
            except csv.Error:
                fault = quote_fault(self.files.role, f" in row {number + len(rows) + 1}")
                raise self.files.fault(self.name, fault) from None
            if not rows:
                break
            if min(map(len, rows)) < self.width:
                n_short += sum(0 < len(row) < self.width for row in rows)
            yield rows
            number, last, rows = number + len(rows), rows[-1], []
        is_only_short_row = number > 2 and n_short == 1 and len(last) < self.width and any(last)
        if is_only_short_row and not last_line.endswith(("\n", "\r")):
            raise self.files.fault(
                self.name,
                f"ends in the middle of row {number}, as if it was cut short. Export it again, or "
                "complete that row.",
            )

    def unquoted(self, cells: pa.Array) -> pa.Array:
        """The values of those cells. It refuses one whose quotes have swallowed rows."""
        if self.quoting == "none":
            if self.files.setting("quoting") or not any_true(pc.starts_with(cells, '"')):
                return cells
            found, inner = cells, pc.utf8_slice_codeunits(pc.utf8_rtrim(cells, " "), 1, -1)
            for form, escaped in ((r'[^"\\]|\\.', r'\\(["\\])'), ('[^"]|""', '"(")')):
                is_quoted = pc.match_substring_regex(cells, f'^"(?:{form})*" *$')
                value = pc.replace_substring_regex(inner, escaped, r"\1")
                found = pc.if_else(is_quoted, value, found)
            return found
        long = cells.filter(pc.match_substring_regex(cells, r"\n.*\n"))
        swallows = pc.match_substring_regex(long, swallowing(self.separator, self.width))
        if any_true(swallows) and not self.files.setting("quoting"):
            fault = quote_fault(self.files.role, ", which swallows rows")
            raise self.files.fault(self.name, fault)
        return cells


def chunks_of(files: Files, name: str) -> Iterator[list[str]]:
    """The file's lines, some thousands at a time."""
    encoding = files.setting("encoding")
    with files.opened(name) as file:
        text = io.TextIOWrapper(file, encoding, newline="")
        try:
            if "\0" in (first := text.readline().removeprefix("\ufeff")):
                raise UnicodeError
            yield [first, *text.readlines(_LETTERS_A_CHUNK)]
            yield from iter(lambda: text.readlines(_LETTERS_A_CHUNK), [])
        except UnicodeError:
            raise files.fault(
                name,
                f"is not text in the encoding {encoding!r}. Save it as CSV UTF-8, or set "
                f"`{setting_for(files.role, 'encoding')}`: Excel on Windows writes 'cp1252', or "
                "'utf-16' for Unicode Text.",
            ) from None


def split(lines: Iterable[str], separator: str, quoting: str, strict: bool = True) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_IN_A_CELL))
    return csv.reader(
        _with_doubled_quotes(lines) if quoting == "backslash" else lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
    )


def quoting_of(
    chunks: Callable[[], Iterable[list[str]]], separator: str, start: int, width: int
) -> str:
    """How the lines show quotes to be used. The header is the line `start`, of that `width`.

    Where every line has the header's number of separators, no quote hides one or joins two lines.
    """
    lines = filter(str.strip, islice(chain.from_iterable(chunks()), start, None))
    if width > 1 and all(map((width - 1).__eq__, map(str.count, lines, repeat(separator)))):
        return "none"
    # Spark writes a backslash before a quote in a value, where others double the quote.
    backslash = re.compile(rf'\\"[^"\r\n{separator}]')
    # A pattern that starts with plain letters is found many times quicker.
    doubled = re.compile(rf'""(?<=[^"\n{separator}]"")[^"\r\n{separator}]')
    for text in map("".join, chunks()):
        if doubled.search(text):
            return "doubled"
        if backslash.search(text):
            return "backslash"
    return "doubled"


def swallowing(separator: str, width: int) -> str:
    """A pattern for a value whose inner lines are all rows of the table. Tabs are rare in text."""
    cell, least = rf"[^\n{separator}]", 1 if separator == "\t" and width > 1 else 5
    row = rf"{cell}+(?:[{separator}]{cell}*){{{min(width - 1, 100)}}}\n"
    return rf"^[^\n]*\n(?:{row}){{{least},}}[^\n]*$"


def quote_fault(role: str, place: str = "") -> str:
    return (
        f"has a stray or unclosed quote{place}. Put the value in quotes and double each quote "
        f"inside it, or set `{setting_for(role, 'quoting')}` to none, backslash or doubled. If the "
        "file was cut short, export it again."
    )


def _with_doubled_quotes(lines: Iterable[str]) -> Iterator[str]:
    """`csv`'s own escapes would also drop the backslashes outside quotes, which Spark leaves bare.

    A value that goes on over several lines is closed and opened again, for the while.
    """

    def doubled(value: re.Match[str]) -> str:
        return re.sub(r'\\(["\\])', lambda mark: mark[1].replace('"', '""'), value[0])

    opening = ""
    for line in lines:
        is_closed = re.fullmatch(f'(?s)(?:[^"]++|{_IN_BACKSLASH_QUOTES})*+', opening + line)
        closing = "" if is_closed else '"'
        whole = re.sub(f"(?s){_IN_BACKSLASH_QUOTES}", doubled, opening + line + closing)
        yield whole.removeprefix(opening).removesuffix(closing)
        opening = closing
