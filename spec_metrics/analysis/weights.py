"""How many rows of traffic each labelled row stands for."""

import numpy as np

from spec_metrics.analysis.cells import Cells
from spec_metrics.analysis.evidence import Audit
from spec_metrics.analysis.followers import weights_of_driver
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.counts import CONFUSION

# How many labels' worth of pull the pooled rates have on one stratum's.
_PRIOR_LABELS = 30
# Labels of a stratum without traffic still give its own rates, and count for nothing beside others.
_NO_ROWS = 1e-12


Factors = dict[tuple[str, bool], Floats]


def label_weights(cells: Cells, design: str) -> Factors:
    """A labelled row's weight in each cell, by its confusion cell and by `drawn_flagged`.

    Under `weighted` it is 1, as each row has its own. It is 0 where a label speaks for nothing.
    """
    audit, traffic = cells.audit, cells.traffic

    def per_label(rows: Floats, labels: Floats) -> Floats:
        in_stratum = cells.sampling_strata.sum_beside
        return np.nan_to_num(ratio(np.maximum(in_stratum(rows), _NO_ROWS), in_stratum(labels)))

    if design == "by_flag":
        flagged = per_label(traffic.flagged, audit.flagged.total)
        passed = per_label(traffic.passed, audit.passed.total)
        own = {"tp": flagged, "fn": passed, "fp": flagged, "tn": passed}
    elif design == "by_class":
        failures = traffic.total * _rough_prevalence(cells)
        positive = per_label(failures, audit.positives.total)
        negative = per_label(traffic.total - failures, audit.negatives.total)
        own = {"tp": positive, "fn": positive, "fp": negative, "tn": negative}
    elif design == "random":
        own = dict.fromkeys(CONFUSION, per_label(traffic.total, audit.total))
    else:
        own = dict.fromkeys(CONFUSION, np.ones(len(cells.frame)))
    factors = {(cell, drawn): own[cell] for cell in CONFUSION for drawn in (True, False)}
    if not cells.follows.any():
        return factors
    shared = weights_of_driver(cells)
    return {key: np.where(cells.follows, shared[key[1]], factor) for key, factor in factors.items()}


def weighted_audit(cells: Cells, design: str, drawn_as: Cells | None = None) -> Audit:
    """The labels of `cells`, with the weights that they have in `drawn_as`."""
    if design == "weighted":
        sums = ((cells[f"{c}_weight"], cells[f"{c}_weight_squared"]) for c in CONFUSION)
        return Audit(*(Weights(*pair) for pair in sums))
    if not cells.stratified_by and not cells.flagged_by:
        # Every proportion is then taken among rows of one weight.
        return cells.audit
    factors = label_weights(drawn_as or cells, design)

    def weighted(cell: str) -> Weights:
        drawn = cells[f"{cell}_drawn_flagged"]
        others = Weights.of_plain(cells[cell] - drawn).scaled(factors[cell, False])
        return others + Weights.of_plain(drawn).scaled(factors[cell, True])

    return Audit(*map(weighted, CONFUSION))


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
