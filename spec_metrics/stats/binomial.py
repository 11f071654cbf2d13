"""Intervals for x out of n. Counts may be fractional, as effective sample sizes are."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, betaln, expit, log_expit, logit

from spec_metrics.stats.interval import Floats, Interval, ratio, z_score

# How rarely a test of the design may raise a false alarm.
ALARM_LEVEL = 1e-6
# Below this many successes the mid-p limit underflows, and is taken as 0.
_NEGLIGIBLE_COUNT = 0.05
# On fewer successes than this, Wilson's lower limit is too high.
_ENOUGH_FOR_WILSON = 4
_MOST_NEWTON_STEPS = 60
# Newton's error is about the square of its last step.
_LAST_STEP = 1e-6


class Proportion(NamedTuple):
    x: Floats
    n: Floats

    @property
    def value(self) -> Floats:
        return ratio(self.x, self.n)

    def deflated(self, design_effect: Floats) -> "Proportion":
        return Proportion(self.x / design_effect, self.n / design_effect)


def _wilson_lower(x: Floats, n: Floats, confidence: float) -> Floats:
    z = z_score(confidence)
    # The usual form with its difference multiplied out, which keeps small limits accurate.
    return x**2 / (n * (x + z**2 / 2 + z * np.sqrt(x * (n - x) / n + z**2 / 4)))


def _exact_lower(x: Floats, n: Floats, confidence: float) -> Floats:
    return betaincinv(x, n - x + 1, (1 - confidence) / 2)


def _guarded_lower(x: Floats, n: Floats, confidence: float) -> Floats:
    limit, few = _wilson_lower(x, n, confidence), x < _ENOUGH_FOR_WILSON
    guard = np.minimum(limit[few], _exact_lower(x[few], n[few], confidence))
    # The guard fades out from 3 to 4, so that the limit of a fractional count has no jump.
    weight = np.minimum(_ENOUGH_FOR_WILSON - x[few], 1)
    limit[few] = weight * guard + (1 - weight) * limit[few]
    return limit


def _midp_lower(x: Floats, n: Floats, confidence: float) -> Floats:
    # Groups often share their counts. A complex number makes the pair one hashable value.
    position, pairs = pd.factorize(x + 1j * n)
    return _solve_midp(pairs.real, pairs.imag, confidence)[position]


def _solve_midp(x: Floats, n: Floats, confidence: float) -> Floats:
    """Newton's method on log(P(X > x) + P(X = x) / 2), which is nearly linear in logit t."""
    log_choose = -np.log1p(n) - betaln(x + 1, n - x + 1)
    log_target = np.log((1 - confidence) / 2)
    guess = logit(_wilson_lower(x, n, confidence))
    pending = np.arange(len(x))
    for _ in range(_MOST_NEWTON_STEPS):
        hits, misses, log_odds = x[pending], (n - x)[pending], guess[pending]
        t = expit(log_odds)
        mass = np.exp(
            log_choose[pending] + hits * log_expit(log_odds) + misses * log_expit(-log_odds)
        )
        tail = betainc(hits, misses + 1, t) - mass / 2
        slope = mass * (hits * (1 - t) + misses * t) / 2
        step = (np.log(tail) - log_target) * tail / slope
        guess[pending] -= step
        pending = pending[np.abs(step) > _LAST_STEP]
        if not pending.size:
            break
    return expit(guess)


_LOWER_LIMITS: dict[str, Callable[[Floats, Floats, float], Floats]] = {
    "guarded": _guarded_lower,
    "wilson": _wilson_lower,
    "midp": _midp_lower,
    "exact": _exact_lower,
}


def binomial_interval(proportion: Proportion, method: str, confidence: float) -> Interval:
    """The rate with the limits of `method`; NaN in [0, 1] where n is 0."""
    x, n = proportion

    def lower(hits: Floats) -> Floats:
        limit = np.zeros(n.shape)
        some = hits >= _NEGLIGIBLE_COUNT if method == "midp" else hits > 0
        limit[some] = _LOWER_LIMITS[method](hits[some], n[some], confidence)
        return limit

    return Interval.around(proportion.value, lower(x), 1 - lower(n - x))


def two_sided_tail(observed: Floats, n: Floats, expected: Floats) -> Floats:
    """The p-value of `observed` hits in n draws that should give `expected`.

    It errs on the high side when the draws have unequal chances or are made without
    replacement (Hoeffding 1956), so counts from different cells may be pooled.
    """
    too_many = observed > expected
    hits = np.where(too_many, observed, n - observed)
    chance = np.clip(ratio(np.where(too_many, expected, n - expected), n), 0, 1)
    p_value = np.ones(n.shape)
    apart = np.abs(observed - expected) >= 1
    p_value[apart] = 2 * betainc(hits[apart], (n - hits)[apart] + 1, chance[apart])
    return np.minimum(p_value, 1)


def first_is_lower(hits: Sequence[int], sizes: Sequence[int]) -> float:
    """Fisher's one-sided p-value for the first of two proportions being the lower."""
    first = np.arange(max(sum(hits) - sizes[1], 0), min(sum(hits), sizes[0]) + 1)
    second = sum(hits) - first
    log_ways = -betaln(first + 1, sizes[0] - first + 1) - betaln(second + 1, sizes[1] - second + 1)
    ways = np.exp(log_ways - log_ways.max())
    return float(ways[first <= hits[0]].sum() / ways.sum())
