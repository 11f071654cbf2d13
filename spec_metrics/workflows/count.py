"""From the inputs to daily cells, with what was refused or left out on the way."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from spec_metrics.analysis.cautions import cautions
from spec_metrics.analysis.merging import merge_cells
from spec_metrics.analysis.tags import cells_by_tag, tag_cautions
from spec_metrics.counting import faults, matching
from spec_metrics.counting.cells import collect_cells, tidy_keys
from spec_metrics.counting.reference import as_reference, read_reference, spelled_as
from spec_metrics.counting.rows import Rows, is_reference_set, source_rows
from spec_metrics.errors import InputError, SettingsError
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


@dataclass
class _Remarks:
    """The warnings of checks. Their refusals are raised, unless there is a list to keep them in."""

    refusals: list[str] | None
    warnings: list[str] = field(default_factory=list)

    def of(self, check: Callable[..., list[str]], *arguments: object) -> None:
        try:
            self.warnings += check(*arguments)
        except (InputError, SettingsError) as error:
            if self.refusals is None:
                raise
            self.refusals.append(str(error))


def count(
    inputs: Inputs, window: Window, may_be_empty: bool = False, refusals: list[str] | None = None
) -> Counted:
    """Given a list of `refusals`, it adds faults in the values to that, and goes on."""
    settings, audit, remarks = inputs.settings, inputs.audit_reader, _Remarks(refusals)
    log.info("Counting the rows of %s", inputs.source.location)
    with spark_errors(
        f"count the rows of {inputs.source.location}", "Check its files and `where`."
    ):
        rows = source_rows(inputs.source_reader, audit, window)
        found = collect_cells(rows)
        cells = _checked(found, rows, bool(settings.date), remarks)
        if cells.empty and not may_be_empty:
            raise InputError(refusals[0]) if refusals else faults.no_rows(settings, window)
        remarks.of(matching.check_join, found, rows, window)
        n_undated = int(found["n_rows"].sum() - cells["n_rows"].sum())
        if settings.date and len(cells):
            window = window.closed(cells["day"].min(), cells["day"].max())

        is_timeless = False
        if audit and is_reference_set(audit) and len(cells):
            is_timeless = audit.optional("date") is None
            rows, notes = read_reference(audit, window, cells)
            remarks.warnings += notes
            found = collect_cells(rows)
            labels = _checked(found, rows, not is_timeless, remarks)
            cells = pd.concat([cells, as_reference(labels, cells, settings)], ignore_index=True)

    daily, notes = daily_cells(cells, settings)
    return Counted(
        daily,
        window,
        warnings=tuple(dict.fromkeys(remarks.warnings + notes)),
        rows=rows,
        is_timeless=is_timeless,
        n_undated=n_undated,
        n_duplicated=matching.tally("n_duplicated", found, rows),
        n_unmatched=matching.n_unmatched(found, rows),
    )


def _checked(cells: pd.DataFrame, rows: Rows, has_dates: bool, remarks: _Remarks) -> pd.DataFrame:
    """The cells that belong to a day, if there are days."""
    if has_dates:
        remarks.of(faults.check_dates, cells, rows)
        cells = cells[cells["day"].notna()]
    for check in (
        faults.check_verdicts,
        faults.check_labels,
        matching.check_repeats,
        faults.check_weights,
        matching.check_driver,
    ):
        remarks.of(check, cells, rows)
    return cells


def daily_cells(cells: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    if not settings.failure_tags:
        daily = merge_cells(cells, cell_keys(settings.strata or ()))
        return daily, cautions(daily, settings)
    daily = cells_by_tag(cells, settings)
    return daily, tag_cautions(cells, settings) + cautions(daily, settings)
