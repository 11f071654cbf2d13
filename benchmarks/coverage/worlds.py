"""Processes that make traffic, and whose true rates are therefore known."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from spec_metrics.stats.interval import Floats, Mask

# Sensitivity and specificity.
JUDGES = {
    "weak": (0.60, 0.70),
    "fair": (0.80, 0.94),
    "strong": (0.95, 0.98),
    "near-perfect": (0.99, 0.999),
}


@dataclass(frozen=True)
class World:
    """`chances` is by stratum, class (failures first) and band of score (the highest first)."""

    chances: Floats
    flags: Mask
    # The bands flagged by another model, if it is on those flags that labels are drawn.
    leader_flags: Mask | None = None

    def pooled(self) -> "World":
        return replace(self, chances=self.chances.sum(axis=0, keepdims=True))

    def truth(self) -> dict[str, float]:
        failures, others = self.chances.sum(axis=0)
        tp, fn, fp, tn = (x[f].sum() for x in (failures, others) for f in (self.flags, ~self.flags))
        beaten = others.sum() - np.cumsum(others) + others / 2
        p, q = tp + fn, tp + fp
        by_chance = p * q + (1 - p) * (1 - q)
        return {
            "corrected_prevalence": tp + fn,
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (fp + tn),
            "youden_j": tp / (tp + fn) - fp / (fp + tn),
            "precision": tp / (tp + fp),
            "npv": tn / (fn + tn),
            "accuracy": tp + tn,
            "f1": 2 / (p / tp + q / tp),
            "kappa": (tp + tn - by_chance) / (1 - by_chance),
            "mcc": (tp - p * q) / np.sqrt(p * (1 - p) * q * (1 - q)),
            "lr_positive": (tp / p) / (fp / (1 - p)),
            "lr_negative": (fn / p) / (tn / (1 - p)),
            "auc": failures @ beaten / (failures.sum() * others.sum()),
        }


def plain(prevalence: float, sensitivity: float, specificity: float) -> World:
    """One stratum, and no scores."""
    within = np.array([[sensitivity, 1 - sensitivity], [1 - specificity, specificity]])
    return World((within * [[prevalence], [1 - prevalence]])[None], np.array([True, False]))


def synthetic(
    prevalence: float, judge: str, strata: int = 1, bands: int = 4, layout: int = 0
) -> World:
    """Scores are normal in each class, and the upper half of the bands is flagged.

    The k-th stratum is a k-th of the first one's size. Strata differ in prevalence and in the
    judge's two error rates, by amounts that `layout` seeds.
    """
    shifts = np.random.default_rng([strata, layout]).normal(size=(3, strata)) * (strata > 1)
    sizes = 1 / np.arange(1, strata + 1)
    failing = expit(logit(prevalence) + 0.8 * shifts[0])
    sensitivity, specificity = JUDGES[judge]
    flag_rates = expit(logit([sensitivity, 1 - specificity]) + 0.5 * shifts[1:].T)
    reach = 3 - 6 / bands
    edges = np.array([np.inf, *np.linspace(reach, -reach, bands - 1), -np.inf])
    in_band = np.diff(ndtr(ndtri(flag_rates)[..., None] - edges))
    of_class = (sizes / sizes.sum())[:, None] * np.column_stack([failing, 1 - failing])
    return World(of_class[..., None] * in_band, np.arange(bands) < bands // 2)


def following(world: World, leader: str) -> World:
    """The same judge, labelled on the flags of a `leader` whose errors are independent of its."""
    sensitivity, specificity = JUDGES[leader]
    led = np.array([[sensitivity], [1 - specificity]])
    chances = np.concatenate([world.chances * led, world.chances * (1 - led)], axis=2)
    return World(chances, np.tile(world.flags, 2), np.repeat([True, False], len(world.flags)))
