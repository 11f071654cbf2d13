"""From the inputs to a tally, with what was refused or left out on the way."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from spec_metrics.analysis.audits.earlier_draws import each_once, with_progress
from spec_metrics.analysis.audits.since_draw import with_changes_since
from spec_metrics.analysis.cautions import cautions, rows_still_needed
from spec_metrics.analysis.failure_types import tag_cautions, tag_types, tally_of
from spec_metrics.counting.checks import faults, guesses, joins
from spec_metrics.counting.checks.unset_id import check_unset_id
from spec_metrics.counting.rows.draws import are_answered, queue_keys, with_draws
from spec_metrics.counting.rows.outcomes import GRADE_ENDS
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.reference import (
    as_reference,
    doubts_of_reference,
    lacking_columns,
    read_reference,
)
from spec_metrics.counting.rows.spellings import Spellings
from spec_metrics.counting.rows.standard import Rows, is_reference_set, names_in, source_rows
from spec_metrics.counting.rows.versions import without_reruns_of_labels
from spec_metrics.counting.scans.aggregates import FOR_CHECKS
from spec_metrics.counting.scans.cells import collect_entries, tidy_keys
from spec_metrics.counting.scans.clusters import lacking_clusters
from spec_metrics.errors import InputError, SettingsError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.counts import MOST_FAILURE_TYPES
from spec_metrics.tables.tally import IS_RERUN, QUEUE_WEIGHT
from spec_metrics.tally.counts import counts_of
from spec_metrics.tally.scale import MISSING
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.steps.error_codes import check_codes, check_zeros_beside_reference
from spec_metrics.workflows.steps.inputs import Inputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Counted:
    """`entries` are what is stored, and `daily` is their `tally` as the cells of `counts`.

    An entry with no day, though there is a `date`, is of a reference set that serves every period.
    `rows` are those that hold the labels: the source's, which are `traffic`, or a reference set's.
    `window` has no open end if there are dates.
    """

    entries: pd.DataFrame = field(repr=False)
    tally: Tally = field(repr=False)
    daily: pd.DataFrame
    window: Window
    warnings: tuple[str, ...]
    rows: Rows = field(repr=False)
    traffic: Rows = field(repr=False)
    spellings: Spellings = field(repr=False)
    # The failure types, if it is the labels that name them and one verdict serves them all.
    shared_types: list[str] | None = None
    is_timeless: bool = False
    n_undated: int = 0
    n_duplicated: int = 0
    n_unmatched: int = 0

    def keyed(self, tallies: pd.DataFrame) -> pd.DataFrame:
        """Tallies of `rows` by `cell_keys`, with the keys of `daily`. Several may share them."""
        settings = self.rows.settings
        tallies = tidy_keys(tallies, settings)
        has_days = settings.date and not self.is_timeless
        return tallies[tallies["day"].notna()] if has_days else tallies


@dataclass
class _Remarks:
    """The warnings of checks. Their refusals are raised, unless there is a list to keep them in."""

    refusals: list[str] | None
    warnings: list[str] = field(default_factory=list)

    def of(self, check: Callable[..., list[str]], *arguments: object) -> None:
        try:
            self.warnings += check(*arguments)
        except (InputError, SettingsError) as error:
            self.refuse(error)

    def refuse(self, error: InputError | SettingsError) -> None:
        if self.refusals is None:
            raise error
        self.refusals.append(str(error))


def count(
    inputs: Inputs,
    window: Window,
    may_be_empty: bool = False,
    refusals: list[str] | None = None,
    known_names: Mapping[str, list[str]] | None = None,
    awaits_experts: bool = False,
) -> Counted:
    """Given a list of `refusals`, it adds faults in the values to that, and goes on.

    `known_names` has, by cell key, the spellings that other days' cells already have. A draw
    `awaits_experts`, who need have no labels yet.
    """
    settings, remarks, spellings = inputs.settings, _Remarks(refusals), Spellings(inputs.settings)
    remarks.warnings += inputs.notes
    if inputs.doubt:
        remarks.refuse(InputError(inputs.doubt))
    source = replace(inputs.source_reader, spellings=spellings)
    audit = inputs.audit_reader and replace(inputs.audit_reader, spellings=spellings)
    log.info("Counting the rows of %s", inputs.source.location)
    with spark_errors(
        f"count the rows of {inputs.source.location}", "Check its files and `where`."
    ):
        audits_names = names_in(audit) if audit else pd.DataFrame()
        types = _types_of_audit(audits_names, source, spellings)
        for key, names in (known_names or {}).items():
            spellings.prefer(key, names)

        if settings.experts and not awaits_experts:
            remarks.of(faults.check_experts, audit or source)
        queue = inputs.queue

        def read() -> Rows:
            nonlocal queue
            rows = source_rows(source, audit, window, types)
            if queue is None:
                return rows
            keys = queue_keys(queue, settings)
            queue = with_progress(queue, are_answered(queue, rows, source), keys, settings)
            items = each_once(queue, keys, settings.drawn_classes)
            queue[QUEUE_WEIGHT] = items[QUEUE_WEIGHT]
            return with_draws(rows, items, keys)

        rows, entries, found = _collected(read, spellings, audits_names)
        entries, cells = _checked(entries, found, rows, source, window, inputs.unset, remarks)
        if cells.empty and not may_be_empty:
            raise InputError(refusals[0]) if refusals else faults.no_rows(settings, window)
        remarks.of(joins.check_join, found, rows, window, "failure_type" in inputs.unset)
        remarks.warnings += lacking_clusters(entries, "source", settings)
        n_undated = int(found["n_rows"].sum() - cells["n_rows"].sum())
        n_unlabelled_repeats = int(found["n_unlabelled_repeats"].sum())
        if settings.date and len(cells):
            window = window.closed(cells["day"].min(), cells["day"].max())

        is_timeless, of_source = False, rows
        if audit and is_reference_set(audit) and len(cells):
            is_timeless, traffic = audit.optional("date") is None, cells
            remarks.warnings += lacking_columns(audit)
            rows, own, found = _collected(lambda: read_reference(audit, window, traffic), spellings)
            own, labels = _checked(own, found, rows, audit, window, inputs.unset, remarks)
            if not inputs.doubt:
                remarks.of(
                    doubts_of_reference, labels, traffic, settings, "audit_kind" in inputs.unset
                )
            remarks.warnings += lacking_clusters(own, "audit", settings)
            remarks.of(check_zeros_beside_reference, traffic, of_source, labels)
            entries = pd.concat([entries, as_reference(own, traffic)], ignore_index=True)
            cells = _cells(entries, settings)
        remarks.of(faults.check_weights, cells, rows)

    if settings.failure_tags:
        types = tag_types(entries, settings)
    entries, left_out = without_reruns_of_labels(entries, settings)
    remarks.warnings += left_out
    if queue is not None and len(entries):
        entries = with_changes_since(entries, queue, settings)
    entries = entries.drop(columns=[*FOR_CHECKS, "drawn_as"], errors="ignore")
    entries["is_shared"] = types is not None
    tally = tally_of(entries, settings)
    daily = counts_of(tally)
    notes = tag_cautions(entries, settings) + cautions(daily, settings, has_draws=queue is not None)
    notes += rows_still_needed(tally)
    return Counted(
        entries,
        tally,
        daily,
        window,
        warnings=tuple(dict.fromkeys(remarks.warnings + notes + spellings.warnings())),
        rows=rows,
        traffic=of_source,
        spellings=spellings,
        shared_types=types,
        is_timeless=is_timeless,
        n_undated=n_undated,
        n_duplicated=joins.tally("n_duplicated", found, rows) + n_unlabelled_repeats,
        n_unmatched=joins.n_unmatched(found, rows),
    )


def _collected(
    read: Callable[[], Rows], spellings: Spellings, *other_names: pd.DataFrame
) -> tuple[Rows, pd.DataFrame, pd.DataFrame]:
    """The rows, their entries and their cells.

    Only the entries show that a name has several spellings, and then the rows are read again.
    """
    rows = read()
    entries = collect_entries(rows)
    if sum(spellings.learn(names) for names in (entries, *other_names)):
        log.info("Counting again, with one spelling for each name")
        rows = read()
        entries = collect_entries(rows)
    return rows, entries, _cells(entries, rows.settings)


def _cells(entries: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """What the checks read: the columns of `counts`, and the sums `FOR_CHECKS`."""
    is_queued = entries[QUEUE_WEIGHT].notna() & (entries["label"] < MISSING)
    is_rerun = entries[IS_RERUN] & (entries["label"] < MISSING)
    own = {"n_queued": entries["n_labels"] * is_queued, "n_reruns": entries["n_labels"] * is_rerun}
    entries = entries.assign(**own)
    totals = {name: "sum" for name in (*FOR_CHECKS, *own) if name in entries}
    totals |= {name: "min" if "low" in name else "max" for name in totals if name in GRADE_ENDS}
    tally = settings.method.tally_of(entries.drop(columns=list(totals)))
    cells = entries[list(totals)].groupby(tally.grouped_by(*tally.strata.cell_keys).ids)
    return counts_of(tally).join(cells.agg(totals))


def _types_of_audit(names: pd.DataFrame, source: Reader, spellings: Spellings) -> list[str] | None:
    """The failure types that only the audit's rows name, each in its commonest spelling."""
    if "failure_type" not in names or source.optional("failure_type"):
        return None
    spellings.learn(names[["day", "failure_type", "n_rows"]])
    types = sorted({spellings.of("failure_type", name) for name in names["failure_type"].dropna()})
    if len(types) > MOST_FAILURE_TYPES:
        raise InputError(
            f"`failure_type` is {shown(source.settings.failure_type)}, which has more than "
            f"{MOST_FAILURE_TYPES} values in the audit. Name a column with fewer."
        )
    return types


def _checked(
    entries: pd.DataFrame,
    cells: pd.DataFrame,
    rows: Rows,
    reader: Reader,
    window: Window,
    unset: frozenset[str],
    remarks: _Remarks,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Those that belong to a day, if there are days. `reader` gave the verdicts of `rows`."""
    if reader.optional("date"):
        remarks.of(faults.check_dates, cells, rows)
        entries, cells = (own[own["day"].notna()] for own in (entries, cells))
    for check in (faults.check_verdicts, faults.check_labels, check_codes):
        remarks.of(check, cells, rows)
    remarks.of(guesses.check_failure_type, cells, rows, "failure_type" in unset)
    if "model" in unset:
        remarks.of(guesses.check_model, cells, rows, reader, window)
    remarks.of(check_unset_id, cells, reader, window)
    for check in (joins.check_repeats, joins.check_driver):
        remarks.of(check, cells, rows)
    return entries, cells
