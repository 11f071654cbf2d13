"""Weeks whose days differ in traffic, in failures and in the rate at which they are labelled."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import MAIN_RATES
from benchmarks.coverage.trials import Result, estimated_over_days, scored
from benchmarks.coverage.worlds import JUDGES, World, following, synthetic

_MONDAY = dt.date(2026, 3, 2)
_ROWS_A_DAY = 50_000


class Day(NamedTuple):
    """Each is a multiple of an ordinary day's."""

    traffic: float = 1
    failures: float = 1
    labels: float = 1


WEEKS = {
    "even": [Day()] * 7,
    "daily quota, quiet weekend": [Day()] * 5 + [Day(traffic=0.1, failures=4)] * 2,
    "daily quota, incident": [Day()] * 3 + [Day(traffic=3, failures=4)] + [Day()] * 3,
    "extra labels on an incident": [Day()] * 3 + [Day(failures=4, labels=8)] + [Day()] * 3,
    "28 days with weekends": ([Day()] * 5 + [Day(traffic=0.1, failures=4)] * 2) * 4,
}
# The design, the number of strata with quotas of their own, and the model that drew the labels.
AUDITS = {
    "random": ("random", 1, None),
    "by_flag": ("by_flag", 1, None),
    "random, stratified_by": ("random", 5, None),
    "by_flag, stratified_by": ("by_flag", 5, None),
    "by_flag, flagged_by": ("by_flag", 1, "fair"),
}


def weeks(draws: int, rng: Generator) -> Iterator[Result]:
    for audit, week, prevalence, judge, labels in crossed(
        AUDITS, WEEKS, (0.01, 0.1), JUDGES, (20, 400)
    ):
        yield from week_trial(audit, week, prevalence, judge, labels, draws // 2, rng)


def week_trial(
    audit: str, week: str, prevalence: float, judge: str, labels: int, draws: int, rng: Generator
) -> Iterator[Result]:
    """`labels` are those of an ordinary day."""
    design, strata, leader = AUDITS[audit]
    cells, chances = [], []
    for number, day in enumerate(WEEKS[week]):
        world = synthetic(prevalence * day.failures, judge, strata)
        world = following(world, leader) if leader else world
        plan = Plan(design, round(labels * day.labels), round(_ROWS_A_DAY * day.traffic))
        audits = draw_audits(world, plan, draws, rng)
        cells.append(audits.cells().assign(day=_MONDAY + dt.timedelta(days=number)))
        chances.append(world.chances * day.traffic)
    whole: World = replace(world, chances=sum(chances) / np.sum(chances))
    metrics = estimated_over_days(pd.concat(cells), whole, plan)
    about = {"audit": audit, "week": week, "strata": strata, "prevalence": prevalence}
    about |= {"judge": judge, "labels": labels}
    about["alarms"] = (metrics["rates_status"] == "design_mismatch").sum()
    return (about | result for result in scored(metrics, whole.truth(), MAIN_RATES))
