"""The daily cells that a window's periods need: stored ones where they serve, and else new ones."""

import datetime as dt
import logging
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.cells.periods import Spans, days_in, reported_spans
from spec_metrics.analysis.cells.shared_types import types_labelled, with_types
from spec_metrics.analysis.nights.history import History
from spec_metrics.analysis.nights.restatement import Restatement
from spec_metrics.counting.checks.guesses import check_failure_type
from spec_metrics.counting.rows.spellings import Spellings
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Days, days_as_text, shifted, stretches
from spec_metrics.settings.window import Window
from spec_metrics.storage.delta.conditions import on_days
from spec_metrics.storage.delta.output import Output
from spec_metrics.tables.cluster_counts import CLUSTER_COUNTS
from spec_metrics.tables.columns import Table
from spec_metrics.tables.counts import COUNTS
from spec_metrics.workflows.steps.daily_tables import stacked, stored_cells
from spec_metrics.workflows.steps.inputs import Inputs
from spec_metrics.workflows.steps.scan import Scan, scan
from spec_metrics.workflows.steps.stored_series import StoredSeries

log = logging.getLogger(__name__)

# A source with no row this long before a day is taken to have dropped that day for its age.
_DAYS_TO_LOOK_BACK = 14
_MOST_SPANS_SHOWN = 5
_MOST_CELLS_ALTERED = 200_000

Tables = dict[Table, pd.DataFrame]


@dataclass(frozen=True)
class Past:
    """Without an output, nothing is stored."""

    output: Output | None = None
    history: History = field(default_factory=History)


@dataclass(frozen=True)
class Gathered:
    """`fresh` has the cells to store, of the days `counted` and `altered`. `cells` has all."""

    first: Scan
    fresh: Tables
    cells: Tables
    spans: Spans
    warnings: tuple[str, ...]
    counted: Days = field(default_factory=set)
    restatement: Restatement = field(default_factory=lambda: Restatement(set(), {}, set()))
    # Stored days whose shared types or spellings change, each with the run that counted it.
    altered_runs: dict[dt.date, str] = field(default_factory=dict)

    @property
    def altered(self) -> Days:
        return set(self.altered_runs)

    @property
    def in_window(self) -> pd.DataFrame:
        cells, span = self.fresh[COUNTS], self.first.counted.window.span
        if span is None:
            return cells
        return cells[cells["day"].isna() | cells["day"].isin(span.days())].reset_index(drop=True)


def gather(inputs: Inputs, asked: Window, past: Past) -> Gathered:
    settings, history = inputs.settings, past.history
    series = None
    if past.output and history.reported:
        series = StoredSeries.read(past.output, history, asked, settings)
    first = scan(inputs, asked, series.names(asked) if series else {})
    window = first.counted.window.span
    if window is None:
        spans = reported_spans(first.counted.daily, settings, asked)
        return Gathered(first, first.cells, first.cells, spans, first.warnings)

    types = _shared_types(first, series)
    to_alter, notes = _days_to_alter(past, series, types)
    changed = window.days() | history.unfinished
    needed = Restatement.of(changed, window, history.reported, settings, to_alter).needed | to_alter
    stored = _read(inputs, past, first, needed - days_in(first.counted.daily))
    stored_days = days_in(stored[COUNTS])
    unknown = needed - history.reusable(stored[COUNTS])
    counted = changed | {day for day in unknown if day < asked.today or day in stored_days}
    others = _scan_beyond(inputs, asked, first, counted)
    fresh = {
        table: stacked(cells, *(_on(other.cells[table], counted) for other in others))
        for table, cells in first.cells.items()
    }

    expired = _expired(inputs, asked, counted & stored_days, min(days_in(fresh[COUNTS])))
    counted -= expired
    kept = {
        table: _on(old[old["fingerprint"] == settings.fingerprint()], needed - counted)
        for table, old in stored.items()
    }
    spellings = (others or [first])[-1].counted.spellings
    cells = _as_one(fresh, kept, types, spellings, settings)
    if settings.failure_type and not types:  # One night may have too few flags to show it.
        check_failure_type(cells[COUNTS], first.counted.rows, "failure_type" in inputs.unset)
    altered = _altered(kept[COUNTS], cells[COUNTS], settings)
    to_store = {
        table: frame[frame["day"].isna() | frame["day"].isin({*counted, *altered})]
        for table, frame in cells.items()
    }

    restatement = Restatement.of(changed - expired, window, history.reported, settings, to_alter)
    with_traffic = days_in(cells[COUNTS])
    empty = {day for day in window.days() - with_traffic - expired if day < asked.today}
    warnings = (
        *first.warnings,
        *(f"For {o.counted.window}: {text}" for o in others for text in o.warnings),
        *notes,
        *_about_days(
            empty, (counted & stored_days) - with_traffic, expired, expired - with_traffic
        ),
    )
    spans = restatement.with_traffic(with_traffic)
    return Gathered(first, to_store, cells, spans, warnings, counted, restatement, altered)


