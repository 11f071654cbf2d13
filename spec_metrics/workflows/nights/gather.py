"""The days that a window's periods need: stored ones where they serve, and else new ones."""

import datetime as dt
import logging
from dataclasses import dataclass, field, replace

import pandas as pd

from spec_metrics.analysis.estimation.periods import Periods, reported_spans
from spec_metrics.analysis.failure_types import tally_of, types_labelled
from spec_metrics.counting.checks.guesses import check_failure_type
from spec_metrics.counting.rows.reading import Spellings
from spec_metrics.days import Days, days_as_text, shifted, stretches
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.storage.delta.output import Output
from spec_metrics.storage.delta.store import on_days
from spec_metrics.tables.agreement import VOTE_COUNTS
from spec_metrics.tables.columns import Table
from spec_metrics.tables.daily import COUNTS, SCORE_COUNTS, TALLY
from spec_metrics.tally.counts import counts_of
from spec_metrics.workflows.count import Scan, scan
from spec_metrics.workflows.inputs import Inputs
from spec_metrics.workflows.nights.days import History, Restatement, days_in
from spec_metrics.workflows.nights.stored_days import Daily, StoredSeries, stored_tables

log = logging.getLogger(__name__)

# A source with no row this long before a day is taken to have dropped that day for its age.
_DAYS_TO_LOOK_BACK = 14
_MOST_SPANS_SHOWN = 5
_MOST_CELLS_ALTERED = 200_000

Tables = dict[Table, pd.DataFrame]


@dataclass(frozen=True)
class Gathered:
    """`fresh` has the rows to store, of the days `counted`. `daily` also has the stored days.

    `counts` is also for the stored days whose failure types or spellings are `altered`. Each of
    those has the run that counted it.
    """

    first: Scan
    fresh: Tables
    daily: Daily
    counts: pd.DataFrame
    spans: Periods
    warnings: tuple[str, ...]
    counted: Days = field(default_factory=set)
    altered: dict[dt.date, str] = field(default_factory=dict)
    restatement: Restatement = field(default_factory=lambda: Restatement(set(), {}, set()))

    @property
    def in_window(self) -> pd.DataFrame:
        span = self.first.counted.window.span
        return _on(self.counts, span.days()).reset_index(drop=True) if span else self.counts


def gather(inputs: Inputs, asked: Window, output: Output | None, history: History) -> Gathered:
    """Returns the daily rows of every period that the window touches, and those to store.

    Without an output, no day is stored, and so all that are needed are counted.
    """
    settings, series = inputs.settings, None
    if output and history.reported:
        series = StoredSeries.read(output, history, asked, settings)
    first = scan(inputs, asked, series.names(asked) if series else {})
    tally, counts, window = first.counted.tally, first.counted.daily, first.counted.window.span
    if window is None:
        daily = Daily(tally, first.tables.get(SCORE_COUNTS), first.tables.get(VOTE_COUNTS))
        spans = reported_spans(tally, settings.reported_periods, asked.span)
        return Gathered(first, first.tables, daily, counts, spans, first.warnings)

    # Which periods change, and which of their days must be counted as no stored rows will do?
    types = _shared_types(first, series)
    to_alter, notes = _days_to_alter(history, series, types)
    changed = window.days() | history.unfinished
    planned = Restatement.of(changed, window, history.reported, settings, to_alter)
    stored = _read(output, first, planned.needed - tally.days, settings)
    counted = planned.to_count(stored[TALLY], history, asked.today)

    # Count those. A day that the source has dropped for its age has `expired`, and is kept instead.
    others = _scan_beyond(inputs, asked, first, counted)
    fresh = _fresh_rows(first, others, counted)
    stored_days = days_in(stored[COUNTS])
    expired = _expired(inputs, asked, counted & stored_days, min(days_in(fresh[TALLY])))
    counted -= expired
    kept = {
        table: _on(old[old["fingerprint"] == settings.fingerprint()], planned.needed - counted)
        for table, old in stored.items()
    }

    # Make one tally of the fresh and the kept rows, with the same names and types throughout.
    spellings = (others or [first])[-1].counted.spellings
    tables = _as_one(fresh, kept, spellings, bool(types))
    if types:
        found = types_labelled(tables[TALLY])
        types |= {spellings.of("failure_type", kind) for kind in found}
    if others or series or len(kept[TALLY]):
        tally = tally_of(tables[TALLY], settings.method, types)
        counts = counts_of(tally)
    if settings.failure_type and not types:  # One night may have too few flags to show it.
        check_failure_type(counts, first.counted.rows, "failure_type" in inputs.unset)

    # Plan again, now that the expired days are known.
    restatement = Restatement.of(changed - expired, window, history.reported, settings, to_alter)
    with_traffic, altered = tally.days, _altered(kept[COUNTS], counts, settings)
    empty = {day for day in window.days() - with_traffic - expired if day < asked.today}
    warnings = (
        *first.warnings,
        *(f"For {o.counted.window}: {text}" for o in others for text in o.warnings),
        *notes,
        *_about_days(
            empty, (counted & stored_days) - with_traffic, expired, expired - with_traffic
        ),
    )
    return Gathered(
        first,
        fresh={table: _on(rows, counted) for table, rows in fresh.items()},
        daily=Daily(tally, tables.get(SCORE_COUNTS), tables.get(VOTE_COUNTS)),
        counts=_on(counts, {*counted, *altered}),
        spans=restatement.with_traffic(with_traffic),
        warnings=warnings,
        counted=counted,
        altered=altered,
        restatement=restatement,
    )


