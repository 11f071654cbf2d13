"""From the inputs to a tally, with what was refused or left out on the way."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from spec_metrics.analysis.audits.earlier_draws import each_once, with_changes_since, with_progress
from spec_metrics.analysis.cautions import cautions, rows_still_needed
from spec_metrics.analysis.curves.curves import (
    bins_needed,
    daily_tallies,
    no_tallies,
    tally_cautions,
)
from spec_metrics.analysis.error_codes import Ends, Grade, codes_among, is_unknown_to
from spec_metrics.analysis.failure_types import tag_cautions, tag_types, tally_of
from spec_metrics.counting.checks import drivers, faults, guesses, joins
from spec_metrics.counting.checks.guesses import collect_grades
from spec_metrics.counting.rows.draws import are_answered, queue_keys, with_draws
from spec_metrics.counting.rows.outcomes import GRADE_ENDS
from spec_metrics.counting.rows.reading import Reader, Spellings
from spec_metrics.counting.rows.standard import (
    Rows,
    as_reference,
    doubts_of_reference,
    is_reference_set,
    lacking_columns,
    names_in,
    read_reference,
    source_rows,
)
from spec_metrics.counting.rows.versions import without_reruns_of_labels
from spec_metrics.counting.scans.entries import (
    FOR_CHECKS,
    collect_entries,
    lacking_clusters,
    tidy_keys,
)
from spec_metrics.counting.scans.scores import collect_scores
from spec_metrics.counting.scans.votes import vote_counts, votes_apart
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import InputError, SettingsError, listed, shown
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.scoring import has_scores
from spec_metrics.tables.agreement import VOTE_COUNTS
from spec_metrics.tables.columns import Table
from spec_metrics.tables.daily import (
    CONFUSION,
    IS_RERUN,
    MOST_FAILURE_TYPES,
    MOST_TALLIES,
    QUEUE_WEIGHT,
    SCORE_COUNTS,
    TALLY,
)
from spec_metrics.tally.counts import counts_of
from spec_metrics.tally.scale import MISSING
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.inputs import Inputs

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
    # With an `annotator`, the entries that have votes, and still carry them.
    voted: pd.DataFrame | None = field(default=None, repr=False)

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
    """Counts the window. Given a list of `refusals`, it adds faults to that and goes on.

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
        entries, cells = _checked(entries, found, rows, source, window, inputs, remarks)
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
            own, labels = _checked(own, found, rows, audit, window, inputs, remarks, entries)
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
    entries, voted = votes_apart(entries, settings) if settings.annotator else (entries, None)
    entries["is_shared"] = types is not None
    tally = tally_of(entries, settings.method)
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
        voted=voted,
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
    inputs: Inputs,
    remarks: _Remarks,
    traffic: pd.DataFrame | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Checks the values, and returns the entries and cells that have a day, if there are days.

    Beside a reference set, `traffic` has the source's entries.
    """
    if reader.optional("date"):
        remarks.of(faults.check_dates, cells, rows)
        entries, cells = (own[own["day"].notna()] for own in (entries, cells))
    for check in (faults.check_verdicts, faults.check_labels, check_codes):
        remarks.of(check, cells, rows)
    remarks.of(guesses.check_failure_type, cells, rows, "failure_type" in inputs.unset)
    if "model" in inputs.unset:
        remarks.of(guesses.check_model, cells, rows, reader, window)
    whole, paired_on = entries, inputs.paired_on
    if traffic is not None:
        whole, paired_on = pd.concat([traffic, entries.assign(n_rows=0)]), []
    suspects = drivers.suspects_in(whole, cells, rows, bool(paired_on))
    remarks.of(joins.check_unset_id, cells, reader, window, suspects)
    for check in (joins.check_repeats, drivers.check_driver):
        remarks.of(check, cells, rows)
    remarks.of(drivers.check_shared_draw, rows, suspects, paired_on)
    return entries, cells


# The refusal of grades among which a number means "no answer".

_SETTINGS = {"verdict": "prediction", "label": "label"}

# A judge and a failure type.
Series = tuple[str, str]


def check_codes(cells: pd.DataFrame, rows: Rows) -> list[str]:
    """The cells have the grades' ends. The rows are read again only if those allow a code."""
    for state, other in (("verdict", "label"), ("label", "verdict")):
        ends = _ends(cells, rows, state)
        looks_odd = any(own.look_odd for own in ends)
        if not (looks_odd or any(own.may_hide_a_code for own in ends)):
            continue
        series = _grades(rows, state, only_labelled=not looks_odd)
        scale = _outermost(_ends(cells, rows, other))
        codes = {names: codes_among(own, scale, len(series)) for names, own in series.items()}
        if names := next(filter(codes.get, codes), None):
            is_a_grade_too = any(
                grade.low in set(codes[names]) - set(codes[its])
                for its, own in series.items()
                for grade in own
            )
            raise _refusal(codes[names], series[names], names, state, rows, is_a_grade_too)
    return []


