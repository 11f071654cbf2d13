"""Synthetic months with known events: what the findings tell, and how the lead's limits hold."""

import datetime as dt
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.cells import as_asked, daily_of
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import Result
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.findings.events import Event, EventKind
from spec_metrics.analysis.findings.view import Results, Selection, View
from spec_metrics.days import shifted

_DAYS, _FIRST_DAY, _PREVALENCE = 30, dt.date(2026, 1, 1), 0.05
# Each judge's share of failures caught, and of good rows flagged.
_JUDGES = np.array([[0.8, 0.06], [0.65, 0.1], [0.9, 0.03]])
_DESIGNS = {
    "random": {"design": "random"},
    "by_flag, one judge's flags": {"design": "by_flag", "flagged_by": "a"},
    "by_flag, each judge's own": {"design": "by_flag"},
}
_STORIES = {
    "quiet": None,
    "quiet, with wobble and weekends": None,
    "failures double": EventKind.FAILURES,
    "failures double slowly": EventKind.FAILURES,
    "false flags double": EventKind.JUDGE,
    "a judge catches half as many": EventKind.JUDGE,
}
_CELLS = {"tp": (1, 1), "fn": (1, 0), "fp": (0, 1), "tn": (0, 0)}


def day_of_traffic(
    prevalence: float, judges: np.ndarray, design: str, n_rows: int, n_labels: int, rng: Generator
) -> list[dict[str, object]]:
    """A cell for each judge. They see the same rows, and err apart from each other."""
    kinds = np.array(list(product((0, 1), repeat=1 + len(judges))))
    fails, flags = kinds[:, 0], kinds[:, 1:]
    of_a_flag = np.where(fails[:, None], judges[:, 0], judges[:, 1])
    chances = np.where(flags, of_a_flag, 1 - of_a_flag).prod(axis=1)
    rows = rng.multinomial(n_rows, chances * np.where(fails, prevalence, 1 - prevalence))

    def drawn(on: int) -> np.ndarray:
        if design == "random":
            return rng.multivariate_hypergeometric(rows, n_labels)
        parts = (rows * (flags[:, on] == flag) for flag in (0, 1))
        return sum(rng.multivariate_hypergeometric(x, min(n_labels // 2, x.sum())) for x in parts)

    shared, cells = drawn(0), []
    for place, own in enumerate(flags.T):
        labels = drawn(place) if design.endswith("own") else shared
        cell = {
            "model": "abcdefghijkl"[place],
            "n_flagged": rows @ own,
            "n_passed": rows @ (1 - own),
        }
        for name, (fail, flag) in _CELLS.items():
            in_cell = labels * (fails == fail) * (own == flag)
            cell[name] = in_cell.sum()
            if "flagged_by" in _DESIGNS[design]:
                cell[f"{name}_drawn_flagged"] = in_cell @ flags[:, 0]
        cells.append(cell)
    return cells


def _month(story: str, design: str, n_labels: int, rng: Generator) -> Result:
    """The last two days have no labels yet, and the one before them has half."""
    usual, n_rows = rng.permutation(_JUDGES)[: rng.integers(1, 4)], rng.choice([5000, 100_000])
    start, drifter, cells = rng.integers(7, 22), rng.integers(len(usual)), []
    for number in range(_DAYS):
        day, judges, has_begun = shifted(_FIRST_DAY, number), usual.copy(), number >= start
        rise = {
            "failures double": 1 * has_begun,
            "failures double slowly": np.clip((number - 7) / 16, 0, 1),
        }
        prevalence = _PREVALENCE * (1 + rise.get(story, 0))
        if story == "quiet, with wobble and weekends":
            judges[:, 1] *= (1 + 0.05 * rng.normal(size=len(judges))) * (
                1 + 0.2 * (day.weekday() > 4)
            )
        judges[drifter, 1] *= 1 + (has_begun and story == "false flags double")
        judges[drifter, 0] /= 1 + (has_begun and story == "a judge catches half as many")
        labels = int(n_labels * np.clip((_DAYS - 2 - number) / 2, 0, 1))
        own = day_of_traffic(prevalence, judges, design, n_rows, labels, rng)
        cells += [cell | {"day": day} for cell in own]
    given = {"date": "day", "periods": ["day", "28d"], "calibration_days": 14}
    tally, job, window = daily_of(cells, **_DESIGNS[design], **given)
    last, days = shifted(_FIRST_DAY, _DAYS - 1), sorted(tally.days)
    spans = {"day": [(day, day) for day in days], "28d": [(shifted(last, -27), last)]}
    metrics, _ = build_metrics(
        *as_asked(tally, job.model_copy(update={"calibration_days": 0}), window, "", spans)
    )
    view = View(Results(job, metrics, {}, tally_of=lambda _: tally), Selection())

    def is_true(event: Event) -> bool:
        is_whose = event.kind is EventKind.FAILURES or event.model == "abc"[drifter]
        return event.kind is _STORIES[story] and is_whose

    true = [event for event in view.events if is_true(event)]
    is_dated = "slowly" in story or all(abs((e.start - days[start]).days) <= 1 for e in true)
    others = {event.kind for event in view.events if not is_true(event)}
    (level,) = view.levels.values()
    low, high = (level.row[f"corrected_prevalence_{end}"] for end in ("low", "high"))
    return {
        "any told": bool(view.events),
        "told once, on its day": len(true) == 1 and is_dated,
        "false event": bool(others - {EventKind.FLAGS}) or len(true) > 1,
        "cause unknown": EventKind.FLAGS in others,
        "headline holds": low <= prevalence <= high,
    }


def told_changes(draws: int, rng: Generator) -> Iterator[Result]:
    """Each month has one to three judges, and 5,000 or 100,000 rows a day."""
    for design, n_labels, story in crossed(_DESIGNS, (100, 400), _STORIES):
        months = pd.DataFrame(_month(story, design, n_labels, rng) for _ in range(draws // 20))
        yield {"design": design, "labels": n_labels, "story": story} | months.mean().to_dict()


def leads(draws: int, rng: Generator) -> Iterator[Result]:
    """The lead is chosen on the very labels that give its interval, which is the hardest case."""
    panels = {
        "three unlike": _JUDGES,
        "three alike": _JUDGES[[0] * 3],
        "six alike": _JUDGES[[0] * 6],
    }
    designs = [name for name in _DESIGNS if "flagged_by" not in _DESIGNS[name]]
    for design, n_labels, (panel, judges), prevalence in crossed(
        designs, (100, 400, 2000), panels.items(), (0.02, 0.2)
    ):
        cells = [
            cell | {"failure_type": str(draw)}
            for draw in range(draws // 2)
            for cell in day_of_traffic(prevalence, judges, design, 100_000, n_labels, rng)
        ]
        rows, _ = build_metrics(*as_asked(*daily_of(cells, **_DESIGNS[design]), ""))
        rows = rows[rows["is_lead"]]
        holds = (rows["corrected_prevalence_low"] <= prevalence) & (
            prevalence <= rows["corrected_prevalence_high"]
        )
        about = {"design": design, "labels": n_labels, "judges": f"{panel}, at {prevalence:.0%}"}
        yield about | {"coverage": holds.mean(), "the weakest leads": (rows["model"] == "b").mean()}
