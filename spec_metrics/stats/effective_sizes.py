"""How many independent, unweighted rows a sample of clusters or of weighted rows is worth."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, logsumexp

from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.grouping import Codes, Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio

# A few failures cannot show how they cluster, so this many imagined clusters, whose rows all
# agree, are averaged in.
_IMAGINED_CLUSTERS = 3
# The labelled clusters that a group needs, and for the judge's rates those with each kind of row.
FEWEST_CLUSTERS = 30
FEWEST_OF_A_KIND = 20
_FLOAT_NOISE = 1e-9
# The correlations between two rows of a cluster that are held against there being none.
_CORRELATIONS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 0.95])


@dataclass(frozen=True)
class ByCluster:
    """A value for each cluster of each group."""

    values: Floats
    groups: Grouping

    def __add__(self, other: ByCluster) -> ByCluster:
        return ByCluster(self.values + other.values, self.groups)

    @property
    def total(self) -> Floats:
        return self.groups.sum(self.values)

    @property
    def count(self) -> Floats:
        """The clusters that have any."""
        return self.groups.sum(self.values > 0)

    def dot(self, other: ByCluster) -> Floats:
        return self.groups.sum(self.values * other.values)


@dataclass(frozen=True)
class Clusters:
    """Some `rows`, gathered by group and cluster. A cluster that lies in two groups is in each."""

    rows: Codes
    of_rows: Grouping
    groups: Grouping

    @classmethod
    def among(cls, is_wanted: Mask, codes: Codes, groups: Grouping) -> Self:
        rows = np.flatnonzero(is_wanted)
        of_rows = Grouping.by(groups.ids[rows], codes[rows])
        return cls(rows, of_rows, Grouping(groups.ids[rows][of_rows.members], groups.members))

    def totals(self, values: ArrayLike) -> ByCluster:
        """`values` has an entry for every row, wanted or not."""
        return ByCluster(self.of_rows.sum(np.asarray(values)[self.rows]), self.groups)


class Scatter(NamedTuple):
    """How a proportion's clusters, each x of n, scatter: the sums of (x - p n)^2 and of n^2.

    `n_telling` counts the clusters with any of the rarer kind of row.
    """

    errors: Floats
    sizes: Floats
    n_telling: Floats

    @classmethod
    def of(cls, part: ByCluster, rest: ByCluster) -> Self:
        errors, whole = errors_of(part, rest), part + rest
        return cls(errors.dot(errors), whole.dot(whole), np.minimum(part.count, rest.count))

    def design_effect(
        self, part: Floats, rest: Floats, n: Floats, least_bunching: ArrayLike = 1
    ) -> Floats:
        """Returns what to divide `n` by, the sample size that independent rows would have."""
        seen = at_least_one(ratio(n * self.errors, part * rest))
        worst = at_least_one(ratio(n * self.sizes, (part + rest) ** 2))
        return steadied(seen, np.maximum(worst, np.minimum(least_bunching, n)), self.n_telling)


def steadied(seen: Floats, worst: Floats, n_telling: Floats) -> Floats:
    """A design effect between the one that so many clusters show and the worst that could be."""
    weight = _IMAGINED_CLUSTERS / (n_telling + _IMAGINED_CLUSTERS)
    return at_least_one(seen + weight * (worst - seen))


def errors_of(part: ByCluster, rest: ByCluster) -> ByCluster:
    """How many more rows of `part` each cluster has than its size would lead one to expect."""
    whole = part + rest
    p = np.nan_to_num(ratio(part.total, whole.total))[part.groups.ids]
    errors = part.values - p * whole.values
    # Rounding errors alone could show any correlation.
    return ByCluster(errors * (np.abs(errors) > _FLOAT_NOISE * whole.values), part.groups)


def correlation(first: ByCluster, second: ByCluster, first_squared: Floats | None = None) -> Floats:
    """Returns the correlation of two errors. `first_squared` also covers any further clusters."""
    first_squared = first.dot(first) if first_squared is None else first_squared
    r = np.nan_to_num(ratio(first.dot(second), np.sqrt(first_squared * second.dot(second))))
    return np.where(np.abs(r) > _FLOAT_NOISE, np.clip(r, -1, 1), 0)


def evidence_of_clusters(n: Floats, x: Floats, count: Floats) -> tuple[float, float]:
    """Returns a log Bayes factor and the design effect, for `count` clusters of x failures in n.

    The factor is of beta-binomial rows against independent ones, which give a factor of k or
    more in at most about 1 of k samples, however rare the failures are.
    """
    p = count @ x / (count @ n)
    if not 0 < p < 1:
        return 0.0, 1.0
    a, b = np.outer([p, 1 - p], 1 / _CORRELATIONS - 1)[:, :, None]
    independent = x * np.log(p) + (n - x) * np.log1p(-p)
    log_ratios = (betaln(a + x, b + n - x) - betaln(a, b) - independent) @ count
    effect = count @ (x - p * n) ** 2 / (count @ n * p * (1 - p))
    return float(logsumexp(log_ratios) - np.log(len(log_ratios))), float(effect)


def at_least_one(effect: Floats) -> Floats:
    """Exactly 1 where it is undefined or nearly so, which leaves single rows' figures the same."""
    return np.where(effect > 1 + _FLOAT_NOISE, effect, 1.0)


