"""Rows that may be of a kind, by verdict and label, of which the labels show nothing.

A judge's flags on rows that had a small chance are rare among the labels, and weigh much. An audit
often holds no false one, and then its scatter says nothing of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spec_metrics.designs.sampled import Sampled
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, ratio, z_score

_ROUNDING = 1e-9


class Unseen(NamedTuple):
    """Of some heavy labels: their `weight` in each part, and how many were `seen`.

    `seen` is by verdict, label and part. `room` is by verdict and part: the rows that no label
    stands for. `stretch` turns the tally's weights into rows.
    """

    weight: Floats
    seen: Floats
    room: Floats
    stretch: Floats = np.array(1.0)


def room_in(tally: Sampled, parts: Grouping) -> Floats:
    return tally.rows_in(parts) - tally.table(tally["weight"], parts).sum(axis=1)


def unseen_rows(
    ways: Sequence[Unseen], tally: Sampled, groups: Grouping, parts: Grouping, confidence: float
) -> Floats | None:
    """By verdict, label and group, the most that there may be."""
    if not any(way.weight.any() for way in ways):
        return None
    lacking = np.max([np.sqrt(np.maximum(1 - way.seen, 0)) * way.weight for way in ways], axis=0)
    room = np.max([np.where(way.weight > 0, way.room, -np.inf) for way in ways], axis=0)[:, None]

    labels, rows = tally.weights_in(parts).scaled(ways[0].stretch), tally.rows_in(parts)[:, None]
    total, squares = (x.sum(axis=1, keepdims=True) for x in (labels.total, labels.squares))
    # The usual limits already allow for missing rows of the usual weight.
    usual = np.fmax(ratio(squares, total), 1)
    excess = lacking**2 - usual**2
    is_lacking = excess > _ROUNDING * usual**2

    def where_lacking(values: Floats) -> Floats:
        add_up = groups.of(parts).sum
        return np.array([[add_up(x) for x in kinds] for kinds in np.where(is_lacking, values, 0)])

    # Had there been more such rows than `by_chance`, one would probably have been drawn. More than
    # `by_room` do not fit into the traffic beside the rows that the labels stand for.
    by_chance = -np.log1p(-confidence) * np.sqrt(where_lacking(excess))
    noise = np.sqrt(np.maximum(where_lacking(squares - total), 0))
    by_room = where_lacking(room) + z_score(confidence) * noise
    return np.clip(np.minimum(by_chance, by_room), 0, where_lacking(rows))
