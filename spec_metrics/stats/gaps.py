"""Differences whose limits can be had at any level, from limits that were taken at one.

Tests over many groups need many levels, and estimating anew for each would take too long.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, entr, expit, log_expit, logit, ndtri

from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import (
    Floats,
    Interval,
    Mask,
    difference,
    extreme_difference,
    ratio,
    z_score,
)

_MOST_STEPS, _LAST_STEP = 40, 1e-7
# Nearer its value than this, rounding would decide where a limit goes.
_TOO_NARROW = 1e-7


@dataclass(frozen=True)
class Gap:
    """`reaching` gives the limits for a z that is so many times the z of `confidence`."""

    reaching: Callable[[Floats], Interval]
    confidence: float

    @cached_property
    def plain(self) -> Interval:
        return self.reaching(np.array(1.0))

    def at(self, share: ArrayLike) -> Interval:
        """The limits that miss only `share` as often as the plain ones."""
        tail = (1 - self.confidence) / 2
        return self.reaching(ndtri(tail * np.asarray(share, dtype=float)) / ndtri(tail))

    def is_clear(self, share: ArrayLike) -> Mask:
        limits = self.at(share)
        return (limits.low > 0) | (limits.high < 0)

    def unless(self, mask: Mask, other: "Gap") -> "Gap":
        return Gap(lambda by: self.reaching(by).unless(mask, other.reaching(by)), self.confidence)

    @classmethod
    def stretching(cls, gap: Interval, confidence: float) -> Self:
        """Returns the gap for an interval whose width grows in step with z."""

        def reaching(by: Floats) -> Interval:
            low, high = gap.value - by * gap.below, gap.value + by * gap.above
            further = Interval.around(gap.value, low, high, floor=-1)
            return further.unless(gap.undefined | (by == 1), gap)

        return cls(reaching, confidence)

    @classmethod
    def between(
        cls,
        first: Interval,
        second: Interval,
        confidence: float,
        unknown: tuple[ArrayLike, ArrayLike] = (0, 0),
    ) -> Self:
        """Returns the gap of two rates, which allow any rate in an `unknown` share of their rows.

        That allowance is no sampling error: it adds up in full, and is the same at every level.
        """
        (one, one_slack), (other, other_slack) = map(_split, (first, second), unknown)
        slack = extreme_difference(one_slack, other_slack)

        def reaching(by: Floats) -> Interval:
            gap = difference(reached(one, by), reached(other, by))
            return Interval.around(gap.value, gap.low + slack.low, gap.high + slack.high, floor=-1)

        return cls(reaching, confidence)

    @classmethod
    def at_extremes(cls, first: Interval, second: Interval, confidence: float) -> Self:
        return cls(
            lambda by: extreme_difference(reached(first, by), reached(second, by)), confidence
        )

    @classmethod
    def pooled(cls, pairs: Sequence[Sequence[Interval]], sizes: Floats, confidence: float) -> Self:
        """The difference that independent pairs of means have in common (Mantel and Haenszel).

        They count by their `sizes`. Their own errors would favour those that are extreme by chance.
        """
        gaps = np.array([one.value - other.value for one, other in pairs])
        errors = np.array([[standard_error(rate, confidence) for rate in pair] for pair in pairs])
        weights = np.nan_to_num(ratio(sizes.prod(axis=1), sizes.sum(axis=1))) * ~np.isnan(gaps)
        weights = ratio(weights, weights.sum(axis=0))
        value = (weights * np.nan_to_num(gaps)).sum(axis=0)
        variance = (weights**2 * np.nan_to_num(errors**2).sum(axis=1)).sum(axis=0)
        margin = z_score(confidence) * np.sqrt(variance)
        return cls.stretching(
            Interval.around(value, value - margin, value + margin, -1), confidence
        )

    def divided(self, youden_j: Interval) -> "Gap":
        """A difference in flag rates as one in prevalence, under one judge (Fieller)."""
        j = Gap.stretching(youden_j, self.confidence)

        def reaching(by: Floats) -> Interval:
            flags, own = self.reaching(by), j.reaching(by)
            low = _least_quotient(flags.value, flags.below, own)
            high = -_least_quotient(-flags.value, flags.above, own)
            low, high = (np.where(own.low > 0, limit, np.nan) for limit in (low, high))
            value = np.clip(ratio(flags.value, np.maximum(own.value, 0)), -1, 1)
            return Interval.around(value, low, high, floor=-1)

        return Gap(reaching, self.confidence)


def reached(rate: Interval, by: Floats) -> Interval:
    """Each limit moves in step with z or as a binomial's likelihood ratio would, if that is more.

    The first is too slow for the upper limit of a rare event, and the second for a corrected rate.
    """
    if np.all(by == 1):
        return rate
    v = rate.value
    entropy = entr(v) + entr(1 - v)

    def divergence(logits: Floats) -> Floats:
        return -v * log_expit(logits) - (1 - v) * log_expit(-logits) - entropy

    def moved(limit: Floats) -> Floats:
        can_move = (limit > 0) & (limit < 1) & (np.abs(limit - v) > _TOO_NARROW)
        logits = logit(np.where(can_move, limit, np.nan))
        target = by**2 * divergence(logits)
        # Newton's method. The divergence is convex in the logit, so it cannot go astray.
        for _ in range(_MOST_STEPS):
            step = ratio(divergence(logits) - target, expit(logits) - v)
            logits = logits - step
            if not (np.abs(step) > _LAST_STEP).any():
                break
        return np.where(np.isnan(logits) | (by == 1), limit, expit(logits))

    low = np.fmin(moved(rate.low), v - by * rate.below)
    return Interval.around(v, low, np.fmax(moved(rate.high), v + by * rate.above))


def standard_error(rate: Interval, confidence: float) -> Floats:
    return (rate.high - rate.low) / (2 * z_score(confidence))


def _split(rate: Interval, unknown: ArrayLike) -> tuple[Interval, Interval]:
    """The limits of sampling alone, and how much further the unknown rows could take them."""
    share = np.asarray(unknown, dtype=float)
    down, up = (np.nan_to_num(share * room) for room in (rate.value, 1 - rate.value))
    sampled = Interval.around(rate.value, rate.low + down, rate.high - up)
    return sampled, Interval(np.zeros_like(down), -down, up)


def _least_quotient(top: Floats, error: Floats, bottom: Interval) -> Floats:
    own_error = np.where(top > error, bottom.above, bottom.below)
    a, b, c = bottom.value**2 - own_error**2, top * bottom.value, top**2 - error**2
    root = np.sqrt(np.maximum(b**2 - a * c, 0))
    return np.where(top > 0, ratio(c, b + root), ratio(b - root, a))


def discoveries(
    rejected_at: Callable[[Floats], Mask], families: Grouping, candidates: Mask | None = None
) -> Mask:
    """Marks each family's largest set of k of its m tests that all reject at k / m of their level.

    That controls false discoveries (Benjamini and Hochberg, 1995). `rejected_at` is given that
    share for each test, so intervals serve as well as p-values.
    No test outside `candidates` is ever part of it.
    """
    every = np.ones(len(families.ids), dtype=bool)
    sizes, found = families.sum_beside(every), every if candidates is None else candidates
    while found.any():
        fewer = found & rejected_at(np.maximum(families.sum_beside(found), 1) / sizes)
        if fewer.sum() == found.sum():
            break
        found = fewer
    return found


# Differences between two rates on the same items.


def bonett_price(only_first: Floats, only_second: Floats, n: Floats, confidence: float) -> Interval:
    """First rate - second rate, from the items that just one judge flags, out of n."""
    first, second = (only_first + 1) / (n + 2), (only_second + 1) / (n + 2)
    centre = first - second
    margin = z_score(confidence) * np.sqrt((first + second - centre**2) / (n + 2))
    low, high = (np.where(n > 0, centre + side * margin, side) for side in (-1.0, 1.0))
    return Interval.around(ratio(only_first - only_second, n), low, high, floor=-1)


def mcnemar_midp(only_first: Floats, only_second: Floats) -> Floats:
    """The two-sided mid-p value for equal rates."""
    fewer, more = np.minimum(only_first, only_second), np.maximum(only_first, only_second)
    at_most = betainc(np.maximum(more, 1), fewer + 1, 0.5)
    below = np.where(fewer > 0, betainc(more + 1, np.maximum(fewer, 1), 0.5), 0)
    return np.where(fewer == more, 1.0, np.minimum(at_most + below, 1))


def times(rate: Interval, factor: Floats) -> Interval:
    """A rate within a part of the traffic, as a share of all of it. An empty part adds nothing."""
    return Interval(
        *(np.where(factor == 0, 0, factor * x) for x in (rate.value, rate.low, rate.high))
    )


def plus(first: Interval, second: Interval) -> Interval:
    """The sum of two independent shares of the traffic."""
    value = first.value + second.value
    low = value - np.hypot(first.below, second.below)
    high = value + np.hypot(first.above, second.above)
    return Interval.around(value, low, high)


def within_class(net: Interval, size: Interval) -> Interval:
    """A difference in shares of all traffic, as a difference in rates within one true class.

    A limit on the far side of zero keeps its sign and is divided by the largest size that the
    class may have, so the result excludes zero exactly when `net` does.
    """
    low = ratio(net.low, np.where(net.low > 0, size.high, size.value))
    high = ratio(net.high, np.where(net.high < 0, size.high, size.value))
    value = np.clip(ratio(net.value, size.value), -1, 1)
    low, high = (np.where(np.isnan(value), np.nan, limit) for limit in (low, high))
    return Interval.around(value, low, high, floor=-1)
