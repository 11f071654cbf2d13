"""What the designs that draw their labels from the traffic have in common.

q is the flag rate, a the failure rate among flagged rows, and b that among passed ones.
"""

import numpy as np

from spec_metrics.designs.design import Design, Fit, direct_rates
from spec_metrics.designs.mismatch import Mismatch
from spec_metrics.designs.sampled import NO_ROWS, Sampled, Unseen
from spec_metrics.stats.corrections import of_verdicts
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, extreme_difference, ratio
from spec_metrics.tables.daily import HEAVIEST, QUEUE_WEIGHT
from spec_metrics.tally.joint import Joint

# A quota lacks its labels if chance would leave it without any less often than this.
_UNLIKELY = 0.001


class TrafficSample(Design):
    def lacks_labels(self, days: Sampled) -> Mask:
        return days.totals.sum_beside(days.all_labels) == 0

    def fit(self, joint: Joint) -> Fit:
        failure, flagged, passed = joint.failure, joint.flagged, joint.passed
        q, a, b = joint.share(flagged), joint.mean(failure, flagged), joint.mean(failure, passed)
        prevalence, n_labels = joint.mean(failure), joint.labels.of(1).total

        has_rows = joint.covered.sum(axis=0) > 0
        audit_only = prevalence.undefined & has_rows & (not self.favours_a_verdict)
        in_audit = ratio(joint.labels.of(failure).total, n_labels)
        value = np.where(audit_only, in_audit, prevalence.value)
        prevalence = Interval.around(value, prevalence.low, prevalence.high)

        as_audit = self.is_as_audit(joint) & ~(joint.has_two_phases & (joint.judged > 0))
        agrees = joint.having(flagged) * failure + joint.having(passed) * (1 - failure)
        if self.favours_a_verdict:
            # With one verdict only, there was nothing to oversample.
            unbiased = as_audit | ((q.value == 0) & a.undefined) | ((q.value == 1) & b.undefined)
            rates = _rates_in_traffic(joint, unbiased) | {
                "accuracy": joint.mean(agrees, joint.verdicts)
            }
        else:
            rates = direct_rates(joint) if as_audit.all() else _rates_in_traffic(joint, as_audit)
            rates |= {"accuracy": joint.in_labels(agrees, joint.verdicts)}
        if as_audit.any():
            q = q.unless(as_audit, joint.limits.part(joint.flagged_labels(1)))
        audited = joint.traffic.audited * joint.has_labels
        return Fit(
            rates={
                **rates,
                "precision": joint.in_labels(failure, flagged),
                "npv": joint.in_labels(failure, passed).complement(),
                "corrected_prevalence": prevalence.widened(joint.outside(joint.covered)),
            },
            by_formula=lambda rate: of_verdicts(rate, q, a, b),
            unclipped=prevalence.value,
            method=np.where(audit_only, "audit_only", "post_stratified").astype(object),
            unaudited_share=joint.outside(audited),
            unaudited_by_rates=joint.outside(audited, joint.verdicts),
            conditions={"not_estimable": n_labels == 0},
            is_as_audit=as_audit,
        )

    def is_as_audit(self, joint: Joint) -> Mask:
        return np.full(len(joint.groups.members), not self.favours_a_verdict)


class QuotaSample(TrafficSample):
    """A label stands for its share of the rows of its day and quota.

    In a longer period, the labelled days also speak for those without labels.
    """

    def by_day(self, days: Sampled) -> Sampled:
        quotas = self.quotas_in(days, days.sampling_strata)
        weight = as_drawn(days, quotas.rows_for(quotas.labels))
        if "n_late" in days:
            days = days.assign(has_late_rows=days.totals.sum_beside(days["n_late"]) > 0)
        # `due` has the labels that each entry would have if its day's were spread evenly.
        rows = days.rows
        rate = ratio(quotas.groups.sum_beside(days.n_drawn), quotas.groups.sum_beside(rows))
        return with_day_weights(days, weight).assign(due=rows * np.nan_to_num(rate))

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        return unseen_since_draw(tally, parts)

    def weigh(self, periods: Sampled) -> Sampled:
        quotas = self.quotas_in(periods, periods.sampling_strata)
        mean = quotas.rows_for(quotas.labels, NO_ROWS)
        return with_weights(periods, quotas.rows_for(periods["day_weight"]), mean).fitted_to_kinds()

    def lacks_labels(self, days: Sampled) -> Mask:
        """Marks days without labels, and quotas without any though many were to be expected."""
        quotas, in_day = self.quotas_in(days, days.sampling_strata), days.totals.sum_beside
        expected = quotas.groups.sum_beside(days.rows) * ratio(
            in_day(days.labels), in_day(days.rows)
        )
        awaits = quotas.are_unlabelled & days.has_verdict & (expected > -np.log(_UNLIKELY))
        return super().lacks_labels(days) | (days.sampling_strata.sum_beside(awaits) > 0)


