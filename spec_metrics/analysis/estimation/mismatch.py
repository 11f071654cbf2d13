"""Tests of whether the labels could have been drawn as the declared design says."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spec_metrics.analysis.weights.label_weights import weighted_audit
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.errors import listed
from spec_metrics.settings.job import Settings
from spec_metrics.stats.binomial import ALARM_LEVEL, two_sided_tail
from spec_metrics.stats.grouping import Codes, Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score

# Labelled rows added to a smaller share of a model's traffic move its flag rate less than this.
_TILTING_SHARE = 0.01


@dataclass(frozen=True)
class Mismatch:
    """The cells whose labels are skewed, across `strata`, or towards one verdict if it is empty."""

    cells: Mask
    strata: tuple[str, ...] = ()
    is_subset: bool = False
    is_by_cluster: bool = False

    def spoils(self, cells: SampledCells, groups: Grouping, level: tuple[str, ...]) -> Mask:
        if not self.strata:
            return groups.any(self.cells)
        # Uneven labelling of strata harms only the groups that pool them.
        pools = not set(self.strata) <= set(level)
        strata = cells.split(groups, cells.strata)
        return (groups.of(strata).sum(strata.any(self.cells)) > 1) & pools

    def advice(self) -> str:
        if self.is_subset:
            return (
                "the rows judged are largely the labelled ones, whose flag rate is not the "
                "traffic's. Have the model judge all the traffic, or a random share of it."
            )
        if self.is_by_cluster:
            return (
                "the passed rows with a label lie beside flagged rows of their cluster more, or "
                "less, often than the traffic's do. If whole clusters were picked for their flags, "
                "set `design: weighted`, with 1 / the cluster's chance as each row's weight."
            )
        if self.strata:
            return (
                f"labels are not spread over {listed(self.strata)} as the traffic is. If those "
                "strata had their own label quotas, add them to `stratified_by`."
            )
        return (
            "the share of flagged rows among the labelled ones is not the traffic's, so they were "
            "not drawn at random. The likely design is `by_flag`, or `by_class` if rows were "
            "picked by their true class."
        )


@dataclass
class Suspects:
    """The judges with a mismatch, gathered under each piece of advice."""

    names: dict[str, set[str]] = field(default_factory=dict)

    def note(self, cells: SampledCells, mismatches: list[Mismatch]) -> None:
        for mismatch in mismatches:
            rows = cells.judges.members[cells.judges.any(mismatch.cells)]
            self.names.setdefault(mismatch.advice(), set()).update(map(cells.name_of_judge, rows))

    def warnings(self, settings: Settings) -> list[str]:
        return [
            f"design_mismatch: `design` is {settings.design!r}, but for {listed(sorted(names), 3)} "
            + advice
            for advice, names in self.names.items()
        ]


class LabelShare(NamedTuple):
    """A test of whether one part of the traffic, such as the flagged rows, has its due of labels.

    Of all the `rows` and `labels`, some are in that part. A fair draw would put `expected` there.
    """

    labels_in_part: Floats
    rows_in_part: Floats
    labels: Floats
    rows: Floats
    expected: Floats

    def p_value(self, pool: Grouping | None = None) -> Floats:
        # Labels without traffic, as a stand-alone audit may have, say nothing about the draw.
        sums = [*self.only(self.rows > 0)]
        sums = sums if pool is None else [pool.sum(x) for x in sums]
        labels_in_part, rows_in_part, labels, rows, expected = sums
        # The rows left unlabelled are as much a random draw, and the sharper test when fewer.
        left = rows - labels
        left_in_part = rows_in_part - labels_in_part
        use_left = (left < labels) & (left_in_part >= 0) & (left_in_part <= left)
        return two_sided_tail(
            np.where(use_left, left_in_part, labels_in_part),
            np.where(use_left, left, labels),
            np.where(use_left, rows_in_part - expected, expected),
        )

    def only(self, mask: Mask) -> "LabelShare":
        return LabelShare(*(np.where(mask, counts, 0) for counts in self))


def find_mismatches(cells: SampledCells, pools: Grouping) -> list[Mismatch]:
    """Each sampling cell is tested alone, and then together with the others of its pool."""
    found, cells = [], _without_ties(cells)
    if cells.settings.cluster:
        cells = _as_if_unclustered(cells, pools)
        if cells.design.has_quota_by_verdict:
            found.append(Mismatch(_skewed_by_cluster(cells, pools), is_by_cluster=True))
    if cells.design.ignores_verdict:
        found.append(Mismatch(_skewed_by_verdict(cells, pools)))
    if cells.design.quotas:
        free = tuple(name for name in cells.strata if name not in cells.settings.stratified_by)
        explained = np.zeros(len(cells.frame), dtype=bool)
        for name in free:
            found.append(Mismatch(_skewed_by_strata(cells, pools, (name,)), (name,)))
            explained |= found[-1].cells
        if len(free) > 1:
            found.append(Mismatch(_skewed_by_strata(cells, pools, free) & ~explained, free))
    if cells.follows.any():
        found.append(Mismatch(_judged_only_the_audit(cells, pools), is_subset=True))
    return [mismatch for mismatch in found if mismatch.cells.any()]


def _without_ties(cells: SampledCells) -> SampledCells:
    """A tied row was drawn, though it has no label. Left in, it would seem to be passed over."""
    ties = np.nan_to_num(cells["n_tied"]) if "n_tied" in cells.frame else np.zeros(1)
    if cells.settings.on_tie != "unlabelled" or not ties.any():
        return cells
    traffic, audit = cells.traffic, cells.audit
    flagged = np.maximum(traffic.flagged - audit.flagged.total, 0)
    passed = np.maximum(traffic.passed - audit.passed.total, 0)
    # Cells do not say which ties were flagged. That matters only where few rows are left.
    share = 1 if cells.design.has_quota_by_verdict else ratio(flagged, flagged + passed)
    tied_flagged = np.minimum(np.nan_to_num(ties * share), flagged)
    fewer = {"flagged": tied_flagged, "passed": np.minimum(ties - tied_flagged, passed)}
    kept = {}
    for verdict, n_tied in fewer.items():
        part = 1 - np.nan_to_num(ratio(n_tied, cells[f"n_{verdict}"]))
        kept[f"n_{verdict}"] = cells[f"n_{verdict}"] - n_tied
        if cells.has_day_weights:
            kept[f"labels_due_to_{verdict}"] = cells[f"labels_due_to_{verdict}"] * part
    return cells.assign(**kept)


def _as_if_unclustered(cells: SampledCells, pools: Grouping) -> SampledCells:
    """Every sum divided by the labels that come together, as if each cluster were one draw."""
    audit, clusters = cells.audit, cells.labelled_clusters(pools)
    labels = (audit.total, audit.flagged.total, audit.passed.total)
    bunching = np.max([clusters.bunching(n, n) for n in labels], axis=0)[pools.ids]
    return cells.assign(**{name: cells[name] / bunching for name in cells.sums()})


def _skewed_by_cluster(cells: SampledCells, pools: Grouping) -> Mask:
    """Passed rows beside a flag fail more often than others, so they must not be favoured."""
    strata = cells.sampling_strata
    labels, rows = (
        strata.sum(n * ~cells.follows) for n in (cells.audit.passed.total, cells["n_passed"])
    )
    beside = cells["n_passed_beside_flags"]
    owed = cells.labels_due.passed * np.nan_to_num(ratio(beside, cells["n_passed"]))
    expected = labels * np.nan_to_num(ratio(strata.sum(owed), strata.sum(cells.labels_due.passed)))
    in_part = strata.sum(cells["n_labels_beside_flags"] * ~cells.follows)
    share = LabelShare(in_part, strata.sum(beside), labels, rows, expected)
    skewed = (share.p_value(pools.of(strata)) < ALARM_LEVEL)[pools.ids]
    if not cells.follows.any():
        return skewed
    return cells.across_models(()).sum_beside(skewed) > 0


def _judged_only_the_audit(cells: SampledCells, pools: Grouping) -> Mask:
    """Weighted, a model's labelled rows should add up to no more than its traffic."""
    audit = weighted_audit(cells).summed(pools.sum)
    weights, rows = audit.flagged + audit.passed, pools.sum(cells.traffic.total)
    too_heavy = weights.total - rows > z_score(1 - ALARM_LEVEL) * np.sqrt(weights.squares)
    matters = pools.sum(cells.audit.total) > _TILTING_SHARE * rows
    return (too_heavy & matters)[pools.ids] & cells.follows


