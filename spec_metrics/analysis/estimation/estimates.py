"""Every rate and status of a group, by the method that its audit's design calls for."""

from dataclasses import dataclass

import numpy as np

from spec_metrics.designs.estimator import Estimator
from spec_metrics.designs.evidence import Evidence
from spec_metrics.rates import RATES
from spec_metrics.settings.job import IntervalSettings
from spec_metrics.stats.formulas import within_classes
from spec_metrics.stats.interval import Floats, Interval, Mask, Texts
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES


@dataclass(frozen=True)
class Estimates:
    """`rates` lacks those that follow from sensitivity and specificity, which may yet change."""

    rates: dict[str, Interval]
    corrected_prevalence_unclipped: Floats
    prevalence_method: Texts
    unaudited_share: Floats
    rates_status: Texts
    prevalence_status: Texts

    def columns(self) -> dict[str, np.ndarray]:
        """As in `metrics`, where a figure that is infinite is as missing as an undefined one."""
        s, f = self.rates["sensitivity"], self.rates["false_positive_rate"]
        columns = {name: value for name, value in vars(self).items() if name != "rates"}
        for name, rate in RATES.items():
            found = self.rates.get(name) or within_classes(rate, s, f)
            for column, x in zip(rate.columns, (found.value, found.low, found.high), strict=True):
                columns[column] = x if rate.highest < np.inf else np.where(x < np.inf, x, np.nan)
        return columns


def estimate(evidence: Evidence, mismatch: Mask, settings: IntervalSettings) -> Estimates:
    design, audit = settings.audit_design, evidence.audit
    methods = (settings.interval, settings.part_interval, settings.prevalence_interval)
    estimator = Estimator(evidence, settings.confidence, *methods)
    fit = design.fit(estimator)
    conditions = {
        "no_labels": audit.total == 0,
        "no_positives": audit.positives.total == 0,
        "no_negatives": audit.negatives.total == 0,
        "no_traffic": evidence.traffic.total == 0,
        "design_mismatch": mismatch,
        "partly_audited": fit.unaudited_share > 0,
        **fit.conditions,
    }
    if evidence.clustering:
        conditions["few_clusters"] = evidence.clustering.are_few
    no_estimate = conditions["no_traffic"] | conditions["not_estimable"]
    # Only quotas by verdict need the traffic to give a sensitivity and a specificity.
    of_rates = conditions | {"no_traffic": conditions["no_traffic"] & design.has_quota_by_verdict}
    if evidence.clustering:
        of_rates["few_clusters"] = evidence.clustering.are_few_for_rates
    left = (rate for rate in RATES.values() if rate.basis == "mix" and rate.name not in fit.rates)
    return Estimates(
        rates={
            **fit.rates,
            **{rate.name: fit.by_formula(rate) for rate in left},
            "flag_rate": estimator.direct(evidence.flag_rate(evidence.traffic)),
            "specificity": fit.rates["false_positive_rate"].complement(),
            "auc": Interval(*np.full((3, len(mismatch)), np.nan)),
        },
        corrected_prevalence_unclipped=fit.unclipped,
        prevalence_method=np.where(no_estimate, np.array(None), fit.method),
        unaudited_share=fit.unaudited_share,
        rates_status=_first_status(list(RATES_STATUSES), of_rates),
        prevalence_status=_first_status(list(PREVALENCE_STATUSES), conditions),
    )


def _first_status(statuses: list[str], conditions: dict[str, Mask]) -> Texts:
    possible = [status for status in statuses if status in conditions]
    first = np.select([conditions[s] for s in possible], range(len(possible)), len(possible))
    return np.array([*possible, "ok"], dtype=object)[first]
