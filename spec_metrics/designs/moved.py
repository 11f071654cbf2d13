"""Labels that `sample` drew, on days whose verdicts or rows have changed since.

The rows of one verdict then had different chances, so a label weighs what its draw gave it.
"""

import numpy as np

from spec_metrics.designs.mismatch import Mismatch
from spec_metrics.designs.sampled import Sampled
from spec_metrics.designs.unseen import Unseen
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.tally import HEAVIEST, QUEUE_WEIGHT

# A label counts as a heavy one from this share of the heaviest weight.
_HEAVY = 0.5
_FEW = 0.02


def as_drawn(days: Sampled, otherwise: Floats) -> Floats:
    """The weight of one label of each entry."""
    if not days.has_moved.any():
        return otherwise
    weight, otherwise = days.numbers(QUEUE_WEIGHT), np.where(_are_undrawn(days), 1, otherwise)
    return np.where(days.has_moved & ~np.isnan(weight), weight, otherwise)


def by_other_labels(tally: Sampled, pools: Grouping) -> Mismatch:
    """A few may stand for themselves. More were a draw of their own, whose chances are lost."""
    n_undrawn = tally.labels * _are_undrawn(tally)
    in_stratum = tally.sampling_strata.sum_beside
    return Mismatch(
        in_stratum(n_undrawn) > _FEW * in_stratum(tally.labels),
        "the verdicts have changed since `sample` drew, and some labels of those days are not from "
        "its draws. Name the old rule in `flagged_by`, or a column with the old verdicts.",
    )


def _are_undrawn(tally: Sampled) -> Mask:
    return (tally.numbers(HEAVIEST) > 0) & np.isnan(tally.numbers(QUEUE_WEIGHT))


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
