"""The area under the ROC curve, and its interval."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from spec_metrics.stats.interval import Floats, Interval, norm, ratio, z_score
from spec_metrics.stats.roc import Ranking
from spec_metrics.stats.weighting import Weights

_BISECTIONS = 45
# The mean and variance of the placement of a row that the judge ranks at random.
_CHANCE, _CHANCE_VARIANCE = 0.5, 1 / 12


class Mean(NamedTuple):
    """A weighted mean, its variance, and Kish's effective number of rows."""

    value: Floats
    variance: Floats
    n: Floats


def _placements(ranking: Ranking) -> tuple[Floats, Floats]:
    """At each step, the share of the other class that a failure, and a non-failure, beats."""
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
    """For audits that favour flagged rows. `ranking` passes through the two rates.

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
