"""Models whose labels were drawn on the flags of another, the driver, that `flagged_by` names.

A follower's label weighs what the driver's label of the same item does. The driver's rows without
a verdict lie in the quota of those that it did not flag.
"""

import numpy as np

from spec_metrics.designs.sampled import Quotas, Sampled
from spec_metrics.designs.traffic_sample import with_day_weights, with_weights
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.tally.scale import POSITIVE

_ROUNDING = 1e-9


def by_drivers_day(days: Sampled) -> Sampled:
    """The followers' day weights, and the driver's as `drawn_weight`."""
    quotas = _quotas(days)
    weight = quotas.rows_for(quotas.labels)
    days = _for_followers(days, with_day_weights(days, weight))
    drawn = quotas.labels * weight
    return days.assign(drawn_weight=drawn, drawn_weight_squared=drawn * weight)


def weighed_as_driver(periods: Sampled) -> Sampled:
    quotas, counts = _quotas(periods), _is_fully_drawn(periods)
    stretch, mean = (quotas.rows_for(x) * counts for x in (periods["drawn_weight"], quotas.labels))
    return _for_followers(periods, with_weights(periods, stretch, mean))


def unseen_rows(tally: Sampled, groups: Grouping, parts: Grouping, confidence: float) -> Floats:
    """By verdict, label and group, how many rows may be of a kind that has no label.

    A follower's flags on items that the driver passed are rare among the labels and weigh much.
    An audit often holds no false one, and then its scatter says nothing of them.
    """
    # For each of the driver's quotas and each kind: how heavy its labels are, if it has none.
    lacking = []
    for is_drawn in (False, True):
        own = _is_drawn(tally) == is_drawn
        typical = _typical_weight(tally, own)[parts.members]
        # A label from a day with extra labels shows less of the others, and counts for less.
        seen = np.nan_to_num(ratio(tally.table(tally["day_weight"] * own, parts), typical))
        seen += tally.table(tally["n_stray"] * own, parts)
        lacking.append(np.sqrt(np.maximum(1 - seen, 0)) * typical)

    labels, rows = tally.weights_in(parts), tally.rows_in(parts)[:, None]
    total, squares = (x.sum(axis=1, keepdims=True) for x in (labels.total, labels.squares))
    # The usual limits already allow for missing rows of the usual weight.
    usual = np.fmax(ratio(squares, total), 1)
    excess = np.max(lacking, axis=0) ** 2 - usual**2
    excess *= (excess > _ROUNDING * usual**2) & tally.follows[parts.members]

    def where_lacking(values: Floats) -> Floats:
        add_up = groups.of(parts).sum
        return np.array([[add_up(own) for own in kinds] for kinds in values * (excess > 0)])

    # Had there been more such rows than `by_chance`, one would probably have been drawn. More than
    # `by_room` do not fit into the traffic beside the rows that the labels stand for.
    by_chance = -np.log1p(-confidence) * np.sqrt(where_lacking(excess))
    noise = np.sqrt(np.maximum(where_lacking(squares - total), 0))
    by_room = where_lacking(rows - total) + z_score(confidence) * noise
    return np.clip(np.minimum(by_chance, by_room), 0, where_lacking(rows))


def _is_drawn(tally: Sampled) -> Mask:
    """Whether the driver flagged each entry's items."""
    return np.where(tally.follows, tally["drawn_on"] == POSITIVE, tally.is_flagged)


def _quotas(tally: Sampled) -> Quotas:
    cells = tally.across_models(tally.stratified_by).split(_is_drawn(tally))
    return Quotas(cells, tally["n_rows"] * ~tally.follows, tally.all_labels * ~tally.follows)


def _for_followers(tally: Sampled, theirs: Sampled) -> Sampled:
    sums = {name: np.where(tally.follows, theirs[name], tally[name]) for name in tally.sums}
    return tally.assign(**sums)


def _is_fully_drawn(tally: Sampled) -> Mask:
    """With one of the driver's quotas unlabelled, no weights restore a stratum's mix."""
    return tally.across_models(tally.stratified_by).sum_beside(_quotas(tally).are_unlabelled) == 0


def _typical_weight(tally: Sampled, quota: Mask) -> Floats:
    """Beside each entry, what a label would weigh, on average over the items of that quota."""
    in_stratum = tally.across_models(tally.stratified_by).sum_beside
    rows, labels, covered, squares = (
        in_stratum(x * (quota & ~tally.follows))
        for x in (
            tally["n_rows"],
            tally.all_labels,
            tally["drawn_weight"],
            tally["drawn_weight_squared"],
        )
    )
    weight = np.fmax(ratio(rows, labels), ratio(squares * rows, covered**2))
    return np.nan_to_num(weight) * _is_fully_drawn(tally)
