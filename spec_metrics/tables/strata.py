"""The columns that results are broken down by, and what they are called on the way."""

from collections.abc import Iterable

from spec_metrics.formatting import Row
from spec_metrics.tables.columns import TOTAL, Table
from spec_metrics.tables.metrics import METRICS

# The strata that split some rows of a result. The totals' level is empty.
Level = tuple[str, ...]
# Each column that splits a row, with its value.
Parts = list[tuple[str, object]]


class Strata(tuple[str, ...]):
    """Their names in the source. Cells use keys instead, with which no user's name can clash."""

    @property
    def key_of(self) -> dict[str, str]:
        return {name: f"stratum_{position}" for position, name in enumerate(self)}

    @property
    def stratum_keys(self) -> list[str]:
        return list(self.key_of.values())

    @property
    def series_keys(self) -> list[str]:
        return ["model", "failure_type", *self.stratum_keys]

    @property
    def cell_keys(self) -> list[str]:
        return ["day", *self.series_keys]

    @property
    def levels(self) -> list[Level]:
        """The total, each stratum alone, and all of them crossed."""
        return list(dict.fromkeys([(), *((name,) for name in self), tuple(self)]))

    def names_in(self, table: Table, beside: Iterable[str] = ()) -> dict[str, str]:
        """Maps each stratum's name in the source to its column in `table`."""
        return dict(zip(self, table.stratum_names(self, beside), strict=True))

    def keys_to(self, table: Table) -> dict[str, str]:
        """Maps each stratum's key in the cells to its column in `table`."""
        return dict(zip(self.stratum_keys, table.stratum_names(self), strict=True))

    def cells_to(self, table: Table) -> dict[str, str]:
        """The same, and likewise each sum that may have to give way to a stratum."""
        return self.keys_to(table) | {c.name: table.name_of(c.name, self) for c in table.added}

    def stratum_by(self, level: Level) -> str:
        names = self.names_in(METRICS)
        return ",".join(names[name] for name in level) or TOTAL

    def levels_with(self, name: str | None) -> list[str]:
        """The values of `stratum_by` that split by this stratum."""
        return [self.stratum_by(level) for level in self.levels if name in level]

    def parts_in(self, table: Table, row: Row) -> Parts:
        """Returns the strata that split a row of any table, under their names in `metrics`."""
        names = zip(METRICS.stratum_names(self), table.stratum_names(self), strict=True)
        splits = [] if row["stratum_by"] == TOTAL else row["stratum_by"].split(",")
        return [(name, row[own]) for name, own in names if name in splits]


def stratum_parts(row: Row) -> Parts:
    """Returns the strata that split a row of `metrics`, each with its value."""
    columns = [] if row["stratum_by"] == TOTAL else row["stratum_by"].split(",")
    return [(column, row[column]) for column in columns]
