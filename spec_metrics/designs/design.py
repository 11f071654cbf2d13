"""What every design answers, and the method of which it is a part."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from spec_metrics.designs.mismatch import Mismatch
from spec_metrics.designs.sampled import (
    IF_LABELLED,
    OWN_COLUMN,
    Quotas,
    Sampled,
    Unseen,
    unseen_rows,
)
from spec_metrics.rates import ALL_RATES, RATES, Rate
from spec_metrics.stats.bounded import LEAST_EXPECTED
from spec_metrics.stats.corrections import NO_ERRORS, Errors, with_errors
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, Texts, difference, ratio
from spec_metrics.stats.sample_size import Plan
from spec_metrics.tables.daily import ANY_TYPE, SUMS
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.checks import Checks
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.joint import Joint, Limits
from spec_metrics.tally.scale import BINARY, NEGATIVE, Scale
from spec_metrics.tally.tally import Tally


@dataclass(frozen=True)
class Fit:
    """`rates` has those that the design fits itself. `by_formula` gives any other."""

    rates: dict[str, Interval]
    by_formula: Callable[[Rate], Interval]
    unclipped: Floats
    method: Texts
    # Of all the rows, and of those that count in the judge's rates.
    unaudited_share: Floats
    unaudited_by_rates: Floats
    # The groups to which each status applies.
    conditions: dict[str, Mask]
    # The groups whose judge is described by their weighted labels, without the traffic.
    is_as_audit: Mask


class Design(ABC):
    name: str
    # For users: how the rows were picked, and what the figures then rest on.
    meaning: str
    assumption: str
    # Whether the labelled rows were drawn from the traffic, so that they show its prevalence.
    samples_traffic = True
    # Whether a row's chance of a label may depend on its verdict.
    favours_a_verdict = False
    # Whether each verdict had a quota of its own.
    has_quota_by_verdict = False
    # None if `plan` has no row for the design.
    plan: Plan | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.meaning}"

    def by_day(self, days: Sampled) -> Sampled:
        """Adds the sums that `weigh` needs to know of single days, once those are added up."""
        return days

    @abstractmethod
    def weigh(self, periods: Sampled) -> Sampled:
        """Adds each entry's `weight`, the rows that its labels stand for, and `weight_squared`."""

    @abstractmethod
    def fit(self, joint: Joint) -> Fit:
        """The rates of each group."""

    def mismatches(self, periods: Sampled, pools: Grouping) -> list[Mismatch]:
        """Signs that the labels were drawn otherwise, in a sampling cell or in its whole pool."""
        return []

    def lacks_labels(self, days: Sampled) -> Mask:
        """The entries whose day still awaits its labels, so that other days' must speak for it."""
        return np.zeros(len(days), dtype=bool)

    def quotas(self, tally: Sampled) -> list[Mask]:
        """Judged entries that had one chance of a label, within a day and sampling stratum."""
        return [np.ones(len(tally), dtype=bool)]

    def quotas_in(self, tally: Sampled, groups: Grouping) -> Quotas:
        """Rows without a verdict stand apart if none has a label: they may have had no chance."""
        has_labels = groups.sum_beside(tally.all_labels * ~tally.has_verdict) > 0
        cells = groups.split(~tally.has_verdict & ~has_labels)
        return Quotas(cells, tally["n_rows"], tally.all_labels)

    def spoken_for(self, tally: Sampled, parts: Grouping) -> Mask:
        """Returns by verdict and part whether the part's weighed labels speak for its traffic.

        Rows without a verdict need labels of their own.
        """
        has_labels: Mask = tally.table(tally["weight"], parts).sum(axis=1) > 0
        has_labels[:-1] = has_labels[:-1].any(axis=0)
        return has_labels

    def are_apart(self, tally: Sampled, groups: Grouping) -> Mask:
        """The groups in which the labels of one verdict cannot speak for a rare one beside it.

        Where chances may differ, a common verdict without a label may have had none.
        """
        rows = tally.rows_in(groups)[:-1]
        labels = tally.table(tally.all_labels, groups).sum(axis=1)[:-1]
        is_common = ratio(rows * labels.sum(axis=0), rows.sum(axis=0)) >= LEAST_EXPECTED
        return (is_common & (labels == 0)).any(axis=0) & self.favours_a_verdict

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        """The ways in which heavy labels of some kind may be missing by chance."""
        return []

    def joint(self, tally: Sampled, units: Units, limits: Limits) -> Joint:
        groups = units.groups
        parts = tally.split(groups, tally.stratified_by)
        unseen = unseen_rows(self.unseen(tally, parts), tally, groups, parts, limits.confidence)
        spoken_for = self.spoken_for(tally, parts)
        are_apart = self.are_apart(tally, groups) if tally.is_graded else np.False_
        joint = Joint(tally, units, parts, spoken_for, limits, unseen, are_apart)
        return joint.checked(Checks.of(tally, units))


