"""Labelled rows in order of score, and the rates if each step and those before it were flagged."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spec_metrics.stats.binomial import binomial_interval
from spec_metrics.stats.interval import Floats, Interval, Mask, norm, ratio
from spec_metrics.stats.weighting import Weights, share

Positions = NDArray[np.intp]

# A point needs a row at its score, so its guard must reach further than that of other rates.
# The slack keeps rounding from deciding about a count of just 6.
_FEW_ROWS = 6 + 1e-9


@dataclass(frozen=True)
class Ranking:
    """One step for each distinct score of a group, the most suspect score first.

    `group` ascends. Each step holds its rows by label and by the verdict that they really got.
    """

    tp: Weights
    fn: Weights
    fp: Weights
    tn: Weights
    group: Positions
    n_groups: int

    @property
    def positives(self) -> Weights:
        return self.tp + self.fn

    @property
    def negatives(self) -> Weights:
        return self.fp + self.tn

    def sum(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.group, values, minlength=self.n_groups).astype(float)

    def running(self, values: Floats) -> Floats:
        """The sum of each step and those before it in its group."""
        return pd.Series(values).groupby(self.group).cumsum().to_numpy()

    def remaining(self, values: Floats) -> Floats:
        """The sum of the steps after each; exactly 0 past a group's last value."""
        onward = pd.Series(values[::-1]).groupby(self.group[::-1]).cumsum().to_numpy()[::-1]
        is_last = np.diff(self.group, append=-1) != 0
        return np.where(is_last, 0.0, np.roll(onward, -1))

    def through(self, sensitivity: Floats, false_positive_rate: Floats) -> Ranking:
        """Reweighted so that the real verdicts have these rates, in groups where they can."""

        def to_share(rows: Weights, share: Floats) -> Weights:
            return rows.scaled(np.nan_to_num(ratio(share, self.sum(rows.total)))[self.group])

        return replace(
            self,
            tp=to_share(self.tp, sensitivity),
            fn=to_share(self.fn, 1 - sensitivity),
            fp=to_share(self.fp, false_positive_rate),
            tn=to_share(self.tn, 1 - false_positive_rate),
        )


class Split(NamedTuple):
    """Rows that a threshold would flag, and those that it would pass."""

    flagged: Weights
    passed: Weights

    def rate(self, method: str, confidence: float) -> Interval:
        counts = share(self.flagged, self.passed)
        limits = binomial_interval(counts, method, confidence)
        if method != "guarded":
            return limits
        exact = binomial_interval(counts, "exact", confidence)
        low = np.where(counts.x <= _FEW_ROWS, exact.low, limits.low)
        high = np.where(counts.n - counts.x <= _FEW_ROWS, exact.high, limits.high)
        return Interval(limits.value, low, high)


def split(ranking: Ranking, rows: Weights, steps: Positions) -> Split:
    flagged, passed = (
        Weights(add_up(rows.total)[steps], add_up(rows.squares)[steps])
        for add_up in (ranking.running, ranking.remaining)
    )
    return Split(flagged, passed)


def rate_by_verdict(in_use: Interval, if_flagged: Interval, if_passed: Interval) -> Interval:
    """The share of one class that a threshold flags, when the audit favoured flagged rows.

    `in_use` is the share that the real verdicts flag. The other two are the shares that the
    threshold flags among those rows and among the rest; undefined, they may be anything.
    """

    def limit(side: int) -> Floats:
        a, b = (np.where(r.undefined, float(side > 0), r.value) for r in (if_flagged, if_passed))
        a_error, b_error = (
            np.nan_to_num(r.above if side > 0 else r.below) for r in (if_flagged, if_passed)
        )
        mix_error = np.where((a > b) == (side > 0), in_use.above, in_use.below)
        # Few misses are ever seen, so each part's error counts at the largest size it may have.
        margin = norm(in_use.high * a_error, (1 - in_use.low) * b_error, (a - b) * mix_error)
        return in_use.value * a + (1 - in_use.value) * b + side * margin

    a, b = np.nan_to_num(if_flagged.value), np.nan_to_num(if_passed.value)
    return Interval.around(np.clip(b + in_use.value * (a - b), 0, 1), limit(-1), limit(+1))


def thinned(ranking: Ranking, most: int) -> Mask:
    """At most `most` steps of each group: evenly spread along the curve, with the best J."""
    s, f = (
        np.nan_to_num(ratio(ranking.running(rows), ranking.sum(rows)[ranking.group]))
        for rows in (ranking.positives.total, ranking.negatives.total)
    )
    # The slack keeps a step on the edge of a stretch from moving with rounding error.
    stretch = np.clip(np.ceil((s + f) / 2 * (most - 1) - 1e-9), 1, most - 1)
    keep = (np.diff(stretch, append=0) != 0) | (np.diff(ranking.group, append=-1) != 0)
    keep[pd.Series(np.round(s - f, 12)).groupby(ranking.group).idxmax().to_numpy(dtype=int)] = True
    return keep | (ranking.sum(np.ones(len(s))) <= most)[ranking.group]
