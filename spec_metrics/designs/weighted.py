"""`weighted`: each label says itself how many rows it stands for."""

import numpy as np

from spec_metrics.designs.sampled import Sampled
from spec_metrics.designs.traffic_sample import TrafficSample
from spec_metrics.designs.unseen import Unseen, room_in
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Mask, ratio
from spec_metrics.tables.tally import CLUSTER_KEY
from spec_metrics.tally.joint import Joint

_MUCH_HEAVIER = 2
_ROUNDING = 1e-6
# A verdict's rows exceed its weights by this many standard errors in one audit in a hundred.
_TELLING_SHORTFALL = 2.33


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
        return days.assign(spread=spread * days.is_audit)

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        """Weights that other flags have set are light and heavy within one verdict.

        That shows among the passed labels, or as flagged rows that no label stands for. Then the
        heavy labels may have missed a kind of flagged row.
        """
        if CLUSTER_KEY in tally or "spread" not in tally:
            return []
        labels, room = tally.weights_in(parts), room_in(tally, parts)
        squares, spread = labels.squares.sum(axis=1), tally.table(tally["spread"], parts)
        typical = np.nan_to_num(ratio(squares, labels.total.sum(axis=1)))
        heavy = typical[: tally.scale.none].max(axis=0)
        is_mixed = spread.sum(axis=1) > _ROUNDING * squares
        is_short = room > _TELLING_SHORTFALL * np.sqrt(squares)
        is_borrowed = (is_mixed | is_short)[: tally.scale.none].any(axis=0)
        n = tally.table(tally.all_labels, parts)
        # Only a heavy label takes a kind's weights far from their own mean.
        seen = ratio(labels.squares - np.nan_to_num(ratio(labels.total**2, n)), heavy**2)
        seen = np.nan_to_num(seen) * _MUCH_HEAVIER
        return [Unseen(heavy * is_borrowed, seen, room)]

    def weigh(self, periods: Sampled) -> Sampled:
        return periods

    def is_as_audit(self, joint: Joint) -> Mask:
        return joint.judged == 0
