"""Periods with rows that had no chance of a label: on days without any, or later than the draw.

A period's labels speak for those rows too while their flag rate is like the others'. When it
is not, a flag and a pass no longer mean the same there.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spec_metrics.analysis.estimation.estimates import Estimates
from spec_metrics.designs.sampled import Sampled
from spec_metrics.rates import basis_of, of_class
from spec_metrics.stats.gaps import standard_error
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, ratio, z_score
from spec_metrics.stats.mixing import with_errors
from spec_metrics.stats.rogan_gladen import LEAST_J

# Two flag rates are told apart at this level.
_CERTAINTY = 0.999
# A bias of half a standard error takes a 95% interval down to 92%.
_TOLERATED_BIAS = 0.5
# With a `scale`, a class's share is taken to move its verdict's by this part of its own move.
_USUAL_J = 0.5


def of_labelled_days(periods: Sampled) -> Sampled | None:
    """Less the traffic that `lacks_labels` or came late. None if no period has both kinds."""
    rows = periods["n_rows"]
    kept = rows - periods.sums.get("n_late", 0)
    if "lacks_labels" in periods:
        kept = kept * ~periods["lacks_labels"]
    kept = np.where(periods.sampling_strata.sum_beside(kept) > 0, kept, rows)
    return periods.assign(n_rows=kept) if (kept != rows).any() else None


class Shift(NamedTuple):
    """What the rows that had no chance add to the flag rate, and the standard error of that."""

    value: Floats
    error: Floats

    @property
    def is_real(self) -> Mask:
        return np.abs(self.value) > z_score(_CERTAINTY) * self.error


def flag_shift(whole: Sampled, labelled: Sampled, groups: Grouping, design_effect: Floats) -> Shift:
    """Within the sampling strata: another mix of those, as of versions, is allowed for.

    Of several verdicts, it is that of the one whose share has most clearly moved.
    """
    parts, shifts = whole.split(groups, whole.stratified_by), []
    traffic = [own.of_verdicts_alone().rows for own in (whole, labelled)]
    add_up, (rows, fewer) = groups.of(parts).sum, map(parts.sum, traffic)
    for has_verdict in whole.by_verdict:
        flagged, fewer_flagged = (parts.sum(own * has_verdict) for own in traffic)
        q, excess = (
            ratio(flagged, rows),
            np.nan_to_num(flagged - rows * ratio(fewer_flagged, fewer)),
        )
        variance = np.nan_to_num(q * (1 - q) * rows * ratio(rows - fewer, fewer))
        sums = add_up(excess * (fewer < rows)), np.sqrt(design_effect * add_up(variance))
        shifts.append([np.nan_to_num(ratio(own, add_up(rows))) for own in sums])
    values, errors = np.array(shifts).swapaxes(0, 1)
    clearest = (np.abs(values) - z_score(_CERTAINTY) * errors).argmax(axis=0)
    return Shift(np.choose(clearest, values), np.choose(clearest, errors))


def allowing_for_late_rows(
    whole: Estimates, labelled: Estimates, shift: Shift, has_late: Mask, confidence: float
) -> Estimates:
    """A shift in the flags too small to show may still be a large one in the failures."""
    own = whole.rates
    youden_j = np.maximum(np.nan_to_num(own["youden_j"].value, nan=1), LEAST_J)
    allowed_for = np.nan_to_num(own["precision"].value + own["npv"].value - 1)
    slope = np.maximum(1 / youden_j - allowed_for, 0) * has_late
    reach = z_score(confidence) * shift.error
    down, up = (np.maximum(reach + side * shift.value, 0) * slope for side in (-1, 1))
    if _is_graded(whole):
        down = up = (reach + np.abs(shift.value)) * (1 / _USUAL_J - _USUAL_J) * has_late
    rates = {n: x.unless(has_late, x.covering(labelled.rates[n])) for n, x in own.items()}
    rates |= _having(own, "flags")
    rates |= {name: with_errors(x, (down, up)) for name, x in _having(own, "prevalence").items()}
    return replace(whole, rates=rates)


def allowing_for_change(
    whole: Estimates, labelled: Estimates, share: Floats, differs: Mask, matters: Mask
) -> Estimates:
    """`whole`, but where the change `matters`, the rows that had no chance are unaudited.

    The others have that `share` of the traffic. `differs` is of their flag rate.
    """
    known = np.where(matters, share, 1)
    rates = {
        name: rate.unless(differs, rate.covering(labelled.rates[name])).unless(
            matters, labelled.rates[name]
        )
        for name, rate in whole.rates.items()
    }
    rates |= _having(whole.rates, "flags")
    rates |= {name: x.widened(1 - known) for name, x in _having(rates, "prevalence").items()}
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


def could_be_biased(whole: Estimates, labelled: Estimates, shift: Shift, confidence: float) -> Mask:
    """Either the judge changed and the failures did not, or the failures did and the judge not."""
    if _is_graded(whole):
        shares = (x for n, x in whole.rates.items() if n.startswith("corrected_share"))
        error = np.max([standard_error(share, confidence) for share in shares], axis=0)
        return np.abs(shift.value) / _USUAL_J > _TOLERATED_BIAS * error
    prevalence = whole.rates["corrected_prevalence"]
    if_judge_changed = labelled.rates["corrected_prevalence"].value
    more_flags = whole.rates["flag_rate"].value - labelled.rates["flag_rate"].value
    youden_j = np.maximum(np.nan_to_num(labelled.rates["youden_j"].value, nan=1), LEAST_J)
    if_failures_changed = if_judge_changed + more_flags / youden_j
    bias = np.abs(np.array([if_judge_changed, if_failures_changed]) - prevalence.value).max(axis=0)
    return bias > _TOLERATED_BIAS * standard_error(prevalence, confidence)


def _is_graded(estimates: Estimates) -> bool:
    return of_class("corrected_share", 0) in estimates.rates


def _having(rates: dict[str, Interval], basis: str) -> dict[str, Interval]:
    return {name: rate for name, rate in rates.items() if basis_of(name) == basis}
