"""Holding results to the gates, whether they are stored or in memory. Nothing is written."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from spec_metrics.analysis.cells.cluster_cells import finest_table
from spec_metrics.analysis.cells.periods import Spans, days_in
from spec_metrics.analysis.derived import rates_from
from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.analysis.gates.alerts import DAYS_MISSED, build_alerts
from spec_metrics.analysis.gates.outcomes import Figures, with_changes
from spec_metrics.analysis.nights.history import History
from spec_metrics.settings.job import Settings
from spec_metrics.settings.periods import ALL, span_of
from spec_metrics.settings.spans import Span, shifted
from spec_metrics.settings.window import Window, latest_day
from spec_metrics.storage.delta.conditions import any_of, on_days_or_undated, overlapping
from spec_metrics.tables.agreement import VOTE_COUNTS
from spec_metrics.tables.columns import Table
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.workflows.steps.daily_tables import daily_tables, stored_cells
from spec_metrics.workflows.steps.measured import Measured
from spec_metrics.workflows.steps.stored import Stored, settings_of

DailyTables = Mapping[Table, pd.DataFrame]


def alerts_of(result: Measured) -> pd.DataFrame:
    """The gates of its settings, on the periods that hold its last day with traffic."""
    settings, metrics = result.settings, result.metrics
    day = latest_day(days_in(result.counts), settings)
    results = {
        period: _figures(_holding(metrics, period, day), result.changes, settings, result._cells)
        for period in _gated_periods(settings)
    }
    daily = result._cells.get(COUNTS, result.counts)
    return build_alerts(settings.gates, day, results, daily, settings)


def stored_alerts(stored: Stored, settings: Settings, date: dt.date | None = None) -> pd.DataFrame:
    """The gates of `settings`, on the periods that hold `date` or the last day with traffic."""
    history = History.of(stored.runs)
    days = history.with_traffic if settings.date else set()
    if stored.days:
        days = {day for day in days if day <= stored.days.end}
    day = date or latest_day(days, settings)
    if not settings.gates or (day and day not in history.with_traffic):
        why = "it had no traffic" if day in history.reported else "no finished run covers it"
        return missing_alerts(settings, day, f"There is no stored result for {day}: {why}.")

    periods = _gated_periods(settings)
    where = any_of(f"period = '{period}' AND {_condition(period, day)}" for period in periods)
    metrics = replace(stored, days=None).read(METRICS, where)
    is_on_change = any(gate.is_on_change for gate in settings.gates)
    changes = replace(stored, days=None).read(CHANGES, where) if is_on_change else pd.DataFrame()
    cells = _cells_behind(metrics, stored, day)
    runs = stored.runs.set_index("run_id", drop=False)
    results: dict[str, Figures | str] = {}
    for period in periods:
        rows = _holding(metrics, period, day)
        result = f"stored `{period}` result" + (f" for {day}" if day else "")
        if rows.empty:
            results[period] = f"There is no {result}. Run the job with these `periods`."
        elif (run_id := rows["run_id"].iloc[0]) not in runs.index:
            results[period] = f"The {result} is from a run that has not finished. Run the job."
        elif (own := settings_of(runs.loc[run_id])).strata != stored.settings.strata:
            results[period] = f"The {result} has other `strata` than the last run. Run it again."
        else:
            fingerprint = runs.at[run_id, "fingerprint"]
            fitting = {t: frame[frame["fingerprint"] == fingerprint] for t, frame in cells.items()}
            results[period] = _figures(rows, changes, own, fitting)
    daily = cells[COUNTS]
    # A model that new settings leave out has not vanished.
    on_day = daily["fingerprint"][daily["day"] == day]
    daily = daily[daily["fingerprint"].isin(on_day)]
    return build_alerts(settings.gates, day, results, daily, stored.settings)


def missing_alerts(settings: Settings, day: dt.date | None, reason: str) -> pd.DataFrame:
    """Every gate fails."""
    results = dict.fromkeys(_gated_periods(settings), reason)
    return build_alerts(settings.gates, day, results, pd.DataFrame(), settings)


def _gated_periods(settings: Settings) -> list[str]:
    named = ([gate.period] if gate.period else settings.reported_periods for gate in settings.gates)
    return list(dict.fromkeys(period for periods in named for period in periods))


def _condition(period: str, day: dt.date | None) -> str:
    if day is None:
        return "period_end IS NULL"
    if period == ALL:
        return overlapping(Span(day, day))
    return f"period_end = DATE '{span_of(period, day).end}'"


def _holding(metrics: pd.DataFrame, period: str, day: dt.date | None) -> pd.DataFrame:
    rows = metrics[metrics["period"] == period]
    if day is None or period == ALL:
        return rows
    return rows[rows["period_end"] == span_of(period, day).end]


def _cells_behind(metrics: pd.DataFrame, stored: Stored, day: dt.date | None) -> DailyTables:
    settings, days = stored.settings, set()
    writers = stored.runs[stored.runs["run_id"].isin(metrics["run_id"])]
    theirs = [settings_of(run) for _, run in writers.iterrows()]
    if day:
        margin = max((own.days_looked_back for own in theirs), default=0)
        first = shifted(min({day, *metrics["period_start"]}), -margin)
        days = Span(
            min(first, shifted(day, -DAYS_MISSED)), max({day, *metrics["period_end"]})
        ).days()
    return {
        table: stored_cells(stored.output, table, settings, on_days_or_undated(days))
        for table in {table for own in (settings, *theirs) for table in daily_tables(own)}
        - {VOTE_COUNTS}
    }


def _figures(
    rows: pd.DataFrame, changes: pd.DataFrame, settings: Settings, cells: DailyTables
) -> Figures | str:
    if rows.empty:
        return "There is no result for the period of this gate. Add it to `periods`."
    period, start, end = rows[["period", "period_start", "period_end"]].iloc[0]
    span = Span(start, end) if pd.notna(start) else None
    # On this day the period is as final as it was when these rows were made.
    is_open = span and not rows["is_final"].iloc[0]
    window = Window(
        None,
        None,
        shifted(end, 0 if is_open else settings.late_label_days + 1) if span else dt.date.today(),
    )

    def derive(other: Settings) -> pd.DataFrame:
        spans: Spans = {period: [span]}
        metrics = rates_from(cells, other, window, "", spans).metrics
        changes = build_changes(cells[finest_table(other)], other, window, "", spans)
        return with_changes(metrics, changes, other)

    return Figures(with_changes(rows, changes, settings), settings, derive)
