"""What every design answers, and the method of which it is a part."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spec_metrics.designs.mismatch import Mismatch
from spec_metrics.designs.sampled import Quotas, Sampled
from spec_metrics.rates import Rate
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, Texts, difference
from spec_metrics.stats.mixing import NO_ERRORS, Errors, with_errors
from spec_metrics.stats.sample_size import Plan
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.clusters import Clustering
from spec_metrics.tally.joint import Joint, Limits
from spec_metrics.tally.scale import Scale
from spec_metrics.tally.tally import Tally


@dataclass(frozen=True)
class Fit:
    """`rates` has those that the design fits itself. `by_formula` gives any other."""

    rates: dict[str, Interval]
    by_formula: Callable[[Rate], Interval]
    unclipped: Floats
    method: Texts
    unaudited_share: Floats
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
        """With the sums that `weigh` needs to know of single days, once they are added up."""
        return days

    @abstractmethod
    def weigh(self, periods: Sampled) -> Sampled:
        """With each entry's `weight`, the rows that its labels stand for, and `weight_squared`."""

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
        """The kinds of entry that had one chance of a label, within a day and sampling stratum."""
        return [np.ones(len(tally), dtype=bool)]

    def sampling_cells(self, tally: Sampled, groups: Grouping) -> Quotas:
        return Quotas(groups.split(*self.quotas(tally)[1:]), tally.rows, tally.labels)

    def spoken_for(self, tally: Sampled, parts: Grouping) -> Mask:
        """By verdict and part, whether the part's weighed labels speak for its traffic."""
        has_labels = tally.table(tally["weight"], parts).any(axis=(0, 1))
        return np.tile(has_labels, (len(tally.scale), 1))

    def joint(
        self, tally: Sampled, groups: Grouping, limits: Limits, clustering: Clustering | None = None
    ) -> Joint:
        parts = tally.split(groups, tally.stratified_by)
        return Joint(tally, groups, parts, self.spoken_for(tally, parts), limits, clustering)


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

    def by_day(self, days: Tally) -> Sampled:
        """Ready to be added up to periods, and weighed."""
        return self.design.by_day(Sampled.drawn(days, self.stratified_by, self.driver))

    def as_parts(self) -> Self:
        return replace(self, limits=self.limits.as_parts())


def direct_rates(
    joint: Joint, of_s: Errors = NO_ERRORS, of_f: Errors = NO_ERRORS
) -> dict[str, Interval]:
    """As the labelled rows show them, which holds if no verdict was favoured."""
    s, f = joint.flagged_labels(joint.failure), joint.flagged_labels(1 - joint.failure)
    direct, part = joint.limits.direct, joint.limits.part
    return {
        "sensitivity": with_errors(direct(s), of_s),
        "false_positive_rate": with_errors(direct(f), of_f),
        "youden_j": difference(with_errors(part(s), of_s), with_errors(part(f), of_f)),
    }
