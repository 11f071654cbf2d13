"""`by_class`: rows were picked by their label, so only the rates within each class are known.

q is the traffic's flag rate, s the sensitivity and f the false-positive rate.
"""

import numpy as np

from spec_metrics.designs.design import Design
from spec_metrics.designs.estimator import Estimator, Fit
from spec_metrics.designs.evidence import NO_ROWS, Audit, Evidence, Traffic
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.clustering import correlation
from spec_metrics.stats.formulas import of_classes
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, difference, ratio, z_score
from spec_metrics.stats.mixing import NO_ERRORS, Errors, Mix, errors_of_mix, with_errors
from spec_metrics.stats.rogan_gladen import lang_reiczigel, rogan_gladen
from spec_metrics.stats.sample_size import Forecast, Intervals, Plan
from spec_metrics.stats.weighting import Weights, errors_by_cluster

# How many labels' worth of pull the pooled rates have on one stratum's.
_PRIOR_LABELS = 30


class _Plan(Plan):
    def splits(self, judge: Forecast, n: int, metric: str) -> Floats:
        return judge.splits(n, judge.prevalence)

    def intervals(self, judge: Forecast, n_first: Floats, n_rest: Floats) -> Intervals:
        s, f = judge.limits(judge.sensitivity, n_first), judge.limits(1 - judge.specificity, n_rest)
        corrected = rogan_gladen(judge.flags, s, f)
        return {
            "prevalence": corrected.prevalence,
            "youden_j": difference(s, f),
            **judge.direct(n_first, n_rest),
        }

    def spending(self, n_first: float, n: int) -> dict[str, float]:
        return {"n_positives": n_first, "n_negatives": n - n_first}


class ByClass(Design):
    name = "by_class"
    meaning = "rows were picked by their true class, as in a curated set"
    assumption = "The judge errs on the labelled rows as often as it does on the traffic."
    samples_traffic = False
    plan = _Plan()

    def has_enough(self, has_failures: Mask, has_others: Mask) -> Mask:
        return has_failures & has_others

    def label_weights(
        self, traffic: Traffic, audit: Audit, strata: Grouping, totals: Grouping
    ) -> dict[str, Floats]:
        def per_label(rows: Floats, labels: Weights) -> Floats:
            rows = np.maximum(strata.sum_beside(rows), NO_ROWS)
            return np.nan_to_num(ratio(rows, strata.sum_beside(labels.total)))

        sums = (traffic.summed(strata.sum), audit.summed(strata.sum))
        failures = traffic.total * _rough_prevalence(*sums, totals.of(strata))[strata.ids]
        positive = per_label(failures, audit.positives)
        negative = per_label(traffic.total - failures, audit.negatives)
        return {"tp": positive, "fn": positive, "fp": negative, "tn": negative}

    def fit(self, estimator: Estimator) -> Fit:
        evidence, confidence = estimator.evidence, estimator.confidence
        counts = (evidence.flag_rate(evidence.audited), *_class_rates(evidence.sufficient_audit))
        q, s, f = (estimator.part(proportion) for proportion in counts)
        of_s, of_f = _errors_of_weights(evidence, rogan_gladen(q, s, f).prevalence, confidence)
        s, f = with_errors(s, of_s), with_errors(f, of_f)
        correction = rogan_gladen(q, s, f)
        prevalence = correction.prevalence
        if estimator.prevalence_interval == "lang_reiczigel":
            published = Interval.around(prevalence.value, *lang_reiczigel(*counts, confidence))
            # Far outside [0, 1] its limits clip to a single point, which would claim certainty.
            prevalence = published.unless(published.low == published.high, prevalence)
        prevalence = prevalence.unknown_where(prevalence.undefined)
        unaudited = estimator.share_outside(evidence.audited)
        return Fit(
            rates={
                **estimator.direct_rates(of_s, of_f),
                "corrected_prevalence": prevalence.widened(unaudited),
            },
            by_formula=lambda rate: of_classes(rate, prevalence, s, f),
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


def _class_rates(audit: Audit) -> tuple[Proportion, Proportion]:
    """Where a cluster's flags raise s and f together, both push the prevalence the same way."""
    s, f = audit.flag_rates
    if audit.tp.by_cluster is None:
        return s, f
    r = correlation(errors_by_cluster(audit.tp, audit.fn), errors_by_cluster(audit.fp, audit.tn))
    return s.deflated(1 + np.maximum(r, 0)), f.deflated(1 + np.maximum(r, 0))


def _rough_prevalence(traffic: Traffic, audit: Audit, totals: Grouping) -> Floats:
    """Each sampling stratum's prevalence, steady enough to weigh its two classes by."""

    def shrunk(flagged: Floats, labels: Floats, importance: Floats) -> Floats:
        importance = np.where(labels > 0, importance, 0)
        own = np.nan_to_num(ratio(flagged, labels))
        pooled = ratio(totals.sum_beside(importance * own), totals.sum_beside(importance))
        return (flagged + _PRIOR_LABELS * pooled) / (labels + _PRIOR_LABELS)

    s = shrunk(audit.tp.total, audit.positives.total, traffic.flagged)
    f = shrunk(audit.fp.total, audit.negatives.total, traffic.passed)
    prevalence = ratio(traffic.flag_rate.value - f, np.where(s > f, s - f, 0))
    return np.nan_to_num(np.clip(prevalence, 0.01, 0.99), nan=0.5)


def _errors_of_weights(
    evidence: Evidence, prevalence: Interval, confidence: float
) -> tuple[Errors, Errors]:
    """How far s and f may be off because the strata's weights are guesses."""
    if not evidence.spans_cells.any():
        return NO_ERRORS, NO_ERRORS
    parts = evidence.parts
    s, f = parts.audit.flag_rates
    rates = (binomial_interval(x, "wilson", confidence) for x in (parts.traffic.flag_rate, s, f))
    of_stratum = rogan_gladen(*rates).prevalence

    def errors(rate: Proportion, labels: Weights, own: Interval, whole: Interval) -> Errors:
        mix = Mix(parts.traffic.total, labels.total, own, parts.groups.sum_beside)
        down, up = errors_of_mix(rate, mix, whole.low[parts.groups.ids], z_score(confidence))
        return down[parts.groups.members], up[parts.groups.members]

    return (
        errors(s, parts.audit.positives, of_stratum, prevalence),
        errors(f, parts.audit.negatives, of_stratum.complement(), prevalence.complement()),
    )
