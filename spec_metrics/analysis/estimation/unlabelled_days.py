"""Periods with rows that had no chance of a label: on days without any, or later than the draw.

A period's labels speak for those rows too while their flag rate is like the others'. When it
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
    """Less the traffic that `lacks_labels` or came late. None if no period has both kinds."""
    rows = periods["n_rows"]
    kept = rows - periods.sums.get("n_late", 0)
    if "lacks_labels" in periods:
        kept = kept * ~periods["lacks_labels"]
    kept = np.where(periods.sampling_strata.sum_beside(kept) > 0, kept, rows)
    return periods.assign(n_rows=kept) if (kept != rows).any() else None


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
    unaudited = {
        name: np.where(matters, 1 - known * (1 - getattr(labelled, name)), getattr(whole, name))
        for name in ("unaudited_share", "unaudited_by_rates")
    }
    return replace(
        whole.partly_audited(matters),
        rates=rates,
        corrected_prevalence_unclipped=np.where(
            matters, labelled.corrected_prevalence_unclipped, whole.corrected_prevalence_unclipped
        ),
        unaudited_share=unaudited["unaudited_share"],
        unaudited_by_rates=unaudited["unaudited_by_rates"],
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
