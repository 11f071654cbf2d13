"""Labellers' errors, as far as the rows with two votes show them, and what they could do.

Two votes differ about twice as often as one is wrong. They do not show which way it is wrong,
so each verdict's errors may all be false alarms, or all misses.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from spec_metrics.analysis.estimation.estimates import Estimates
from spec_metrics.designs.sampled import Sampled
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.daily import IS_CHECKED, IS_SPLIT, N_VOTES
from spec_metrics.tally.scale import MISSING, POSITIVE

# Nobody is taken to be wrong on more of the failures, or of the good rows.
_MOST_WRONG = 1 / 3
# Errors matter once they could move a figure by this part of its margin: a bias of a whole margin
# would leave half of the intervals wrong.
_TOLERATED = 0.4
# Even careful labellers differ on this share of the rows.
_FORGIVEN = 0.002
# On fewer second votes than this, a verdict's rows go mostly by the errors seen among all rows.
_ENOUGH_TWICE = 100
_STATUSES = {
    "prevalence_status": ("corrected_prevalence",),
    "rates_status": ("sensitivity", "specificity"),
}
_MILDER = ("ok", "partly_checked", "few_clusters", "approximate")

Estimator = Callable[[Callable[[Sampled], Sampled]], Estimates]


def allowing_for_noise(
    own: Estimates, tally: Sampled, groups: Grouping, estimated: Estimator, widens: bool
) -> Estimates:
    """`estimated` gives the figures of a tally that is changed so. Checked groups are spared."""
    if tally.is_graded or not tally.marked(IS_SPLIT).any():
        return own
    unchecked = ~groups.any(tally.marked(IS_CHECKED))
    likely = [*map(estimated, _corrections(tally, groups, _beyond_care))]

    def could_move(name: str) -> Mask:
        rate = own.rates[name]
        moves = np.fmax.reduce([np.abs(other.rates[name].value - rate.value) for other in likely])
        return unchecked & (moves > _TOLERATED * (rate.high - rate.low) / 2)

    is_noisy = {key: np.any([*map(could_move, names)], axis=0) for key, names in _STATUSES.items()}
    statuses = {
        key: np.where(
            is_noisy[key] & np.isin(getattr(own, key), _MILDER), "noisy_labels", getattr(own, key)
        )
        for key in is_noisy
    }
    rates = dict(own.rates)
    if widens and np.any([*is_noisy.values()]):
        for worst in map(estimated, _corrections(tally, groups, _at_worst)):
            for name, rate in rates.items():
                key = "prevalence_status" if name == "corrected_prevalence" else "rates_status"
                rates[name] = rate.unless(is_noisy[key], rate.covering(worst.rates[name]))
    return replace(own, rates=rates, **statuses)


def _beyond_care(n_differing: Floats, n_twice: Floats) -> Floats:
    return np.maximum(n_differing - _FORGIVEN * n_twice, 0)


def _at_worst(n_differing: Floats, n_twice: Floats) -> Floats:
    """One standard error more."""
    return n_differing + np.sqrt(n_differing)


def _corrections(
    tally: Sampled, groups: Grouping, counted: Callable[[Floats, Floats], Floats]
) -> Iterator[Callable[[Sampled], Sampled]]:
    """The four ways to undo the errors, if there are as many as `counted` makes of those seen.

    A period's total shows how often a label is wrong, for each verdict, and its strata go by that.
    """
    n_votes = np.nan_to_num(tally.numbers(N_VOTES))
    twice = tally["n_labels"] * (n_votes > 1)
    # Where more than two votes are split, it is mostly one against the others.
    differing = twice * tally.marked(IS_SPLIT) * 2 / np.maximum(n_votes, 2)
    in_total, in_group = (own.split(tally.verdict).sum_beside for own in (tally.totals, groups))
    of_verdict, of_all = (
        np.nan_to_num(ratio(counted(add(differing), add(twice)), 2 * add(twice)))
        for add in (in_total, tally.totals.sum_beside)
    )
    trust = in_total(twice) / (in_total(twice) + _ENOUGH_TWICE)
    wrong = np.maximum(of_verdict, trust * of_verdict + (1 - trust) * of_all)

    weight, fails = tally["weight"] * (tally["label"] < MISSING), tally["label"] == POSITIVE
    overall, own = (ratio(add(weight * fails), add(weight)) for add in (in_total, in_group))

    def of_labels(of_votes: Floats) -> Floats:
        """A majority of three or more is wrong only if two are."""
        error = np.fmin(of_votes, _MOST_WRONG) * (wrong > 0)
        left = np.where(n_votes > 2, 3 * error**2 - 2 * error**3, error)
        return np.nan_to_num(ratio(in_group(weight * left), in_group(weight)))

    false, missed = of_labels(ratio(wrong, 1 - overall)), of_labels(ratio(wrong, overall))
    ends = np.clip([(own - false) / (1 - false), own / (1 - missed)], 0, 1)
    for if_flagged, if_passed in product(ends, repeat=2):
        rate = np.where(tally.is_flagged, if_flagged, if_passed)
        yield _scaling(
            np.nan_to_num(np.where(fails, ratio(rate, own), ratio(1 - rate, 1 - own)), nan=1)
        )


def _scaling(factor: Floats) -> Callable[[Sampled], Sampled]:
    """Returns a step that acts as if there were `factor` times as many labels of each weight."""
    return lambda own: own.assign(**{n: own[n] * factor for n in ("weight", "weight_squared")})
