"""What one column of a user's table holds."""

from typing import NamedTuple

FEW_VALUES = 12


class ColumnProfile(NamedTuple):
    """Of its filled cells, as text. `n_distinct` is an estimate once it passes `FEW_VALUES`.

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
