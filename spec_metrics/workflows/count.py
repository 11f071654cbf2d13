"""From the inputs to daily cells, with what was refused or left out on the way."""

import logging
from dataclasses import dataclass

import pandas as pd

from spec_metrics.analysis.cautions import cautions
from spec_metrics.analysis.merging import merge_cells
from spec_metrics.counting.cells import collect_cells
from spec_metrics.counting.faults import refuse_faults, warn_of_faults
from spec_metrics.counting.rows import standard_rows
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.counts import cell_keys
from spec_metrics.workflows.inputs import Inputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Counted:
    """`daily` has one row for each of `cell_keys`. `window` has no open end if there are dates.

    A cell with no day, though there is a `date`, is of a reference set that serves every period.
    """

    daily: pd.DataFrame
    window: Window
    warnings: tuple[str, ...]
    n_undated: int = 0
    n_duplicated: int = 0
    n_unmatched: int = 0


def count(inputs: Inputs, window: Window, may_be_empty: bool = False) -> Counted:
    source, settings = inputs.source, inputs.settings
    log.info("Counting the rows of %s", source.location)
    with spark_errors(f"count the rows of {source.location}", "Check its files and `where`."):
        rows = standard_rows(source.frame, settings, window)
        cells = collect_cells(rows, settings)
        refuse_faults(cells, rows, settings, window, may_be_empty)

    n_undated = 0
    if settings.date:
        n_undated = int(cells["n_rows"][cells["day"].isna()].sum())
        cells = cells[cells["day"].notna()]
        if len(cells):
            window = window.closed(cells["day"].min(), cells["day"].max())
    daily = merge_cells(cells, cell_keys(settings.strata or ()))
    warnings = (*warn_of_faults(daily, n_undated, settings), *cautions(daily, settings))
    return Counted(daily, window, warnings, n_undated)
