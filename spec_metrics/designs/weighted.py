"""`weighted`: each label says itself how many rows it stands for.

The weights need no work. The rest of this file is for one trap: weights that are *borrowed*, since
another judge's flags set the chances. This judge's own false flags then lie among the heavy labels,
which may hold none of them, and the usual interval would be far too narrow.
"""

import numpy as np
import pandas as pd

from spec_metrics.designs.sampled import Sampled, Unseen
from spec_metrics.designs.traffic_sample import TrafficSample
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Mask, ratio
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.joint import Joint

_MUCH_HEAVIER = 2
_ROUNDING = 1e-6
# By chance, a verdict's rows hardly ever exceed its weights by so many standard errors.
_TELLING_SHORTFALL = 3.5


class Weighted(TrafficSample):
    name = "weighted"
    meaning = "each labelled row carries a weight, 1 / its chance of being labelled"
    assumption = "Each weight is 1 / the row's real chance of a label, and every row had a chance."
    favours_a_verdict = True

    def by_day(self, days: Sampled) -> Sampled:
        """`spread` is how far the weights of one cell and verdict lie from their mean, squared."""
        cells = days.grouped_by(*days.strata.cell_keys).split(days.verdict)
        n, total = (cells.sum_beside(x * days.is_audit) for x in (days.labels, days["weight"]))
        mean = np.nan_to_num(ratio(total, n))
        spread = days["weight_squared"] - 2 * mean * days["weight"] + days.labels * mean**2
        is_led = _has_two_weights(days) if len(days.scale) == 2 else np.zeros(len(days))
        return days.assign(spread=spread * days.is_audit, is_led=is_led * 1.0)

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        """Returns the heavy labels of each part whose weights look borrowed."""
        if "spread" not in tally:
            return []
        labels, rows = tally.weights_in(parts), tally.rows_in(parts)
        classes = slice(tally.scale.none)
        # Only the weights' proportions count.
        total = labels.total.sum(axis=1)
        stretch = np.nan_to_num(ratio(rows[classes].sum(axis=0), total[classes].sum(axis=0)))
        total, squares = total * stretch, labels.squares.sum(axis=1) * stretch**2
        # The rows of each verdict that its labels do not stand for, and the noise in that number.
        share, room = ratio(rows, rows[classes].sum(axis=0)), rows - total
        of_others = np.nan_to_num(share**2 * (squares[classes].sum(axis=0) - squares)).clip(0)
        noise = np.sqrt((1 - share) ** 2 * squares * ratio(rows, total) + of_others)
        falls_short = (room > _TELLING_SHORTFALL * noise)[classes].any(axis=0)
        is_inexact = (np.abs(room) > _ROUNDING * rows)[classes].any(axis=0)
        is_borrowed = falls_short | (is_inexact & _is_led(tally, parts))
        # Rows that were drawn together share the chance of the flagged ones among them.
        is_borrowed &= ~Units(tally, parts).are_bunched
        heavy = np.nan_to_num(ratio(squares, total))[classes].max(axis=0) * is_borrowed
        # Only a heavy label takes a kind's weights far from their own mean.
        n = tally.table(tally.all_labels, parts)
        spread = labels.squares - np.nan_to_num(ratio(labels.total**2, n))
        seen = np.nan_to_num(ratio(spread * stretch**2, heavy**2)) * _MUCH_HEAVIER
        return [Unseen(heavy, seen, room + np.sqrt(of_others), stretch)]

    def weigh(self, periods: Sampled) -> Sampled:
        return periods.fitted_to_kinds()

    def is_as_audit(self, joint: Joint) -> Mask:
        return joint.judged == 0


def _has_two_weights(days: Sampled) -> Mask:
    """Whether the cell's labels have just two weights, and one verdict mostly the lighter.

    The sums by verdict fit one pair of weights, but only the true one gives whole counts.
    """
    cells = days.grouped_by(*days.strata.cell_keys)
    n, total, squares = (
        days.table(values, cells).sum(axis=1)[: days.scale.none]
        for values in (days.all_labels, days["weight"], days["weight_squared"])
    )
    mean, mean_square = ratio(total, n), ratio(squares, n)
    # If all weights are middle ± half, each verdict's mean square is linear in its mean weight.
    middle = ratio(np.diff(mean_square, axis=0), 2 * np.diff(mean, axis=0))
    half = np.sqrt(np.maximum(middle**2 - 2 * middle * mean + mean_square, 0))
    n_heavy = n * ratio(mean - middle + half, 2 * half)
    is_whole = (np.abs(n_heavy - np.rint(n_heavy)) < _ROUNDING * np.sqrt(n)).all(axis=0)
    is_mixed = ((n_heavy > 0.5) & (n_heavy < n - 0.5)).any(axis=0)
    heavy_share = ratio(n_heavy * (middle + half), total)
    is_lopsided = heavy_share.min(axis=0) < heavy_share.max(axis=0) / 2
    return (is_whole & is_mixed & is_lopsided)[cells.ids]


def _is_led(tally: Sampled, parts: Grouping) -> Mask:
    """Whether each part's labels seem to have been drawn on the flags of another judge.

    Among judges that share their labels, that one has a single weight for each verdict, and the
    fewest rows behind the lighter.
    """
    spread, total, squares = (
        tally.table(tally[name], parts).sum(axis=1)
        for name in ("spread", "weight", "weight_squared")
    )
    # The same labels have the same weights, whatever the verdicts.
    digest = pd.factorize(squares.sum(axis=0).astype(np.float32))[0]
    sharing = tally.across_models(()).of(parts).split(digest)
    classes = slice(tally.scale.none)
    may_lead = (spread <= _ROUNDING * squares)[classes].all(axis=0)
    lighter = np.nan_to_num(ratio(squares, total), nan=np.inf)[classes].argmin(axis=0)
    favoured = np.where(may_lead, np.choose(lighter, tally.rows_in(parts)), np.inf)
    fewest = pd.Series(favoured).groupby(sharing.ids).transform("min").to_numpy()
    models, each = sharing.split(tally.keys["model"][parts.members]), np.ones(len(digest))
    is_alone = sharing.sum_beside(each) == models.sum_beside(each)
    return np.where(is_alone, parts.any(tally["is_led"] > 0), favoured > fewest)
