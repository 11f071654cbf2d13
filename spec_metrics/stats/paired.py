"""Differences between two rates on the same items."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from spec_metrics.stats.interval import Floats, Interval, ratio, z_score


def bonett_price(only_first: Floats, only_second: Floats, n: Floats, confidence: float) -> Interval:
    """First rate - second rate, from the items that just one model flags, out of n."""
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


class Labelled(NamedTuple):
    """Sums over one side's labels, each of all and of the failures.

    `products` multiplies the two sides' weights, and so adds up the items that both have labelled.
    """

    weights: Floats
    failed_weights: Floats
    squares: Floats
    failed_squares: Floats
    products: Floats
    failed_products: Floats


def paired_means(
    first: Labelled, second: Labelled, in_both: Floats, shares: Floats, n: Floats, confidence: float
) -> Interval:
    """First failure rate - second, over kinds of item (the first axis) with these `shares` of n.

    `in_both` has the products of the items that fail on both sides. Each kind gains half an item
    that fails on the first side alone, and half a one that fails on the second: an audit that saw
    no disagreement does not show that there is none. The value is the limits' centre.
    """

    def padded(side: Labelled) -> tuple[Floats, Floats, Floats, Floats]:
        typical = ratio(side.squares, side.weights)
        total = side.weights + typical
        p = (side.failed_weights + typical / 2) / total
        failed, whole = side.failed_squares + typical**2 / 2, side.squares + typical**2
        return p, ((1 - p) ** 2 * failed + p**2 * (whole - failed)) / total**2, typical, total

    (p1, variance1, typical1, total1), (p2, variance2, typical2, total2) = map(
        padded, (first, second)
    )
    added = typical1 * typical2
    moment = in_both + p1 * p2 * (first.products + added)
    moment -= p2 * (first.failed_products + added / 2) + p1 * (second.failed_products + added / 2)
    within = np.nansum(shares**2 * (variance1 + variance2 - 2 * moment / (total1 * total2)), axis=0)
    centre = np.nansum(shares * (p1 - p2), axis=0)
    between = ratio(np.nansum(shares * (p1 - p2) ** 2, axis=0) - centre**2, n)
    margin = z_score(confidence) * np.sqrt(np.maximum(within + between, 0))
    return Interval.around(centre, centre - margin, centre + margin, floor=-1)