def with_day_weights(days: Sampled, weight: Floats) -> Sampled:
    """A label is stray if its day cannot say what it weighs, as when that has no traffic."""
    n = days.all_labels
    return days.assign(
        day_weight=n * weight, day_weight_squared=n * weight**2, n_stray=n * (weight == 0)
    )


def with_weights(periods: Sampled, stretch: Floats, mean: Floats) -> Sampled:
    """A label weighs its day weight times `stretch`, and a stray one the `mean`."""
    return periods.assign(
        weight=periods["day_weight"] * stretch + periods["n_stray"] * mean,
        weight_squared=periods["day_weight_squared"] * stretch**2 + periods["n_stray"] * mean**2,
    )


def _rates_in_traffic(joint: Joint, unbiased: Mask) -> dict[str, Interval]:
    """Sensitivity and false-positive rate when labelling depended on the verdict."""
    s, f = joint.ratio(joint.failure), joint.ratio(1 - joint.failure)
    rates = {"sensitivity": s, "false_positive_rate": f, "youden_j": extreme_difference(s, f)}
    if not unbiased.any():
        return rates
    direct = direct_rates(joint)
    return {name: rate.unless(unbiased, direct[name]) for name, rate in rates.items()}


# Labels that `sample` drew, on days whose verdicts or rows have changed since.
# The rows of one verdict then had different chances, so a label weighs what its draw gave it.

# A label counts as a heavy one from this share of the heaviest weight.
_HEAVY = 0.5
_FEW = 0.02


def as_drawn(days: Sampled, otherwise: Floats) -> Floats:
    """The weight of one label of each entry."""
    if not days.has_moved.any():
        return otherwise
    weight, otherwise = days.numbers(QUEUE_WEIGHT), np.where(_are_undrawn(days), 1, otherwise)
    return np.where(days.has_moved & ~np.isnan(weight), weight, otherwise)


def by_other_labels(tally: Sampled, pools: Grouping) -> Mismatch:
    """A few may stand for themselves. More were a draw of their own, whose chances are lost."""
    n_undrawn = tally.labels * _are_undrawn(tally)
    in_stratum = tally.sampling_strata.sum_beside
    return Mismatch(
        in_stratum(n_undrawn) > _FEW * in_stratum(tally.labels),
        "the verdicts have changed since `sample` drew, and some labels of those days are not from "
        "its draws. Name the old rule in `flagged_by`, or a column with the old verdicts.",
    )


def _are_undrawn(tally: Sampled) -> Mask:
    return (tally.numbers(HEAVIEST) > 0) & np.isnan(tally.numbers(QUEUE_WEIGHT))


def unseen_since_draw(tally: Sampled, parts: Grouping) -> list[Unseen]:
    """Rows with the smallest chance may now have any verdict."""
    if not tally.has_moved.any():
        return []
    heaviest = np.nan_to_num(tally.numbers(HEAVIEST))
    rows = tally["n_rows"] * (heaviest > 0)
    typical = np.nan_to_num(ratio(parts.sum(rows * heaviest), parts.sum(rows)))
    is_heavy = (heaviest > 0) & (tally.numbers(QUEUE_WEIGHT) >= _HEAVY * heaviest)
    weights = tally["day_weight"] * (heaviest > 0)
    seen = tally.table(tally.all_labels * is_heavy, parts)
    room = parts.table(rows - weights, tally.verdict, tally.scale.none + 1)
    return [Unseen(typical, seen, room)]
