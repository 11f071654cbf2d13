"""Prevalence from a flag rate q, a sensitivity s and a false-positive rate f."""

from typing import NamedTuple

import numpy as np

from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.interval import Floats, Interval, Mask, lowest_ratio, norm, ratio, z_score

# The flags of a judge weaker than this are not read as a still larger change in failures.
LEAST_J = 0.2


class Correction(NamedTuple):
    prevalence: Interval
    unclipped: Floats
    uninformative: Mask
    inconsistent: Mask


def rogan_gladen(q: Interval, s: Interval, f: Interval) -> Correction:
    """(q - f) / (s - f), with limits that carry the uncertainty of all three rates."""
    # Equal rates that were summed in another order may differ in their last digit.
    youden_j = np.where(np.abs(s.value - f.value) < 1e-14, 0, s.value - f.value)
    unclipped = ratio(q.value - f.value, youden_j)
    excess = np.clip(q.value - f.value, 0, np.maximum(youden_j, 0))
    low = lowest_ratio(excess, youden_j, q.below, s.above, f.above)
    high = 1 - lowest_ratio(youden_j - excess, youden_j, q.above, f.below, s.below)
    prevalence = Interval.around(np.clip(unclipped, 0, 1), low, high)
    too_few_flags = f.value - q.value > norm(q.above, f.below)
    too_many_flags = q.value - s.value > norm(q.below, s.above)
    return Correction(
        prevalence.unknown_where(np.isnan(unclipped) | (youden_j < 0)),
        unclipped,
        uninformative=youden_j <= 0,
        inconsistent=too_few_flags | too_many_flags,
    )


def lang_reiczigel(
    q: Proportion, s: Proportion, f: Proportion, confidence: float
) -> tuple[Floats, Floats]:
    """The limits of Lang and Reiczigel (2014), before clipping; NaN where they do not exist."""
    z = z_score(confidence)

    def shrunk(rate: Proportion, added: float) -> tuple[Floats, Floats]:
        value = (rate.x + added / 2) / (rate.n + added)
        return value, value * (1 - value) / (rate.n + added)

    (q_, q_variance), (s_, s_variance), (f_, f_variance) = (
        shrunk(q, z**2),
        shrunk(s, 2),
        shrunk(f, 2),
    )
    youden_j = np.where((s_ > f_) & (s.value > f.value), s_ - f_, np.nan)
    t = (q_ - f_) / youden_j
    centre = t + 2 * z**2 * (t * s_variance - (1 - t) * f_variance)
    margin = z * np.sqrt(q_variance + t**2 * s_variance + (1 - t) ** 2 * f_variance) / youden_j
    return centre - margin, centre + margin


def bayes_precision(prevalence: Floats, s: Floats, f: Floats) -> Floats:
    return ratio(prevalence * s, prevalence * s + (1 - prevalence) * f)