def _skewed_by_verdict(cells: SampledCells, pools: Grouping) -> Mask:
    strata = cells.sampling_strata
    flagged_due = np.nan_to_num(cells.labels_due.summed(strata.sum).flag_rate.value)
    expected = strata.sum(cells.audit.total) * flagged_due
    audit, traffic = cells.audit.summed(strata.sum), cells.traffic.summed(strata.sum)
    share = LabelShare(audit.flagged.total, traffic.flagged, audit.total, traffic.total, expected)
    alone = share.p_value() < ALARM_LEVEL
    pool = pools.of(strata)
    together = share.only(~alone).p_value(pool) < ALARM_LEVEL
    return (alone | together[pool.ids])[strata.ids]


def _skewed_by_strata(cells: SampledCells, pools: Grouping, names: tuple[str, ...]) -> Mask:
    parts = cells.split(cells.sampling_strata, names)
    strata = cells.sampling_strata.of(parts)
    pool = pools.of(parts)
    values = Grouping.by(*(cells.stratum_codes[name] for name in names)).ids[parts.members]
    audit, traffic, due = cells.audit, cells.traffic, cells.labels_due
    draws = [(audit.total, traffic.total, due.total)]
    if cells.design.has_quota_by_verdict:
        draws = [
            (audit.flagged.total, traffic.flagged, due.flagged),
            (audit.passed.total, traffic.passed, due.passed),
        ]
    skewed = np.zeros(len(parts.members), dtype=bool)
    for labels, rows, owed in draws:
        labels, rows, owed = parts.sum(labels * ~cells.follows), parts.sum(rows), parts.sum(owed)
        n_labels = strata.sum_beside(labels)
        expected = n_labels * np.nan_to_num(ratio(owed, strata.sum_beside(owed)))
        share = LabelShare(labels, rows, n_labels, strata.sum_beside(rows), expected)
        alone = _uneven(share, strata, strata, values)
        skewed |= alone
        if len(strata.members) > len(pool.members):
            skewed |= _uneven(share.only(~alone), strata, pool, values)
    if not cells.follows.any():
        return skewed[parts.ids]
    # The other models' labels are the `flagged_by` model's, and as skewed.
    return cells.across_models(cells.strata).sum_beside(skewed[parts.ids] & ~cells.follows) > 0


def _uneven(share: LabelShare, strata: Grouping, scope: Grouping, values: Codes) -> Mask:
    """For each part, whether any stratum value in its scope has an unlikely share of the labels.

    Exact tails are used because chi-square raises false alarms on the many strata that expect
    less than one label.
    """
    by_value = scope.split(values)
    scope_of_value = scope.of(by_value)
    n_tests = scope_of_value.sum(np.ones(len(by_value.members))) + 1
    level = ALARM_LEVEL / n_tests
    one_value = scope_of_value.any(share.p_value(by_value) < level[scope_of_value.ids])

    # Equal quotas for many strata show in no single one, but the small ones together get too many.
    small = share.rows_in_part * strata.sum_beside(share.rows_in_part > 0) < share.rows
    small_strata = LabelShare(
        strata.sum(share.labels_in_part * small),
        strata.sum(share.rows_in_part * small),
        share.labels[strata.members],
        share.rows[strata.members],
        strata.sum(share.expected * small),
    )
    return (one_value | (small_strata.p_value(scope.of(strata)) < level))[scope.ids]
