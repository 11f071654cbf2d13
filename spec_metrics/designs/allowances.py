"""Errors that the scatter of the labels does not show, and that the limits must allow for."""

from spec_metrics.designs.evidence import Evidence
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.interval import Floats, Interval, ratio, z_score
from spec_metrics.stats.mixing import NO_ERRORS, Errors, Mix, errors_of_mix
from spec_metrics.stats.rogan_gladen import rogan_gladen
from spec_metrics.stats.weighting import Weights


def errors_of_weights(
    evidence: Evidence, prevalence: Interval, confidence: float
) -> tuple[Errors, Errors]:
    """Under `by_class`, how far s and f may be off because the strata's weights are guesses."""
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


def errors_of_unseen(evidence: Evidence, a: Floats, b: Floats) -> tuple[Errors, Errors]:
    """How far unseen rows could move the failure rates of the flagged and of the passed rows."""
    unseen, rows = evidence.unseen, evidence.audited
    if unseen is None:
        return NO_ERRORS, NO_ERRORS
    return (
        (a * ratio(unseen["fp"], rows.flagged), (1 - a) * ratio(unseen["tp"], rows.flagged)),
        (b * ratio(unseen["tn"], rows.passed), (1 - b) * ratio(unseen["fn"], rows.passed)),
    )
