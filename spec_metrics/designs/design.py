"""What every design answers, and the method of which it is a part."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spec_metrics.designs.mismatch import Mismatch
from spec_metrics.designs.sampled import IF_LABELLED, Quotas, Sampled
from spec_metrics.designs.unseen import Unseen, unseen_rows
from spec_metrics.rates import Rate
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, Texts, difference
from spec_metrics.stats.mixing import NO_ERRORS, Errors, with_errors
from spec_metrics.stats.sample_size import Plan
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.clusters import Clustering
from spec_metrics.tally.joint import Joint, Limits
from spec_metrics.tally.scale import NEGATIVE, Scale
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
        """Judged entries that had one chance of a label, within a day and sampling stratum."""
        return [np.ones(len(tally), dtype=bool)]

    def sampling_cells(self, tally: Sampled, groups: Grouping) -> Quotas:
        """Rows without a verdict stand apart if none has a label: they may have had no chance."""
        has_labels = groups.sum_beside(tally.all_labels * ~tally.has_verdict) > 0
        cells = groups.split(~tally.has_verdict & ~has_labels)
        return Quotas(cells, tally["n_rows"], tally.all_labels)

    def spoken_for(self, tally: Sampled, parts: Grouping) -> Mask:
        """By verdict and part, whether the part's weighed labels speak for its traffic.

        Rows without a verdict need labels of their own.
        """
        has_labels: Mask = tally.table(tally["weight"], parts).sum(axis=1) > 0
        has_labels[:-1] = has_labels[:-1].any(axis=0)
        return has_labels

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        """The ways in which heavy labels of some kind may be missing by chance."""
        return []

    def joint(
        self, tally: Sampled, groups: Grouping, limits: Limits, clustering: Clustering | None = None
    ) -> Joint:
        parts = tally.split(groups, tally.stratified_by)
        unseen = unseen_rows(self.unseen(tally, parts), tally, groups, parts, limits.confidence)
        spoken_for = self.spoken_for(tally, parts)
        return Joint(tally, groups, parts, spoken_for, limits, clustering, unseen)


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
    halves_ties: bool = False
    # The stratum that holds the judge's versions.
    version: str | None = None
    own_strata: tuple[str, ...] = ()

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
