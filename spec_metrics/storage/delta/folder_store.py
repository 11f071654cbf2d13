"""The job's tables in a folder, on a disk or in a store, through delta-rs."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager

import pandas as pd
import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Transaction, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError

from spec_metrics.engine.errors import STRATUM_LIKE_A_RATE
from spec_metrics.errors import InputError, OutputError
from spec_metrics.storage.delta.store import (
    PLAIN_FORMAT,
    PROPERTIES,
    Change,
    Head,
    Query,
    user_metadata,
)
from spec_metrics.storage.delta_rs import delta_rs_errors, table_at
from spec_metrics.storage.locations import delta_folder
from spec_metrics.tables.columns import Column

_TYPES = {
    "string": pa.string(),
    "date": pa.date32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "timestamp": pa.timestamp("us", "UTC"),
}


class FolderStore:
    def __init__(self, location: str) -> None:
        self._folder = delta_folder("output", location)
        self.location = self._folder.path
        with self.errors(f"use `output`, {self.location!r}"):
            self._folder.require_bucket()

    def errors(self, doing: str) -> AbstractContextManager[None]:
        return delta_rs_errors(doing, OutputError)

    def is_table(self) -> bool:
        return table_at(self._folder) is not None

    def properties(self, table: str) -> dict[str, str] | None:
        found = table_at(self._folder / table)
        return found.metadata().configuration if found else None

    def files(self, folder: str) -> list[str] | None:
        found = (self._folder / folder).files()
        return None if found is None else list(found)

    def history(self, table: str, most: int) -> tuple[int, list[str | None]]:
        found = self._open(table)
        return found.version(), [commit.get("userMetadata") for commit in found.history(most)]

    def read(self, table: str, query: Query) -> pd.DataFrame:
        found = self._open(table)
        stored = {field.name.lower(): field.name for field in found.schema().fields}
        present = [column for column in query.columns if column.name.lower() in stored]
        keys = ['"{}"'.format(stored[c.name.lower()].replace('"', '""')) for c in present]
        values = [*keys, *query.sums.values()]
        sql = (
            f"SELECT {', '.join(f'{value} AS value_{i}' for i, value in enumerate(values))} "
            f"FROM stored WHERE {query.where} "
            + (f"GROUP BY {', '.join(keys)} " if query.sums else "")
            + f"LIMIT {query.limit}"
        )
        rows = pa.table(QueryBuilder().register("stored", found).execute(sql).read_all())
        arrays = dict(zip([*present, *query.sums], rows.columns, strict=True))
        columns = [*query.columns, *query.sums]
        typed = [arrays.get(c, pa.nulls(len(rows))).cast(_TYPES[c.type]) for c in columns]
        plain = pa.table(typed, names=[str(place) for place in range(len(typed))])
        frame = plain.to_pandas(coerce_temporal_nanoseconds=True)
        return frame.set_axis([column.name for column in columns], axis=1)

    def commit(self, table: str, change: Change) -> bool:
        after = change.after
        if after and after.version is None:
            if not self._create(table, change.columns):
                return False
            after = Head(0)
        found = self._open(table)
        if after and found.transaction_version(after.next_id) is not None:
            return False
        rows = _arrow(change.rows, change.columns, pa.schema(found.schema().to_arrow()))
        try:
            write_deltalake(  # type: ignore[call-overload]
                found,
                rows,
                mode="append" if change.replacing is None else "overwrite",
                predicate=change.replacing,
                schema_mode="merge",
                commit_properties=_only_after(after, change.note) if after else None,
            )
        except CommitFailedError:
            if self._open(table).version() == found.version():
                raise
            return False
        return True

    def compact(self, table: str) -> None:
        self._open(table).optimize.compact()

    def _open(self, table: str) -> DeltaTable:
        return DeltaTable((self._folder / table).path)

    def _create(self, table: str, columns: Sequence[Column]) -> bool:
        """Empty at first: a write of delta-rs refuses a property that it does not know."""
        try:
            DeltaTable.create(
                (self._folder / table).path,
                pa.schema(map(_field, columns)),
                configuration=PROPERTIES | PLAIN_FORMAT,
                raise_if_key_not_exists=False,
                commit_properties=_only_after(Head()),
            )
        except DeltaError:
            if table_at(self._folder / table) is None:
                raise
            return False
        return True


def _only_after(head: Head, note: str | None = None) -> CommitProperties:
    """Makes a commit land right on the version that was opened, or not at all."""
    return CommitProperties(
        custom_metadata={"userMetadata": user_metadata(note)} if note else None,
        app_transactions=[Transaction(head.next_id, 0, time.time_ns() // 1_000_000)],
        max_commit_retries=0,
    )


def _field(column: Column) -> pa.Field:
    return pa.field(column.name, _TYPES[column.type], metadata={"comment": column.comment})


def _arrow(frame: pd.DataFrame, columns: Sequence[Column], stored: pa.Schema) -> pa.Table:
    """Unlike Spark, delta-rs tells names apart by their case, and casts what does not fit."""
    known = {field.name.lower(): field for field in stored}
    fields, arrays = [], []
    for column in columns:
        field = known.get(column.name.lower(), _field(column))
        if field.type != _TYPES[column.type]:
            raise InputError(f"Cannot write the column {column.name!r}: {STRATUM_LIKE_A_RATE}")
        values = frame.get(column.name)
        is_empty = values is None or values.isna().all()
        fields.append(field)
        arrays.append(
            pa.nulls(len(frame), field.type)
            if is_empty
            else pa.array(values, from_pandas=True).cast(field.type)
        )
    return pa.table(arrays, schema=pa.schema(fields))
