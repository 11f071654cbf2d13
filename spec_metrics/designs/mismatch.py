"""Tests of whether the labels could have been drawn as the declared design says."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from spec_metrics.designs.sampled import OWN_COLUMN, Sampled
from spec_metrics.errors import listed
from spec_metrics.stats.binomial import ALARM_LEVEL, two_sided_tail
from spec_metrics.stats.grouping import Codes, Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.tables.daily import BAND_EDGES, IS_RERUN, SCORE_BAND

# Labelled rows added to a smaller share of a judge's traffic move its flag rate less than this.
_TILTING_SHARE = 0.01


@dataclass(frozen=True)
class Mismatch:
    """The entries, if any, whose labels are skewed. With `strata`, it is across those."""

    entries: Mask
    advice: str
    strata: tuple[str, ...] = ()

    def spoils(self, tally: Sampled, groups: Grouping, level: tuple[str, ...]) -> Mask:
        if not self.strata:
            return groups.any(self.entries)
        # Uneven labelling of strata harms only the groups that pool them.
        pools = not set(self.strata) <= set(level)
        strata = tally.split(groups, tally.strata)
        return (groups.of(strata).sum(strata.any(self.entries)) > 1) & pools


class _LabelShare(NamedTuple):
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

    def only(self, mask: Mask) -> "_LabelShare":
        return _LabelShare(*(np.where(mask, counts, 0) for counts in self))


def by_verdict(tally: Sampled, pools: Grouping) -> Mismatch:
    what = "each verdict" if tally.is_graded else "flagged rows"
    other = "" if tally.is_graded else ", or `by_class` if rows were picked by their true class"
    return Mismatch(
        _skewed(tally, pools, [(own, np.ones(len(tally), dtype=bool)) for own in tally.by_verdict]),
        f"the share of {what} among the labelled ones is not the traffic's, so they were not "
        f"drawn at random. The likely design is `by_flag`{other}.",
    )


def by_score(tally: Sampled, pools: Grouping) -> list[Mismatch]:
    """Labels that were drawn on another threshold are too many, or too few, beside this one."""
    if SCORE_BAND not in tally:
        return []
    splits = [
        (tally.numbers(SCORE_BAND) <= band, (tally.verdict == verdict) & ~tally.follows)
        for verdict, band in product(range(len(tally.scale)), range(len(BAND_EDGES)))
    ]
    advice = (
        "the labelled rows of one verdict do not have the scores that its other rows have. If they "
        "were drawn on another threshold, set `design: by_flag` and name that one, as in "
        '`flagged_by: {column: score, positive_when: ">= 0.5"}`. If their scores set their '
        "chances, set `design: weighted`."
    )
    return [Mismatch(_with_followers(tally, _skewed(tally, pools, splits), ()), advice)]


def by_rule(tally: Sampled, pools: Grouping) -> list[Mismatch]:
    """Within each quota of the rule in `flagged_by`, today's flags must have had no say."""
    if tally.driver != OWN_COLUMN:
        return []
    splits = [*product(tally.by_verdict, (tally.quota == q for q in range(len(tally.scale))))]
    advice = (
        "the labels were not drawn on the rule in `flagged_by` alone. If it held only until some "
        "day, name a column that has the flag on which each row was drawn; `query` can make one."
    )
    return [Mismatch(_skewed(tally, pools, splits), advice)]


def _skewed(tally: Sampled, pools: Grouping, splits: Sequence[tuple[Mask, Mask]]) -> Mask:
    """Where a part of some entries has an unlikely share of their labels, in a stratum or pool."""
    strata, level = tally.sampling_strata, ALARM_LEVEL / len(splits)
    pool, skewed = pools.of(strata), np.zeros(len(strata.members), dtype=bool)
    for part, whole in splits:
        share = _share_of(tally, strata, part, whole)
        alone = share.p_value() < level
        skewed |= alone | (share.only(~alone).p_value(pool) < level)[pool.ids]
    return skewed[strata.ids]


def by_cluster(tally: Sampled, pools: Grouping) -> list[Mismatch]:
    """Passed rows beside a flag fail more often than others, so they must not be favoured."""
    if "is_beside_flags" not in tally:
        return []
    strata = tally.sampling_strata
    share = _share_of(tally, strata, tally["is_beside_flags"], ~tally.is_flagged & ~tally.follows)
    skewed = (share.p_value(pools.of(strata)) < ALARM_LEVEL)[pools.ids]
    advice = (
        "the passed rows with a label lie beside flagged rows of their cluster more, or less, "
        "often than the traffic's do. If whole clusters were picked for their flags, set "
        "`design: weighted`, with 1 / the cluster's chance as each row's weight."
    )
    return [Mismatch(_with_followers(tally, skewed, ()), advice)]


