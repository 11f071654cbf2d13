"""Annotators' agreement, and days whose first labels have arrived."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.cells import as_asked, daily_of
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS
from benchmarks.coverage.trials import Result, score, scored
from benchmarks.coverage.worlds import synthetic
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.stats.agreement import krippendorff_alpha
from spec_metrics.stats.grouping import Grouping

_VOTES = {"2": (2, 2), "3": (3, 3), "2 to 6": (2, 6)}
# The day's failures, as a multiple of the earlier days', and what the judge's false flags gain.
EVENTS = {
    "nothing": (1, 0),
    "failures triple": (3, 0),
    "false flags rise by a point": (1, 0.01),
    "false flags double": (1, 0.06),
}


def agreement(draws: int, rng: Generator) -> Iterator[Result]:
    grid = crossed((0.02, 0.1, 0.4), (0.1, 0.5, 0.8, 0.95), _VOTES, (25, 100, 500))
    for prevalence, alpha, votes, n_items in grid:
        about = {"strata": 1, "prevalence": prevalence, "votes": votes, "items": n_items}
        yield about | alpha_trial(prevalence, alpha, votes, n_items, draws, rng)


def alpha_trial(
    prevalence: float, alpha: float, votes: str, n_items: int, draws: int, rng: Generator
) -> Result:
    """Items differ in their chance of a vote for failure, so that two votes correlate by alpha."""
    size, scale = draws * n_items, 1 / alpha - 1
    n_votes = rng.integers(*_VOTES[votes], size, endpoint=True)
    failures = rng.binomial(n_votes, rng.beta(prevalence * scale, (1 - prevalence) * scale, size))
    audits = Grouping.by(np.arange(size) // n_items)
    found = krippendorff_alpha(np.ones(size), n_votes, failures, audits, 0.95)
    return {"rate": "alpha", **score(found.value, found.low, found.high, alpha)}


def first_labels(draws: int, rng: Generator) -> Iterator[Result]:
    grid = crossed(EVENTS, (10, 100, 1000), DESIGNS, (0.02, 0.1))
    for event, labels, design, prevalence in grid:
        about = {"event": event, "labels": labels, "design": design, "prevalence": prevalence}
        yield about | first_labels_trial(event, labels, design, prevalence, draws // 2, rng)


def first_labels_trial(
    event: str, labels: int, design: str, prevalence: float, draws: int, rng: Generator
) -> Result:
    """A day that is not final, after earlier ones with 3,000 labels, for the fair judge."""
    times, more_flags = EVENTS[event]
    today = synthetic(times * prevalence, "fair")
    chances = today.chances.copy()
    chances[:, 1] += more_flags * chances[:, 1].sum() * np.where(today.flags, 1, -1)
    days = {
        dt.date(2026, 3, 2): (synthetic(prevalence, "fair"), Plan(design, 3000)),
        dt.date(2026, 3, 3): (replace(today, chances=chances), Plan(design, labels, 100_000)),
    }
    cells = (draw_audits(*audit, draws, rng).cells().assign(day=day) for day, audit in days.items())
    daily, settings, window = daily_of(
        pd.concat(cells), design=design, date="day", calibration_days=1
    )
    metrics = build_metrics(
        *as_asked(daily, settings, replace(window, today=max(days)), "synthetic")
    )[0]
    rows = metrics[metrics["period_end"] == max(days)].assign(is_warned=False)
    (result,) = scored(
        rows, {"corrected_prevalence": times * prevalence}, ("corrected_prevalence",)
    )
    return result | {
        "strata": 1,
        "provisional": (rows["prevalence_status"] == "provisional").mean(),
    }
