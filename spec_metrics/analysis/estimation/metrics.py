"""The metrics frame: every period, model and failure type, rolled up to every level."""

import datetime as dt

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.calibration import with_provisional
from spec_metrics.analysis.estimation.leads import with_leads
from spec_metrics.analysis.estimation.periods import Periods, refuse_too_many_rows, reported_spans
from spec_metrics.analysis.estimation.rollup import OF_RATES, Suspects, roll_up
from spec_metrics.designs.design import Method
from spec_metrics.settings.job import Settings
from spec_metrics.settings.periods import ALL, trailing_days
from spec_metrics.settings.spans import Span
from spec_metrics.settings.window import Window
from spec_metrics.tables.metrics import IS_LEAD, METRICS
from spec_metrics.tables.strata import Level
from spec_metrics.tally.tally import Tally


def build_metrics(
    tally: Tally, settings: Settings, window: Window, run_id: str, spans: Periods | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The frame and its warnings, for `spans` or else for every period that `tally` touches."""
    spans = spans or reported_spans(tally, settings, window)
    metrics, warnings = estimated(tally, settings.method, spans, window.final_through(settings))
    metrics["run_id"] = run_id
    return with_leads(metrics, tally, settings.method, settings.days_looked_back), warnings


def pooled(
    tally: Tally, method: Method, span: Span | None, levels: list[Level] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The same for all the days of `span` together, from their own labels alone."""
    return estimated(tally, method, {ALL: [span]}, levels=levels)


def estimated(
    tally: Tally,
    method: Method,
    spans: Periods,
    final_through: dt.date | None = None,
    levels: list[Level] | None = None,
    prefers_labels: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """Only with a day that periods are `final_through` is any prevalence provisional.

    With `prefers_labels`, that is only so in groups without any.
    """
    refuse_too_many_rows(tally, spans)
    days = marked = method.by_day(tally)
    if set(spans) != {"day"}:
        marked = days.assign(lacks_labels=method.design.lacks_labels(days))
    frames, suspects = [], Suspects(method.design)
    for period, of_period in spans.items():
        # Periods may be pooled if no label lies in two of them.
        are_disjoint = trailing_days(period) is None and not tally.has("day", None).any()
        periods = (days if period == "day" else marked).in_periods(of_period)
        rates = roll_up(periods, method, levels, suspects, are_disjoint)
        ends, last_days = pd.factorize(rates["period_end"])
        is_final = np.array([*(day <= (final_through or day) for day in last_days), True])[ends]
        rates["period"], rates["is_final"] = period, is_final
        if final_through and method.calibration_days:
            rates = with_provisional(rates, days, ~(is_final | prefers_labels), method)
        frames.append(rates)

    metrics = pd.concat(frames, ignore_index=True) if frames[1:] else frames[0]
    metrics["confidence"], metrics["run_id"] = method.limits.confidence, ""
    metrics[METRICS.name_of(IS_LEAD, tally.strata)] = False
    in_order = {column.name: metrics[column.name] for column in METRICS.columns(tally.strata)}
    # What other tables are made of.
    in_order |= {name: metrics[name] for name in metrics if " " in name and name != OF_RATES}
    return pd.DataFrame(in_order, copy=False), suspects.warnings()
