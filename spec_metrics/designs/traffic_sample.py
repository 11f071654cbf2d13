"""What the designs that draw their labels from the traffic have in common.

q is the flag rate, a the failure rate among flagged rows, and b that among passed ones.
"""

import numpy as np

from spec_metrics.designs.design import Design, Fit, direct_rates
from spec_metrics.designs.moved import as_drawn, unseen_since_draw
from spec_metrics.designs.sampled import NO_ROWS, Sampled
from spec_metrics.designs.unseen import Unseen
from spec_metrics.stats.formulas import of_verdicts
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, extreme_difference, ratio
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
        quotas = self.sampling_cells(days, days.sampling_strata)
        weight = as_drawn(days, quotas.rows_for(quotas.labels))
        if "n_late" in days:
            days = days.assign(has_late_rows=days.totals.sum_beside(days["n_late"]) > 0)
        # `due` has the labels that each entry would have if its day's were spread evenly.
        rows = days.rows
        rate = ratio(quotas.cells.sum_beside(days.n_drawn), quotas.cells.sum_beside(rows))
        return with_day_weights(days, weight).assign(due=rows * np.nan_to_num(rate))

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        return unseen_since_draw(tally, parts)

    def weigh(self, periods: Sampled) -> Sampled:
        quotas = self.sampling_cells(periods, periods.sampling_strata)
        mean = quotas.rows_for(quotas.labels, NO_ROWS)
        return with_weights(periods, quotas.rows_for(periods["day_weight"]), mean)

    def lacks_labels(self, days: Sampled) -> Mask:
        """Also a quota with no label, though its share of the day's labels would be many."""
        quotas, in_day = self.sampling_cells(days, days.sampling_strata), days.totals.sum_beside
        expected = quotas.cells.sum_beside(days.rows) * ratio(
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