def _on(rows: pd.DataFrame, days: Days) -> pd.DataFrame:
    """Returns the rows of these days. A reference set's rows without a day belong to every day."""
    return rows[rows["day"].isna() | rows["day"].isin(days)]


def _stacked(first: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """All the rows, with the columns of `first`."""
    frames = [frame[first.columns] for frame in (first, *others) if len(frame)]
    return pd.concat(frames, ignore_index=True) if frames else first


def _fresh_rows(first: Scan, others: list[Scan], days: Days) -> Tables:
    """Returns all that the first scan found, and what the others found on these days."""
    fresh = {}
    for table, rows in first.tables.items():
        more = (other.tables[table] for other in others)
        fresh[table] = _stacked(rows, *(own[own["day"].isin(days)] for own in more))
    return fresh


def _shared_types(first: Scan, series: StoredSeries | None) -> set[str]:
    """The types of all days, if the labels name them. A quiet window must not lose one."""
    counted = first.counted
    if counted.shared_types is None:
        return set()
    stored = series.types_labelled(counted.window) if series else ()
    types = {*counted.shared_types, *(counted.spellings.of("failure_type", t) for t in stored)}
    return types or set(counted.daily["failure_type"].dropna())


def _days_to_alter(
    history: History, series: StoredSeries | None, types: set[str]
) -> tuple[Days, list[str]]:
    """Returns the stored days that gain or lose a shared type, as they would in one run."""
    if not (series and types) or not (n_cells := series.n_cells_to_alter(types)):
        return set(), []
    if n_cells > _MOST_CELLS_ALTERED:
        return set(), [
            "The failure types have changed, and there are too many stored cells to bring in line "
            "at once. Periods that this run does not touch keep their types. To restate them, "
            f"run with `start` {min(history.reported)}, or in several parts."
        ]
    return series.days_alike, []


def _as_one(fresh: Tables, kept: Tables, spellings: Spellings, are_shared: bool) -> Tables:
    """New and stored rows together, with the same spellings."""
    tables = {}
    for table, rows in fresh.items():
        # Two spellings of a shared type each hold all the traffic, and cannot just be added up.
        but = "failure_type" if are_shared and table is TALLY else None
        tables[table] = _stacked(rows, spellings.applied_to(kept[table], but))
    return tables


def _read(output: Output | None, first: Scan, days: Days, settings: Settings) -> Tables:
    if output is None or not days:
        none = first.tables | {COUNTS: first.counted.daily}
        return {
            table: rows[:0].assign(fingerprint=None, run_id=None) for table, rows in none.items()
        }
    log.info("Reading the stored counts of %s", days_as_text(days, _MOST_SPANS_SHOWN))
    return stored_tables(output, first.tables, settings, on_days(days))


def _altered(kept: pd.DataFrame, counts: pd.DataFrame, settings: Settings) -> dict[dt.date, str]:
    """The days whose cells no longer have the keys that are stored, each with its run."""
    keys = settings.breakdown.cell_keys
    both = pd.concat([kept[keys], counts[keys][counts["day"].isin(days_in(kept))]])
    days = days_in(both.drop_duplicates(keep=False))
    return dict(_on(kept, days)[["day", "run_id"]].itertuples(index=False))


def _scan_beyond(inputs: Inputs, asked: Window, first: Scan, days: Days) -> list[Scan]:
    """Scans those `days` that lie outside the window. Past an open end there is nothing."""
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
    first_found = min(scan(inputs, before, {}, True).counted.tally.days, default=first_found)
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
