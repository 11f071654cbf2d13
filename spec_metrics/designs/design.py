"""What every design answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from spec_metrics.designs.estimator import Estimator, Fit
from spec_metrics.designs.evidence import Audit, Evidence, Parts, Traffic
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.stats.sample_size import Plan


class Design(ABC):
    name: str
    # For users: how the rows were picked, and what the figures then rest on.
    meaning: str
    assumption: str
    # For each confusion cell, the rows that were labelled at one rate with it: `judged`,
    # `flagged` or `passed`. Quotas give each label its weight, and can be tested for a mismatch.
    quotas: ClassVar[Mapping[str, str]] = {}
    # Whether the labelled rows were drawn from the traffic, so that they show its prevalence.
    samples_traffic = True
    # Whether a row's chance of a label may depend on its verdict.
    favours_a_verdict = False
    has_given_weights = False
    # None if `plan` has no row for the design.
    plan: Plan | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.meaning}"

    @property
    def ignores_verdict(self) -> bool:
        """Whether the labelled rows should be flagged as often as the traffic."""
        return self.samples_traffic and not self.favours_a_verdict

    @property
    def has_quota_by_verdict(self) -> bool:
        return len(set(self.quotas.values())) > 1

    @abstractmethod
    def fit(self, estimator: Estimator) -> Fit:
        """The rates of each group."""

    def has_enough(self, has_failures: Mask, has_others: Mask) -> Mask:
        """Whether a sampling stratum's labels can speak for its traffic."""
        return has_failures | has_others

    def spoken_for(self, traffic: Traffic, audit: Audit, follows: Mask | None) -> Traffic:
        """The rows of each sampling stratum that its labels speak for."""
        is_enough = self.has_enough(audit.positives.total > 0, audit.negatives.total > 0)
        return traffic.only(is_enough, is_enough)

    def label_weights(
        self, traffic: Traffic, audit: Audit, strata: Grouping, totals: Grouping
    ) -> dict[str, Floats]:
        """By confusion cell, what a label weighs. Only asked without quotas or given weights."""
        raise NotImplementedError(f"{self.name} needs quotas, given weights or `label_weights`.")

    def evidence(
        self, traffic: Traffic, audit: Audit, groups: Grouping, follows: Mask | None = None
    ) -> Evidence:
        """Groups from their parts, each part being the group's rows in one sampling stratum.

        The labels of a part that `follows` were drawn on another model's flags.
        """
        sampled = audit.total > 0
        is_enough = self.has_enough(audit.positives.total > 0, audit.negatives.total > 0)
        audited = self.spoken_for(traffic, audit, follows)
        add_up, sufficient_audit = groups.sum, audit.scaled(is_enough.astype(float))
        return Evidence(
            traffic=traffic.summed(add_up),
            sampled=traffic.only(sampled, sampled).summed(add_up),
            audited=audited.summed(add_up),
            audit=audit.summed(add_up),
            sufficient_audit=sufficient_audit.summed(add_up),
            spans_cells=add_up(is_enough.astype(float)) > 1,
            parts=Parts(audited, sufficient_audit, groups),
        )
