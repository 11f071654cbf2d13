"""Labels that `sample` drew, on days whose verdicts or rows have changed since.

The rows of one verdict then had different chances, so a label weighs what its draw gave it.
"""

import numpy as np

from spec_metrics.designs.sampled import Sampled
from spec_metrics.designs.unseen import Unseen
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.tables.tally import HEAVIEST, QUEUE_WEIGHT

# A label counts as a heavy one from this share of the heaviest weight.
_HEAVY = 0.5


def as_drawn(days: Sampled, otherwise: Floats) -> Floats:
    """The weight of one label of each entry."""
    if not days.has_moved.any():
        return otherwise
    weight = days.numbers(QUEUE_WEIGHT)
    return np.where(days.has_moved & ~np.isnan(weight), weight, otherwise)


def unseen_since_draw(tally: Sampled, parts: Grouping) -> list[Unseen]:
    """Rows with the smallest chance may now have any verdict."""
    if not tally.has_moved.any():
        return []
    heaviest = np.nan_to_num(tally.numbers(HEAVIEST))
    rows = tally["n_rows"] * (heaviest > 0)
    typical = np.nan_to_num(ratio(parts.sum(rows * heaviest), parts.sum(rows)))
    is_heavy = (heaviest > 0) & (tally.numbers(QUEUE_WEIGHT) >= _HEAVY * heaviest)
    weights = tally["day_weight"] * (heaviest > 0)
    seen = tally.table(tally.all_labels * is_heavy, parts)
    room = parts.table(rows - weights, tally.verdict, tally.scale.none + 1)
    return [Unseen(typical, seen, room)]
