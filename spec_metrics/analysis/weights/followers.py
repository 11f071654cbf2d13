"""Models whose labels were drawn on the flags of the `flagged_by` model."""

import numpy as np

from spec_metrics.analysis.weights.quotas import DRIVERS_QUOTAS, of_driver, quotas_of
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.designs.evidence import Audit
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.stats.weighting import Weights


def is_fully_drawn(cells: SampledCells) -> Mask:
    """With one of the driver's quotas unlabelled, no weights restore a stratum's mix."""
    quotas = (quotas_of(cells)[name] for name in DRIVERS_QUOTAS.values())
    return np.all(
        [(of_driver(cells, labels) > 0) | (of_driver(cells, rows) == 0) for rows, labels in quotas],
        axis=0,
    )


def _typical_weight(cells: SampledCells, quota: str) -> Floats:
    """What the label of an item would weigh, on average over the items of the driver's quota."""
    rows, labels = (of_driver(cells, counts) for counts in quotas_of(cells)[quota])
    weight = ratio(rows, labels)
    if cells.has_day_weights:
        covered = of_driver(cells, cells[f"{quota}_on_labelled_days"])
        squares = of_driver(cells, cells[f"{quota}_squared_weights"])
        weight = np.fmax(weight, ratio(squares * rows, covered**2))
    return np.nan_to_num(weight) * is_fully_drawn(cells)


def unseen_rows(
    cells: SampledCells,
    drawn_as: SampledCells,
    audit: Audit,
    parts: Grouping,
    groups: Grouping,
    confidence: float,
) -> dict[str, Floats]:
    """For each confusion cell and group, how many rows may be of a kind that has no label.

    A follower's flags on items that the driver passed are rare among the labels and weigh much.
    An audit often holds no false one, and then its scatter says nothing of them. The failures are
    those of `cells`, the labelled rows those of `drawn_as`, and `audit` has one entry a part.
    """
    weights = {
        drawn: _typical_weight(drawn_as, quota)[parts.members]
        for drawn, quota in DRIVERS_QUOTAS.items()
    }
    follows, add_up = cells.follows[parts.members], groups.of(parts).sum
    traffic = cells.traffic.summed(parts.sum)

    typical = np.array([weights[False], weights[True]])

    def counts(of: SampledCells, name: str) -> Floats:
        """A label from a day with extra labels shows less of the others, and counts for less."""
        labels = np.array([parts.sum(n) for n in of.labels_by_draw(name).values()])
        if not of.has_day_weights:
            return labels
        sums = [[parts.sum(of[n]) for n in of.day_sums(name, drawn)] for drawn in (False, True)]
        by_day, _, without = np.swapaxes(sums, 0, 1)
        return np.nan_to_num(ratio(by_day, typical)) + without

    def unseen(labelled: Floats, labels: Weights, rows: Floats) -> Floats:
        lacking = np.max(np.sqrt(np.maximum(1 - labelled, 0)) * typical, axis=0)
        # The usual limits already allow for missing rows of the usual weight.
        usual = np.fmax(ratio(labels.squares, labels.total), 1)
        excess = np.maximum(lacking**2 - usual**2, 0) * follows

        def where_lacking(values: Floats) -> Floats:
            return add_up(values * (excess > 0))

        # More rows would have given a label, or would not fit in beside those that did.
        by_chance = -np.log1p(-confidence) * np.sqrt(add_up(excess))
        noise = np.sqrt(np.maximum(where_lacking(labels.squares - labels.total), 0))
        by_room = where_lacking(rows - labels.total) + z_score(confidence) * noise
        return np.clip(np.minimum(by_chance, by_room), 0, where_lacking(rows))

    found: dict[str, Floats] = {}
    for failure, other, labels, rows in (
        ("tp", "fp", audit.flagged, traffic.flagged),
        ("fn", "tn", audit.passed, traffic.passed),
    ):
        failures = counts(cells, failure)
        others = counts(drawn_as, failure) + counts(drawn_as, other) - failures
        found |= {failure: unseen(failures, labels, rows), other: unseen(others, labels, rows)}
    return found
