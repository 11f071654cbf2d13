"""Proportions of weighted rows, as counts out of an effective sample size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.clustering import ByCluster, Scatter, at_least_one
from spec_metrics.stats.interval import Floats, ratio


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
        """From a table by verdict and label: all its rows, each weight times its kind's value."""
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