def _on(cells: pd.DataFrame, days: Days) -> pd.DataFrame:
    return cells[cells["day"].isin(days)]


def _shared_types(first: Scan, series: StoredSeries | None) -> set[str] | None:
    """The types of all days, if the labels name them. A quiet window must not lose one."""
    counted = first.counted
    if counted.shared_types is None:
        return None
    stored = series.types_labelled(counted.window) if series else ()
    types = {*counted.shared_types, *(counted.spellings.of("failure_type", t) for t in stored)}
    return types or set(counted.daily["failure_type"].dropna())


def _days_to_alter(
    past: Past, series: StoredSeries | None, types: set[str] | None
) -> tuple[Days, list[str]]:
    """When a shared type comes or goes, it does so on all stored days, as it would in one run."""
    if not (series and types) or not (n_cells := series.n_cells_to_alter(types)):
        return set(), []
    if n_cells > _MOST_CELLS_ALTERED:
        return set(), [
            "The failure types have changed, and there are too many stored cells to bring in line "
            "at once. Periods that this run does not touch keep their types. To restate them, "
            f"run with `start` {min(past.history.reported)}, or in several parts."
        ]
    return series.days_alike, []


def _as_one(
    fresh: Tables, kept: Tables, types: set[str] | None, spellings: Spellings, settings: Settings
) -> Tables:
    """New and stored cells together, with the same spellings and the same shared types."""
    cells = {table: stacked(fresh[table], spellings.applied_to(kept[table])) for table in fresh}
    # Two spellings of a shared type each hold all the traffic, and so cannot just be added up.
    but, spelled = "failure_type" if types else None, partial(spellings.of, "failure_type")
    for table in (table for table in (COUNTS, CLUSTER_COUNTS) if table in fresh):
        daily = stacked(fresh[table], spellings.applied_to(kept[table], but))
        if types:
            types = types | set(map(spelled, types_labelled(daily, settings)))
            daily = with_types(daily, sorted(types), spelled, settings)
        elif len(kept[table]):
            daily = Cells(daily, settings).merged().frame
        cells[table] = daily
    return cells


def _altered(kept: pd.DataFrame, daily: pd.DataFrame, settings: Settings) -> dict[dt.date, str]:
    """The days whose cells no longer have the keys that are stored, each with its run."""
    keys = settings.breakdown.cell_keys
    both = pd.concat([kept[keys], _on(daily, days_in(kept))[keys]])
    days = days_in(both.drop_duplicates(keep=False))
    return dict(_on(kept, days)[["day", "run_id"]].itertuples(index=False))


def _read(inputs: Inputs, past: Past, first: Scan, days: Days) -> Tables:
    if past.output is None or not days:
        return {
            table: cells[:0].assign(fingerprint=None, run_id=None)
            for table, cells in first.cells.items()
        }
    log.info("Reading the stored counts of %s", days_as_text(days, _MOST_SPANS_SHOWN))
    return {
        table: stored_cells(past.output, table, inputs.settings, on_days(days))
        for table in first.cells
    }


def _scan_beyond(inputs: Inputs, asked: Window, first: Scan, days: Days) -> list[Scan]:
    """Past an end that was left open, the first scan has shown that there is nothing."""
    before = {day for day in days if asked.start and day < asked.start}
    after = {day for day in days if asked.end and day > asked.end}
    scans = [first]
    for span in stretches(before | after):
        log.info("Also counting %s, for which no stored counts will do", span)
        names = scans[-1].counted.spellings.names
        scans.append(scan(inputs, replace(asked, start=span.start, end=span.end), names, True))
    return scans[1:]


def _expired(inputs: Inputs, asked: Window, stored: Days, first_found: dt.date) -> Days:
    """The stored days before the source's first row. Retention removed them, not a correction."""
    gone = {day for day in stored if day < first_found}
    if not gone or asked.start is None:
        return gone
    before = replace(asked, start=shifted(min(gone), -_DAYS_TO_LOOK_BACK), end=max(gone))
    first_found = min(days_in(scan(inputs, before, {}, True).counted.daily), default=first_found)
    return {day for day in gone if day < first_found}


def _about_days(empty: Days, vanished: Days, expired: Days, unusable: Days) -> list[str]:
    sentences = (
        (empty - vanished, "No traffic on {}: a day that is empty has no rows of its own."),
        (vanished, "The source no longer has rows for {}, so those days are now empty."),
        (
            expired - unusable,
            "The source now begins after {}, so the stored counts of those days were kept.",
        ),
        (
            unusable,
            "The source now begins after {}, and those days were counted under other settings. "
            "Their stored rows were kept, but the periods restated now leave them out.",
        ),
    )
    return [text.format(days_as_text(days, _MOST_SPANS_SHOWN)) for days, text in sentences if days]
