"""Paired differences for every group, from weighted counts of items by verdicts and label."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.estimation.grades import distances
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.stats.binomial import binomial_interval
from spec_metrics.stats.effective_sizes import share
from spec_metrics.stats.gaps import bonett_price, mcnemar_midp, plus, times, within_class
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, difference, ratio, z_score
from spec_metrics.tables.differences import SIDES
from spec_metrics.tally.clusters import Units


class Contrast(NamedTuple):
    """How often each judge flags the items of one true class."""

    first: Floats
    second: Floats
    difference: Interval
    p_value: Floats

    def complement(self) -> "Contrast":
        gap = self.difference
        opposite = Interval(0 - gap.value, 0 - gap.high, 0 - gap.low)
        return Contrast(1 - self.first, 1 - self.second, opposite, self.p_value)

    def covering(self, other: "Contrast", groups: Mask) -> "Contrast":
        wider = self.difference.unless(groups, self.difference.covering(other.difference))
        return self._replace(difference=wider, p_value=np.where(groups, np.nan, self.p_value))


@dataclass(frozen=True)
class PairedGroups:
    """The groups of a weighed tally of paired items. `is_audited` says if labels speak for them."""

    items: Sampled
    groups: Grouping
    method: Method

    def count(self, mask: Mask) -> Floats:
        return self.groups.sum(self.items["n_items"] * mask)

    def rows(self, mask: Mask) -> Floats:
        """The traffic that the labels were drawn from."""
        return self.groups.sum(self.items["n_rows"] * mask)

    def contrast(self, in_class: Mask) -> Contrast:
        only_first = self.items["first"] & ~self.items["second"]
        only_second = self.items["second"] & ~self.items["first"]
        # Of rows that were picked by their class, only the rates within each class are known.
        base = self.items.is_audit if self.method.design.samples_traffic else in_class
        size = self._share(in_class, base)
        net = difference(
            self._share(in_class & only_first, base, self.items["may_be_first"]),
            self._share(in_class & only_second, base, self.items["may_be_second"]),
        )
        gap = self._allowing_unaudited(within_class(net, size), size, only_first, only_second)

        x, y, n = (self.count(in_class & mask) for mask in (only_first, only_second, in_class))
        is_plain = self._has_equal_weights(base) & ~self.units.are_bunched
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

    @cached_property
    def units(self) -> Units:
        return Units(self.items, self.groups)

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

    def _share(self, wanted: Mask, base: Mask, may_have: Mask | None = None) -> Interval:
        """The share of the traffic that is like the labels that are `wanted`."""
        shares = []
        for quota, size in self._quotas:
            part, rest = map(self.units.weights, (quota & wanted, quota & base & ~wanted))
            rate = share(part, rest)
            if may_have is not None and self._quotas[1:]:
                # No item that the driving judge passed is flagged by it alone, and so on.
                size = np.where(self.rows(quota & may_have) > 0, size, 0)
            shares.append(
                times(binomial_interval(rate, "midp", self.method.limits.confidence), size)
            )
        return reduce(plus, shares, Interval(*np.zeros(3)))

    def _has_equal_weights(self, base: Mask) -> Mask:
        weights, n = self.units.weights(base), self.count(base)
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
        # Unaudited items of the class on which the judges agree can only dilute the difference.
        n_agreed = self.count(~up & ~down & ~audited)

        def farthest(limit: Floats, n_pulling: Floats) -> Floats:
            pulled = limit * n_in_class + n_pulling
            return ratio(pulled, n_in_class + n_pulling + np.where(pulled < 0, n_agreed, 0))

        low, high = -farthest(-gap.low, n_down), farthest(gap.high, n_up)
        return Interval.around(gap.value, low, high, floor=-1)


# Two judges on a `scale`, by how well each agrees with the labels of the items that they share.


def graded_figures(
    weighed: list[Sampled], groups: Grouping, is_misfit: Mask, method: Method
) -> dict[str, np.ndarray]:
    """After the first of `weighed` come the same items with labels on their open rows.

    Each difference is linear in the labels to the first order, and has normal limits. They
    imagine one more item for each judge, which it alone gets wrong or, in a rare class, right.
    """
    items, filled = weighed[0], weighed[-1]
    add_up, at, is_audit = groups.sum, groups.ids, items.is_audit
    weight, squares = (items[name] * is_audit for name in ("weight", "weight_squared"))
    total, units = add_up(weight), Units(items, groups)
    size = units.typical_size(items.labels)
    label, verdicts = items["label"] * is_audit, [items[side].clip(0).astype(int) for side in SIDES]
    unknown = np.nan_to_num(ratio(add_up(items.rows * ~items["is_audited"]), add_up(items.rows)))
    unknown += np.nan_to_num(ratio(add_up(filled["weight"] * items.is_open), add_up(items.rows)))

    def shares(classes: np.ndarray) -> Floats:
        return ratio(groups.table(weight, classes, len(items.label_scale)), total)

    def of_judge(verdict: np.ndarray, distance: Floats, is_kappa: bool) -> list[Floats]:
        """Its rate, what each label adds to the error, and what one more item might."""
        miss, of_labels, of_verdicts = distance[verdict, label], shares(label), shares(verdict)
        seen = ratio(add_up(weight * miss), total)
        if not is_kappa:
            return [1 - seen, seen[at] - miss, np.ones(len(total))]
        by_label, by_verdict = distance.T @ of_verdicts, distance @ of_labels
        chance = (by_label * of_labels).sum(axis=0)
        rest = ratio(seen, chance)
        moved = rest[at] * (by_label[label, at] + by_verdict[verdict, at] - chance[at]) - miss
        typical = ratio((distance**2 @ of_labels * of_verdicts).sum(axis=0), chance)
        rare_hit = rest * ((by_label + by_verdict).max(axis=0) - chance)
        return [1 - rest, ratio(moved, chance[at]), ratio(np.fmax(typical, rare_hit), chance)]

    columns: dict[str, np.ndarray] = {}
    kinds = distances(items.label_scale)
    for name, distance in {"accuracy": kinds["kappa"], **kinds}.items():
        one, other = (of_judge(own, distance, name != "accuracy") for own in verdicts)
        errors, gap = one[1] - other[1], one[0] - other[0]
        variance = units.variance(weight * errors, squares * errors**2)
        variance += (one[2] ** 2 + other[2] ** 2) * (size * ratio(add_up(squares), total)) ** 2
        margin = z_score(method.limits.confidence) * ratio(np.sqrt(variance), total)
        margin += unknown * (one[2] + other[2])
        most = 1 if name == "accuracy" else 2
        limits = Interval.around(gap, gap - margin, gap + margin, -most, most)
        columns |= {f"{name}_first": one[0], f"{name}_second": other[0]}
        columns |= limits.columns(f"{name}_difference")

    statuses = {
        "no_labels": total == 0,
        "design_mismatch": is_misfit,
        "one_class": np.isnan(columns["kappa_difference"]),
        "partly_audited": unknown > 0,
        "few_clusters": units.are_few,
    }
    counts = {"n_items": True, "n_disagreements": verdicts[0] != verdicts[1]}
    columns |= {n: np.rint(add_up(items["n_items"] * x)).astype("int64") for n, x in counts.items()}
    return columns | {"status": first_of(statuses)}
