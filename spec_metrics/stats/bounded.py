"""The mean of a bounded value over any number of verdicts, with limits made for few labels.

Verdicts with few labels are joined into *bands*, and each band counts by its share of the traffic.
Tables are by verdict, label and group. A band's figures stand beside each of its verdicts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.interval import Floats, Interval, Mask, ratio, z_score

# The labels that a band should have by its traffic, and those that it must have.
LEAST_EXPECTED, _LEAST_SEEN = 5, 2
# Each limit imagines so much of a row at its own extreme: a few labels cannot rule one out.
_IMAGINED = 2 / 3
_SKEWNESS = (-2, 3)
_NOISE = 1e-9
# A straight line then finds a limit to about six digits.
_BISECTIONS = 10


@dataclass(frozen=True)
class Bands:
    """`joins` says if a verdict is in the band of the one before it.

    `unseen` has the most rows that may be of a kind that the labels missed.
    """

    rows: Floats
    labels: Weights
    joins: Mask
    confidence: float
    unseen: Floats | None = None

    @classmethod
    def of(
        cls, rows: Floats, labels: Weights, n_labels: Floats, may_join: Mask, confidence: float
    ) -> Self:
        """`rows`, `n_labels` and `may_join` are by verdict and group."""
        has_rows = rows > 0
        seen, traffic = n_labels * (may_join & has_rows), rows * may_join
        counts = np.array([np.nan_to_num(ratio(seen.sum(0) * traffic, traffic.sum(0))), seen])
        least = np.array([[LEAST_EXPECTED], [_LEAST_SEEN]]) - _NOISE
        joins, in_band, left = np.zeros_like(may_join), np.zeros_like(counts[:, 0]), counts.sum(1)
        for verdict in range(1, len(rows)):
            in_band, left = in_band + counts[:, verdict - 1], left - counts[:, verdict - 1]
            closes = (np.minimum(in_band, left) >= least).all(axis=0)
            joins[verdict] = may_join[verdict - 1] & may_join[verdict] & ~closes
            in_band = in_band * joins[verdict]
        return cls(rows, labels.scaled(has_rows[:, None].astype(float)), joins, confidence)

    @cached_property
    def is_unlabelled(self) -> Mask:
        """The verdicts that have rows, in a band that has no label."""
        return (self.rows > 0) & (self._weight == 0)

    @cached_property
    def stretch(self) -> Floats:
        """The share of the traffic that a unit of a label's weight stands for, by verdict."""
        return np.nan_to_num(ratio(self._over_bands(self.rows), self._weight * self._n_rows)) * (
            self.rows > 0
        )

    @property
    def lacks_labels(self) -> Mask:
        """The groups that have such a verdict."""
        return np.asarray(self.is_unlabelled.any(axis=0))

    def mean(self, values: Floats, design_effect: Floats | float = 1) -> Interval:
        """Returns the mean of values from 0 to 1. A band without labels leaves it undefined."""
        low, high = -self._upper(-values, design_effect), self._upper(values, design_effect)
        return Interval.around(np.clip(self.estimate(values), 0, 1), low, high)

    def quotient(
        self, above: Floats, below: Floats, most: float, design_effect: Floats | float = 1
    ) -> Interval:
        """Returns the ratio of two means. It may be any r where `above - r * below` may be 0."""

        def limit(side: int) -> Floats:
            def margin(r: Floats) -> Floats:
                return side * self._upper(side * (above - r * below), design_effect)

            # Each end of the bracket has its r, and the margin there once that is known.
            low, high = (np.tile([[end], [np.nan]], self.rows.shape[1]) for end in (0, most))
            for _ in range(_BISECTIONS):
                r = (low[0] + high[0]) / 2
                middle = np.array([r, margin(r)])
                is_above = ~(side * middle[1] < 0) == (side > 0)
                low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
            step = np.clip(ratio(low[1], low[1] - high[1]), 0, 1)
            return low[0] + (high[0] - low[0]) * np.where(np.isnan(step), side > 0, step)

        value = ratio(self.estimate(above), self.estimate(below))
        return Interval.around(value, limit(-1), limit(+1), top=most)

    def estimate(self, values: Floats) -> Floats:
        value = (self._share * self._means(values)).sum(axis=0)
        return np.where(self.lacks_labels | (self._n_rows == 0), np.nan, value)

    def errors(self, values: Floats) -> tuple[Floats, Floats]:
        """What a unit of a label's weight, and what a row of traffic, add to the mean's error."""
        means = self._means(values)
        of_rows = ratio(means - (self._share * means).sum(axis=0), self._n_rows)
        return np.nan_to_num((values - means[:, None]) * self.stretch[:, None]), np.nan_to_num(
            of_rows
        )

    def _upper(self, values: Floats, effect: Floats | float) -> Floats:
        """A normal limit, bent by the estimate's skewness (Hall, 1992)."""
        share, weight, has_labels = self._share, self._weight, self._weight > 0
        top, bottom = (self._extreme(values, side) for side in (1, -1))
        m = self._means(values)
        gaps = values - m[:, None]
        squared = gaps * gaps
        s, t = (self._averaged(self.labels.total, x) for x in (squared, squared * gaps))
        linearised = ratio(weight * s, self._averaged(self.labels.squares, squared))
        n = np.fmin(self._kish, np.where(s > _NOISE**2, linearised, np.nan))
        n, m = np.where(has_labels, n, np.inf), np.where(has_labels, m, top)
        estimate = (share * m).sum(axis=0)

        room, mass = top - m, _IMAGINED * effect
        pull = share * room / (n + mass)
        is_pulled = np.arange(len(n))[:, None] == (pull >= pull.max(0) * (1 - _NOISE)).argmax(0)
        f, lone = is_pulled * mass / (n + mass), np.clip(2 - n, 0, 1)
        t = (1 - f) * (t - 3 * f * room * s + f * (1 - 2 * f) * room * room * room)
        s, m, n = (1 - f) * (s + f * room**2), m + f * room, n + is_pulled * mass
        # One label shows no spread, and so takes the largest.
        spread = lone * (top - bottom) ** 2 / 4 + (1 - lone) * s / np.maximum(n - 1, _NOISE)

        mean, n_rows = (share * m).sum(axis=0), np.maximum(self._n_rows, _NOISE)
        between = share * (m - mean) ** 2 / n_rows
        k2 = effect * (share**2 * spread + between).sum(axis=0)
        k3 = 2 * effect**2 * (share * (share / n) ** 2 * t + between * (m - mean) / n_rows).sum(0)
        g, z = np.clip(np.nan_to_num(ratio(k3, k2**1.5)), *_SKEWNESS) / 6, z_score(self.confidence)
        u = g * (z - g)
        margin = mean - estimate + np.sqrt(k2) * (z - g) * (1 + u + u**2 / 3)
        if self.unseen is not None:
            missed = self.unseen * gaps * (self.rows > 0)[:, None]
            margin = np.hypot(margin, missed.max(axis=(0, 1), initial=0) / n_rows)
        return np.where(self._n_rows > 0, estimate + margin, np.nan)

    def _means(self, values: Floats) -> Floats:
        return self._averaged(self.labels.total, values)

    def _averaged(self, table: Floats, values: Floats) -> Floats:
        """The sum of their products over each band, for each unit of its weight."""
        sums = np.einsum("vlg,vlg->vg", table, np.broadcast_to(values, table.shape))
        return self._over_bands(sums) * self._per_weight

    def _extreme(self, values: Floats, side: int) -> Floats:
        own = np.where(self.rows > 0, (side * values).max(axis=1), -np.inf)
        found = self._over_bands(own, np.maximum)
        return side * np.where(found > -np.inf, found, 0)

    def _over_bands(self, values: Floats, combine: np.ufunc = np.add) -> Floats:
        found = values.copy()
        for verdict in self._joining:
            own = found[verdict]
            combine(own, found[verdict - 1], out=own, where=self.joins[verdict])
        for verdict in self._joining[::-1]:
            np.copyto(found[verdict - 1], found[verdict], where=self.joins[verdict])
        return found

    @cached_property
    def _joining(self) -> list[int]:
        return [*np.flatnonzero(self.joins.any(axis=1))]

    @cached_property
    def _n_rows(self) -> Floats:
        return self.rows.sum(axis=0)

    @cached_property
    def _share(self) -> Floats:
        """Each band's share of the traffic. Only its first verdict has it, so it counts once."""
        return np.nan_to_num(ratio(self._over_bands(self.rows), self._n_rows)) * ~self.joins

    @cached_property
    def _weight(self) -> Floats:
        return self._over_bands(self.labels.total.sum(axis=1))

    @cached_property
    def _per_weight(self) -> Floats:
        return np.nan_to_num(ratio(1, self._weight))

    @cached_property
    def _kish(self) -> Floats:
        return ratio(self._weight**2, self._over_bands(self.labels.squares.sum(axis=1)))
