"""Every rate and status of a group, by the method that its audit's design calls for."""

from dataclasses import dataclass, replace

import numpy as np

from spec_metrics.analysis.estimation.grades import corrected, graded_rates
from spec_metrics.analysis.failure_types import of_own_type
from spec_metrics.designs.design import Design, Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.rates import RATES
from spec_metrics.stats.corrections import within_classes
from spec_metrics.stats.interval import (
    Floats,
    Interval,
    Mask,
    Texts,
    difference,
    extreme_difference,
)
from spec_metrics.tables.daily import ANY_TYPE
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.joint import Joint


@dataclass(frozen=True)
class Estimates:
    """`rates` lacks those that follow from sensitivity and specificity, which may yet change."""

    rates: dict[str, Interval]
    corrected_prevalence_unclipped: Floats
    prevalence_method: Texts
    unaudited_share: Floats
    unaudited_by_rates: Floats
    rates_status: Texts
    prevalence_status: Texts

    def partly_audited(self, groups: Mask) -> "Estimates":
        def status(own: Texts) -> Texts:
            return np.where(
                groups & np.isin(own, ("ok", "noisy_labels", "partly_checked")),
                "partly_audited",
                own,
            )

        rates, prevalence = status(self.rates_status), status(self.prevalence_status)
        return replace(self, rates_status=rates, prevalence_status=prevalence)

    def columns(self) -> dict[str, np.ndarray]:
        """Returns the columns of `metrics`. There an infinite figure is missing too."""
        s, f = self.rates["sensitivity"], self.rates["false_positive_rate"]
        columns = {name: value for name, value in vars(self).items() if name != "rates"}
        for name, rate in RATES.items():
            found = self.rates.get(name) or within_classes(rate, s, f)
            for column, x in zip(rate.columns, (found.value, found.low, found.high), strict=True):
                columns[column] = x if rate.highest < np.inf else np.where(x < np.inf, x, np.nan)
        for name in self.rates.keys() - RATES.keys():
            columns |= self.rates[name].columns(name)
        return columns


def estimate(tally: Sampled, units: Units, method: Method, mismatch: Mask) -> Estimates:
    """The figures of each group of `units`, from a weighed tally."""
    design, limits = method.design, method.limits
    as_drawn = _of_joint(design.joint(tally, units, limits), design, mismatch)
    if OF_OTHER_TYPE not in tally:
        return as_drawn
    own = _of_joint(design.joint(of_own_type(tally), units, limits), design, mismatch)
    is_type = ~tally.has("failure_type", ANY_TYPE)[units.groups.members]
    return _of_one_type(own, as_drawn, is_type, design)


def _of_joint(joint: Joint, design: Design, mismatch: Mask) -> Estimates:
    tally = joint.tally
    if not tally.is_graded:
        return _of_two_classes(joint, design, mismatch)
    flags, failures = tally.scale.flags, tally.label_scale.flags
    is_binary = any(flags) and any(failures)
    own = _of_two_classes(joint.against_the_rest(flags, failures), design, mismatch, is_binary)
    rates, bands = own.rates | graded_rates(joint, design), joint.bands()
    if any(failures) and not is_binary:
        prevalence = rates["corrected_prevalence"] = corrected(joint, joint.failure)
        own = replace(own, corrected_prevalence_unclipped=prevalence.value)
    unaudited = np.fmax(own.unaudited_share, joint.outside(bands.rows * ~bands.is_unlabelled))
    own = replace(own.partly_audited(bands.lacks_labels), rates=rates, unaudited_share=unaudited)
    is_alike = tally.scale.is_like(tally.label_scale) & (own.rates_status == "ok")
    status = np.where(is_alike & rates["kappa"].undefined, "one_class", own.rates_status)
    return replace(own, rates_status=status)


def _of_two_classes(
    joint: Joint, design: Design, mismatch: Mask, has_failures: bool = True
) -> Estimates:
    fit, labels, traffic = design.fit(joint), joint.labels, joint.traffic.whole
    judged = joint.having(joint.verdicts)
    conditions = {
        "no_labels": labels.of(judged).total == 0,
        "no_positives": (labels.of(judged * joint.failure).total == 0) & has_failures,
        "no_negatives": (labels.of(judged * (1 - joint.failure)).total == 0) & has_failures,
        "no_traffic": (traffic * joint.having(joint.classes) + joint.covered).sum(axis=0) == 0,
        "design_mismatch": mismatch,
        "partly_audited": fit.unaudited_share > 0,
        "few_clusters": joint.units.are_few,
        "partly_checked": joint.checks.is_partial if joint.checks else np.zeros_like(mismatch),
        **fit.conditions,
    }
    of_rates = conditions | {
        "no_traffic": (joint.judged == 0) & ~fit.is_as_audit,
        "partly_audited": fit.unaudited_by_rates > 0,
        "few_clusters": joint.units.are_few_for_rates(labels),
    }
    no_estimate = conditions["no_traffic"] | conditions["not_estimable"]
    left = (rate for rate in RATES.values() if rate.basis == "mix" and rate.name not in fit.rates)
    return Estimates(
        rates={
            **fit.rates,
            **{rate.name: fit.by_formula(rate) for rate in left},
            "flag_rate": joint.limits.direct(joint.flag_rate(traffic)),
            "specificity": fit.rates["false_positive_rate"].complement(),
            "auc": Interval(*np.full((3, len(mismatch)), np.nan)),
        },
        corrected_prevalence_unclipped=fit.unclipped,
        prevalence_method=np.where(no_estimate, np.array(None), fit.method),
        unaudited_share=fit.unaudited_share,
        unaudited_by_rates=fit.unaudited_by_rates,
        rates_status=first_of({s: of_rates[s] for s in RATES_STATUSES if s in of_rates}),
        prevalence_status=first_of(
            {s: conditions[s] for s in PREVALENCE_STATUSES if s in conditions}
        ),
    )


def allowing_for_open_rows(own: Estimates, extremes: list[Estimates], share: Floats) -> Estimates:
    """`share` of the traffic lies behind rows whose label is open, and may be anything."""
    is_open, rates = share > 0, own.rates
    for extreme in extremes:
        rates = {n: x.unless(is_open, x.covering(extreme.rates[n])) for n, x in rates.items()}
    unaudited = own.unaudited_share + (1 - own.unaudited_share) * share
    return replace(own.partly_audited(is_open), rates=rates, unaudited_share=unaudited)


def first_of(cases: dict[str, Mask], otherwise: str = "ok") -> Texts:
    """Returns for each group the name of the first case that holds."""
    first = np.select(list(cases.values()), range(len(cases)), len(cases))
    return np.array([*cases, otherwise], dtype=object)[first]


def _of_one_type(own: Estimates, whole: Estimates, is_type: Mask, design: Design) -> Estimates:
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
