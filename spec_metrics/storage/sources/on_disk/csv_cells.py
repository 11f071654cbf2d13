"""The cells of large CSV files, as they are written. Sail's own reader lets a stray quote pass."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from spec_metrics.errors import InputError, listed
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.storage.sources.large_csv import refuse_title
from spec_metrics.storage.sources.on_disk.listing import DiskFiles
from spec_metrics.storage.sources.on_disk.scratch import ROWS_A_BATCH, converted
from spec_metrics.storage.sources.sheets import (
    QUOTE_FAULT,
    Row,
    separator_of,
    split,
    with_doubled_quotes,
)

_MOST_CELL_LETTERS = 32_000_000
_ALL_CLOSED = re.compile(r'(?:[^"]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)


def csv_cells(files: DiskFiles, settings: Settings) -> DataFrame:
    encoding = codecs.lookup(getattr(settings, setting_for(files.role, "encoding"))).name
    reader = _Reader(files, "utf-8-sig" if encoding == "utf-8" else encoding)
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_CELL_LETTERS))
    with reader.lines(files.uris[0]) as lines:
        reader = replace(reader, separator=separator_of(next(iter(lines), ""), settings))
    try:
        return reader.cells(settings)
    except InputError:
        # Spark's own writer puts a backslash before a quote, where others double it.
        with suppress(InputError):
            return replace(reader, has_backslashes=True).cells(settings)
        raise


@dataclass(frozen=True)
class _Reader:
    files: DiskFiles
    encoding: str
    separator: str = ","
    has_backslashes: bool = False

    def cells(self, settings: Settings) -> DataFrame:
        first = self.files.uris[0]
        # Spark's writer leaves packed files with nothing in them.
        header = next((row for uri in self.files.uris for row in self._rows(uri)), None)
        if header is None:
            raise self.files.fault(first, "is empty. Check the path.")
        named = list(filter(None, header))
        refuse_title(named, self.files, settings)
        if len(set(map(folded, named))) < len(named):
            raise self.files.fault(first, f"has a name twice in {listed(header)}. Rename one.")
        fields = [pa.field(name or f"_c{place}", pa.string()) for place, name in enumerate(header)]
        return converted(self.files, fields, lambda uri: self._batches(uri, header))

    @contextmanager
    def lines(self, uri: str) -> Iterator[Iterable[str]]:
        with self.files.opened(uri) as file:
            lines = io.TextIOWrapper(file, self.encoding, errors="replace", newline="")
            yield _doubled(lines) if self.has_backslashes else lines

    def _rows(self, uri: str) -> Iterator[Row]:
        with self.lines(uri) as lines:
            try:
                yield from (r for r in split(lines, self.separator, strict=True) if r and r != [""])
            except csv.Error:
                raise self.files.fault(uri, QUOTE_FAULT.format(place="")) from None

    def _batches(self, uri: str, header: Row) -> Iterator[list[pa.Array]]:
        rows = self._rows(uri)
        if list(map(folded, next(rows, header))) != list(map(folded, header)):
            raise self.files.fault(
                uri, f"does not start with {listed(header)}. Large CSV files need the same header."
            )
        while batch := list(islice(rows, ROWS_A_BATCH)):
            if uneven := next((row for row in batch if len(row) != len(header)), None):
                raise self.files.fault(
                    uri,
                    f"has {len(header)} cells in its header, and {len(uneven)} in the row "
                    f"{listed(uneven, 8)}. Put quotes around a value that holds the separator. If "
                    "the file was cut short, export it again.",
                )
            cells = pa.array(batch, pa.list_(pa.string()))
            yield [pc.list_element(cells, place) for place in range(len(header))]


def _doubled(lines: Iterable[str]) -> Iterator[str]:
    """A value that goes on over several lines is closed and opened again, for the while."""
    opening = ""
    for line in lines:
        closing = "" if _ALL_CLOSED.fullmatch(opening + line) else '"'
        whole = with_doubled_quotes(opening + line + closing)
        yield whole.removeprefix(opening).removesuffix(closing)
        opening = closing