@dataclass(frozen=True)
class Method:
    """All that the statistics know of a job. `scale` is that of the verdicts."""

    design: Design
    limits: Limits
    strata: Strata
    scale: Scale
    stratified_by: tuple[str, ...] = ()
    driver: str | None = None
    calibration_days: int = 0
    baseline_days: int = 0
    halves_ties: bool = False
    # The stratum that holds the judge's versions.
    version: str | None = None
    own_strata: tuple[str, ...] = ()
    label_scale: Scale = BINARY
    # Whether verdicts had quotas, and `flagged_by` does not say whose.
    lacks_driver: bool = False
    # Labellers' errors lean two sides of a difference alike, so its parts do not allow for them.
    allows_for_noise: bool = True
    has_tags: bool = False
    is_clustered: bool = False

    @property
    def days_looked_back(self) -> int:
        """How many days before a period its figures rest on."""
        return max(self.calibration_days, self.baseline_days)

    @property
    def version_levels(self) -> list[str]:
        """The values of `stratum_by` whose rows are each of one version."""
        return self.strata.levels_with(self.version)

    @property
    def leader(self) -> str | None:
        """The driver, if it is a judge."""
        return None if self.driver == OWN_COLUMN else self.driver

    @property
    def is_graded(self) -> bool:
        """Whether the job has a `scale`."""
        return self.scale.is_listed or self.label_scale.is_listed

    @property
    def is_binary(self) -> bool:
        """Whether some verdicts are flags, and some labels failures."""
        return any(self.scale.flags) and any(self.label_scale.flags)

    @property
    def rates(self) -> dict[str, Rate]:
        """The rates of `metrics` that this job has."""
        labels, is_alike = self.label_scale, self.scale.is_like(self.label_scale)
        has = dict.fromkeys(RATES, self.is_binary) | {
            "flag_rate": any(self.scale.flags),
            "corrected_prevalence": any(labels.flags),
            "auc": not self.is_graded,
            "corrected_mean": bool(labels.values),
            "verdict_mean": bool(self.scale.values),
            "weighted_kappa": is_alike and bool(labels.values),
        }
        has |= dict.fromkeys(("accuracy", "kappa"), self.is_binary or is_alike)
        return {name: ALL_RATES[name] for name in has if has[name]}

    @property
    def outcome(self) -> str | None:
        """The figure by which traffic is better or worse. Classes without an order have none."""
        return next(
            (n for n in ("corrected_mean", "corrected_prevalence") if n in self.rates), None
        )

    @property
    def uncorrected(self) -> str:
        """What the verdicts alone say of the `outcome`."""
        return "verdict_mean" if self.scale.values else "flag_rate"

    @property
    def direction(self) -> int:
        """1 if a higher `outcome` is better, and else -1."""
        return 1 if self.label_scale.values and self.label_scale.higher_is_better else -1

    @property
    def judged_by(self) -> tuple[str, str]:
        """The two rates by which judges are compared."""
        if not self.is_graded:
            return "sensitivity", "specificity"
        return "weighted_kappa" if self.label_scale.values else "kappa", "accuracy"

    def scale_of(self, rate: str) -> Scale:
        """Returns the scale whose `lowest` and `span` stretch the rate to its own range."""
        return {"corrected_mean": self.label_scale, "verdict_mean": self.scale}.get(rate, BINARY)

    def once_each(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Returns the rows without the copies that `failure_tags` makes, one for each type."""
        return rows[rows["failure_type"] == ANY_TYPE] if self.has_tags else rows

    def tally_of(self, entries: pd.DataFrame, sums: Collection[str] = SUMS) -> Tally:
        return Tally.of(entries, self.strata, self.scale, sums, self.label_scale)

    def drawn(self, tally: Tally) -> Sampled:
        return Sampled.drawn(tally, self.stratified_by, self.driver, self.own_strata)

    def by_day(self, days: Tally) -> Sampled:
        """Ready to be added up to periods, and weighed."""
        days = days.with_ties_halved() if self.halves_ties else days
        drawn = self.drawn(days)
        own = self.design.by_day(drawn)
        if not drawn.is_open.any():
            return own
        filled = self.design.by_day(drawn.relabelled(drawn.is_open, NEGATIVE))
        return own.assign(**{IF_LABELLED + n: filled[n] for n in filled.sums if n not in drawn})

    def as_parts(self) -> Self:
        return replace(self, limits=self.limits.as_parts(), allows_for_noise=False)


def direct_rates(
    joint: Joint, of_s: Errors = NO_ERRORS, of_f: Errors = NO_ERRORS
) -> dict[str, Interval]:
    """Returns the rates as the labelled rows show them, which holds if no verdict was favoured."""
    s, f = joint.flagged_labels(joint.failure), joint.flagged_labels(1 - joint.failure)
    direct, part = joint.limits.direct, joint.limits.part
    return {
        "sensitivity": with_errors(direct(s), of_s),
        "false_positive_rate": with_errors(direct(f), of_f),
        "youden_j": difference(with_errors(part(s), of_s), with_errors(part(f), of_f)),
    }
