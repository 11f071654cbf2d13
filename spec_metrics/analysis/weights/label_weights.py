"""How many rows of traffic each labelled row stands for."""

from typing import NamedTuple

import numpy as np

from spec_metrics.analysis.weights.followers import is_fully_drawn
from spec_metrics.analysis.weights.quotas import Factors, quotas_of, rows_for_each
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.designs.evidence import NO_ROWS, Audit
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.sums import CONFUSION


class LabelWeights(NamedTuple):
    """A label weighs its day weight times `by_day`, or `mean` if it has none.

    `by_day` is above 1 where the labelled days also speak for days without labels.
    """

    mean: Factors
    by_day: Factors


def label_weights(cells: SampledCells) -> LabelWeights:
    """Not for given weights, where each row has its own. 0 where a label speaks for nothing."""
    if cells.design.quotas:
        quotas = quotas_of(cells)
        mean = rows_for_each(cells, lambda name: quotas[name].labels, NO_ROWS)
    else:
        groupings = (cells.sampling_strata, cells.totals)
        own = cells.design.label_weights(cells.traffic, cells.audit, *groupings)
        mean = {(cell, drawn): own[cell] for cell in CONFUSION for drawn in (True, False)}
    by_day = mean
    if cells.has_day_weights:
        by_day = rows_for_each(cells, lambda name: cells[f"{name}_on_labelled_days"])
    counts = ~cells.follows | is_fully_drawn(cells) if cells.follows.any() else True
    return LabelWeights(*({key: f * counts for key, f in fs.items()} for fs in (mean, by_day)))


def weighted_audit(cells: SampledCells, drawn_as: SampledCells | None = None) -> Audit:
    """The labels of `cells`, with the weights that they have in `drawn_as`."""
    if cells.design.has_given_weights:
        sums = ((cells[f"{c}_weight"], cells[f"{c}_weight_squared"]) for c in CONFUSION)
        return Audit(*(Weights(*pair) for pair in sums))
    if not (cells.settings.stratified_by or cells.settings.flagged_by or cells.has_day_weights):
        # Every proportion is then taken among rows of one weight.
        return cells.audit
    mean, by_day = label_weights(drawn_as or cells)

    def weighted(cell: str) -> Weights:
        total = Weights.of_plain(np.zeros(len(cells.frame)))
        for drawn, n in cells.labels_by_draw(cell).items():
            if cells.has_day_weights:
                weights, squares, n = (cells[name] for name in cells.day_sums(cell, drawn))
                total += Weights(weights, squares).scaled(by_day[cell, drawn])
            total += Weights.of_plain(n).scaled(mean[cell, drawn])
        return total

    return Audit(*map(weighted, CONFUSION))
