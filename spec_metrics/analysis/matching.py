"""Finding rows of one frame in another, where a missing key equals a missing key."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.grouping import Codes, Grouping, codes_of


def positions_in(table: pd.DataFrame, rows: pd.DataFrame) -> Codes:
    """For each of `rows`, the position of its equal in `table`, or -1. Columns pair up in order."""
    keys = (
        np.concatenate([table[own].to_numpy(dtype=object), rows[other].to_numpy(dtype=object)])
        for own, other in zip(table.columns, rows.columns, strict=True)
    )
    both = Grouping.by(*(codes_of(pd.Series(key, dtype=object)) for key in keys))
    position = np.full(len(both.members), -1, dtype=np.intp)
    position[both.ids[: len(table)]] = np.arange(len(table))
    return position[both.ids[len(table) :]]
