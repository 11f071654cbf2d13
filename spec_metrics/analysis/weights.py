"""How many rows of traffic each labelled row stands for."""

import numpy as np

from spec_metrics.analysis.cells import Cells
from spec_metrics.analysis.evidence import Audit
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.counts import CONFUSION

# How many labels' worth of pull the pooled rates have on one stratum's.
_PRIOR_LABELS = 30


def weighted_audit(cells: Cells, design: str) -> Audit:
    if design == "weighted":
        sums = ((cells[f"{c}_weight"], cells[f"{c}_weight_squared"]) for c in CONFUSION)
        return Audit(*(Weights(*pair) for pair in sums))
    audit, traffic = cells.audit, cells.traffic
    if not cells.stratified_by:
        # Every proportion is then taken among rows of one weight.
        return audit

    def per_label(rows: Floats, labels: Floats) -> Floats:
        in_stratum = cells.sampling_strata.sum_beside
        return np.nan_to_num(ratio(in_stratum(rows), in_stratum(labels)))

    if design == "by_flag":
        return audit.scaled_by_flag(
            per_label(traffic.flagged, audit.flagged.total),
            per_label(traffic.passed, audit.passed.total),
        )
    if design == "by_class":
        failures = traffic.total * _rough_prevalence(cells)
        return audit.scaled_by_class(
            per_label(failures, audit.positives.total),
            per_label(traffic.total - failures, audit.negatives.total),
        )
    return audit.scaled(per_label(traffic.total, audit.total))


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
