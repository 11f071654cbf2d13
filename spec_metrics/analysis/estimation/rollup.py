"""A tally of one kind of period, rolled up to every level."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import Estimates, allowing_for_open_rows, estimate
from spec_metrics.analysis.estimation.grades import SHARES_TABLE, on_their_scales, tables_of_shares
from spec_metrics.analysis.estimation.noise import allowing_for_noise
from spec_metrics.designs.design import Design, Method
from spec_metrics.designs.mismatch import Mismatch
from spec_metrics.designs.sampled import Sampled
from spec_metrics.errors import listed
from spec_metrics.rates import basis_of, of_class
from spec_metrics.stats.corrections import LEAST_J, with_errors
from spec_metrics.stats.effective_sizes import at_least_one
from spec_metrics.stats.gaps import standard_error
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, ratio, z_score
from spec_metrics.tables.daily import DOUBTED, IS_RERUN, REPORTED
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.strata import Level
from spec_metrics.tally.checks import Checks
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.counts import counted
from spec_metrics.tally.scale import MISSING

# A column that `metrics` lacks. No stratum's name has a space.
OF_RATES = "unaudited by rates"
# Another: 0 if no expert has checked the group's labels, 1 if some kinds of row, and 2 if all.
HOW_CHECKED = "how checked"
# Labels in a stratum without traffic weigh less than this.
_NEGLIGIBLE = 1e-9


@dataclass
class Suspects:
    """The judges with a mismatch, gathered under each piece of advice."""

    design: Design
    names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def look_at(self, tally: Sampled, pools: Grouping) -> list[Mismatch]:
        tally = tally.of_verdicts_alone()
        found = self.design.mismatches(Units(tally, pools).as_if_independent(tally), pools)
        found = [mismatch for mismatch in found if mismatch.entries.any()]
        for mismatch in found:
            own = tally.where(tally.judges.members[tally.judges.any(mismatch.entries)])
            self.names[mismatch.advice] |= {
                *map("{} / {}".format, own["model"], own["failure_type"])
            }
        return found

    def warnings(self) -> list[str]:
        return [
            f"design_mismatch: `design` is {self.design.name!r}, but for "
            f"{listed(sorted(names), 3)} {advice}"
            for advice, names in self.names.items()
        ]


class _Weighed(NamedTuple):
    """`labelled` has the same entries as `whole`, without the traffic that had no chance."""

    whole: Sampled
    labelled: Sampled

    @classmethod
    def of(cls, periods: Sampled, design: Design) -> "_Weighed":
        whole, fewer_days = design.weigh(periods), of_labelled_days(periods)
        return cls(whole, whole if fewer_days is None else design.weigh(fewer_days))


def roll_up(
    periods: Sampled,
    method: Method,
    levels: list[Level] | None = None,
    suspects: Suspects | None = None,
    pool_periods: bool = False,
) -> pd.DataFrame:
    """Keys, counts, rates and statuses, at these `levels` or else at all.

    Mismatches are noted in `suspects`. Periods that do not overlap may be pooled to find more.
    """
    suspects = suspects or Suspects(method.design)
    extremes = periods.at_extremes(periods.is_flagged)
    weighed = [_Weighed.of(own, method.design) for own in (periods, *extremes)]
    labelled = weighed[0].labelled
    mismatches = suspects.look_at(labelled, labelled.totals)
    # A skew too slight to show in one period is only warned of: a status must not depend on
    # which other periods the run happened to cover.
    if pool_periods and len(labelled.judges.members) < len(labelled.totals.members):
        suspects.look_at(labelled, labelled.judges)

    levels = levels or periods.strata.levels
    parts = [_level(weighed, mismatches, level, method) for level in levels]
    # pandas would copy each column several times over, but warns of very many loose ones.
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}
    return pd.DataFrame(columns, copy=method.is_graded)


def keys_of(tally: Sampled, groups: Grouping, level: Level) -> dict[str, np.ndarray]:
    """The key columns of `metrics`, but for the kind of period."""
    own, strata = tally.where(groups.members), tally.strata

    def throughout(text: str | None) -> np.ndarray:
        return np.array([text], dtype=object).repeat(len(own))

    columns = {key: own[key] for key in ("period_start", "period_end", "model", "failure_type")}
    columns["stratum_by"] = throughout(strata.stratum_by(level))
    for name, stored in strata.names_in(METRICS).items():
        columns[stored] = own[strata.key_of[name]] if name in level else throughout(None)
    return columns


def _level(
    weighed: list[_Weighed], mismatches: list[Mismatch], level: Level, method: Method
) -> dict[str, np.ndarray]:
    """After the first of `weighed` come its extremes, if it has open rows."""
    if IS_RERUN in weighed[0].whole and method.version not in level:
        weighed, mismatches = _without_reruns(weighed, mismatches)
    whole = weighed[0].whole
    groups, design, limits = whole.split(whole.totals, level), method.design, method.limits
    spoiled = np.zeros(len(groups.members), dtype=bool)
    for mismatch in mismatches:
        spoiled |= mismatch.spoils(whole, groups, level)
    units = Units(whole, groups, limits.confidence)
    flag_effect = units.size if method.is_graded else units.flag_effect

    def estimated(own: _Weighed, units: Units = units) -> Estimates:
        estimates = estimate(own.whole, units, method, spoiled)
        if own.labelled is own.whole:
            return estimates
        shift = flag_shift(*own, groups, flag_effect)
        has_late = groups.any(own.whole.sums.get("n_late", 0) * own.whole["n_rows"] > 0)
        if not (shift.is_real | has_late).any():
            return estimates
        of_fewer = estimate(own.labelled, units, method, spoiled)
        matters = shift.is_real & could_be_biased(estimates, of_fewer, shift, limits.confidence)
        estimates = allowing_for_late_rows(estimates, of_fewer, shift, has_late, limits.confidence)
        known = ratio(groups.sum(own.labelled["n_rows"]), groups.sum(own.whole["n_rows"]))
        return allowing_for_change(estimates, of_fewer, known, shift.is_real, matters)

    estimates = as_labelled = estimated(weighed[0])

    def changed(change: Callable[[Sampled], Sampled]) -> Estimates:
        whole, labelled = weighed[0]
        own = change(whole)
        return estimated(_Weighed(own, own if labelled is whole else change(labelled)))

    estimates = allowing_for_noise(estimates, whole, groups, changed, method.allows_for_noise)
    if weighed[1:]:
        weights = weighed[1].whole["weight"] * (weighed[1].whole["label"] < MISSING)
        share = np.nan_to_num(ratio(groups.sum(weights * whole.is_open), groups.sum(weights)))
        extremes = [*map(estimated, weighed[1:])]
        estimates = allowing_for_open_rows(estimates, extremes, share * (share > _NEGLIGIBLE))
    figures = estimates.columns() | counted(whole, groups, (*REPORTED, *DOUBTED))
    figures |= units.columns(
        lambda: _design_effect(as_labelled, estimated(weighed[0], units.as_rows()), method)
    )
    figures = on_their_scales(figures, method)
    if method.is_graded:
        figures[SHARES_TABLE] = tables_of_shares(design.joint(whole, units, limits), level)
    if checks := Checks.of(whole, units):
        figures[HOW_CHECKED] = checks.has_checks * (2.0 - checks.is_partial)
    figures[OF_RATES] = figures.pop("unaudited_by_rates")
    names = whole.strata.cells_to(METRICS)
    return keys_of(whole, groups, level) | {names.get(name, name): x for name, x in figures.items()}


def _without_reruns(
    weighed: list[_Weighed], mismatches: list[Mismatch]
) -> tuple[list[_Weighed], list[Mismatch]]:
    """So that an item counts once, however many versions have judged it."""
    counts = ~weighed[0].whole[IS_RERUN]

    def once(own: _Weighed) -> _Weighed:
        whole = own.whole.only(counts)
        return _Weighed(whole, whole if own.labelled is own.whole else own.labelled.only(counts))

    return [*map(once, weighed)], [replace(m, entries=m.entries & counts) for m in mismatches]


def _design_effect(clustered: Estimates, independent: Estimates, method: Method) -> Floats:
    name = method.outcome or of_class("corrected_share", 0)
    wide, narrow = (e.rates[name] for e in (clustered, independent))
    effect = ratio(wide.high - wide.low, narrow.high - narrow.low) ** 2
    return np.where(wide.undefined, np.nan, at_least_one(effect))


# Periods with rows that had no chance of a label: on days without any, or later than the draw.
# A period's labels speak for those rows too while their flag rate is like the others'. When it
# is not, a flag and a pass no longer mean the same there.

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


class AddedFlags(NamedTuple):
    """What the rows that had no chance add to the flag rate, and the standard error of that."""

    value: Floats
    error: Floats

    @property
    def is_real(self) -> Mask:
        return np.abs(self.value) > z_score(_CERTAINTY) * self.error


def flag_shift(
    whole: Sampled, labelled: Sampled, groups: Grouping, design_effect: Floats
) -> AddedFlags:
    """Within the sampling strata: another mix of those, as of versions, is allowed for.

    Of several verdicts, it is that of the one whose share has most clearly moved.
    """
    parts, shifts = whole.split(groups, whole.stratified_by), []
    traffic = [own.of_verdicts_alone().rows for own in (whole, labelled)]
    add_up, (rows, fewer) = groups.of(parts).sum, map(parts.sum, traffic)
    for has_verdict in whole.by_verdict:
        flagged, fewer_flagged = (parts.sum(own * has_verdict) for own in traffic)
        q = ratio(flagged, rows)
        excess = np.nan_to_num(flagged - rows * ratio(fewer_flagged, fewer))
        variance = np.nan_to_num(q * (1 - q) * rows * ratio(rows - fewer, fewer))
        sums = add_up(excess * (fewer < rows)), np.sqrt(design_effect * add_up(variance))
        shifts.append([np.nan_to_num(ratio(own, add_up(rows))) for own in sums])
    values, errors = np.array(shifts).swapaxes(0, 1)
    clearest = (np.abs(values) - z_score(_CERTAINTY) * errors).argmax(axis=0)
    return AddedFlags(np.choose(clearest, values), np.choose(clearest, errors))


def allowing_for_late_rows(
    whole: Estimates, labelled: Estimates, shift: AddedFlags, has_late: Mask, confidence: float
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

    def unaudited(name: str) -> Floats:
        return np.where(matters, 1 - known * (1 - getattr(labelled, name)), getattr(whole, name))

    return replace(
        whole.partly_audited(matters),
        rates=rates,
        corrected_prevalence_unclipped=np.where(
            matters, labelled.corrected_prevalence_unclipped, whole.corrected_prevalence_unclipped
        ),
        unaudited_share=unaudited("unaudited_share"),
        unaudited_by_rates=unaudited("unaudited_by_rates"),
    )


def could_be_biased(
    whole: Estimates, labelled: Estimates, shift: AddedFlags, confidence: float
) -> Mask:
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
