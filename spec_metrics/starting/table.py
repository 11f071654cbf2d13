"""What `init` can learn of one input. Each look costs a query, so it is taken when needed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from spec_metrics.settings.fields import folded
from spec_metrics.tables.column_profile import ColumnProfile


@dataclass(frozen=True)
class Table:
    # Every outer column, also the empty and the nested ones.
    names: list[str]
    profiles: Callable[[], list[ColumnProfile]]
    # For each array of objects, a query that reaches inside it.
    arrays: Callable[[], dict[str, str]]
    # The rows as text. Of a large table a sample, with all or none of each value of the argument.
    rows: Callable[[str | None], pd.DataFrame]
    # Over all the rows: those that repeat an earlier one in these columns.
    n_repeats: Callable[[tuple[str, ...]], int]

    @property
    def columns(self) -> list[ColumnProfile]:
        return self.profiles()

    def find(self, name: str) -> ColumnProfile | None:
        return next((c for c in self.columns if folded(c.name) == folded(name)), None)

    def own(self, columns: Iterable[ColumnProfile | None]) -> list[str]:
        """Its names for those of the columns that it has."""
        return [found.name for column in columns if column and (found := self.find(column.name))]