def check_zeros_beside_reference(
    traffic: pd.DataFrame, rows: Rows, reference: pd.DataFrame
) -> list[str]:
    """A curated set leaves out the rows that the judge broke on, so no label speaks of them."""
    scale = _outermost(_ends(reference, rows, "verdict"))
    if scale.low != 1 or _outermost(_ends(traffic, rows, "verdict")) != (0, scale.high):
        return []
    series = _grades(rows, "verdict", only_labelled=False)
    for names, own in series.items():
        if is_unknown_to(own, scale, reference["n_labelled"].sum() // len(series)):
            raise _refusal([0], own, names, "verdict", rows, False)
    return []


def _grades(rows: Rows, state: str, only_labelled: bool) -> dict[Series, list[Grade]]:
    found = collect_grades(rows, state, only_labelled).fillna({"model": "", "failure_type": ""})
    return {
        names: [Grade(*row) for row in own[list(Grade._fields)].itertuples(index=False)]
        for names, own in found.groupby(["model", "failure_type"])
    }


def _outermost(ends: list[Ends]) -> Ends:
    lows, highs = zip(*ends or [Ends(np.nan, np.nan)], strict=True)
    return Ends(min(lows), max(highs))


def _ends(cells: pd.DataFrame, rows: Rows, state: str) -> list[Ends]:
    """Returns the least and greatest grade of each series, which may have a scale of its own."""
    low, high = (f"{end}_{state}_grade" for end in Ends._fields)
    if state == "label" and rows.label_table:
        cells = pd.DataFrame([rows.label_table.tallies]).assign(model="", failure_type="")
    if low not in cells:
        return []
    series = cells.dropna(subset=low).groupby(["model", "failure_type"], dropna=False)
    ends = series.agg({low: "min", high: "max"})
    return [Ends(float(least), float(most)) for least, most in ends.to_numpy()]


def _refusal(
    codes: list[int], grades: list[Grade], names: Series, state: str, rows: Rows, is_a_grade: bool
) -> InputError:
    """`is_a_grade` says that another judge, or failure type, has such a number on its scale."""
    setting = _SETTINGS[state]
    outcome = getattr(rows.settings, setting)
    role = "audit" if state == "label" and rows.label_table else rows.role
    owner = names[0] if state == "verdict" else names[1]
    column = owner if outcome.columns else outcome.column
    whose = f", for {shown(owner)}" if owner.strip() and owner != column else ""
    scale = _outermost([Ends(g.low, g.high) for g in grades if g.low not in codes])
    listing = ", ".join([*(word or "null" for word in outcome.missing or ()), *map(str, codes)])
    query = f"`{setting_for(role, 'query')}`"
    fix = f"add `missing: [{listing}]` to `{setting}`"
    if is_a_grade:
        fix = f"turn that into NULL in {query}, as `missing` would also take it from other scales"
    otherwise = f"If every number is a grade, set `{setting}.missing: []`"
    if outcome.missing:
        otherwise += f", and turn {listed(outcome.missing)} into NULL in {query}"
    return InputError(
        f"`{setting}`: in the {role}'s {shown(column)}{whose}, the grades go from {scale.low:g} to "
        f"{scale.high:g}, and {listed(codes)} "
        f"{'look like codes' if codes[1:] else 'looks like a code'} for no answer. "
        f"If so, {fix}. {otherwise}."
    )


# One pass over some days of the inputs, for the rows of every daily table.


@dataclass(frozen=True)
class Scan:
    """What one pass over some days found. `tables` has a frame for each daily table."""

    counted: Counted
    tables: dict[Table, pd.DataFrame]
    warnings: tuple[str, ...]


def scan(
    inputs: Inputs, window: Window, known_names: Mapping[str, list[str]], may_be_empty: bool = False
) -> Scan:
    counted = count(inputs, window, may_be_empty, known_names=known_names)
    settings, tables, warnings = inputs.settings, {TALLY: counted.entries}, counted.warnings
    if counted.voted is not None:
        tables[VOTE_COUNTS] = vote_counts(counted.voted, settings)
    if has_scores(settings):
        tables[SCORE_COUNTS], notes = _scores(counted, settings)
        warnings += tuple(notes)
    return Scan(counted, tables, warnings)


def _scores(counted: Counted, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """Tallies with the keys of `counted.daily`, and warnings."""
    if not counted.daily[list(CONFUSION)].to_numpy().any():
        return no_tallies(settings), []
    log.info("Ranking the labelled rows by score")
    n_bins = bins_needed(counted.daily, settings)
    with spark_errors("count the scores", "Check the files and `where`."):
        found = collect_scores(counted.rows, n_bins, MOST_TALLIES + 1)
    if len(found) > MOST_TALLIES:
        return no_tallies(settings), [
            f"There is no AUC or ROC curve: even binned, the scores make more than "
            f"{MOST_TALLIES:,} tallies. Name fewer `strata`, or run fewer days at a time."
        ]
    daily = daily_tallies(counted.keyed(found), settings)
    return daily, tally_cautions(daily, n_bins, settings)
