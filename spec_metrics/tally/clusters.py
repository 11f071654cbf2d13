"""The independent units of each group, rows or clusters, and what its rows are worth by them.

A variance under clusters is a sum of squares over the clusters. The tally names the clusters that
have labels. Of the others it has only sums, in two forms:

- by *piece*, which is the rows that one cluster has in one cell. The pieces' squares are exact,
  but fall short where a cluster lies in several cells of a group;
- by *bucket*, which is a random group of whole clusters. Those give an estimate that always holds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from scipy.special import stdtrit

from spec_metrics.stats.corrections import Correlations
from spec_metrics.stats.effective_sizes import (
    FEWEST_CLUSTERS,
    FEWEST_OF_A_KIND,
    ByCluster,
    Clusters,
    Scatter,
    Weights,
    at_least_one,
    correlation,
    steadied,
)
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.tables.daily import BUCKETS, CLUSTER_KEY, NO_CLUSTER
from spec_metrics.tables.metrics import OF_CLUSTERING
from spec_metrics.tally.tally import Tally

# In a group of this many rows, chance alone makes the buckets this uneven once in ten million.
_MANY_ROWS, _TOO_UNEVEN = 1_000, 3
# The rows of one kind in a typical cluster, from which they count as lying in heaps.
_HEAPED = 2
# Weights add up with rounding errors, which must not decide a status.
_DIGITS = 9
# The place of the squared sizes among the three sums of squares.
_SIZES = 1
_Tally = TypeVar("_Tally", bound=Tally)


@dataclass(frozen=True)
class Units:
    """Every array that it gives has a value for each group. Without clusters, each effect is 1.

    Unless it `has_pieces`, the tally's sums over the pieces of clusters are of other flags.
    """

    tally: Tally
    groups: Grouping
    confidence: float = 0.95
    has_pieces: bool = True

    @property
    def are_rows(self) -> bool:
        return CLUSTER_KEY not in self.tally

    def as_rows(self) -> Self:
        return replace(self, tally=self.tally.without(CLUSTER_KEY))

    def of_other_flags(self, tally: Tally, are_own: bool) -> Self:
        """The same units, for a tally whose verdicts were merged into flags and passes."""
        return self if self.are_rows else replace(self, tally=tally, has_pieces=are_own)

    @cached_property
    def labelled(self) -> Clusters:
        """The clusters that have labels."""
        if self.are_rows:
            none = np.zeros(0, dtype=np.intp)
            return Clusters.among(none > 0, none, self.groups)
        is_named = self.tally[CLUSTER_KEY] != NO_CLUSTER
        return Clusters.among(is_named, self.tally.keys[CLUSTER_KEY], self.groups)

    def typical_size(self, counts: Floats) -> Floats:
        """The counted rows in the unit that one of them lies in, on average."""
        totals = self.labelled.totals(counts)
        return at_least_one(ratio(totals.dot(totals), totals.total))

    @cached_property
    def are_bunched(self) -> Mask:
        return self.typical_size(self.tally.labels) > 1

    def table(self, tally: Tally) -> Weights:
        """The weights by verdict, label and group, of any weighed tally with these entries."""
        weights = tally.weights_in(self.groups)
        if self.are_rows:
            return weights
        own = tally.where(self.labelled.rows)
        by_cluster = own.table(own["weight"], self.labelled.of_rows)
        return replace(weights, by_cluster=ByCluster(by_cluster, self.labelled.groups))

    def weights(self, entries: Mask) -> Weights:
        total, squares = (self.tally[name] * entries for name in ("weight", "weight_squared"))
        by_cluster = None if self.are_rows else self.labelled.totals(total)
        return Weights(self.groups.sum(total), self.groups.sum(squares), by_cluster)

    def variance(self, errors: Floats, squares: Floats, size_elsewhere: float = 0) -> Floats:
        """The variance of the sum of the entries' `errors`. Of single rows it is that of `squares`.

        The rows of clusters without labels are taken to be alike, `size_elsewhere` at a time.
        """
        own, independent = self.labelled.totals(errors), self.groups.sum(squares)
        elsewhere = independent - self.labelled.totals(squares).total
        return np.maximum(independent, own.dot(own) + size_elsewhere * elsewhere)

    def as_if_independent(self, tally: _Tally) -> _Tally:
        """Every sum divided by the labels that come together, as if each unit were one draw."""
        if self.are_rows:
            return tally
        kinds = (tally.is_judged, *tally.by_verdict, *(~own for own in tally.by_verdict))
        size = np.max([self.typical_size(tally.labels * own) for own in kinds], axis=0)
        return tally.assign(**{n: x / size[self.groups.ids] for n, x in tally.sums.items()})

    def worst_effects(self) -> Floats:
        """Returns by label and group the design effect if a unit's rows all had one score."""
        labels, scale = self.table(self.tally), self.tally.scale
        kinds = (scale.places_of(0), scale.places_of(1), scale.judged)
        verdicts = [np.isin(range(scale.none + 1), own) for own in kinds]
        classes = np.eye(len(self.tally.label_scale))
        return np.max([[labels.of(np.outer(v, c)).bunching for c in classes] for v in verdicts], 0)

    def columns(self, design_effect: Callable[[], Floats]) -> dict[str, np.ndarray]:
        """What `metrics` says of the clusters. `design_effect` is asked only if there are any."""
        names = [column.name for column in OF_CLUSTERING]
        if self.are_rows:
            return dict.fromkeys(names, self._ones * np.nan)
        of_flags = np.where(self.groups.sum(self.tally.rows) > 0, self.flag_effect, np.nan)
        figures = (self._labels.count.astype("int64"), design_effect(), of_flags)
        return dict(zip(names, figures, strict=True))

    @property
    def are_few(self) -> Mask:
        """Whether too few stand behind the prevalence."""
        return self.are_bunched & (self._labels.count < FEWEST_CLUSTERS)

    def are_few_among(self, *kinds: Mask) -> Mask:
        """Whether too few have the labels of one of these kinds of entry."""
        counts = [self.labelled.totals(self.tally["weight"] * own).count for own in kinds]
        return self.are_bunched & (np.min(counts, axis=0) < FEWEST_OF_A_KIND)

    def are_few_for_rates(self, labels: Weights) -> Mask:
        """Whether too few stand behind the judge's rates. `labels` is by verdict and label."""
        if not self.are_bunched.any():
            return self.are_bunched
        scale, classes = self.tally.scale, np.eye(len(self.tally.label_scale))
        # The kinds of row are the passes, the flags, and each class of label.
        verdicts = np.array([np.isin(range(scale.none + 1), scale.places_of(v)) for v in (0, 1)])
        kinds = [*verdicts[:, :, None], *(np.outer(verdicts.sum(axis=0), c) for c in classes)]
        counts = np.array([labels.of(kind).clusters.count for kind in kinds])
        # A kind that has no label at all is spoken of by another status.
        lacks_a_kind = ((counts > 0) & (counts < FEWEST_OF_A_KIND)).any(axis=0)
        for own in (labels.of(np.outer(v, label)) for v in verdicts for label in classes):
            # A few large clusters may hold most of a kind, however many others have one.
            n_holding = np.round(ratio(own.total**2, own.clusters.dot(own.clusters)), _DIGITS)
            is_heaped = np.round(own.bunching, _DIGITS) > _HEAPED
            lacks_a_kind |= is_heaped & (n_holding < FEWEST_OF_A_KIND)
        return self.are_few | (self.are_bunched & lacks_a_kind)

    @cached_property
    def flag_effect(self) -> Floats:
        """The flag rate's design effect."""
        if self.are_rows:
            return self._ones
        flagged, passed = (self.groups.sum(rows) for rows in self._rows)
        return self._scatter_of_flags[0].design_effect(flagged, passed, flagged + passed)

    @cached_property
    def flagged_bunching(self) -> Floats:
        """How many flagged labels a cluster should typically have, though these may not show it.

        That is the traffic's figure, as far as a label on one row brings labels on the others.
        """
        if self.are_rows:
            return self._ones
        labels, rows = self._labels, self._own[0] + self._own[1]
        pairs = labels.dot(labels) - labels.total
        together = np.nan_to_num(ratio(pairs, np.maximum(labels.dot(rows) - labels.total, pairs)))
        in_traffic = at_least_one(ratio(self._scatter_of_flags[1], self.groups.sum(self._rows[0])))
        return 1 + together * (in_traffic - 1)

    @cached_property
    def size(self) -> Floats:
        """The size of the unit that a row of the traffic lies in, on average."""
        if self.are_rows:
            return self._ones
        sizes = self._scatter_of_flags[0].sizes
        return at_least_one(ratio(sizes, self.groups.sum(self.tally.rows)))

    def effect_on(
        self, errors: Floats, of_rows: Floats, of_labels: Floats, bunching: Floats
    ) -> Floats:
        """The design effect of a mean, to whose error each entry adds its one of `errors`.

        Were rows independent, its variance would be each group's `of_labels` and its entries'
        `of_rows`. The rows of a cluster without labels are taken to be all alike.
        """
        own, independent = self.labelled.totals(errors), of_labels + self.groups.sum(of_rows)
        elsewhere = self.groups.sum(of_rows) - self.labelled.totals(of_rows).total
        seen = at_least_one(ratio(own.dot(own) + self.size * elsewhere, independent))
        squared = ByCluster(own.values**2, own.groups)
        n_telling = np.nan_to_num(ratio(squared.total**2, squared.dot(squared)))
        return steadied(seen, np.maximum(seen, bunching), n_telling)

    def correlations(self, a: ByCluster, b: ByCluster) -> Correlations:
        """Between the flag rate's error and those of two rates, given each cluster's part."""
        flagged, passed = self._own
        q = self._flag_rate[flagged.groups.ids]
        errors = ByCluster((1 - q) * flagged.values - q * passed.values, flagged.groups)
        qa, qb = (correlation(errors, other, self._scatter_of_flags[0].errors) for other in (a, b))
        return Correlations(qa, qb, correlation(a, b))

    @cached_property
    def _labels(self) -> ByCluster:
        return self.labelled.totals(self.tally.labels)

    @property
    def _ones(self) -> Floats:
        return np.ones(len(self.groups.members))

    @cached_property
    def _rows(self) -> tuple[Floats, Floats]:
        """Each entry's flagged and passed traffic."""
        return self.tally.rows * self.tally.is_flagged, self.tally.rows * ~self.tally.is_flagged

    @cached_property
    def _own(self) -> tuple[ByCluster, ByCluster]:
        """The flagged and the passed traffic of each labelled cluster."""
        return self.labelled.totals(self._rows[0]), self.labelled.totals(self._rows[1])

    @cached_property
    def _flag_rate(self) -> Floats:
        return np.nan_to_num(ratio(*map(self.groups.sum, (self._rows[0], self.tally.rows))))

    @cached_property
    def _scatter_of_flags(self) -> tuple[Scatter, Floats]:
        """The flag rate's scatter, and the sum of the squares of the clusters' flagged rows."""
        flagged, passed = self._own
        if_known = (*Scatter.of(flagged, passed), flagged.dot(flagged))
        is_all_known = (flagged + passed).total == self.groups.sum(self.tally.rows)
        errors, sizes, n_telling, of_flags = np.where(is_all_known, if_known, self._from_sums())
        return Scatter(errors, sizes, n_telling), of_flags

    def _from_sums(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Returns those four figures for groups of which some clusters are known only in sums."""
        add_up, tally = self.groups.sum, self.tally
        of_pieces = self._squares_of_pieces(np.array(True))
        of_buckets = np.maximum(of_pieces, self._squares_of_buckets())
        is_uneven = of_buckets[_SIZES] > _TOO_UNEVEN * of_pieces[_SIZES]
        cross_cells = self._cross_cells | (is_uneven & (add_up(tally.rows) > _MANY_ROWS))
        errors, sizes, flags = np.where(cross_cells, of_buckets, of_pieces)

        n_pieces = np.minimum(add_up(tally["n_pieces_flagged"]), add_up(tally["n_pieces_passed"]))
        n_telling = n_pieces / at_least_one(ratio(sizes, of_pieces[_SIZES]))
        if not self.has_pieces:  # Then each cluster's rows are taken to be all alike.
            q = self._flag_rate
            errors, flags = sizes * (q * (1 - q)), sizes * q
        return errors, sizes, n_telling, flags

    def _squares_of_pieces(self, entries: Mask) -> Floats:
        """Returns the `_squares` as they are if no cluster lies in two cells."""
        names = ("flagged_squared", "flagged_by_passed", "passed_squared")
        return self._squares(*(self.groups.sum(self.tally[name] * entries) for name in names))

    def _squares_of_buckets(self) -> Floats:
        """Estimates the `_squares` from the buckets, which are random groups of whole clusters."""
        numbers = self.tally["bucket"].astype(np.int64)
        buckets = Clusters.among(numbers >= 0, numbers % BUCKETS, self.groups)
        flagged, passed = map(buckets.totals, self._rows)
        pairs = ((flagged, flagged), (flagged, passed), (passed, passed))
        spread = (BUCKETS * x.dot(y) - x.total * y.total for x, y in pairs)
        student = (stdtrit(BUCKETS - 1, 0.5 + self.confidence / 2) / z_score(self.confidence)) ** 2
        loose = self._squares_of_pieces(numbers < 0)
        return self._squares(*spread) * student / (BUCKETS - 1) + loose

    def _squares(self, flagged: Floats, both: Floats, passed: Floats) -> Floats:
        """Returns the sums of squared errors, sizes and flags, from those of flags and passes."""
        q = self._flag_rate
        errors = (1 - q) ** 2 * flagged - 2 * q * (1 - q) * both + q**2 * passed
        return np.array([np.maximum(errors, 0), flagged + 2 * both + passed, flagged])

    @property
    def _cross_cells(self) -> Mask:
        """Whether a cluster lies in several cells, as it does if two buckets are named after it."""
        tally = self.tally
        is_bucket = (tally["n_buckets"] > 0) & (tally["bucket"] >= 0)
        lowest = Clusters.among(is_bucket, tally.keys["bucket"], self.groups)
        return lowest.groups.any(lowest.totals(tally["n_buckets"]).values > 1)
