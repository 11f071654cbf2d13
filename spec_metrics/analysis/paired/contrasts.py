"""Paired differences for every group, from weighted counts of items by verdicts and label."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.stats.binomial import binomial_interval
from spec_metrics.stats.clustering import FEWEST_OF_A_KIND, Clusters
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, difference, ratio
from spec_metrics.stats.paired import bonett_price, mcnemar_midp, plus, times, within_class
from spec_metrics.stats.weighting import Weights, share
from spec_metrics.tally.clusters import labelled_clusters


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

    def covering(self, other: "Contrast", groups: Mask) -> "Contrast":
        own, theirs = self.difference, other.difference
        low, high = np.fmin(own.low, theirs.low), np.fmax(own.high, theirs.high)
        wider = own.unless(groups, Interval(own.value, low, high))
        return self._replace(difference=wider, p_value=np.where(groups, np.nan, self.p_value))


@dataclass(frozen=True)
class PairedGroups:
    """Of a weighed tally of paired items. Its key `is_audited` says if labels speak for them."""

    items: Sampled
    groups: Grouping
    method: Method

    def count(self, mask: Mask) -> Floats:
        return self.groups.sum(self.items["n_items"] * mask)

    def rows(self, mask: Mask) -> Floats:
        """The traffic that the labels were drawn from."""
        return self.groups.sum(self.items["n_rows"] * mask)

    def contrast(self, in_class: Mask) -> Contrast:
        only_first, only_second = (
            self.items["first"] & ~self.items["second"],
            self.items["second"] & ~self.items["first"],
        )
        # Of rows that were picked by their class, only the rates within each class are known.
        base = self.items.is_audit if self.method.design.samples_traffic else in_class
        size = self._share(in_class, base)
        net = difference(
            self._share(in_class & only_first, base, self.items["may_be_first"]),
            self._share(in_class & only_second, base, self.items["may_be_second"]),
        )
        gap = self._allowing_unaudited(within_class(net, size), size, only_first, only_second)

        x, y, n = (self.count(in_class & mask) for mask in (only_first, only_second, in_class))
        is_plain = self._has_equal_weights(base) & ~self._is_bunched
        first, second = (
            np.clip(ratio(self._share(in_class & self.items[name], base).value, size.value), 0, 1)
            for name in ("first", "second")
        )
        return Contrast(
            first,
            second,
            gap.unless(is_plain, bonett_price(x, y, n, self.method.limits.confidence)),
            np.where(is_plain & (n > 0), mcnemar_midp(x, y), np.nan),
        )

    @cached_property
    def is_partly_audited(self) -> Mask:
        return self.rows(~self.items["is_audited"]) > 0

    def has_few_clusters(self, *classes: Mask) -> Mask:
        by_cluster = (self._weights(in_class).by_cluster for in_class in classes)
        is_few = [labels.count < FEWEST_OF_A_KIND for labels in by_cluster if labels]
        return self._is_bunched & np.any(is_few, axis=0)

    @cached_property
    def _clusters(self) -> Clusters | None:
        return labelled_clusters(self.items, self.groups)

    @cached_property
    def _is_bunched(self) -> Mask:
        if self._clusters is None:
            return np.zeros(len(self.groups.members), dtype=bool)
        return self._clusters.typical_size(self.items.labels) > 1

    @cached_property
    def _quotas(self) -> list[tuple[Mask, Floats]]:
        """The items that were sampled at their own rate, and their share of the traffic."""
        quotas = self.method.design.quotas(self.items)
        sizes = [
            # A verdict with no label at all stays in the mix, where it leaves the result undefined.
            np.where(
                self.count(quota & self.items.is_audit) > 0,
                self.rows(quota & self.items["is_audited"]),
                self.rows(quota & self.items.has_verdict),
            )
            for quota in quotas
        ]
        return [(quota, ratio(size, sum(sizes))) for quota, size in zip(quotas, sizes, strict=True)]

    def _weights(self, mask: Mask) -> Weights:
        weights, squares = (self.items[name] * mask for name in ("weight", "weight_squared"))
        by_cluster = self._clusters.totals(weights) if self._clusters else None
        return Weights(self.groups.sum(weights), self.groups.sum(squares), by_cluster)

    def _share(self, wanted: Mask, base: Mask, may_have: Mask | None = None) -> Interval:
        """The share of the traffic that is like the labels that are `wanted`."""
        shares = []
        for quota, size in self._quotas:
            rate = share(self._weights(quota & wanted), self._weights(quota & base & ~wanted))
            if may_have is not None and self._quotas[1:]:
                # No item that the driving model passed is flagged by it alone, and so on.
                size = np.where(self.rows(quota & may_have) > 0, size, 0)
            shares.append(
                times(binomial_interval(rate, "midp", self.method.limits.confidence), size)
            )
        return reduce(plus, shares, Interval(*np.zeros(3)))

    def _has_equal_weights(self, base: Mask) -> Mask:
        weights, n = self._weights(base), self.count(base)
        is_equal = np.isclose(weights.total**2, n * weights.squares, rtol=1e-9, atol=0)
        return is_equal & (n > 0) & ~self.is_partly_audited

    def _allowing_unaudited(self, gap: Interval, size: Interval, up: Mask, down: Mask) -> Interval:
        """Each disagreement that no label speaks for may be in the class."""
        audited = self.items["is_audited"]
        n_in_class = size.value * self.rows(audited)
        if not self.method.design.samples_traffic:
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
