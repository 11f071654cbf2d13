"""What it takes to keep a job's Delta tables. Spark can, and so can delta-rs."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from spec_metrics.storage.delta.commits import Head
from spec_metrics.tables.columns import FORMAT_PROPERTY, FORMAT_VERSION, Column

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
        """None if there is no Delta table."""

    def files(self, folder: str) -> list[str] | None:
        """Those in a folder of the location. None if there is no such folder."""

    def history(self, table: str, most: int) -> tuple[int, list[str | None]]:
        """The version, and the `userMetadata` of the last commits, the latest first."""

    def read(self, table: str, query: Query) -> pd.DataFrame:
        """Timestamps are in UTC."""

    def commit(self, table: str, change: Change) -> bool:
        """False if another writer came first. Then nothing of the change was stored."""

    def compact(self, table: str) -> None:
        """Merges small files."""
