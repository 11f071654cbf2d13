"""What a table is, and the columns that several have."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

FORMAT_VERSION = 1
FORMAT_PROPERTY = "spec_metrics.format_version"
TOTAL = "total"


class Column(NamedTuple):
    name: str
    type: str
    comment: str


@dataclass(frozen=True)
class Table:
    """Stratum columns stand between `keys` and `values`, and give way to their names.

    Columns `added` since the first release come last. A stored table may have a stratum of such
    a name already, so there it is the added column that gives way.
    """

    name: str
    keys: tuple[Column, ...]
    values: tuple[Column, ...]
    # What the driver may be asked to hold at once.
    most_rows_read: int = 2_000_000
    added: tuple[Column, ...] = ()
    has_strata: bool = True

    def stratum_names(self, strata: Sequence[str], beside: Iterable[str] = ()) -> list[str]:
        taken = {TOTAL, *beside, *(column.name.lower() for column in self.keys + self.values)}
        names = []
        for stratum in strata if self.has_strata else ():
            name = re.sub(r"[ ,;{}()=\n\t]", "_", stratum)
            while name.lower() in taken:
                name = f"stratum_{name}"
            taken.add(name.lower())
            names.append(name)
        return names

    def columns(self, strata: Sequence[str] = ()) -> list[Column]:
        comment = "Stratum. NULL where the row is not split by it, or the value is missing."
        stratum_columns = [Column(name, "string", comment) for name in self.stratum_names(strata)]
        added = (column._replace(name=self.name_of(column.name, strata)) for column in self.added)
        return [*self.keys, *stratum_columns, *self.values, *added]

    def name_of(self, column: str, strata: Sequence[str]) -> str:
        """What one of the table's own columns is called beside these strata."""
        taken = {name.lower() for name in self.stratum_names(strata)}
        while column in taken:
            column = f"{self.name}_{column}"
        return column


def of_type(type_: str, comments: dict[str, str]) -> tuple[Column, ...]:
    return tuple(Column(name, type_, comment) for name, comment in comments.items())


def with_limits(rate: str, meaning: str) -> dict[str, str]:
    return {
        rate: f"{meaning}. NULL if undefined.",
        f"{rate}_low": f"Lower bound of {rate}.",
        f"{rate}_high": f"Upper bound of {rate}.",
    }


SERIES = of_type("string", {"model": "The judge.", "failure_type": "What the judge looks for."})
SERIES_KEYS = [column.name for column in SERIES]
RUN_ID = Column("run_id", "string", "The run that wrote the row.")
FINGERPRINT = Column("fingerprint", "string", "Hash of the settings that define the counts.")


# What one column of a user's table holds.

FEW_VALUES = 12


class ColumnProfile(NamedTuple):
    """A column's filled values, as text. `n_distinct` is an estimate once it passes `FEW_VALUES`.

    `values` has the rows of each value, commonest first. If there are more values, it has
    only the few words that fill most rows, if any do.
    `span` is the least and the greatest, as numbers if most of them are numbers.
    """

    path: tuple[str, ...]
    n_rows: int
    n_filled: int
    n_distinct: int
    longest: int
    is_numeric: bool
    span: tuple[str, str]
    values: dict[str, int]

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def filled_share(self) -> float:
        return self.n_filled / self.n_rows
