"""The daily cells that a window's periods need: stored ones where they serve, and else new ones."""

import datetime as dt
import logging
from dataclasses import dataclass, field, replace

import pandas as pd

from spec_metrics.analysis.history import History
from spec_metrics.analysis.periods import Spans, days_in, reported_spans
from spec_metrics.analysis.restatement import Restatement
from spec_metrics.settings.spans import Days, Span, days_as_text, shifted, stretches
from spec_metrics.settings.window import Window
from spec_metrics.storage.conditions import on_days
from spec_metrics.storage.output import Output
from spec_metrics.tables.columns import Table
from spec_metrics.tables.counts import COUNTS
from spec_metrics.workflows.cells import Scan, scan, stacked, stored_cells
from spec_metrics.workflows.count import count
from spec_metrics.workflows.inputs import Inputs

log = logging.getLogger(__name__)

# A source with no row this long before a day is taken to have dropped that day for its age.
_DAYS_TO_LOOK_BACK = 14
_MOST_SPANS_SHOWN = 5


@dataclass(frozen=True)
class Past:
    """Without an output, nothing is stored."""

    output: Output | None = None
    history: History = field(default_factory=History)


@dataclass(frozen=True)
class Gathered:
    """`fresh` has the new cells of the days in `counted`, and `cells` the stored ones as well."""

    first: Scan
    fresh: dict[Table, pd.DataFrame]
    cells: dict[Table, pd.DataFrame]
    spans: Spans
    warnings: tuple[str, ...]
    counted: Days = field(default_factory=set)
    restatement: Restatement = field(default_factory=lambda: Restatement(set(), {}, set()))


def gather(inputs: Inputs, asked: Window, past: Past) -> Gathered:
    settings, history = inputs.settings, past.history
    first = scan(inputs, asked)
    window = first.counted.window.span
    if window is None:
        spans = reported_spans(first.counted.daily, settings, asked)
        return Gathered(first, first.cells, first.cells, spans, first.warnings)

    changed = window.days() | history.unfinished
    needed = Restatement.of(changed, window, history.reported, settings).needed
    stored = _read(inputs, past, first, needed - days_in(first.counted.daily))
    stored_days = days_in(stored[COUNTS])
    unknown = needed - history.reusable(stored[COUNTS], settings.fingerprint())
    counted = changed | {day for day in unknown if day < asked.today or day in stored_days}
    others = _scan_beyond(inputs, asked, window, counted)
    fresh = {
        table: stacked(cells, *(_on(other.cells[table], counted) for other in others))
        for table, cells in first.cells.items()
    }

    expired = _expired(inputs, asked, counted & stored_days, min(days_in(fresh[COUNTS])))
    counted -= expired
    cells = {}
    for table, old in stored.items():
        fits = old["fingerprint"] == settings.fingerprint()
        cells[table] = stacked(fresh[table], _on(old[fits], needed - counted))
    restatement = Restatement.of(changed - expired, window, history.reported, settings)
    with_traffic = days_in(cells[COUNTS])
    empty = {day for day in window.days() - with_traffic - expired if day < asked.today}
    warnings = (
        *first.warnings,
        *(f"For {o.counted.window}: {text}" for o in others for text in o.warnings),
        *_about_days(
            empty, (counted & stored_days) - with_traffic, expired, expired - with_traffic
        ),
    )
    spans = restatement.with_traffic(with_traffic)
    return Gathered(first, fresh, cells, spans, warnings, counted, restatement)


def _on(cells: pd.DataFrame, days: Days) -> pd.DataFrame:
    return cells[cells["day"].isin(days)]


def _read(inputs: Inputs, past: Past, first: Scan, days: Days) -> dict[Table, pd.DataFrame]:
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


def _scan_beyond(inputs: Inputs, asked: Window, window: Span, days: Days) -> list[Scan]:
    """Past an end that was left open, the first scan has shown that there is nothing."""
    before = {day for day in days if day < window.start and asked.start}
    after = {day for day in days if day > window.end and asked.end}
    scans = []
    for span in stretches(before | after):
        log.info("Also counting %s, for which no stored counts will do", span)
        scans.append(scan(inputs, replace(asked, start=span.start, end=span.end), True))
    return scans


def _expired(inputs: Inputs, asked: Window, stored: Days, first_found: dt.date) -> Days:
    """The stored days before the source's first row. Retention removed them, not a correction."""
    gone = {day for day in stored if day < first_found}
    if not gone or asked.start is None:
        return gone
    before = replace(asked, start=shifted(min(gone), -_DAYS_TO_LOOK_BACK), end=max(gone))
    first_found = min(days_in(count(inputs, before, may_be_empty=True).daily), default=first_found)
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
