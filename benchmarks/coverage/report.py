"""How often the report tells of a better threshold, when there is one and when not."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.cells import frames_of
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS
from benchmarks.coverage.trials import Result
from benchmarks.coverage.worlds import World, synthetic
from spec_metrics.analysis.findings.fitness import better_threshold
from spec_metrics.analysis.findings.view import Results, Selection, View
from spec_metrics.settings.loading import load_settings

_BANDS = 60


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
