"""Estimates that stay right when a row's chance of being labelled depends on its flag.

q is the traffic's flag rate. `if_flagged` and `if_passed` are the rates of some trait, such as
being a failure, among the flagged rows and among the others.
"""

from typing import NamedTuple

import numpy as np

from spec_metrics.stats.interval import Floats, Interval, lowest_ratio, norm, ratio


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
