"""Correcting a judge's flags for its errors, and for how the labels were drawn.

q is the flag rate, s the sensitivity and f the false-positive rate.
"""

from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from spec_metrics.rates import Rate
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


# Estimates that stay right when a row's chance of being labelled depends on its flag.
# q is the traffic's flag rate. `if_flagged` and `if_passed` are the rates of some trait, such as
# being a failure, among the flagged rows and among the others.


class Correlations(NamedTuple):
    """Between the errors of q, of `if_flagged` (a) and of `if_passed` (b), which clusters share."""

    qa: Floats
    qb: Floats
    ab: Floats

    def widening(self, q: Floats, a: Floats, b: Floats) -> Floats:
        """What they add to the variance of a sum of these signed errors. They never lessen it."""
        pairs = (self.qa * q * a, self.qb * q * b, self.ab * a * b)
        return 2 * np.sum(np.fmax(pairs, 0), axis=0)


def post_stratified(
    q: Interval, if_flagged: Interval, if_passed: Interval, shared: Correlations | None = None
) -> Interval:
    """The trait's rate in all traffic.

    A class without labels may have any rate, and leaves the value undefined if it has traffic.
    """

    def mixed(a: Floats, b: Floats) -> Floats:
        return np.where(q.value == 0, 0, q.value * a) + np.where(q.value == 1, 0, (1 - q.value) * b)

    def limit(side: int) -> Floats:
        a, b = (np.where(r.undefined, float(side > 0), r.value) for r in (if_flagged, if_passed))
        a_error, b_error = (
            np.nan_to_num(r.above if side > 0 else r.below) for r in (if_flagged, if_passed)
        )
        q_error = np.where((a > b) == (side > 0), q.above, q.below)
        of_a, of_b, of_q = q.value * a_error, (1 - q.value) * b_error, (a - b) * q_error
        margin = norm(of_a, of_b, of_q)
        if shared:
            margin = np.hypot(margin, np.sqrt(shared.widening(of_q, of_a, of_b)))
        return mixed(a, b) + side * margin

    value = np.clip(mixed(if_flagged.value, if_passed.value), 0, 1)
    return Interval.around(value, limit(-1), limit(+1))


def begg_greenes(q: Interval, if_flagged: Interval, if_passed: Interval) -> Interval:
    """The share of the rows with the trait that are flagged: for failures, the sensitivity."""
    odds = Interval(*(ratio(rate, 1 - rate) for rate in (q.value, q.low, q.high)))
    caught, missed = odds.value * if_flagged.value, if_passed.value
    caught_below = np.minimum(
        caught, norm(odds.value * if_flagged.below, if_flagged.value * odds.below)
    )
    caught_above = norm(odds.value * if_flagged.above, if_flagged.value * odds.above)
    both = caught + missed
    low = lowest_ratio(caught, both, 0, if_passed.above, caught_below)
    high = 1 - lowest_ratio(missed, both, 0, caught_above, if_passed.below)
    value = ratio(caught, both)
    return Interval.around(value, low, high).unknown_where(np.isnan(value))


# Limits for any rate that has a formula, from the limits of the three rates that fix its cells.

# Kappa and MCC peak at some prevalence, which may lie between its limits.
_PREVALENCE_STEPS = (0.0, 0.125, 0.25, 0.5, 0.75, 1.0)
_EDGE = 1e-12


def of_verdicts(rate: Rate, q: Interval, a: Interval, b: Interval) -> Interval:
    """Returns a rate from the flag rate q, and the failure rates a and b of flags and passes.

    The three are independent, so each is moved to its limits alone and the moves are combined.
    """

    def at(q: Floats, a: Floats, b: Floats) -> Floats:
        a, b = np.where(q == 0, 0, a), np.where(q == 1, 0, b)
        return rate.of(q * a, (1 - q) * b, q * (1 - a), (1 - q) * (1 - b))

    inputs, values = (q, a, b), [q.value, a.value, b.value]
    value = at(*values)
    falls, rises = [], []
    for i, moved in enumerate(inputs):
        ends = [
            at(*(end if j == i else x for j, x in enumerate(values)))
            for end in (moved.low, moved.high)
        ]
        falls.append(value - np.fmin(np.fmin(*ends), value))
        rises.append(np.fmax(np.fmax(*ends), value) - value)
    limits = _around(rate, value, value - norm(*falls), value + norm(*rises))
    # A judge that gave one verdict only has no rate for the other that could be moved.
    lacking = (a.undefined | b.undefined) & ~limits.undefined
    if not lacking.any():
        return limits
    return limits.unless(lacking, _extremes(rate, value, at, *((x.low, x.high) for x in inputs)))


