"""How many rows of traffic each labelled row stands for."""

from typing import NamedTuple

import numpy as np

from spec_metrics.analysis.weights.followers import is_fully_drawn
from spec_metrics.analysis.weights.quotas import Factors, quotas_of, rows_for_each
from spec_metrics.analysis.weights.sampled_cells import Cells
from spec_metrics.designs.evidence import Audit
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.counts import CONFUSION

# How many labels' worth of pull the pooled rates have on one stratum's.
_PRIOR_LABELS = 30
# Labels of a stratum without traffic still give its own rates, and count for nothing beside others.
_NO_ROWS = 1e-12


class LabelWeights(NamedTuple):
    """A label weighs its day weight times `by_day`, or `mean` if it has none.

    `by_day` is above 1 where the labelled days also speak for days without labels.
    """

    mean: Factors
    by_day: Factors


def label_weights(cells: Cells, design: str) -> LabelWeights:
    """Not for `weighted`, where each row has its own. 0 where a label speaks for nothing."""
    if design == "by_class":
        mean = _weights_by_class(cells)
    else:
        quotas = quotas_of(cells)
        mean = rows_for_each(cells, design, lambda name: quotas[name].labels, _NO_ROWS)
    by_day = mean
    if cells.has_day_weights:
        by_day = rows_for_each(cells, design, lambda name: cells[f"{name}_on_labelled_days"])
    counts = ~cells.follows | is_fully_drawn(cells) if cells.follows.any() else True
    return LabelWeights(*({key: f * counts for key, f in fs.items()} for fs in (mean, by_day)))


def weighted_audit(cells: Cells, design: str, drawn_as: Cells | None = None) -> Audit:
    """The labels of `cells`, with the weights that they have in `drawn_as`."""
    if design == "weighted":
        sums = ((cells[f"{c}_weight"], cells[f"{c}_weight_squared"]) for c in CONFUSION)
        return Audit(*(Weights(*pair) for pair in sums))
    if not (cells.stratified_by or cells.flagged_by or cells.has_day_weights):
        # Every proportion is then taken among rows of one weight.
        return cells.audit
    mean, by_day = label_weights(drawn_as or cells, design)

    def weighted(cell: str) -> Weights:
        total = Weights.of_plain(np.zeros(len(cells.frame)))
        for drawn, n in cells.labels_by_draw(cell).items():
            if cells.has_day_weights:
                weights, squares, n = (cells[name] for name in cells.day_sums(cell, drawn))
                total += Weights(weights, squares).scaled(by_day[cell, drawn])
            total += Weights.of_plain(n).scaled(mean[cell, drawn])
        return total

    return Audit(*map(weighted, CONFUSION))


def _weights_by_class(cells: Cells) -> Factors:
    in_stratum, audit = cells.sampling_strata.sum_beside, cells.audit

    def per_label(rows: Floats, labels: Weights) -> Floats:
        rows = np.maximum(in_stratum(rows), _NO_ROWS)
        return np.nan_to_num(ratio(rows, in_stratum(labels.total)))

    failures = cells.traffic.total * _rough_prevalence(cells)
    positive = per_label(failures, audit.positives)
    negative = per_label(cells.traffic.total - failures, audit.negatives)
    own = {"tp": positive, "fn": positive, "fp": negative, "tn": negative}
    return {(cell, drawn): own[cell] for cell in CONFUSION for drawn in (True, False)}


def _rough_prevalence(cells: Cells) -> Floats:
    """Each sampling stratum's prevalence, steady enough to weigh its two classes by."""
    strata = cells.sampling_strata
    in_total = cells.totals.of(strata).sum_beside
    audit, traffic = cells.audit.summed(strata.sum), cells.traffic.summed(strata.sum)

    def shrunk(flagged: Floats, labels: Floats, importance: Floats) -> Floats:
        importance = np.where(labels > 0, importance, 0)
        own = np.nan_to_num(ratio(flagged, labels))
        pooled = ratio(in_total(importance * own), in_total(importance))
        return (flagged + _PRIOR_LABELS * pooled) / (labels + _PRIOR_LABELS)

    s = shrunk(audit.tp.total, audit.positives.total, traffic.flagged)
    f = shrunk(audit.fp.total, audit.negatives.total, traffic.passed)
    prevalence = ratio(traffic.flag_rate.value - f, np.where(s > f, s - f, 0))
    return np.nan_to_num(np.clip(prevalence, 0.01, 0.99), nan=0.5)[strata.ids]
