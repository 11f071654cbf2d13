"""Every rate and status of a group, by the method that its audit's design calls for."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from spec_metrics.designs.allowances import errors_of_unseen, errors_of_weights
from spec_metrics.designs.evidence import Evidence, Traffic
from spec_metrics.settings.job import IntervalSettings
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.interval import (
    Floats,
    Interval,
    Mask,
    difference,
    extreme_difference,
    ratio,
)
from spec_metrics.stats.mixing import NO_ERRORS, Errors, with_errors
from spec_metrics.stats.rogan_gladen import lang_reiczigel, rates_at_prevalence, rogan_gladen
from spec_metrics.stats.verification import begg_greenes, post_stratified
from spec_metrics.stats.weighting import share
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES

Texts = NDArray[np.object_]


@dataclass(frozen=True)
class Estimates:
    rates: dict[str, Interval]
    corrected_prevalence_unclipped: Floats
    prevalence_method: Texts
    unaudited_share: Floats
    rates_status: Texts
    prevalence_status: Texts


@dataclass(frozen=True)
class _Fit:
    """What one design makes of the evidence."""

    rates: dict[str, Interval]
    unclipped: Floats
    method: Texts
    unaudited_share: Floats
    conditions: dict[str, Mask] = field(default_factory=dict)


def estimate(evidence: Evidence, mismatch: Mask, settings: IntervalSettings) -> Estimates:
    estimator = _Estimator(evidence, settings)
    fit = estimator.by_class() if settings.design == "by_class" else estimator.by_verdict()
    audit = evidence.audit
    nothing = np.full(mismatch.shape, np.nan)
    conditions = {
        "no_labels": audit.total == 0,
        "no_positives": audit.positives.total == 0,
        "no_negatives": audit.negatives.total == 0,
        "no_traffic": evidence.traffic.total == 0,
        "design_mismatch": mismatch,
        "partly_audited": fit.unaudited_share > 0,
        **fit.conditions,
    }
    no_estimate = conditions["no_traffic"] | conditions["not_estimable"]
    # Only an audit drawn by flag needs the traffic for its sensitivity and specificity.
    of_rates = conditions | {
        "no_traffic": conditions["no_traffic"] & (settings.design == "by_flag")
    }
    return Estimates(
        rates={
            **fit.rates,
            "flag_rate": estimator.direct(evidence.traffic.flag_rate),
            "specificity": fit.rates["false_positive_rate"].complement(),
            "auc": Interval(nothing, nothing, nothing),
        },
        corrected_prevalence_unclipped=fit.unclipped,
        prevalence_method=np.where(no_estimate, np.array(None), fit.method),
        unaudited_share=fit.unaudited_share,
        rates_status=_first_status(list(RATES_STATUSES), of_rates),
        prevalence_status=_first_status(list(PREVALENCE_STATUSES), conditions),
    )


def _first_status(statuses: list[str], conditions: dict[str, Mask]) -> Texts:
    possible = [status for status in statuses if status in conditions]
    first = np.select([conditions[s] for s in possible], range(len(possible)), len(possible))
    return np.array([*possible, "ok"], dtype=object)[first]


@dataclass(frozen=True)
class _Estimator:
    evidence: Evidence
    settings: IntervalSettings

    def direct(self, proportion: Proportion) -> Interval:
        return binomial_interval(proportion, self.settings.interval, self.settings.confidence)

    def part(self, proportion: Proportion) -> Interval:
        """A rate that goes into a compound interval."""
        return binomial_interval(proportion, self.settings.part_interval, self.settings.confidence)

    def direct_rates(
        self, of_s: Errors = NO_ERRORS, of_f: Errors = NO_ERRORS
    ) -> dict[str, Interval]:
        s, f = self.evidence.audit.flag_rates
        return {
            "sensitivity": with_errors(self.direct(s), of_s),
            "false_positive_rate": with_errors(self.direct(f), of_f),
            "youden_j": difference(
                with_errors(self.part(s), of_s), with_errors(self.part(f), of_f)
            ),
        }

    def share_outside(self, covered: Traffic) -> Floats:
        everything = self.evidence.traffic.total
        return ratio(everything - covered.total, everything)

    def by_class(self) -> _Fit:
        """Only the rates within each true class are known: Rogan-Gladen and Bayes give the rest."""
        evidence = self.evidence
        counts = (evidence.audited.flag_rate, *evidence.sufficient_audit.flag_rates)
        q, s, f = (self.part(proportion) for proportion in counts)
        of_s, of_f = errors_of_weights(
            evidence, rogan_gladen(q, s, f).prevalence, self.settings.confidence
        )
        s, f = with_errors(s, of_s), with_errors(f, of_f)
        correction = rogan_gladen(q, s, f)
        prevalence = correction.prevalence
        if self.settings.prevalence_interval == "lang_reiczigel":
            limits = lang_reiczigel(*counts, self.settings.confidence)
            published = Interval.around(prevalence.value, *limits)
            # Far outside [0, 1] its limits clip to a single point, which would claim certainty.
            prevalence = published.unless(published.low == published.high, prevalence)
        prevalence = prevalence.unknown_where(prevalence.undefined)
        unaudited = self.share_outside(evidence.audited)
        return _Fit(
            rates={
                **self.direct_rates(of_s, of_f),
                **rates_at_prevalence(prevalence, s, f),
                "corrected_prevalence": prevalence.widened(unaudited),
            },
            unclipped=correction.unclipped,
            method=np.array("rogan_gladen", dtype=object),
            unaudited_share=unaudited,
            conditions={
                "not_estimable": q.undefined | s.undefined | f.undefined,
                "uninformative_judge": correction.uninformative,
                "inconsistent": correction.inconsistent,
                "weak_judge": difference(s, f).low <= 0,
                "clipped": np.abs(correction.unclipped - prevalence.value) > 1e-12,
                "approximate": evidence.spans_cells,
            },
        )

    def by_verdict(self) -> _Fit:
        """The failure rates among flagged and among passed rows are known, and so is the mix."""
        audit, sampled, audited = self.evidence.audit, self.evidence.sampled, self.evidence.audited
        if_flagged, if_passed = share(audit.tp, audit.fp), share(audit.fn, audit.tn)
        of_a, of_b = errors_of_unseen(self.evidence, if_flagged.value, if_passed.value)
        a, b = with_errors(self.part(if_flagged), of_a), with_errors(self.part(if_passed), of_b)
        # A verdict with no label at all stays in the mix, where it leaves the estimate undefined.
        covered = Traffic(
            np.where(a.undefined, sampled.flagged, audited.flagged),
            np.where(b.undefined, sampled.passed, audited.passed),
        )
        q = self.part(covered.flag_rate)
        prevalence = post_stratified(q, a, b)
        audit_only = np.zeros(q.value.shape, dtype=bool)
        if self.settings.design == "random":
            audit_only = prevalence.undefined & ~q.undefined
            audit_rate = ratio(audit.positives.total, audit.total)
            value = np.where(audit_only, audit_rate, prevalence.value)
            prevalence = Interval.around(value, prevalence.low, prevalence.high)
            rates = self.direct_rates()
            rates["accuracy"] = self.direct(share(audit.tp + audit.tn, audit.fp + audit.fn))
        else:
            rates = self.rates_in_traffic(q, a, b)
            rates["accuracy"] = post_stratified(q, a, b.complement())
        return _Fit(
            rates={
                **rates,
                "precision": with_errors(self.direct(if_flagged), of_a),
                "npv": with_errors(self.direct(if_passed), of_b).complement(),
                "corrected_prevalence": prevalence.widened(self.share_outside(covered)),
            },
            unclipped=prevalence.value,
            method=np.array(["post_stratified", "audit_only"], dtype=object)[audit_only * 1],
            unaudited_share=self.share_outside(audited.only(~a.undefined, ~b.undefined)),
            conditions={"not_estimable": audit.total == 0},
        )

    def rates_in_traffic(self, q: Interval, a: Interval, b: Interval) -> dict[str, Interval]:
        """Sensitivity and false-positive rate when labelling depended on the verdict."""
        s = self.flagged_share_of(q, a, b)
        f = self.flagged_share_of(q, a.complement(), b.complement())
        rates = {"sensitivity": s, "false_positive_rate": f, "youden_j": extreme_difference(s, f)}
        # With one verdict only, there was nothing to oversample. Given weights need no traffic.
        unbiased = ((q.value == 0) & a.undefined) | ((q.value == 1) & b.undefined)
        if self.settings.design == "weighted":
            unbiased |= self.evidence.traffic.total == 0
        if not unbiased.any():
            return rates
        direct = self.direct_rates()
        return {name: rate.unless(unbiased, direct[name]) for name, rate in rates.items()}

    def flagged_share_of(self, q: Interval, if_flagged: Interval, if_passed: Interval) -> Interval:
        rate = begg_greenes(q, if_flagged, if_passed)
        sampled, audited = self.evidence.sampled, self.evidence.audited
        lopsided = audited.total < sampled.total
        if not lopsided.any():
            return rate
        # A stratum labelled on one verdict only tilts the estimate, so the limits must also
        # allow for any rate among its other rows.
        allowing = begg_greenes(
            self.part(sampled.flag_rate),
            if_flagged.widened(1 - ratio(audited.flagged, sampled.flagged)),
            if_passed.widened(1 - ratio(audited.passed, sampled.passed)),
        )
        return rate.unless(lopsided, rate.covering(allowing))
