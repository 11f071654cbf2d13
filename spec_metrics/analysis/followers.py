"""Models whose labels were drawn on the flags of the `flagged_by` model."""

import numpy as np

from spec_metrics.analysis.cells import Cells
from spec_metrics.analysis.evidence import Audit
from spec_metrics.analysis.grouping import Grouping
from spec_metrics.stats.interval import Floats, ratio, z_score
from spec_metrics.stats.weighting import Weights


def weights_of_driver(cells: Cells) -> dict[bool, Floats]:
    """The weights of the items that the `flagged_by` model flagged, and of all its others."""
    strata = cells.across_models(cells.stratified_by)
    flagged, labelled_flagged, rows, labelled = (
        strata.sum_beside(counts * ~cells.follows)
        for counts in (
            cells["n_flagged"],
            cells.audit.flagged.total,
            cells["n_rows"],
            cells["n_labelled"],
        )
    )
    classes = {
        True: (flagged, labelled_flagged),
        False: (rows - flagged, labelled - labelled_flagged),
    }
    # With one class unlabelled, no weights restore the stratum's mix: it counts as unaudited.
    is_whole = np.all([(labels > 0) | (size == 0) for size, labels in classes.values()], axis=0)
    return {drawn: np.nan_to_num(ratio(*counts)) * is_whole for drawn, counts in classes.items()}


def unseen_rows(
    cells: Cells,
    drawn_as: Cells,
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
    weights = {drawn: w[parts.members] for drawn, w in weights_of_driver(drawn_as).items()}
    follows, add_up = cells.follows[parts.members], groups.of(parts).sum
    traffic = cells.traffic.summed(parts.sum)

    def counts(of: Cells, name: str) -> Floats:
        drawn = of[f"{name}_drawn_flagged"]
        return np.array([parts.sum(of[name] - drawn), parts.sum(drawn)])

    def unseen(labelled: Floats, labels: Weights, rows: Floats) -> Floats:
        lacking = np.max((labelled == 0) * np.array([weights[False], weights[True]]), axis=0)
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
