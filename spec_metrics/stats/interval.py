"""A value with its limits, and the arithmetic that every estimator shares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]


@dataclass(frozen=True)
class Interval:
    """Where `value` is NaN, the limits are still the widest that the data allow."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def around(
        cls, value: Floats, low: Floats, high: Floats, floor: float = 0.0, top: float = 1.0
    ) -> Interval:
        """Limits kept inside [floor, top] and on either side of the value."""
        low = np.clip(np.where(np.isnan(low), floor, low), floor, top)
        high = np.clip(np.where(np.isnan(high), top, high), floor, top)
        return cls(value, np.fmin(low, value), np.fmax(high, value))

    @classmethod
    def of(cls, rows: pd.DataFrame, name: str) -> Interval:
        """Reads the columns `name`, `name_low` and `name_high`."""
        return cls(*(rows[name + end].to_numpy(float) for end in ("", "_low", "_high")))

    def columns(self, name: str) -> dict[str, Floats]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def stretched(self, by: float, start: float = 0) -> Interval:
        return Interval(*(start + by * x for x in (self.value, self.low, self.high)))

    @property
    def below(self) -> Floats:
        return self.value - self.low

    @property
    def above(self) -> Floats:
        return self.high - self.value

    @property
    def undefined(self) -> Mask:
        return np.isnan(self.value)

    def is_within(self, margin: float | None) -> Mask:
        """Whether both limits lie within the margin of 0. Without one, they never do."""
        return np.maximum(-self.low, self.high) <= (np.nan if margin is None else margin)

    def at(self, places: ArrayLike) -> Interval:
        return Interval(*(x[np.asarray(places)] for x in (self.value, self.low, self.high)))

    def complement(self) -> Interval:
        return Interval(1 - self.value, 1 - self.high, 1 - self.low)

    def unless(self, mask: Mask, other: Interval) -> Interval:
        return Interval(
            np.where(mask, other.value, self.value),
            np.where(mask, other.low, self.low),
            np.where(mask, other.high, self.high),
        )

    def unknown_where(self, mask: Mask, floor: float = 0.0) -> Interval:
        return self.unless(mask, Interval(np.array(np.nan), np.array(floor), np.array(1.0)))

    def widened(self, unknown_share: Floats) -> Interval:
        """Limits for a whole of which `unknown_share` could have any rate at all."""
        known = 1 - unknown_share
        return Interval.around(self.value, known * self.low, known * self.high + unknown_share)

    def covering(self, other: Interval) -> Interval:
        return Interval(self.value, np.fmin(self.low, other.low), np.fmax(self.high, other.high))


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """top / bottom, and NaN where the bottom is 0."""
    divisor = np.asarray(bottom, dtype=float)
    return np.asarray(top, dtype=float) / np.where(divisor == 0, np.nan, divisor)


def norm(*terms: Floats) -> Floats:
    return np.sqrt(sum(np.square(term) for term in terms))


def z_score(confidence: float) -> float:
    return float(ndtri(0.5 + confidence / 2))


def extreme_difference(first: Interval, second: Interval) -> Interval:
    """first - second, with limits that hold however the two are correlated."""
    return Interval(first.value - second.value, first.low - second.high, first.high - second.low)


def difference(first: Interval, second: Interval) -> Interval:
    """first - second, by the method of variance estimates recovery."""
    value = first.value - second.value
    low, high = value - norm(first.below, second.above), value + norm(first.above, second.below)
    return Interval.around(value, low, high, floor=-1).unless(
        np.isnan(value), extreme_difference(first, second)
    )


def lowest_ratio(
    top: Floats, bottom: Floats, fixed: ArrayLike, at_one: Floats, at_zero: Floats
) -> Floats:
    """The least t >= 0 for which top - t * bottom is within its margin of error of zero.

    The margin is the norm of `fixed`, t * `at_one` and (1 - t) * `at_zero`.
    """
    a = bottom**2 - at_one**2 - at_zero**2
    b = top * bottom - at_zero**2
    c = top**2 - np.square(fixed) - at_zero**2
    root = ratio(c, b + np.sqrt(np.maximum(b**2 - a * c, 0)))
    return np.where((top <= 0) | (c <= 0), 0.0, root)
