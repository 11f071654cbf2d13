"""The estimates of a failure type that comes from tags, and shares its verdict with others."""

from dataclasses import replace

import numpy as np

from spec_metrics.analysis.estimation.estimates import Estimates
from spec_metrics.designs.design import Design
from spec_metrics.rates import RATES
from spec_metrics.stats.interval import Mask, difference, extreme_difference


def of_one_type(own: Estimates, whole: Estimates, is_type: Mask, design: Design) -> Estimates:
    """`own` takes other types' failures for non-failures, so their rates come from `whole`."""
    shared = ("specificity", "false_positive_rate", "accuracy")
    rates = own.rates | {name: whole.rates[name] for name in shared}
    subtract = extreme_difference if design.favours_a_verdict else difference
    youden_j = subtract(rates["sensitivity"], rates["false_positive_rate"])
    rates["youden_j"] = rates["youden_j"].unless(is_type, youden_j)
    no_negatives = (whole.rates_status == "no_negatives") & (own.rates_status != "no_positives")
    status = np.where(no_negatives, whole.rates_status, own.rates_status)
    own = replace(own, rates=rates, rates_status=status)
    if design.samples_traffic:
        return own
    # Rogan-Gladen would need the flag rate without the other types' failures, which is unknown.
    unknown = [
        r for r in RATES.values() if r.basis in ("prevalence", "mix") and r.name not in shared
    ]
    has_traffic = own.prevalence_status != "no_traffic"
    return replace(
        own,
        rates=rates | {r.name: rates[r.name].unknown_where(is_type, r.lowest) for r in unknown},
        corrected_prevalence_unclipped=np.where(
            is_type, np.nan, own.corrected_prevalence_unclipped
        ),
        prevalence_method=np.where(is_type, np.array(None), own.prevalence_method),
        prevalence_status=np.where(is_type & has_traffic, "not_estimable", own.prevalence_status),
    )
