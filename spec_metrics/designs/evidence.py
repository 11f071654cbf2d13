"""What is known about each group, ready for estimation. Every array has one entry a group."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.clustering import ByCluster, Clusters, correlation
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.stats.verification import Correlations
from spec_metrics.stats.weighting import Confusion, Weights, errors_by_cluster, share

# Labels of a stratum without traffic still give its own rates, and count for nothing beside others.
NO_ROWS = 1e-12


@dataclass(frozen=True)
class Traffic:
    """Rows with a verdict."""

    flagged: Floats
    passed: Floats

    @property
    def total(self) -> Floats:
        return self.flagged + self.passed

    @property
    def flag_rate(self) -> Proportion:
        return Proportion(self.flagged, self.total)

    def only(self, flagged: Mask, passed: Mask) -> Traffic:
        return Traffic(np.where(flagged, self.flagged, 0), np.where(passed, self.passed, 0))

    def summed(self, add_up: Callable[[Floats], Floats]) -> Traffic:
        return Traffic(add_up(self.flagged), add_up(self.passed))


@dataclass(frozen=True)
class Audit(Confusion):
    """Labelled rows with a verdict."""

    @property
    def total(self) -> Floats:
        return (self.flagged + self.passed).total

    @property
    def flag_rates(self) -> tuple[Proportion, Proportion]:
        """Among the failures, and among the others."""
        return share(self.tp, self.fn), share(self.fp, self.tn)

    def scaled(self, factor: Floats) -> Audit:
        return self._each(lambda weights: weights.scaled(factor))

    def of_one_type(self, own: Audit) -> Audit:
        """The failures of `own`, against all the other rows of this audit."""
        return Audit(
            own.tp, own.fn, self.fp + _less(self.tp, own.tp), self.tn + _less(self.fn, own.fn)
        )

    def summed(self, add_up: Callable[[Floats], Floats]) -> Audit:
        return self._each(lambda weights: Weights(add_up(weights.total), add_up(weights.squares)))

    def clustered(self, rows: Audit, clusters: Clusters) -> Audit:
        """Of groups: with each cluster's part, from the `rows` that were summed to them."""
        pairs = ((getattr(self, f.name), getattr(rows, f.name)) for f in fields(self))
        return Audit(*(replace(own, by_cluster=clusters.totals(of.total)) for own, of in pairs))

    def _each(self, change: Callable[[Weights], Weights]) -> Audit:
        return Audit(*(change(getattr(self, field.name)) for field in fields(self)))


def _less(whole: Weights, part: Weights) -> Weights:
    # Sums taken in another order may differ in their last digit.
    has_rest = whole.total - part.total > 1e-12 * whole.total
    squares = np.maximum(whole.squares - part.squares, 0)
    return Weights((whole.total - part.total) * has_rest, squares * has_rest)


@dataclass(frozen=True)
class Parts:
    """The audited traffic and the labels of each sampling stratum of each group."""

    traffic: Traffic
    audit: Audit
    groups: Grouping


@dataclass(frozen=True)
class Clustering:
    """What the traffic's clusters add to the labels' own."""

    # The flag rate's design effect, each labelled cluster's part in its error, and the sum of the
    # squares of all clusters' parts.
    flag_effect: Floats
    flag_errors: ByCluster
    flag_errors_squared: Floats
    # How many flagged labels a cluster should typically have, though these few may not show it.
    flagged_bunching: Floats
    # Where too few clusters stand behind the prevalence, and behind the judge's rates.
    are_few: Mask
    are_few_for_rates: Mask

    def correlations(self, audit: Audit) -> Correlations:
        a, b = errors_by_cluster(audit.tp, audit.fp), errors_by_cluster(audit.fn, audit.tn)
        qa, qb = (correlation(self.flag_errors, e, self.flag_errors_squared) for e in (a, b))
        return Correlations(qa, qb, correlation(a, b))


@dataclass(frozen=True)
class Evidence:
    traffic: Traffic
    # The traffic of the strata that have any label, and of the sampling cells that have enough.
    sampled: Traffic
    audited: Traffic
    # All labelled rows, and those of the sampling cells in `audited`.
    audit: Audit
    sufficient_audit: Audit
    spans_cells: Mask
    parts: Parts
    # By confusion cell, the most rows that may be of a kind that the labels happened to miss.
    unseen: dict[str, Floats] | None = None
    clustering: Clustering | None = None

    def flag_rate(self, traffic: Traffic) -> Proportion:
        """Of the groups' traffic or a part of it, out of as many rows as it is worth."""
        counts = traffic.flag_rate
        return counts.deflated(self.clustering.flag_effect) if self.clustering else counts
