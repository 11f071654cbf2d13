"""Daily cells added up into the periods that are reported."""

import pandas as pd

from spec_metrics.analysis.merging import merge_cells
from spec_metrics.settings.window import Window


def period_cells(daily: pd.DataFrame, keys: list[str], period: str, window: Window) -> pd.DataFrame:
    """`daily` has one row for each day and value of `keys`, in that order."""
    if period == "day":
        return daily.assign(period_start=daily["day"], period_end=daily["day"])
    return merge_cells(daily, keys).assign(period_start=window.start, period_end=window.end)
