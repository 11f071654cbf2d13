"""The limits of a curve's points, at thresholds other than the one in use."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS
from benchmarks.coverage.trials import Result, estimated_curves, scored
from benchmarks.coverage.worlds import JUDGES, World, synthetic

_BANDS = 20
# The last band that is flagged. The rule in use flags the first ten.
_CUTS = (6, 12, 15)
_FEWEST_DRAWS = 100


def roc_points(draws: int, rng: Generator) -> Iterator[Result]:
    """A curve has a point only where a labelled row has that score, so rare scores are left out."""
    for design, prevalence, judge, labels in crossed(
        DESIGNS, (0.01, 0.05, 0.2), JUDGES, (200, 2000)
    ):
        world, plan = synthetic(prevalence, judge, bands=_BANDS), Plan(design, labels)
        roc = estimated_curves(draw_audits(world, plan, draws // 2, rng), plan)
        about = {"design": design, "strata": 1, "prevalence": prevalence, "judge": judge}
        for cut in _CUTS:
            points = roc[roc["threshold"] == -cut]
            if len(points) >= _FEWEST_DRAWS:
                truth = World(world.chances, np.arange(_BANDS) <= cut).truth()
                for result in scored(points, truth, ("sensitivity", "specificity")):
                    yield about | {"labels": labels, "cut": cut} | result
