"""`by_class`: rows were picked by their label, so only the rates within each class are known.

q is the traffic's flag rate, s the sensitivity and f the false-positive rate.
"""

from dataclasses import replace

import numpy as np

from spec_metrics.designs.design import Design, Fit, direct_rates
from spec_metrics.designs.sampled import NO_ROWS, Sampled
from spec_metrics.stats.binomial import binomial_interval
from spec_metrics.stats.corrections import (
    NO_ERRORS,
    Errors,
    Mix,
    errors_of_mix,
    lang_reiczigel,
    of_classes,
    rogan_gladen,
    with_errors,
)
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, difference, ratio, z_score
from spec_metrics.stats.sample_size import Forecast, Intervals, Plan
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.joint import Joint
from spec_metrics.tally.scale import MISSING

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

    def weigh(self, periods: Sampled) -> Sampled:
        """The labels of each class stand for the rows that their stratum seems to have of it."""
        strata, is_failure = periods.sampling_strata, _is_failure(periods)
        judged = periods.of_verdicts_alone()
        prevalence = _rough_prevalence(judged)[strata.ids]
        rows = strata.sum_beside(judged.rows) * np.where(is_failure, prevalence, 1 - prevalence)
        labels = np.maximum(strata.split(is_failure).sum_beside(judged.labels), 1)
        weight, n = np.maximum(rows, NO_ROWS) / labels, periods.all_labels
        return periods.assign(weight=n * weight, weight_squared=n * weight**2)

    def spoken_for(self, tally: Sampled, parts: Grouping) -> Mask:
        """A stratum needs labels of every class."""
        has_labels = tally.table(tally["weight"], parts) > 0
        return super().spoken_for(tally, parts) & has_labels[:-1].any(axis=0).all(axis=0)

    def fit(self, joint: Joint) -> Fit:
        """Labels that were picked by class cannot say how often the rows without a verdict fail."""
        whole, joint = joint, replace(joint, tally=joint.tally.of_verdicts_alone())
        limits, audited, is_enough = joint.limits, joint.traffic.audited, joint.spoken_for[0]
        enough = replace(joint, tally=joint.tally.relabelled(~is_enough[joint.parts.ids], MISSING))
        spans_strata = joint.groups.of(joint.parts).sum(is_enough) > 1

        counts = (joint.flag_rate(audited), *enough.class_rates())
        q, s, f = map(limits.part, counts)
        of_s = of_f = NO_ERRORS
        if spans_strata.any():
            of_s, of_f = _errors_of_weights(enough, rogan_gladen(q, s, f).prevalence)
        s, f = with_errors(s, of_s), with_errors(f, of_f)
        correction = rogan_gladen(q, s, f)

        prevalence = correction.prevalence
        if limits.prevalence_interval == "lang_reiczigel":
            ends = lang_reiczigel(*counts, limits.confidence)
            published = Interval.around(prevalence.value, *ends)
            # Far outside [0, 1] its limits clip to a single point, which would claim certainty.
            prevalence = published.unless(published.low == published.high, prevalence)
        prevalence = prevalence.unknown_where(prevalence.undefined)

        is_undefined, is_weak = q.undefined | s.undefined | f.undefined, difference(s, f).low <= 0
        of_judged = prevalence
        if whole.verdicts != joint.verdicts:
            of_judged = prevalence.widened(1 - ratio(joint.judged, whole.judged))
            s, f = map(with_errors, map(limits.part, whole.class_rates()), (of_s, of_f))
        unaudited = joint.outside(audited * joint.having(joint.classes))
        return Fit(
            rates={
                **direct_rates(whole, of_s, of_f),
                "corrected_prevalence": prevalence.widened(unaudited),
            },
            by_formula=lambda rate: of_classes(rate, of_judged, s, f),
            unclipped=correction.unclipped,
            method=np.array("rogan_gladen", dtype=object),
            unaudited_share=unaudited,
            unaudited_by_rates=whole.outside(audited, whole.verdicts),
            conditions={
                "not_estimable": is_undefined,
                "uninformative_judge": correction.uninformative,
                "inconsistent": correction.inconsistent,
                "weak_judge": is_weak,
                "clipped": np.abs(correction.unclipped - prevalence.value) > 1e-12,
                "approximate": spans_strata,
            },
            is_as_audit=np.ones(len(unaudited), dtype=bool),
        )


def _is_failure(tally: Sampled) -> Mask:
    return np.isin(tally["label"], tally.label_scale.places_of(1))


def _rough_prevalence(tally: Sampled) -> Floats:
    """Each sampling stratum's prevalence, steady enough to weigh its two classes by."""
    add_up, is_flagged, is_failure = tally.sampling_strata.sum, tally.is_flagged, _is_failure(tally)
    over_total = tally.totals.of(tally.sampling_strata).sum_beside

    def shrunk(in_class: Mask, rows: Floats) -> Floats:
        """The class's flagged share, drawn towards that of all strata, which count by `rows`."""
        labels, flagged = (add_up(tally.labels * own) for own in (in_class, in_class & is_flagged))
        importance = np.where(labels > 0, rows, 0)
        own = np.nan_to_num(ratio(flagged, labels))
        pooled = ratio(over_total(importance * own), over_total(importance))
        return (flagged + _PRIOR_LABELS * pooled) / (labels + _PRIOR_LABELS)

    flagged, passed = add_up(tally.rows * is_flagged), add_up(tally.rows * ~is_flagged)
    s, f = shrunk(is_failure, flagged), shrunk(~is_failure, passed)
    prevalence = ratio(ratio(flagged, flagged + passed) - f, np.where(s > f, s - f, 0))
    return np.nan_to_num(np.clip(prevalence, 0.01, 0.99), nan=0.5)


def _errors_of_weights(joint: Joint, prevalence: Interval) -> tuple[Errors, Errors]:
    """How far s and f may be off because the strata's weights are guesses."""
    strata = replace(joint, units=Units(joint.tally, joint.parts).as_rows())
    groups = joint.groups.of(joint.parts)
    rows, confidence = strata.traffic.audited, joint.limits.confidence
    counts = (strata.flag_rate(rows), *strata.class_rates())
    of_stratum = rogan_gladen(*(binomial_interval(x, "wilson", confidence) for x in counts))[0]

    def errors(in_class: Floats, own: Interval, whole: Interval) -> Errors:
        judged = strata.having(strata.verdicts)
        mix = Mix(
            (rows * judged).sum(axis=0),
            strata.labels.of(judged * in_class).total,
            own,
            groups.sum_beside,
        )
        rate = strata.flagged_labels(in_class)
        down, up = errors_of_mix(rate, mix, whole.low[groups.ids], z_score(confidence))
        return down[groups.members], up[groups.members]

    return (
        errors(joint.failure, of_stratum, prevalence),
        errors(1 - joint.failure, of_stratum.complement(), prevalence.complement()),
    )
