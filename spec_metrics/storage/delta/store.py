"""What every keeper of Delta tables shares, starting with commits that rival runs cannot undo.

Delta accepts one commit for each application id and version, and skips any later one. So a run
names its commit after the one that it expects to follow, and of two rivals only one gets in.
"""

import logging
import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import pandas as pd

from spec_metrics.days import ALL, Days, Span, joined, stretches, trailing_days
from spec_metrics.errors import EngineError
from spec_metrics.tables.columns import FORMAT_PROPERTY, FORMAT_VERSION, Column

log = logging.getLogger(__name__)
Result = TypeVar("Result")

MOST_ATTEMPTS = 5
_LONGEST_FIRST_PAUSE = 2.0
_PREFIX = "spec-metrics "
# Enough to see past the commits of OPTIMIZE and VACUUM.
RECENT_COMMITS = 20


class Overtaken(EngineError):
    """Another writer committed first. Nothing of this commit was stored."""


@dataclass(frozen=True)
class Head:
    """Where a table stands: its version, or None before it exists, and our last commit's note."""

    version: int | None = None
    note: str | None = None

    @classmethod
    def of(cls, version: int, recent: Iterable[str | None]) -> Self:
        """`recent` has the `userMetadata` of the last commits, the latest first."""
        ours = (text.removeprefix(_PREFIX) for text in recent if text and text.startswith(_PREFIX))
        return cls(version, next(ours, None))

    @property
    def next_id(self) -> str:
        """The application id of the one commit that may follow."""
        return f"{_PREFIX}after {self.note or f'version {self.version}'}"


def user_metadata(note: str) -> str:
    return _PREFIX + note


def retried(attempt: Callable[[], Result]) -> Result:
    """Calls `attempt` again each time that it is overtaken, up to a limit."""
    for number in range(1, MOST_ATTEMPTS):
        try:
            return attempt()
        except Overtaken:
            log.info("Another run wrote first; starting attempt %d", number + 1)
            # Rivals that paused equally long would collide again.
            time.sleep(random.SystemRandom().uniform(0, _LONGEST_FIRST_PAUSE * number))
    try:
        return attempt()
    except Overtaken as error:
        raise EngineError(
            f"{error} That happened in each of {MOST_ATTEMPTS} attempts. Run again, and schedule "
            "one run at a time for each `output`."
        ) from None


# What it takes to keep a job's Delta tables. Spark can, and so can delta-rs.

# Databricks may switch these on for new tables, and then other readers cannot open them.
PLAIN_FORMAT = {"delta.enableDeletionVectors": "false", "delta.checkpointPolicy": "classic"}
PROPERTIES = {
    FORMAT_PROPERTY: str(FORMAT_VERSION),
    # Files are skipped by their keys, which come first. Statistics of the rest only slow writes.
    "delta.dataSkippingNumIndexedCols": "6",
    # Each commit leaves a transaction id behind, which matters only to the runs beside it.
    "delta.setTransactionRetentionDuration": "interval 30 days",
}


@dataclass(frozen=True)
class Query:
    """The `columns` of the rows that meet `where`. One that the table lacks is NULL.

    With `sums`, which are SQL aggregates, the rows are grouped by `columns`, and those follow.
    """

    columns: Sequence[Column]
    where: str
    limit: int
    sums: Mapping[Column, str]


@dataclass(frozen=True)
class Change:
    """Adds `rows` and drops those that match `replacing`, in one commit.

    With `after`, it lands only if no run has written since, and creates a table that had no
    version. A column that `rows` lacks is NULL, and one that the table lacks is added.
    """

    rows: pd.DataFrame
    columns: Sequence[Column]
    replacing: str | None
    after: Head | None
    note: str


class Store(Protocol):
    location: str

    def errors(self, doing: str) -> AbstractContextManager[None]:
        """Words the library's errors as "Cannot <doing>"."""

    def is_table(self) -> bool:
        """Whether the location is itself a table, and so no place for others."""

    def properties(self, table: str) -> Mapping[str, str] | None:
        """Returns the table's properties, or None if there is no Delta table."""

    def files(self, folder: str) -> list[str] | None:
        """Returns the files in a folder of the location, or None if there is no such folder."""

    def history(self, table: str, most: int) -> tuple[int, list[str | None]]:
        """The version, and the `userMetadata` of the last commits, the latest first."""

    def read(self, table: str, query: Query) -> pd.DataFrame:
        """Timestamps are in UTC."""

    def commit(self, table: str, change: Change) -> bool:
        """False if another writer came first. Then nothing of the change was stored."""

    def compact(self, table: str) -> None:
        """Merges small files."""


# SQL conditions that pick days and periods, in a form that lets Delta skip the other files.


def any_of(conditions: Iterable[str]) -> str:
    return " OR ".join(f"({condition})" for condition in conditions) or "false"


def on_days(days: Days) -> str:
    return within("day", stretches(days))


def on_days_or_undated(days: Days) -> str:
    return any_of(["day IS NULL", on_days(days)])


def overlapping(span: Span) -> str:
    return f"period_start <= DATE '{span.end}' AND period_end >= DATE '{span.start}'"


def holding(span: Span) -> str:
    """The periods that hold one of the days. A trailing window belongs to the day it ends on."""
    return f"{overlapping(span)} AND (period NOT LIKE '%d' OR period_end <= DATE '{span.end}')"


def in_periods(periods: Mapping[str, Sequence[Span]], days: Days) -> str:
    """The rows of `periods`, and every other that new counts for `days` put out of date.

    Those are the undated rows, earlier `all` rows, and kinds of period no longer asked for.
    """
    regular = {period: spans for period, spans in periods.items() if period != ALL}
    conditions = ["period_end IS NULL"]
    for period, spans in regular.items():
        ends = stretches(span.end for span in spans) if trailing_days(period) else joined(spans)
        conditions.append(f"period = '{period}' AND ({within('period_end', ends)})")
    others = [f"period <> '{period}'" for period in regular]
    conditions += [" AND ".join([*others, overlapping(span)]) for span in stretches(days)]
    return any_of(conditions)


def within(column: str, spans: Iterable[Span]) -> str:
    return any_of(
        f"{column} >= DATE '{start}' AND {column} <= DATE '{end}'" for start, end in spans
    )
