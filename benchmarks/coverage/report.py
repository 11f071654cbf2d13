"""How often the report tells of a change or a better threshold, when there is one and when not."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.cells import daily_of, frames_of
from benchmarks.coverage.changes import EVENTS, USUAL
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS
from benchmarks.coverage.trials import Result
from benchmarks.coverage.worlds import World, plain, synthetic
from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.estimation.periods import reported_spans
from spec_metrics.report.answers.changes import Kind, changes
from spec_metrics.report.answers.thresholds import better_threshold
from spec_metrics.report.view import Results, Selection, View
from spec_metrics.settings.loading import load_settings
from spec_metrics.settings.spans import shifted

_DAYS, _EVENT_DAY = 30, 24
_FIRST_DAY = dt.date(2026, 1, 1)
_STORIES = ("nothing", "wobble", "failures double", "the judge over-flags as much")
_BANDS = 60


def told_changes(draws: int, rng: Generator) -> Iterator[Result]:
    """The share of one judge's months in which each kind of change is told. An event lasts."""
    for design, labels, story in crossed(DESIGNS[:3], (100, 500), _STORIES):
        plan, n_months = Plan(design, labels, 100_000, share=0.25), draws // 10
        cells = pd.concat(
            _day(story, number, plan, n_months, rng).assign(day=shifted(_FIRST_DAY, number))
            for number in range(_DAYS)
        ).astype({"failure_type": str})
        daily, job, window = daily_of(cells, design=design, date="day", baseline_days=14)
        spans = reported_spans(daily, job, window)
        results = Results(job, build_metrics(daily, job, window, "")[0], {})
        results = replace(results, changes=build_changes(daily, job, window, "", spans))
        months = [
            {change.kind for change in changes(View(results, Selection(failure_type=str(n))))}
            for n in range(n_months)
        ]
        shares = {kind.value: np.mean([kind in told for told in months]) for kind in Kind}
        about = {"design": design, "labels": labels, "story": story}
        yield about | {"any": np.mean([bool(told) for told in months])} | shares


def _day(story: str, number: int, plan: Plan, draws: int, rng: Generator) -> pd.DataFrame:
    """With a wobble, the judge's false flags vary by 3% a day, and otherwise for each draw."""
    if story != "wobble":
        rates = EVENTS[story] if number >= _EVENT_DAY else USUAL
        return draw_audits(plain(*rates), plan, draws, rng).cells()
    false_flags = (1 - USUAL[2]) * (1 + 0.03 * rng.normal(size=draws))
    return pd.concat(
        draw_audits(plain(*USUAL[:2], 1 - f), plan, 1, rng).cells().assign(failure_type=n)
        for n, f in enumerate(false_flags)
    )


def told_thresholds(draws: int, rng: Generator) -> Iterator[Result]:
    """How often a threshold is advised, and how often one that is in truth no better."""
    fair = synthetic(0.2, "fair", bands=_BANDS)
    caught, flagged = (np.cumsum(own) / own.sum() for own in fair.chances[0])
    alike = np.array([[[0.2], [0.8]]]) * np.full(_BANDS, 1 / _BANDS)
    order = np.arange(_BANDS)
    worlds = {
        "the best is in use": World(fair.chances, order <= np.argmax(caught - flagged)),
        "a useless score": World(alike, order < _BANDS // 2),
        "a useless score, few flags": World(alike, order < 3),
        "far too strict": World(fair.chances, order <= np.argmax(caught > 0.4)),
    }
    for design, labels, (case, world) in crossed(DESIGNS[:3], (200, 2000), worlds.items()):
        audits = draw_audits(world, Plan(design, labels), draws // 5, rng)
        job = {"design": design, "score": {"column": "score", "higher_is": "positive"}}
        named = (
            frame.astype({"failure_type": str}) for frame in (audits.cells(), audits.tallies())
        )
        metrics, roc, _ = frames_of(next(named), next(named), **job)
        view = View(Results(load_settings(job | {"strata": []}), metrics, {}, roc=roc), Selection())
        found = [better_threshold(view, judge) for judge in view.judges]
        gains = [
            World(world.chances, order <= -told.point["threshold"]).truth()["youden_j"]
            - world.truth()["youden_j"]
            for told in filter(None, found)
        ]
        about = {"design": design, "labels": labels, "case": case}
        wrong = sum(gain <= 1e-9 for gain in gains)
        yield about | {"advised": len(gains) / len(found), "wrongly": wrong / len(found)}
