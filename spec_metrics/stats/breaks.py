"""Where a daily series changes level, at once or slowly.

The series is cut into flat and sloping pieces by least squares, with a price on each cut and each
slope (Jackson and others, 2005). Its noise is that of sampling plus the usual wobble between days.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.stats.interval import Floats, Interval, Mask, z_score

# The median size of a normal variable, in standard deviations.
_MEDIAN_SIZE = 0.6745
_FEWEST_STEPS, _FEWEST_WEEKEND_DAYS, _SHORTEST_SLOPE = 5, 5, 6
# So many standard deviations out, a step is no part of the usual wobble.
_UNUSUAL = 3.5
# Two moves one way with no more days between them are one, as when a release comes at noon.
_DAYS_BETWEEN = 2
# Steps of fewer standard deviations than this are one climb, even with so many days between them.
_FAINT, _DAYS_OF_A_CLIMB = 6, 10


class Move(NamedTuple):
    """The level leaves `before` at the place `first`, and is at `after` from the place `last`."""

    first: int
    last: int
    before: float
    after: float

    @property
    def size(self) -> float:
        return self.after - self.before

    @property
    def is_slow(self) -> bool:
        return self.last - self.first > _DAYS_BETWEEN


def moves(rates: Interval, confidence: float, is_weekend: Mask, price: float) -> list[Move]:
    """The moves of a rate from 0 to 1, in order. `price` is the squared z that a cut must gain."""
    if len(rates.value) < 2:
        return []
    # On this scale a share's noise is the same at every level.
    y, low, high = (np.arcsin(np.sqrt(x.clip(0, 1))) for x in (rates.value, rates.low, rates.high))
    sampling = np.maximum((high - low) / (2 * z_score(confidence)), 1e-9) ** 2
    y = y - _weekend_effect(y, is_weekend) * is_weekend
    variance = sampling + _wobble(y, sampling)
    fit, cuts = _pieces(y, 1 / variance, price)
    level = np.sin(fit.clip(0, np.pi / 2)) ** 2
    found: list[Move] = []
    was_faint = False
    for start, end in pairwise(cuts):
        own = [Move(start, start, level[start - 1], level[start])] if start else []
        if fit[end - 1] != fit[start]:
            own.append(Move(start + 1, end - 1, level[start], level[end - 1]))
        # In this much noise a climb may well be fitted by steps.
        is_faint = abs(fit[start] - fit[start - 1]) < _FAINT * np.sqrt(variance[start])
        for move in own:
            reach = _DAYS_OF_A_CLIMB if is_faint and was_faint else _DAYS_BETWEEN
            found[-1:] = _joined(found[-1], move, reach) if found else [move]
        was_faint = is_faint or bool(found and found[-1].is_slow)
    return found


def _joined(one: Move, other: Move, reach: int) -> list[Move]:
    """Two moves, as one if the second carries the first on. A jump stays apart from a slope."""
    slope, step = sorted((one, other), key=lambda move: not move.is_slow)
    is_joined = is_alike = one.size * other.size > 0
    if slope.is_slow and not step.is_slow and not (is_alike and reach > _DAYS_BETWEEN):
        is_joined = abs(step.size) < abs(slope.size) / (1 if is_alike else 2)
    if is_joined and other.first - one.last <= (reach if is_alike else _DAYS_BETWEEN):
        return [Move(one.first, other.last, one.before, other.after)]
    return [one, other]


def _weekend_effect(y: Floats, is_weekend: Mask) -> float:
    """What a weekend adds to the weekdays around it, if every weekend adds much the same."""
    weekdays = pd.Series(np.where(is_weekend, np.nan, y))
    excess = (y - weekdays.rolling(7, center=True, min_periods=1).median())[is_weekend].dropna()
    if len(excess) < _FEWEST_WEEKEND_DAYS:
        return 0
    is_regular = (np.sign(excess) == np.sign(excess.median())).mean() > 0.8
    return float(excess.median()) if is_regular else 0


def _wobble(y: Floats, sampling: Floats) -> float:
    """The variance from day to day that sampling does not explain."""
    steps = np.abs(np.diff(y))
    if len(steps) < _FEWEST_STEPS:
        return 0
    usual = steps[steps <= _UNUSUAL * np.median(steps) / _MEDIAN_SIZE]
    return max(float(np.mean(usual**2) / 2 - np.median(sampling)), 0)


def _pieces(y: Floats, weights: Floats, price: float) -> tuple[Floats, list[int]]:
    """The cheapest fit, and the places at which its pieces begin, with the end of the last."""
    n, x, mean = len(y), np.arange(len(y)), np.median(y)
    y = y - mean
    terms = weights * np.array([np.ones(n), x, y, x * x, x * y, y * y])
    costs, best = np.zeros(n + 1), []
    for end in range(1, n + 1):
        # The sums over each piece that ends here.
        w, sx, sy, sxx, sxy, syy = np.cumsum(terms[:, end - 1 :: -1], axis=1)[:, ::-1]
        is_long, both = end - x[:end] >= _SHORTEST_SLOPE, sxy - sx * sy / w
        slope = both * is_long / np.where(is_long, sxx - sx**2 / w, 1)
        slope *= slope * both > price
        total = costs[:end] + syy - sy**2 / w - slope * both + price * (1 + (slope != 0))
        start = int(total.argmin())
        costs[end] = total[start]
        best.append((start, slope[start], ((sy - slope * sx) / w)[start]))
    fit, cuts = np.empty(n), [n]
    while cuts[0]:
        start, slope, intercept = best[cuts[0] - 1]
        fit[start : cuts[0]] = mean + intercept + slope * x[start : cuts[0]]
        cuts.insert(0, start)
    return fit, cuts
