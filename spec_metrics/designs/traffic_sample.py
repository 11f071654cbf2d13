"""What the designs that draw their labels from the traffic have in common.

q is the flag rate, a the failure rate among flagged rows, and b that among passed ones.
"""

import numpy as np

from spec_metrics.designs.design import Design
from spec_metrics.designs.estimator import Estimator, Fit
from spec_metrics.designs.evidence import Evidence, Traffic
from spec_metrics.stats.formulas import of_verdicts
from spec_metrics.stats.interval import Floats, Interval, Mask, extreme_difference, ratio
from spec_metrics.stats.mixing import NO_ERRORS, Errors, with_errors
from spec_metrics.stats.verification import begg_greenes, post_stratified
from spec_metrics.stats.weighting import share


class TrafficSample(Design):
    def fit(self, estimator: Estimator) -> Fit:
        evidence = estimator.evidence
        audit, sampled, audited = evidence.audit, evidence.sampled, evidence.audited
        clustering = evidence.clustering
        if_flagged = share(audit.tp, audit.fp, clustering.flagged_bunching if clustering else 1)
        if_passed = share(audit.fn, audit.tn)
        shared = clustering.correlations(audit) if clustering else None
        of_a, of_b = _errors_of_unseen(evidence, if_flagged.value, if_passed.value)
        a = with_errors(estimator.part(if_flagged), of_a)
        b = with_errors(estimator.part(if_passed), of_b)
        # A verdict with no label at all stays in the mix, where it leaves the estimate undefined.
        covered = Traffic(
            np.where(a.undefined, sampled.flagged, audited.flagged),
            np.where(b.undefined, sampled.passed, audited.passed),
        )
        q = estimator.part(evidence.flag_rate(covered))
        prevalence = post_stratified(q, a, b, shared)
        audit_only = prevalence.undefined & ~q.undefined & self.ignores_verdict
        value = np.where(audit_only, ratio(audit.positives.total, audit.total), prevalence.value)
        prevalence = Interval.around(value, prevalence.low, prevalence.high)

        as_audit = self.is_as_audit(evidence)
        if self.ignores_verdict:
            rates = estimator.direct_rates()
            rates["accuracy"] = estimator.direct(share(audit.tp + audit.tn, audit.fp + audit.fn))
        else:
            rates = _rates_in_traffic(estimator, q, a, b, as_audit)
            reversed_ = shared.with_b_reversed() if shared else None
            rates["accuracy"] = post_stratified(q, a, b.complement(), reversed_)
        if as_audit.any():
            q = q.unless(as_audit, estimator.part(share(audit.flagged, audit.passed)))
        return Fit(
            rates={
                **rates,
                "precision": with_errors(estimator.direct(if_flagged), of_a),
                "npv": with_errors(estimator.direct(if_passed), of_b).complement(),
                "corrected_prevalence": prevalence.widened(estimator.share_outside(covered)),
            },
            by_formula=lambda rate: of_verdicts(rate, q, a, b),
            unclipped=prevalence.value,
            method=np.where(audit_only, "audit_only", "post_stratified").astype(object),
            unaudited_share=estimator.share_outside(audited.only(~a.undefined, ~b.undefined)),
            conditions={"not_estimable": audit.total == 0},
        )

    def is_as_audit(self, evidence: Evidence) -> Mask:
        """The groups whose judge is described by their weighted labels, without the traffic."""
        return np.full(evidence.audit.total.shape, self.ignores_verdict)


def _rates_in_traffic(
    estimator: Estimator, q: Interval, a: Interval, b: Interval, as_audit: Mask
) -> dict[str, Interval]:
    """Sensitivity and false-positive rate when labelling depended on the verdict."""
    s = _flagged_share(estimator, q, a, b)
    f = _flagged_share(estimator, q, a.complement(), b.complement())
    rates = {"sensitivity": s, "false_positive_rate": f, "youden_j": extreme_difference(s, f)}
    # With one verdict only, there was nothing to oversample.
    unbiased = as_audit | ((q.value == 0) & a.undefined) | ((q.value == 1) & b.undefined)
    if not unbiased.any():
        return rates
    direct = estimator.direct_rates()
    return {name: rate.unless(unbiased, direct[name]) for name, rate in rates.items()}


def _flagged_share(estimator: Estimator, q: Interval, a: Interval, b: Interval) -> Interval:
    rate = begg_greenes(q, a, b)
    sampled, audited = estimator.evidence.sampled, estimator.evidence.audited
    lopsided = audited.total < sampled.total
    if not lopsided.any():
        return rate
    # A stratum labelled on one verdict only tilts the estimate, so the limits must also
    # allow for any rate among its other rows.
    allowing = begg_greenes(
        estimator.part(estimator.evidence.flag_rate(sampled)),
        a.widened(1 - ratio(audited.flagged, sampled.flagged)),
        b.widened(1 - ratio(audited.passed, sampled.passed)),
    )
    return rate.unless(lopsided, rate.covering(allowing))


def _errors_of_unseen(evidence: Evidence, a: Floats, b: Floats) -> tuple[Errors, Errors]:
    """How far rows of a kind that has no label could move a and b."""
    unseen, rows = evidence.unseen, evidence.audited
    if unseen is None:
        return NO_ERRORS, NO_ERRORS
    return (
        (a * ratio(unseen["fp"], rows.flagged), (1 - a) * ratio(unseen["tp"], rows.flagged)),
        (b * ratio(unseen["tn"], rows.passed), (1 - b) * ratio(unseen["fn"], rows.passed)),
    )
