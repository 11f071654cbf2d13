"""The job's Delta tables: checking that they are ours, and writing to them."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

import pandas as pd

from spec_metrics.engine.quoting import is_folder
from spec_metrics.errors import InputError, OutputError
from spec_metrics.storage.delta.store import (
    RECENT_COMMITS,
    Change,
    Head,
    Overtaken,
    Query,
    Store,
    retried,
)
from spec_metrics.storage.locations import absolute, is_path, lies_in
from spec_metrics.tables.columns import FORMAT_PROPERTY, FORMAT_VERSION, SERIES, Column, Table
from spec_metrics.tables.strata import Strata


class Output:
    """A folder or a catalog schema."""

    def __init__(self, store: Store) -> None:
        self.location = store.location
        self._store = store
        self._ours: set[str] = set()

    def claim(self, tables: Sequence[Table], inputs: Sequence[str]) -> None:
        """Refuses an output that holds, or would disturb, something that is not ours."""
        for path in (absolute(location) for location in inputs if is_path(location)):
            if is_folder(self.location) and lies_in(self.location, path):
                raise OutputError(
                    f"`output` is {self.location!r}, which lies in the input {path!r}. "
                    "Choose a folder outside it."
                )
        with self._errors("use"):
            if self._store.is_table():
                found, wanted = "a table", "schema"
                if is_folder(self.location):
                    found, wanted = "itself a Delta table", "folder"
                raise OutputError(
                    f"`output` is {self.location!r}, which is {found}. It was left untouched. "
                    f"Name a {wanted} to hold the job's tables."
                )
            for table in tables:
                self.exists(table)

    def exists(self, table: Table) -> bool:
        """Whether our table is there. Anything else in its place is an error."""
        if table.name in self._ours:
            return True
        properties = self._store.properties(table.name)
        if properties is None:
            if not self._is_occupied(table):
                return False
            # Another run may have created the table just now.
            properties = self._store.properties(table.name)
        version = (properties or {}).get(FORMAT_PROPERTY)
        if version is None:
            raise OutputError(
                f"`output` is {self.location!r}, which already holds a `{table.name}` that "
                "spec-metrics did not write. It was left untouched. Choose another `output`."
            )
        if not version.isdigit() or int(version) > FORMAT_VERSION:
            raise OutputError(
                f"`output` is {self.location!r}, whose `{table.name}` has format version "
                f"{version}; this spec-metrics knows up to {FORMAT_VERSION}. It was left "
                "untouched. Upgrade spec-metrics."
            )
        self._ours.add(table.name)
        return True

    def head(self, table: Table) -> Head:
        with self._errors(f"read `{table.name}` from"):
            if not self.exists(table):
                return Head()
            return Head.of(*self._store.history(table.name, RECENT_COMMITS))

    def read(self, table: Table, where: str = "true", strata: Sequence[str] = ()) -> pd.DataFrame:
        """The rows that meet `where`, with the table's columns. There are none without a table."""
        return self._fetched(table, table.columns(strata), where, {})

    def summary(
        self, table: Table, where: str, strata: Strata, sums: Mapping[Column, str]
    ) -> pd.DataFrame:
        """Returns SQL aggregates by judge, type and stratum, over the rows that meet `where`.

        The strata have the names that they have in cells.
        """
        keys = [*SERIES, *table.columns(strata)[len(table.keys) :][: len(strata)]]
        names = [*strata.series_keys, *(column.name for column in sums)]
        return self._fetched(table, keys, where, sums).set_axis(names, axis=1)

    def _fetched(
        self, table: Table, columns: list[Column], where: str, sums: Mapping[Column, str]
    ) -> pd.DataFrame:
        with self._errors(f"read `{table.name}` from"):
            if not self.exists(table):
                return pd.DataFrame(columns=[column.name for column in (*columns, *sums)])
            query = Query(columns, where, table.most_rows_read + 1, sums)
            frame = self._store.read(table.name, query)
        if len(frame) > table.most_rows_read:
            raise InputError(
                f"This needs more than {table.most_rows_read:,} rows of `{table.name}` in "
                f"{self.location!r}, which is the limit. Ask for shorter `periods`, fewer "
                "`calibration_days`, `baseline_days` or days, or name fewer `strata`."
            )
        return frame

    def write(
        self,
        table: Table,
        frame: pd.DataFrame,
        strata: Sequence[str] = (),
        replacing: str | None = None,
    ) -> None:
        """Adds the rows and drops those that match `replacing`, in one commit."""

        def attempt() -> None:
            with self._errors("use"):
                head = None if self.exists(table) else Head()
            self.commit(table, frame, strata, replacing, head, str(uuid.uuid4()))

        retried(attempt)

    def commit(
        self,
        table: Table,
        frame: pd.DataFrame,
        strata: Sequence[str],
        replacing: str | None,
        after: Head | None,
        note: str,
    ) -> None:
        """One attempt to write. It raises Overtaken if a run has written since `after`."""
        change = Change(frame, table.columns(strata), replacing, after, note)
        with self._errors(f"write `{table.name}` to"):
            was_created_since = after == Head() and self.exists(table)
            if was_created_since or not self._store.commit(table.name, change):
                raise Overtaken(f"Another run wrote to `{table.name}` in {self.location!r} first.")

    def compact(self, table: Table) -> None:
        with self._errors(f"compact `{table.name}` in"):
            self._store.compact(table.name)

    def _is_occupied(self, table: Table) -> bool:
        """Files beside a log that is there but empty are from a creation that never committed."""
        has_files = bool(self._store.files(table.name))
        log = self._store.files(f"{table.name}/_delta_log")
        return has_files if log is None else bool(log)

    def _errors(self, verb: str) -> AbstractContextManager[None]:
        return self._store.errors(f"{verb} `output`, {self.location!r}")
