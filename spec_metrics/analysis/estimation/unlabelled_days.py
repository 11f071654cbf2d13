"""Periods of which some days have no labels, as the last days of most nightly windows do.

A period's labels speak for those days too while their flag rate is like the other days'. When it
is not, a flag and a pass no longer mean the same there.
"""

from dataclasses import replace

import numpy as np

from spec_metrics.analysis.estimation.estimates import Estimates
from spec_metrics.designs.sampled import Sampled
from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.gaps import standard_error
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.stats.rogan_gladen import LEAST_J

# Two flag rates are told apart at this level.
_CERTAINTY = 0.999
# A bias of half a standard error takes a 95% interval down to 92%.
_TOLERATED_BIAS = 0.5


def of_labelled_days(periods: Sampled) -> Sampled | None:
    """Less the traffic that `lacks_labels`. None if no period has days of both kinds."""
    if "lacks_labels" not in periods:
        return None
    rows, lacks_labels = periods["n_rows"], periods["lacks_labels"]
    is_left_out = lacks_labels & (periods.sampling_strata.sum_beside(rows * ~lacks_labels) > 0)
    return periods.assign(n_rows=rows * ~is_left_out) if (rows * is_left_out).any() else None


def flag_rate_differs(whole: Proportion, labelled: Proportion, design_effect: Floats) -> Mask:
    q, bare = whole.value, whole.n - labelled.n
    variance = design_effect * q * (1 - q) * ratio(bare, whole.n * labelled.n)
    return np.abs(q - labelled.value) > z_score(_CERTAINTY) * np.sqrt(variance)


def allowing_for_change(
    whole: Estimates, labelled: Estimates, share: Floats, differs: Mask, confidence: float
) -> Estimates:
    """`whole`, but where the change could bias its prevalence, the unlabelled days are unaudited.

    The labelled days have that `share` of the traffic. `differs` is of their flag rate.
    """
    matters = differs & _could_be_biased(whole, labelled, confidence)
    known = np.where(matters, share, 1)
    rates = {
        name: rate.unless(differs, rate.covering(labelled.rates[name])).unless(
            matters, labelled.rates[name]
        )
        for name, rate in whole.rates.items()
    }
    rates["flag_rate"] = whole.rates["flag_rate"]
    rates["corrected_prevalence"] = rates["corrected_prevalence"].widened(1 - known)
    unaudited = 1 - known * (1 - labelled.unaudited_share)

    def status(name: str) -> np.ndarray:
        own = getattr(whole, name)
        return np.where(matters & (own == "ok"), "partly_audited", own)

    return replace(
        whole,
        rates=rates,
        corrected_prevalence_unclipped=np.where(
            matters, labelled.corrected_prevalence_unclipped, whole.corrected_prevalence_unclipped
        ),
        unaudited_share=np.where(matters, unaudited, whole.unaudited_share),
        rates_status=status("rates_status"),
        prevalence_status=status("prevalence_status"),
    )


def _could_be_biased(whole: Estimates, labelled: Estimates, confidence: float) -> Mask:
    """Either the judge changed and the failures did not, or the failures did and the judge not."""
    prevalence = whole.rates["corrected_prevalence"]
    if_judge_changed = labelled.rates["corrected_prevalence"].value
    more_flags = whole.rates["flag_rate"].value - labelled.rates["flag_rate"].value
    youden_j = np.maximum(np.nan_to_num(labelled.rates["youden_j"].value, nan=1), LEAST_J)
    if_failures_changed = if_judge_changed + more_flags / youden_j
    bias = np.abs(np.array([if_judge_changed, if_failures_changed]) - prevalence.value).max(axis=0)
    return bias > _TOLERATED_BIAS * standard_error(prevalence, confidence)
