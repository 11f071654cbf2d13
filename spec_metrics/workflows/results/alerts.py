"""Holding results to the gates. Nothing is written."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import pandas as pd

from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.analysis.estimation.grades import apart
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.analysis.gates import DAYS_MISSED, Figures, build_alerts, with_changes
from spec_metrics.days import ALL, Span, shifted, span_of
from spec_metrics.designs.design import Method
from spec_metrics.settings.job import Settings
from spec_metrics.storage.delta.store import any_of, overlapping
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.workflows.nights.stored_days import Daily
from spec_metrics.workflows.results.tables import Tables


def alerts_of(tables: Tables, settings: Settings, date: dt.date | None) -> pd.DataFrame:
    """The gates of `settings`, on the periods that hold `date` or the last day with traffic."""
    day, why_missing = tables.day_to_judge(settings, date)
    if why_missing:
        return missing_alerts(settings, day, why_missing)

    periods, strata = _gated_periods(settings), tables.settings.breakdown
    where = any_of(f"period = '{period}' AND {_condition(period, day)}" for period in periods)
    read = tables.whole_history().read
    metrics = read(METRICS, where, strata)
    is_on_change = any(gate.is_on_change for gate in settings.gates)
    changes = read(CHANGES, where, strata) if is_on_change else pd.DataFrame()
    writers = {run: own for run in metrics["run_id"].unique() if (own := tables.settings_of(run))}
    days = _days_behind(metrics, writers.values(), day)
    results: dict[str, Figures | str] = {}
    for period in periods:
        rows = _holding(metrics, period, day)
        result = f"`{period}` result" + (f" for {day}" if day else "")
        if rows.empty:
            results[period] = f"There is no {result}. Run the job with it among the `periods`."
        elif (run_id := rows["run_id"].iloc[0]) not in writers:
            results[period] = f"The {result} is from a run that has not finished. Run the job."
        elif writers[run_id].strata != tables.settings.strata:
            results[period] = f"The {result} has other `strata` than the last run. Run it again."
        else:
            daily_of = cache(partial(tables.daily, days, run_id, {*rows["failure_type"].dropna()}))
            results[period] = _figures(rows, changes, writers[run_id], daily_of)
    daily = tables.counts(days)
    # A judge that new settings leave out has not vanished.
    on_day = daily["fingerprint"][daily["day"] == day]
    daily = daily[daily["fingerprint"].isin(on_day)]
    return build_alerts(settings.gates, day, results, daily, tables.settings.method)


def missing_alerts(settings: Settings, day: dt.date | None, reason: str) -> pd.DataFrame:
    """Every gate fails."""
    results = dict.fromkeys(_gated_periods(settings), reason)
    return build_alerts(settings.gates, day, results, pd.DataFrame(), settings.method)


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


def _days_behind(
    metrics: pd.DataFrame, writers: Iterable[Settings], day: dt.date | None
) -> Span | None:
    """The days that the figures were derived from, and those that show a judge to have vanished."""
    if day is None:
        return None
    margin = max((own.method.days_looked_back for own in writers), default=0)
    first = shifted(min({day, *metrics["period_start"]}), -margin)
    return Span(min(first, shifted(day, -DAYS_MISSED)), max({day, *metrics["period_end"]}))


def _figures(
    rows: pd.DataFrame, changes: pd.DataFrame, settings: Settings, daily_of: Callable[[], Daily]
) -> Figures:
    period, start, end = rows[["period", "period_start", "period_end"]].iloc[0]
    span = Span(start, end) if pd.notna(start) else None
    # On this day the period is as final as it was when these rows were made.
    is_open = span and not rows["is_final"].iloc[0]
    final_through = shifted(end, -1) if is_open else dt.date.max

    def derive(method: Method) -> pd.DataFrame:
        spans: Periods = {period: [span]}
        daily, asked = daily_of(), (method, spans, final_through, "")
        curves = replace(daily.curves(settings), method=method)
        metrics, _ = curves.add_to(apart(build_metrics(daily.tally, *asked)[0], method)[0])
        return with_changes(metrics, build_changes(daily.tally, *asked), method)

    return Figures(with_changes(rows, changes, settings.method), settings.method, derive)