def by_subset(tally: Sampled, pools: Grouping) -> Mismatch:
    """Weighted by other flags than their own, labels should add up to no more than their rows."""
    versions = pools.split(tally.marked(IS_RERUN))
    is_borrowed = (tally.follows & ~tally.drives) | tally.has_moved
    # A day's weights, unlike a period's, are not stretched to fit a judge's own rows.
    names = ("weight", "weight_squared")
    total, squares = (
        versions.sum(np.where(tally.follows, tally[n], tally[f"day_{n}"]) * tally.is_audit)
        for n in names
    )
    rows = versions.sum(tally.rows)
    too_heavy = total - rows > z_score(1 - ALARM_LEVEL) * np.sqrt(squares)
    matters = versions.sum(tally.labels) > _TILTING_SHARE * rows
    return Mismatch(
        (too_heavy & matters)[versions.ids] & is_borrowed,
        "the rows judged are largely the labelled ones, whose flag rate is not the traffic's. "
        "Run the judge on all the traffic, or on a random share of it.",
    )


def by_strata(tally: Sampled, pools: Grouping, quotas: Sequence[Mask]) -> list[Mismatch]:
    """Tests the labels' spread over each stratum without quotas, and over all of them crossed."""
    free = tuple(name for name in tally.strata if name not in tally.stratified_by)
    found, explained = [], np.zeros(len(tally), dtype=bool)
    for names in dict.fromkeys([*((name,) for name in free), free] if free else []):
        skewed = _skewed_by_strata(tally, pools, quotas, names)
        advice = (
            f"labels are not spread over {listed(names)} as the traffic is. If those strata had "
            "their own label quotas, add them to `stratified_by`."
        )
        found.append(Mismatch(skewed & ~explained if names[1:] else skewed, advice, names))
        explained = explained | skewed
    return found


def _share_of(tally: Sampled, strata: Grouping, part: Mask, whole: Mask) -> _LabelShare:
    """Returns each stratum's labels and rows of the entries `part`, among the entries `whole`."""
    labels, rows, due = (x * whole for x in (tally.n_drawn, tally.rows, _due(tally)))
    n_labels = strata.sum(labels)
    expected = n_labels * np.nan_to_num(ratio(strata.sum(due * part), strata.sum(due)))
    in_part = strata.sum(labels * part), strata.sum(rows * part)
    return _LabelShare(*in_part, n_labels, strata.sum(rows), expected)


def _due(tally: Sampled) -> Floats:
    """Returns numbers in proportion to the labels that each entry should have by its days."""
    # A reference set's labels may all lie on days without traffic.
    return np.where(tally.sampling_strata.sum_beside(tally["due"]) > 0, tally["due"], tally.rows)


def _with_followers(tally: Sampled, skewed: Mask, strata: tuple[str, ...]) -> Mask:
    """The other judges' labels are the `flagged_by` judge's, and as skewed."""
    if tally.drives.all():
        return skewed
    return tally.across_models(strata).sum_beside(skewed & ~tally.follows) > 0


def _skewed_by_strata(
    tally: Sampled, pools: Grouping, quotas: Sequence[Mask], names: tuple[str, ...]
) -> Mask:
    parts = tally.split(tally.sampling_strata, names)
    strata, pool = tally.sampling_strata.of(parts), pools.of(parts)
    values = tally.grouped_by(*(tally.strata.key_of[name] for name in names)).ids[parts.members]

    skewed = np.zeros(len(parts.members), dtype=bool)
    for quota in quotas:
        counts = (tally.n_drawn * tally.drives, tally.rows, _due(tally))
        labels, rows, due = (parts.sum(x * quota) for x in counts)
        n_labels = strata.sum_beside(labels)
        expected = n_labels * np.nan_to_num(ratio(due, strata.sum_beside(due)))
        share = _LabelShare(labels, rows, n_labels, strata.sum_beside(rows), expected)
        alone = _uneven(share, strata, strata, values)
        skewed |= alone
        if len(strata.members) > len(pool.members):
            skewed |= _uneven(share.only(~alone), strata, pool, values)
    return _with_followers(tally, skewed[parts.ids], tally.strata)


def _uneven(share: _LabelShare, strata: Grouping, scope: Grouping, values: Codes) -> Mask:
    """Returns for each part whether a stratum value in its scope has an unlikely share of labels.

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
    small_strata = _LabelShare(
        strata.sum(share.labels_in_part * small),
        strata.sum(share.rows_in_part * small),
        share.labels[strata.members],
        share.rows[strata.members],
        strata.sum(share.expected * small),
    )
    return (one_value | (small_strata.p_value(scope.of(strata)) < level))[scope.ids]