# Proportions of weighted rows, as counts out of an effective sample size.


@dataclass(frozen=True)
class Weights:
    """The sum, and the sum of squares, of the weights of some labelled rows.

    `by_cluster` splits the sum, if the rows come in clusters. It is not scaled.
    """

    total: Floats
    squares: Floats
    by_cluster: ByCluster | None = None

    def __add__(self, other: Weights) -> Weights:
        by_cluster = self.by_cluster and other.by_cluster and self.by_cluster + other.by_cluster
        return Weights(self.total + other.total, self.squares + other.squares, by_cluster)

    def scaled(self, factor: Floats) -> Weights:
        return Weights(self.total * factor, self.squares * factor**2)

    def of(self, values: ArrayLike) -> Weights:
        """Adds up a table by verdict and label, with each weight times the value of its kind."""
        each = np.broadcast_to(values, self.total.shape[:2]).astype(float)

        def summed(table: Floats, factors: Floats = each) -> Floats:
            return np.einsum("vl,vlg->g", factors, table)

        own = self.by_cluster
        by_cluster = own and ByCluster(summed(own.values), own.groups)
        return Weights(summed(self.total), summed(self.squares, each**2), by_cluster)

    @property
    def clusters(self) -> ByCluster:
        assert self.by_cluster
        return self.by_cluster

    @property
    def bunching(self) -> Floats:
        """The design effect if each cluster's rows all agreed."""
        if self.by_cluster is None:
            return np.ones_like(self.total)
        return at_least_one(ratio(self.clusters.dot(self.clusters), self.squares))


def share(part: Weights, rest: Weights, least_bunching: ArrayLike = 1) -> Proportion:
    """`part` out of `part` and `rest`, on the smaller of Kish's and the linearised sample size.

    Equal weights give back the plain counts. Clusters divide both by their design effect.
    """
    whole = part + rest
    p = ratio(part.total, whole.total)
    kish = ratio(whole.total**2, whole.squares)
    linearised = ratio(part.total * rest.total, (1 - p) ** 2 * part.squares + p**2 * rest.squares)
    n = np.nan_to_num(np.fmin(kish, linearised))
    if part.by_cluster and rest.by_cluster:
        scatter = Scatter.of(part.by_cluster, rest.by_cluster)
        n = n / scatter.design_effect(part.total, rest.total, n, least_bunching)
    x = np.nan_to_num(p * n)
    return Proportion(_without_float_noise(x), _without_float_noise(n))


def _without_float_noise(count: Floats) -> Floats:
    whole = np.rint(count)
    return np.where(np.abs(count - whole) <= 1e-13 * whole, whole, count)
