"""ROC curves from labelled rows in order of score, and the area under them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from spec_metrics.stats.binomial import binomial_interval
from spec_metrics.stats.effective_sizes import Weights, share
from spec_metrics.stats.interval import Floats, Interval, Mask, norm, ratio, z_score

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
    """Marks at most `most` steps of each group, evenly spread along the curve, with the best J."""
    s, f = (
        np.nan_to_num(ratio(ranking.running(rows), ranking.sum(rows)[ranking.group]))
        for rows in (ranking.positives.total, ranking.negatives.total)
    )
    # The slack keeps a step on the edge of a stretch from moving with rounding error.
    stretch = np.clip(np.ceil((s + f) / 2 * (most - 1) - 1e-9), 1, most - 1)
    keep = (np.diff(stretch, append=0) != 0) | (np.diff(ranking.group, append=-1) != 0)
    keep[pd.Series(np.round(s - f, 12)).groupby(ranking.group).idxmax().to_numpy(dtype=int)] = True
    return keep | (ranking.sum(np.ones(len(s))) <= most)[ranking.group]


# The area under the ROC curve, and its interval.

_BISECTIONS = 45
# The mean and variance of the placement of a row that the judge ranks at random.
_CHANCE, _CHANCE_VARIANCE = 0.5, 1 / 12


class Mean(NamedTuple):
    """A weighted mean, its variance, and Kish's effective number of rows."""

    value: Floats
    variance: Floats
    n: Floats


def _placements(ranking: Ranking) -> tuple[Floats, Floats]:
    """Returns by step the share of the other class that a failure, and a non-failure, beats."""
    positives, negatives = ranking.positives.total, ranking.negatives.total
    below = ranking.remaining(negatives) + negatives / 2
    above = ranking.running(positives) - positives / 2
    return (
        np.nan_to_num(ratio(below, ranking.sum(negatives)[ranking.group])),
        np.nan_to_num(ratio(above, ranking.sum(positives)[ranking.group])),
    )


def _mean(ranking: Ranking, rows: Weights, placement: Floats) -> Mean:
    total = ranking.sum(rows.total)
    value = ratio(ranking.sum(rows.total * placement), total)
    n = ratio(total**2, ranking.sum(rows.squares))
    scatter = ranking.sum(rows.squares * (placement - value[ranking.group]) ** 2)
    # One row shows no scatter, and rounding must not pass for any.
    correction = np.where(n > 1 + 1e-9, ratio(n, n - 1), 0)
    return Mean(value, ratio(scatter, total**2) * correction, n)


def delong(ranking: Ranking) -> tuple[Mean, Mean]:
    """AUC as seen from the failures and from the others. The two variances add up to its own."""
    of_positives, of_negatives = _placements(ranking)
    return (
        _mean(ranking, ranking.positives, of_positives),
        _mean(ranking, ranking.negatives, of_negatives),
    )


def auc_interval(ranking: Ranking, confidence: float) -> Interval:
    """The envelope of DeLong's interval on the logit scale and Newcombe's score interval.

    All NaN where a group lacks either class.
    """
    positives, negatives = delong(ranking)
    z = z_score(confidence)
    auc = np.where(np.isnan(negatives.value), np.nan, np.clip(positives.value, 0, 1))
    inner = np.where((auc > 1e-12) & (auc < 1 - 1e-12), auc, np.nan)
    margin = z * np.sqrt(positives.variance + negatives.variance) / (inner * (1 - inner))
    by_logit = Interval(auc, expit(logit(inner) - margin), expit(logit(inner) + margin))
    low = _score_limit(auc, positives.n, negatives.n, z)
    high = 1 - _score_limit(1 - auc, positives.n, negatives.n, z)
    return by_logit.covering(Interval(auc, low, high))


def _score_limit(auc: Floats, n_positives: Floats, n_negatives: Floats, z: float) -> Floats:
    """The lowest AUC under which the observed one is within z of Hanley-McNeil's errors."""
    others = (n_positives + n_negatives) / 2 - 1
    low, high = np.zeros(auc.shape), auc
    for _ in range(_BISECTIONS):
        t = (low + high) / 2
        spread = t * (1 - t) * (1 + others * ((1 - t) / (2 - t) + t / (1 + t)))
        too_far = (auc - t) ** 2 * n_positives * n_negatives > z**2 * spread
        low, high = np.where(too_far, t, low), np.where(too_far, high, t)
    return np.where(np.isnan(auc), np.nan, low)


def auc_interval_by_verdict(
    ranking: Ranking, sensitivity: Interval, false_positive_rate: Interval, confidence: float
) -> Interval:
    """Returns AUC for an audit that favours flagged rows. `ranking` passes through the two rates.

    Such an audit often holds no missed failure, and then its rows alone look nearly perfect.
    The limits of the rates do allow for unseen misses, so they are carried over to the AUC.
    """
    plain = auc_interval(ranking, confidence)
    of_positives, of_negatives = _placements(ranking)
    z = z_score(confidence)
    positives_down, positives_up = _errors_of_mix(
        _mean(ranking, ranking.tp, of_positives),
        _mean(ranking, ranking.fn, of_positives),
        sensitivity,
        z,
    )
    negatives_down, negatives_up = _errors_of_mix(
        _mean(ranking, ranking.tn, of_negatives),
        _mean(ranking, ranking.fp, of_negatives),
        false_positive_rate.complement(),
        z,
    )
    low = np.maximum(plain.value - norm(positives_down, negatives_down), 0)
    high = np.minimum(plain.value + norm(positives_up, negatives_up), 1)
    return plain.covering(Interval(plain.value, low, high))


def _errors_of_mix(right: Mean, wrong: Mean, share: Interval, z: float) -> tuple[Floats, Floats]:
    """How far down and up a class's mean placement may be, with `share` of it judged right."""
    right, wrong = _with_a_chance_row(right), _with_a_chance_row(wrong)
    within = z * np.sqrt(share.high**2 * right.variance + (1 - share.low) ** 2 * wrong.variance)
    gap = right.value - wrong.value
    down = np.where(gap > 0, share.below, share.above)
    up = np.where(gap > 0, share.above, share.below)
    return norm(within, gap * down), norm(within, gap * up)


def _with_a_chance_row(mean: Mean) -> Mean:
    value, variance, n = (np.nan_to_num(part) for part in mean)
    return Mean(
        (n * value + _CHANCE) / (n + 1), (n**2 * variance + _CHANCE_VARIANCE) / (n + 1) ** 2, n + 1
    )