def of_classes(rate: Rate, prevalence: Interval, s: Interval, f: Interval) -> Interval:
    """Between the rate's extremes over the limits of prevalence, sensitivity and false flags."""

    def at(p: Floats, s: Floats, f: Floats) -> Floats:
        return rate.of(p * s, p * (1 - s), (1 - p) * f, (1 - p) * (1 - f))

    steps = [prevalence.low * (1 - t) + prevalence.high * t for t in _PREVALENCE_STEPS]
    # MCC is undefined with no failures, or nothing else, but falls to 0 on the way there.
    steps += [np.clip(end, _EDGE, 1 - _EDGE) for end in (prevalence.low, prevalence.high)]
    value = at(prevalence.value, s.value, f.value)
    return _extremes(rate, value, at, steps, (s.low, s.high), (f.low, f.high))


def within_classes(rate: Rate, s: Interval, f: Interval) -> Interval:
    """Returns a rate that is the same at every prevalence, from s and f alone."""

    def at(s: Floats, f: Floats) -> Floats:
        return rate.of(s, 1 - s, f, 1 - f)

    return _extremes(rate, at(s.value, f.value), at, (s.low, s.high), (f.low, f.high))


def _extremes(
    rate: Rate, value: Floats, at: Callable[..., Floats], *points: Iterable[Floats]
) -> Interval:
    found = [at(*corner) for corner in product(*points)]
    return _around(rate, value, np.fmin.reduce(found), np.fmax.reduce(found))


def _around(rate: Rate, value: Floats, low: Floats, high: Floats) -> Interval:
    return Interval.around(value, low, high, rate.lowest, rate.highest)


# A rate within one class, pooled over strata whose share of that class is only estimated.

# How far down, and how far up, a rate may be.
Errors = tuple[Floats, Floats]
NO_ERRORS = (np.array(0.0), np.array(0.0))


class Mix(NamedTuple):
    """Each stratum's traffic, the rows of the class assumed in it, and the limits of their share.

    `over_group` gives each stratum its group's sum.
    """

    rows: Floats
    assumed: Floats
    share: Interval
    over_group: Callable[[Floats], Floats]


def errors_of_mix(own: Proportion, mix: Mix, least_share: Floats, z: float) -> Errors:
    """How far down and up the pooled rate may be if the class is spread otherwise than assumed.

    Both are 0 where the strata's `own` rates differ no more than chance would make them.
    `least_share` is the lower limit of the class's share of the whole group.
    """
    total, rate = mix.over_group, np.nan_to_num(own.value)
    weight = np.nan_to_num(ratio(mix.assumed, total(mix.assumed)))
    pooled = total(weight * rate)
    gap = np.where(mix.rows > 0, rate - pooled, 0)
    variance = np.where(own.n > 1, ratio(rate * (1 - rate), own.n - 1), pooled * (1 - pooled))
    by_chance = variance * (1 - 2 * weight) + total(weight**2 * variance)
    beyond_chance = total(mix.rows * (gap**2 - by_chance))
    beyond_chance = np.where(beyond_chance > 1e-12 * total(mix.rows), beyond_chance, 0)
    real_part = ratio(beyond_chance, total(mix.rows * gap**2))
    # However the class is spread, the pooled rate stays among the strata's own.
    most = z * np.sqrt(np.nan_to_num(ratio(beyond_chance, total(mix.rows))))

    more = np.maximum(mix.rows * mix.share.high - mix.assumed, 0)
    fewer = np.maximum(mix.assumed - mix.rows * mix.share.low, 0)
    least = np.minimum(total(mix.assumed), least_share * total(mix.rows))

    def error(moved: Floats) -> Floats:
        # The guesses of all strata lean the same way, so their errors add up rather than cancel.
        return np.fmin(ratio(np.sqrt(real_part) * total(moved * np.abs(gap)), least), most)

    return error(np.where(gap > 0, fewer, more)), error(np.where(gap > 0, more, fewer))


def with_errors(rate: Interval, errors: Errors) -> Interval:
    """The limits with further, independent errors added."""
    down, up = errors
    wider = Interval.around(
        rate.value, rate.value - norm(rate.below, down), rate.value + norm(rate.above, up)
    )
    return rate.unless(down + up > 0, wider)
