"""What the clusters of each group do to its evidence. The cells are those of `cluster_counts`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from spec_metrics.analysis.cells.cluster_cells import bucket_of
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.designs.evidence import Audit, Clustering, Evidence, Traffic
from spec_metrics.stats.clustering import (
    FEWEST_CLUSTERS,
    FEWEST_OF_A_KIND,
    ByCluster,
    Clusters,
    Scatter,
    at_least_one,
)
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.tables.cluster_counts import BUCKETS, CLUSTER_KEY

# In a group of this many rows, chance alone makes the buckets this uneven once in ten million.
_MANY_ROWS, _TOO_UNEVEN = 1_000, 3
# The rows of one kind in a typical cluster, from which they count as lying in heaps.
_HEAPED = 2


@dataclass(frozen=True)
class ClusteredGroups:
    cells: SampledCells
    groups: Grouping

    @cached_property
    def labelled(self) -> Clusters:
        return self.cells.labelled_clusters(self.groups)

    @property
    def n_labelled(self) -> Floats:
        return self.labelled.totals(self.cells.audit.total).count

    @cached_property
    def flag_effect(self) -> Floats:
        traffic = self._traffic
        return self._flags[0].design_effect(traffic.flagged, traffic.passed, traffic.total)

    def added_to(self, evidence: Evidence, audit: Audit, is_enough: Mask) -> Evidence:
        """`audit` has each cell's weighted labels, and `is_enough` says if they are sufficient."""
        labelled, sufficient = self.labelled, audit.scaled(is_enough.astype(float))
        kinds = (audit.positives, audit.negatives, audit.flagged, audit.passed)
        counts = np.array([labelled.totals(kind.total).count for kind in kinds])
        labels = self.cells.audit.total
        are_bunched = labelled.bunching(labels, labels) > 1
        are_few = are_bunched & (self.n_labelled < FEWEST_CLUSTERS)
        # A kind that has no label at all is spoken of by another status.
        lacks_a_kind = ((counts > 0) & (counts < FEWEST_OF_A_KIND)).any(axis=0)
        for kind in (audit.tp, audit.fn, audit.fp, audit.tn):
            # A few large clusters may hold most of a kind, however many others have one.
            rows = labelled.totals(kind.total)
            is_heaped = labelled.bunching(kind.total, kind.squares) > _HEAPED
            lacks_a_kind |= is_heaped & (rows.total**2 < FEWEST_OF_A_KIND * rows.dot(rows))
        return replace(
            evidence,
            audit=evidence.audit.clustered(audit, labelled),
            sufficient_audit=evidence.sufficient_audit.clustered(sufficient, labelled),
            clustering=Clustering(
                flag_effect=self.flag_effect,
                flag_errors=self._own_errors,
                flag_errors_squared=self._flags[0].errors,
                flagged_bunching=self._flagged_bunching,
                are_few=are_few,
                are_few_for_rates=are_few | (are_bunched & lacks_a_kind),
            ),
        )

    @cached_property
    def _traffic(self) -> Traffic:
        return self.cells.traffic.summed(self.groups.sum)

    @cached_property
    def _own(self) -> tuple[ByCluster, ByCluster]:
        """The flagged and the passed traffic of each labelled cluster."""
        flagged, passed = (self.cells[name] for name in ("own_flagged", "own_passed"))
        return self.labelled.totals(flagged), self.labelled.totals(passed)

    @property
    def _own_errors(self) -> ByCluster:
        flagged, passed = self._own
        q = np.nan_to_num(self._traffic.flag_rate.value)[flagged.groups.ids]
        return ByCluster((1 - q) * flagged.values - q * passed.values, flagged.groups)

    @property
    def _flagged_bunching(self) -> Floats:
        """The traffic's, as far as a label on one row of a cluster brings labels on the others."""
        labels = self.labelled.totals(self.cells.audit.total)
        rows = self._own[0] + self._own[1]
        pairs = labels.dot(labels) - labels.total
        together = np.nan_to_num(ratio(pairs, np.maximum(labels.dot(rows) - labels.total, pairs)))
        return 1 + together * (at_least_one(ratio(self._flags[1], self._traffic.flagged)) - 1)

    @cached_property
    def _flags(self) -> tuple[Scatter, Floats]:
        """The flag rate's scatter, and the sum of the squares of the clusters' flagged rows."""
        add_up, cells = self.groups.sum, self.cells
        within = self._squares_of_pieces(add_up)
        n_telling = np.minimum(add_up(cells["n_pieces_flagged"]), add_up(cells["n_pieces_passed"]))
        across = np.maximum(within, self._squares_of_buckets())
        is_uneven = (self._traffic.total > _MANY_ROWS) & (across[1] > _TOO_UNEVEN * within[1])
        squares = np.where(self._cross_cells | is_uneven, across, within)
        n_telling = n_telling / at_least_one(ratio(squares[1], within[1]))

        flagged, passed = self._own
        is_all_known = (flagged + passed).total == self._traffic.total
        known = (*Scatter.of(flagged, passed), flagged.dot(flagged))
        errors, sizes, n_telling, of_flags = np.where(
            is_all_known, known, (squares[0], squares[1], n_telling, squares[2])
        )
        return Scatter(errors, sizes, n_telling), of_flags

    def _squares_of_pieces(self, add_up: Callable[[Floats], Floats]) -> Floats:
        """The sums of squared errors, sizes and flags, if no cluster lies in two cells."""
        names = ("flagged_squared", "flagged_by_passed", "passed_squared")
        return self._squares(*(add_up(self.cells[name]) for name in names))

    def _squares_of_buckets(self) -> Floats:
        """The same in any case, but only estimated: the buckets are random groups of clusters."""
        cells, groups = self.cells, self.groups
        bucket = bucket_of(cells.frame[CLUSTER_KEY].to_numpy())
        buckets = Clusters.among((bucket < BUCKETS) & (cells["n_buckets"] > 0), bucket, groups)
        flagged, passed = (buckets.totals(cells[name]) for name in ("n_flagged", "n_passed"))
        pairs = ((flagged, flagged), (flagged, passed), (passed, passed))
        spread = (BUCKETS * x.dot(y) - x.total * y.total for x, y in pairs)
        level = cells.settings.confidence
        student = (stdtrit(BUCKETS - 1, 0.5 + level / 2) / z_score(level)) ** 2
        loose = self._squares_of_pieces(lambda values: groups.sum(values * (bucket == BUCKETS)))
        return self._squares(*spread) * student / (BUCKETS - 1) + loose

    def _squares(self, flagged: Floats, both: Floats, passed: Floats) -> Floats:
        q = np.nan_to_num(self._traffic.flag_rate.value)
        errors = (1 - q) ** 2 * flagged - 2 * q * (1 - q) * both + q**2 * passed
        return np.array([np.maximum(errors, 0), flagged + 2 * both + passed, flagged])

    @property
    def _cross_cells(self) -> Mask:
        """The cluster that is lowest in a group's bucket is so in every cell that it lies in."""
        cells = self.cells
        is_bucket = (cells["n_buckets"] > 0) & (cells[CLUSTER_KEY] >= 0)
        n_cells = Clusters.among(is_bucket, cells.cluster_codes, self.groups).totals(
            cells["n_buckets"]
        )
        return n_cells.groups.any(n_cells.values > 1)
