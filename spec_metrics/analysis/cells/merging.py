"""Adding cells up."""

import pandas as pd

from spec_metrics.stats.grouping import Grouping, codes_of
from spec_metrics.tables.counts import CELL_COUNTS, WEIGHT_SUMS


def merge_cells(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """One row for each value of `keys`, in their order."""
    groups = Grouping.by(*(codes_of(cells[key]) for key in keys))
    columns = {key: cells[key].to_numpy()[groups.members] for key in keys}
    columns |= {name: groups.sum(cells[name]).astype("int64") for name in CELL_COUNTS}
    columns |= {name: groups.sum(cells[name]) for name in WEIGHT_SUMS if name in cells}
    return pd.DataFrame(columns, copy=False)
