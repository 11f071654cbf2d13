"""A rate within one class, pooled over strata whose share of that class is only estimated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.interval import Floats, Interval, norm, ratio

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
