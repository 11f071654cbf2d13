"""How much of a difference between two totals comes from their mix of strata (Kitagawa, 1955)."""

import numpy as np

from spec_metrics.analysis.differences.sides import Side, Sides
from spec_metrics.stats.gaps import standard_error
from spec_metrics.stats.interval import Floats, Interval, Texts, ratio, z_score
from spec_metrics.tables.columns import TOTAL

# Several levels are looked at, and night after night.
_CERTAINTY = 0.99
# The mix matters from this share of the difference, and of its interval's width.
_TELLING_SHARE = 0.25


def mix_effects(sides: Sides, gap: Interval) -> tuple[Floats, Texts]:
    """For each total, the largest effect that is real and matters, and its level. Else NULL."""
    levels, wholes = sides.levels, sides.wholes
    stratum_by = sides.keys["stratum_by"].to_numpy()
    is_total = stratum_by == TOTAL
    total = np.zeros(len(wholes.members), dtype=np.intp)
    total[wholes.ids[is_total]] = np.flatnonzero(is_total)
    total = total[wholes.ids]

    effect, error = _effect_of_level(sides, total)
    size = np.maximum(np.abs(gap.value), gap.high - gap.low)[total]
    matters = np.abs(effect) > np.maximum(z_score(_CERTAINTY) * error, _TELLING_SHARE * size)
    found = levels.members[(matters & ~is_total)[levels.members]]
    found = found[np.argsort(-np.abs(effect[found]), kind="stable")]
    totals, largest = np.unique(total[found], return_index=True)
    effects, names = np.full(len(total), np.nan), np.full(len(total), None, dtype=object)
    effects[totals], names[totals] = effect[found[largest]], stratum_by[found[largest]]
    return effects, names


def _effect_of_level(sides: Sides, total: np.ndarray) -> tuple[Floats, Floats]:
    """Beside each stratum, its level's effect and the standard error of that."""
    both, over_level = (sides.first, sides.second), sides.levels.sum_beside
    sizes = [over_level(side.count("n_rows")) for side in both]
    shares = [ratio(side.count("n_rows"), size) for side, size in zip(both, sizes, strict=True)]
    rates, errors = np.array([_prevalence(side, total, sides) for side in both]).swapaxes(0, 1)
    n_known = (~np.isnan(rates)).sum(axis=0)
    rate = ratio(np.nansum(rates, axis=0), n_known)
    # Measured from the total, a stratum of which nothing is known adds nothing.
    excess = np.nan_to_num(rate - rate[total])
    variance = np.nan_to_num(ratio(np.nansum(errors**2, axis=0), n_known**2))
    shift = shares[0] - shares[1]
    of_shares = sum(ratio(w, n) for w, n in zip(shares, sizes, strict=True)) * excess**2
    return over_level(shift * excess), np.sqrt(over_level(shift**2 * variance + of_shares))


def _prevalence(side: Side, total: np.ndarray, sides: Sides) -> tuple[Floats, Floats]:
    """With its standard error. Where labels give none, the flags do, under the total's judge."""
    own, flags = side.rate("corrected_prevalence"), side.rate("flag_rate")
    slope = side.failures_a_flag[total]
    by_flags = np.clip(own.value[total] + slope * (flags.value - flags.value[total]), 0, 1)
    own_error, of_flags = (standard_error(r, sides.settings.confidence) for r in (own, flags))
    value = np.where(own.undefined, by_flags, own.value)
    error = np.where(own.undefined, slope * of_flags, own_error)
    return value, np.where(np.isnan(value), np.nan, error)
