"""How often a provisional figure is dropped, for a steady judge and for one that has drifted."""

import datetime as dt
from collections.abc import Iterator

import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.cells import as_asked, daily_of
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS
from benchmarks.coverage.trials import Result
from benchmarks.coverage.worlds import JUDGES, World, plain, synthetic
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.days import Span, shifted

_FIRST_DAY = dt.date(2026, 3, 1)
_DAYS = 14
# The prevalence, sensitivity and specificity of the latest labelled days, and of those before.
USUAL = (0.05, 0.8, 0.94)
EVENTS = {
    "failures triple": (0.15, 0.8, 0.94),
    "false flags double": (0.05, 0.8, 0.88),
    "sensitivity halves": (0.05, 0.4, 0.94),
}


def steady_judges(draws: int, rng: Generator) -> Iterator[Result]:
    sizes = [(1, 30), (1, 300), (1, 3000), (5, 1000)]
    for design, (strata, labels), prevalence, judge in crossed(DESIGNS, sizes, (0.01, 0.2), JUDGES):
        worlds = [synthetic(prevalence, judge, strata)] * _DAYS
        is_dropped = dropped(worlds, Plan(design, labels, 100_000), draws // 2, rng)
        about = {"design": design, "strata": strata, "labels": labels, "judge": judge}
        yield about | {"groups": len(is_dropped), "dropped": is_dropped.sum()}


def drifting_judges(draws: int, rng: Generator) -> Iterator[Result]:
    for event, days, labels, design in crossed(EVENTS, (1, 3, 7), (300, 1000), DESIGNS[:3]):
        worlds = [plain(*USUAL)] * (_DAYS - days) + [plain(*EVENTS[event])] * days
        is_dropped = dropped(worlds, Plan(design, labels, 100_000), draws // 2, rng)
        about = {"event": event, "days": days, "labels": labels, "design": design}
        yield about | {"dropped": is_dropped.mean()}


def dropped(worlds: list[World], plan: Plan, draws: int, rng: Generator) -> pd.Series:
    """For each group of a day without labels, which follows a labelled day in each world."""
    days = [draw_audits(world, plan, draws, rng).cells() for world in [*worlds, worlds[-1]]]
    days[-1] = days[-1][["model", "failure_type", "stratum", "n_flagged", "n_passed"]]
    cells = pd.concat(own.assign(day=shifted(_FIRST_DAY, n)) for n, own in enumerate(days))
    strata = ["stratum"] if len(worlds[0].chances) > 1 else []
    daily, settings, window = daily_of(
        cells.fillna(0),
        design=plan.design,
        strata=strata,
        stratified_by=strata if plan.design != "weighted" else [],
        date="day",
        calibration_days=len(worlds),
    )
    last = shifted(_FIRST_DAY, len(worlds))
    metrics, _ = build_metrics(
        *as_asked(daily, settings, window, "synthetic", {"day": [Span(last, last)]})
    )
    return metrics["prevalence_status"] == "judge_drifted"
