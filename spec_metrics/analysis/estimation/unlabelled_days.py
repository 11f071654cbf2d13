"""Periods of which some days have no labels, as the last days of most nightly windows do.

A period's labels speak for those days too while their flag rate is like the other days'. When it
is not, a flag and a pass no longer mean the same there.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import Estimates
from spec_metrics.analysis.weights.quotas import quotas_of
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.designs.evidence import Traffic
from spec_metrics.settings.job import Settings
from spec_metrics.stats.gaps import standard_error
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.stats.rogan_gladen import LEAST_J
from spec_metrics.tables.sums import ON_UNLABELLED_DAYS

# Two flag rates are told apart at this level.
_CERTAINTY = 0.999
# A bias of half a standard error takes a 95% interval down to 92%.
_TOLERATED_BIAS = 0.5


def with_unlabelled_days(daily: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """`daily`, with additive columns for the traffic of days that lack their labels."""
    design, pools_days = settings.audit_design, set(settings.reported_periods) != {"day"}
    if not (design.samples_traffic and settings.date and pools_days):
        return daily
    cells = SampledCells(daily, settings).as_drawn()
    is_bare = cells.totals.sum_beside(cells["n_labelled"]) == 0
    if design.quotas:
        is_bare |= _awaits_a_quota(cells)
    return daily.assign(
        **{bare: daily[name] * is_bare for name, bare in ON_UNLABELLED_DAYS.items()}
    )


def _awaits_a_quota(cells: SampledCells) -> Mask:
    """A stratum or verdict with no label, though its share of the day's labels would be many."""
    in_day, in_stratum = cells.totals.sum_beside, cells.sampling_strata.sum_beside
    labelled_share = ratio(in_day(cells.audit.total), in_day(cells.traffic.total))
    quotas = (quotas_of(cells)[name] for name in set(cells.design.quotas.values()))
    lacking = [
        (in_stratum(labels) == 0) & (in_stratum(rows) * labelled_share > -np.log1p(-_CERTAINTY))
        for rows, labels in quotas
    ]
    return np.any(lacking, axis=0)


def of_labelled_days(cells: SampledCells) -> SampledCells | None:
    """The cells less the traffic of unlabelled days. None if no period has days of both kinds."""
    frame = cells.frame
    if ON_UNLABELLED_DAYS["n_rows"] not in frame:
        return None
    is_mixed = (
        cells.sampling_strata.sum_beside(cells["n_rows"] - cells[ON_UNLABELLED_DAYS["n_rows"]]) > 0
    )
    if not (cells[ON_UNLABELLED_DAYS["n_rows"]] * is_mixed).any():
        return None
    return cells.assign(
        **{n: frame[n] - frame[bare] * is_mixed for n, bare in ON_UNLABELLED_DAYS.items()}
    )


def flag_rate_differs(whole: Traffic, labelled: Traffic, design_effect: Floats) -> Mask:
    q, bare = whole.flag_rate.value, whole.total - labelled.total
    variance = design_effect * q * (1 - q) * ratio(bare, whole.total * labelled.total)
    return np.abs(q - labelled.flag_rate.value) > z_score(_CERTAINTY) * np.sqrt(variance)


def allowing_for_change(
    whole: Estimates,
    labelled: Estimates,
    traffic: tuple[Traffic, Traffic],
    differs: Mask,
    confidence: float,
) -> Estimates:
    """`whole`, but where the change could bias its prevalence, the unlabelled days are unaudited.

    `traffic` is that of all days, and that of the labelled days. `differs` is of their flag rates.
    """
    matters = differs & _could_be_biased(whole, labelled, confidence)
    known = np.where(matters, ratio(traffic[1].total, traffic[0].total), 1)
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
