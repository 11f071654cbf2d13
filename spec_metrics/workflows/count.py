"""From the inputs to daily cells, with what was refused or left out on the way."""

import logging
from dataclasses import dataclass, field

import pandas as pd

from spec_metrics.analysis.cautions import cautions
from spec_metrics.analysis.merging import merge_cells
from spec_metrics.analysis.tags import cells_by_tag, tag_cautions
from spec_metrics.counting import faults, matching
from spec_metrics.counting.cells import collect_cells, tidy_keys
from spec_metrics.counting.reference import as_reference, read_reference, spelled_as
from spec_metrics.counting.rows import Rows, is_reference_set, source_rows
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.counts import cell_keys
from spec_metrics.workflows.inputs import Inputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Counted:
    """`daily` has one row for each of `cell_keys`. `window` has no open end if there are dates.

    A cell with no day, though there is a `date`, is of a reference set that serves every period.
    `rows` are those that hold the labels: the source's, or a reference set's.
    """

    daily: pd.DataFrame
    window: Window
    warnings: tuple[str, ...]
    rows: Rows = field(repr=False)
    is_timeless: bool = False
    n_undated: int = 0
    n_duplicated: int = 0
    n_unmatched: int = 0

    def keyed(self, tallies: pd.DataFrame) -> pd.DataFrame:
        """Tallies of `rows` by `cell_keys`, with the keys of `daily`. Several may share them."""
        settings = self.rows.settings
        tallies = tidy_keys(tallies, settings)
        if settings.date and not self.is_timeless:
            tallies = tallies[tallies["day"].notna()]
        return spelled_as(tallies, self.daily, settings) if self.rows.role == "audit" else tallies


def count(inputs: Inputs, window: Window, may_be_empty: bool = False) -> Counted:
    settings, audit = inputs.settings, inputs.audit_reader
    log.info("Counting the rows of %s", inputs.source.location)
    with spark_errors(
        f"count the rows of {inputs.source.location}", "Check its files and `where`."
    ):
        rows = source_rows(inputs.source_reader, audit, window)
        found = collect_cells(rows)
        cells, warnings = _dated(found, rows, bool(settings.date))
        if cells.empty and not may_be_empty:
            raise faults.no_rows(settings, window)
        warnings += _checked(cells, rows) + matching.check_join(found, rows, window)
        warnings += matching.check_driver(cells, rows)
        n_undated = int(found["n_rows"].sum() - cells["n_rows"].sum())
        closed = window
        if settings.date and len(cells):
            closed = window.closed(cells["day"].min(), cells["day"].max())

        is_timeless = False
        if audit and is_reference_set(audit) and len(cells):
            is_timeless = audit.optional("date") is None
            rows, notes = read_reference(audit, closed, cells)
            found = collect_cells(rows)
            labels, undated = _dated(found, rows, not is_timeless)
            warnings += notes + undated + _checked(labels, rows)
            warnings += matching.check_driver(labels, rows)
            cells = pd.concat([cells, as_reference(labels, cells, settings)], ignore_index=True)

    daily, notes = _daily(cells, settings)
    return Counted(
        daily,
        closed,
        warnings=tuple(dict.fromkeys(warnings + notes)),
        rows=rows,
        is_timeless=is_timeless,
        n_undated=n_undated,
        n_duplicated=matching.tally("n_duplicated", found, rows),
        n_unmatched=matching.n_unmatched(found, rows),
    )


def _dated(cells: pd.DataFrame, rows: Rows, has_dates: bool) -> tuple[pd.DataFrame, list[str]]:
    if not has_dates:
        return cells, []
    return cells[cells["day"].notna()], faults.check_dates(cells, rows)


def _checked(cells: pd.DataFrame, rows: Rows) -> list[str]:
    checks = (
        faults.check_verdicts,
        faults.check_labels,
        matching.check_repeats,
        faults.check_weights,
    )
    return [warning for check in checks for warning in check(cells, rows)]


def _daily(cells: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    if not settings.failure_tags:
        daily = merge_cells(cells, cell_keys(settings.strata or ()))
        return daily, cautions(daily, settings)
    daily = cells_by_tag(cells, settings)
    return daily, tag_cautions(cells, settings) + cautions(daily, settings)
