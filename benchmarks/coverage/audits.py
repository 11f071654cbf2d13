"""Traffic and its audit, drawn many times at once, as the cells that Spark would count."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.worlds import World
from spec_metrics.stats.interval import Floats, Mask, ratio

JUDGE, LEADER = "judge", "leader"


@dataclass(frozen=True)
class Plan:
    """Strata get equal quotas unless `quotas` is off. `share` goes to flags, or to failures."""

    design: str
    labels: int
    rows: int = 1_000_000
    share: float = 0.5
    quotas: bool = True
    # Whether the job has the verdicts of the model on whose flags the labels were drawn.
    sees_leader: bool = True


@dataclass(frozen=True)
class Audits:
    """`rows` and `labelled` are counts by draw, stratum, class and band."""

    world: World
    rows: np.ndarray
    labelled: np.ndarray
    weights: Floats | None = None

    def cells(self) -> pd.DataFrame:
        """Each draw is a failure type of its own, so nothing is pooled over draws."""
        own = self._cells_of(JUDGE, self.world.flags)
        if self.world.leader_flags is None:
            return own
        return pd.concat([own, self._cells_of(LEADER, self.world.leader_flags)], ignore_index=True)

    def _cells_of(self, model: str, flags: Mask) -> pd.DataFrame:
        sums = {"": self.labelled}
        if self.weights is not None:
            sums["_weight"] = self.labelled * self.weights
            sums["_weight_squared"] = self.labelled * self.weights**2
        if self.world.leader_flags is not None:
            sums["_drawn_flagged"] = self.labelled * self.world.leader_flags
        places = {"tp": (0, flags), "fn": (0, ~flags), "fp": (1, flags), "tn": (1, ~flags)}
        columns = {
            cell + suffix: counts[:, :, kind] @ bands
            for suffix, counts in sums.items()
            for cell, (kind, bands) in places.items()
        }
        traffic = self.rows.sum(axis=2)
        columns |= {"n_flagged": traffic @ flags, "n_passed": traffic @ ~flags}
        columns["failure_type"], columns["stratum"] = np.indices(traffic.shape[:2])
        return pd.DataFrame({name: x.ravel() for name, x in columns.items()}).assign(model=model)

    def tallies(self) -> pd.DataFrame:
        """The labelled rows by score, which is minus the number of their band."""
        draw, stratum, kind, band = place = np.nonzero(self.labelled)
        n = self.labelled[place]
        weight = np.nan if self.weights is None else self.weights[stratum, 0, band]
        keys = {"day": None, "model": JUDGE, "failure_type": draw, "stratum": stratum}
        outcome = {"is_failure": kind == 0, "is_flagged": self.world.flags[band]}
        sums = {"n_labelled": n, "weight": n * weight, "weight_squared": n * weight**2}
        tallies = pd.DataFrame(keys | outcome | sums)
        return tallies.assign(score=-1.0 * band, drawn_flagged=False, is_binned=False)


def draw_audits(world: World, plan: Plan, draws: int, rng: Generator) -> Audits:
    if plan.design == "weighted":
        return _with_known_chances(world, plan, draws, rng)
    parts = _sampled_apart(world, plan)
    cell_chances = np.array([(world.chances * part).sum(axis=(1, 2)) for part, _ in parts])
    sizes = rng.multinomial(plan.rows, cell_chances.ravel() / cell_chances.sum(), draws)
    sizes = sizes.reshape(draws, len(parts), -1)
    rows = labelled = 0
    for index, (part, share) in enumerate(parts):
        size, chances, budget = sizes[:, index], world.chances * part, plan.labels * share
        if plan.quotas:
            quota = np.full(size.shape, max(round(budget / len(chances)), 1))
        else:
            quota = rng.multinomial(round(budget), size / size.sum(axis=1, keepdims=True))
        if plan.design == "by_class":  # A reference set, which is no part of the traffic.
            drawn = _spread(quota * chances.any(axis=(1, 2)), chances, rng)
            rows += _spread(size, chances, rng)
        else:
            drawn = _spread(np.minimum(quota, size), chances, rng)
            rows += drawn + _spread(np.maximum(size - quota, 0), chances, rng)
        labelled += drawn
    return Audits(world, rows, labelled)


def _sampled_apart(world: World, plan: Plan) -> list[tuple[Mask, float]]:
    """The parts of a stratum that have their own quota, and their shares of the labels."""
    if plan.design == "random":
        return [(np.array(True), 1.0)]
    favoured = world.flags if world.leader_flags is None else world.leader_flags
    if plan.design == "by_class":
        favoured = np.array([[True], [False]])
    return [(favoured, plan.share), (~favoured, 1 - plan.share)]


def _spread(counts: np.ndarray, chances: Floats, rng: Generator) -> np.ndarray:
    """Counts by draw and stratum, dealt out to the classes and bands."""
    flat = chances.reshape(len(chances), -1)
    within = np.nan_to_num(ratio(flat, flat.sum(axis=1, keepdims=True)))
    return rng.multinomial(counts, within).reshape(len(counts), *chances.shape)


def _with_known_chances(world: World, plan: Plan, draws: int, rng: Generator) -> Audits:
    """Each stratum's band gets labels in proportion to the square root of its size."""
    size = np.maximum(plan.rows * world.chances.sum(axis=1, keepdims=True), 1)
    effort = 1 / np.sqrt(size)
    if (led := world.leader_flags) is not None:  # Half of the labels go to the leader's flags.
        effort = np.where(led, 1 / size[..., led].sum(), 1 / size[..., ~led].sum()) * size**0
    chance = np.minimum(plan.labels * effort / (effort * size).sum(), 1)
    rows = rng.multinomial(plan.rows, world.chances.ravel(), draws)
    rows = rows.reshape(draws, *world.chances.shape)
    return Audits(world, rows, rng.binomial(rows, chance), 1 / chance)
