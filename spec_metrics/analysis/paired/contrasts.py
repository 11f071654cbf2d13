"""Paired differences for every group, from weighted counts of items by verdicts and label."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.stats.binomial import binomial_interval
from spec_metrics.stats.clustering import FEWEST_OF_A_KIND, Clusters
from spec_metrics.stats.grouping import Grouping, codes_of
from spec_metrics.stats.interval import Floats, Interval, Mask, difference, ratio
from spec_metrics.stats.paired import bonett_price, mcnemar_midp, plus, times, within_class
from spec_metrics.stats.weighting import Weights, share
from spec_metrics.tables.cluster_counts import CLUSTER_KEY


class Contrast(NamedTuple):
    """How often each model flags the items of one true class."""

    first: Floats
    second: Floats
    difference: Interval
    p_value: Floats

    def complement(self) -> "Contrast":
        gap = self.difference
        opposite = Interval(0 - gap.value, 0 - gap.high, 0 - gap.low)
        return Contrast(1 - self.first, 1 - self.second, opposite, self.p_value)


@dataclass(frozen=True)
class PairedGroups:
    """`pairs` has `n_items`, the sums `weight` and `squares`, and the masks that are read below."""

    pairs: pd.DataFrame
    groups: Grouping
    settings: Settings

    def __getitem__(self, mask: str) -> Mask:
        return self.pairs[mask].to_numpy(dtype=bool)

    def count(self, mask: Mask) -> Floats:
        return self.groups.sum(self.pairs["n_items"] * mask)

    def contrast(self, in_class: Mask) -> Contrast:
        only_first, only_second = self["first"] & ~self["second"], self["second"] & ~self["first"]
        # Of rows that were picked by their class, only the rates within each class are known.
        base = self["is_labelled"] if self.settings.audit_design.samples_traffic else in_class
        size = self._share(in_class, base)
        net = difference(*(self._share(in_class, base, only) for only in (only_first, only_second)))
        gap = self._allowing_unaudited(within_class(net, size), size, only_first, only_second)

        x, y, n = (self.count(in_class & mask) for mask in (only_first, only_second, in_class))
        is_plain = self._has_equal_weights(base) & ~self._is_bunched
        first, second = (
            np.clip(ratio(self._share(in_class & self[name], base).value, size.value), 0, 1)
            for name in ("first", "second")
        )
        return Contrast(
            first,
            second,
            gap.unless(is_plain, bonett_price(x, y, n, self.settings.confidence)),
            np.where(is_plain & (n > 0), mcnemar_midp(x, y), np.nan),
        )

    @cached_property
    def is_partly_audited(self) -> Mask:
        return self.count(~self["is_audited"]) > 0

    @property
    def has_few_clusters(self) -> Mask:
        classes = (self._weights(self[name]).by_cluster for name in ("is_positive", "is_negative"))
        is_few = [labels.count < FEWEST_OF_A_KIND for labels in classes if labels]
        return self._is_bunched & np.any(is_few, axis=0)

    @cached_property
    def _clusters(self) -> Clusters | None:
        if not self.settings.cluster:
            return None
        return Clusters.among(self["is_labelled"], codes_of(self.pairs[CLUSTER_KEY]), self.groups)

    @cached_property
    def _is_bunched(self) -> Mask:
        if self._clusters is None:
            return np.zeros(len(self.groups.members), dtype=bool)
        n = self.pairs["n_items"].to_numpy(float)
        return self._clusters.bunching(n, n) > 1

    @cached_property
    def _parts(self) -> list[tuple[Mask, Floats]]:
        """The items that were sampled at their own rate, and their share of the traffic."""
        drawn = self["drawn_flagged"] & self.settings.audit_design.has_quota_by_verdict
        sizes = [
            # A part with no label at all stays in the mix, where it leaves the result undefined.
            np.where(
                self.count(part & self["is_labelled"]) > 0,
                self.count(part & self["is_audited"]),
                self.count(part),
            )
            for part in (drawn, ~drawn)
        ]
        return [(drawn, ratio(sizes[0], sum(sizes))), (~drawn, ratio(sizes[1], sum(sizes)))]

    def _weights(self, mask: Mask) -> Weights:
        weights, squares = (self.pairs[name] * mask for name in ("weight", "squares"))
        by_cluster = self._clusters.totals(weights) if self._clusters else None
        return Weights(self.groups.sum(weights), self.groups.sum(squares), by_cluster)

    def _share(self, in_class: Mask, base: Mask, verdicts: Mask | None = None) -> Interval:
        """The share of the traffic that is in the class and has these verdicts."""
        wanted = in_class if verdicts is None else in_class & verdicts
        shares = []
        for part, size in self._parts:
            rate = share(self._weights(part & wanted), self._weights(part & base & ~wanted))
            limits = binomial_interval(rate, "midp", self.settings.confidence)
            if verdicts is not None and self.settings.audit_design.has_quota_by_verdict:
                # No item that the driving model passed is flagged by it alone, and so on.
                size = np.where(self.count(part & verdicts) > 0, size, 0)
            shares.append(times(limits, size))
        return plus(*shares)

    def _has_equal_weights(self, base: Mask) -> Mask:
        weights, n = self._weights(base), self.count(base)
        is_equal = np.isclose(weights.total**2, n * weights.squares, rtol=1e-9, atol=0)
        return is_equal & (n > 0) & ~self.is_partly_audited

    def _allowing_unaudited(self, gap: Interval, size: Interval, up: Mask, down: Mask) -> Interval:
        """Each disagreement that no label speaks for may be in the class."""
        audited = self["is_audited"]
        n_in_class = size.value * self.count(audited)
        if not self.settings.audit_design.samples_traffic:
            # The class's size is unknown here, so such a group only gets its status.
            return gap
        n_up, n_down = self.count(up & ~audited), self.count(down & ~audited)
        # Unaudited items of the class on which the models agree can only dilute the difference.
        n_agreed = self.count(~up & ~down & ~audited)

        def farthest(limit: Floats, n_pulling: Floats) -> Floats:
            pulled = limit * n_in_class + n_pulling
            return ratio(pulled, n_in_class + n_pulling + np.where(pulled < 0, n_agreed, 0))

        low, high = -farthest(-gap.low, n_down), farthest(gap.high, n_up)
        return Interval.around(gap.value, low, high, floor=-1)
