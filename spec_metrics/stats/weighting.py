"""Proportions of weighted rows, as counts out of an effective sample size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.clustering import ByCluster, Scatter, errors_of
from spec_metrics.stats.interval import Floats, ratio


@dataclass(frozen=True)
class Weights:
    """The sum, and the sum of squares, of the weights of some labelled rows.

    `by_cluster` splits the sum, if the rows come in clusters. It is added last, and not scaled.
    """

    total: Floats
    squares: Floats
    by_cluster: ByCluster | None = None

    @classmethod
    def of_plain(cls, count: Floats) -> Weights:
        return cls(count, count)

    def __add__(self, other: Weights) -> Weights:
        by_cluster = self.by_cluster and other.by_cluster and self.by_cluster + other.by_cluster
        return Weights(self.total + other.total, self.squares + other.squares, by_cluster)

    def scaled(self, factor: Floats) -> Weights:
        return Weights(self.total * factor, self.squares * factor**2)


@dataclass(frozen=True)
class Confusion:
    """Labelled rows, by label and verdict."""

    tp: Weights
    fn: Weights
    fp: Weights
    tn: Weights

    @property
    def flagged(self) -> Weights:
        return self.tp + self.fp

    @property
    def passed(self) -> Weights:
        return self.fn + self.tn

    @property
    def positives(self) -> Weights:
        return self.tp + self.fn

    @property
    def negatives(self) -> Weights:
        return self.fp + self.tn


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


def errors_by_cluster(part: Weights, rest: Weights) -> ByCluster:
    assert part.by_cluster
    assert rest.by_cluster
    return errors_of(part.by_cluster, rest.by_cluster)


def _without_float_noise(count: Floats) -> Floats:
    whole = np.rint(count)
    return np.where(np.abs(count - whole) <= 1e-13 * whole, whole, count)
