"""Two arms that answered the same items.

Each arm is estimated as any traffic is. An item adds to the errors of both, and what it adds to
both alike leaves their difference alone.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.arms import PAIR, Arms, Compared
from spec_metrics.analysis.differences.sides import Side, Sides, aligned
from spec_metrics.analysis.estimation.rollup import keys_of
from spec_metrics.analysis.failure_types import of_own_type, tally_of
from spec_metrics.designs.sampled import KIND, Sampled
from spec_metrics.errors import InputError
from spec_metrics.stats.binomial import ALARM_LEVEL, two_sided_tail
from spec_metrics.stats.gaps import Gap, bonett_price
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, ratio, z_score
from spec_metrics.tables.columns import SERIES_KEYS
from spec_metrics.tables.daily import BALLOTS, CLUSTER_KEY, FIRST_LABEL, PLAIN, REVIEW
from spec_metrics.tables.differences import SIDES
from spec_metrics.tables.strata import Level
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.counts import with_reviews
from spec_metrics.tally.scale import MISSING, NO_DOUBT
from spec_metrics.tally.tally import Tally

# The key of the entries that are of the same items in both arms.
_ITEMS = "items"


def paired_arms(
    pairs: pd.DataFrame, names: Sequence[str], arms: Arms
) -> tuple[Compared, list[str]]:
    """`pairs` has the complete items of `collect_pairs`."""
    named, to_estimate, found = list(combinations(names, 2)), {}, []
    pairs_labels = arms.labels_are_of_traffic and FIRST_LABEL not in arms.tally
    for number, items in pairs.groupby("pair"):
        pair, kinds = named[number], _with_kinds(items, arms)
        tallies = [_tally_of_arm(kinds, side, arms) for side in SIDES]
        to_estimate[pair] = [_to_estimate(*own, arms) for own in zip(tallies, pair, strict=True)]
        keys = dict(zip(PAIR, pair, strict=True))
        found.append(_differences(tallies, arms, pairs_labels).assign(**keys))
    sides, warnings = arms.side_by_side(to_estimate)
    gaps, paired = sides.gaps(), aligned(pd.concat(found), sides.keys)
    if not arms.method.is_clustered:
        gaps["flag_rate"] = Gap.stretching(
            paired.rate("more flags", -1), arms.method.limits.confidence
        )
    if pairs_labels:
        gaps[sides.outcome] = _in_pairs(gaps[sides.outcome], sides, paired)
    return Compared(sides, gaps), warnings


def _tally_of_arm(items: pd.DataFrame, side: str, arms: Arms) -> Tally:
    """One arm's verdicts and labels, with an entry for each row of `items`."""
    own = items.filter(regex=f"_{side}$").rename(columns=lambda name: name.rpartition("_")[0])
    n, doubt = items["n_items"], own.get("doubt", own["label"] * 0 - 1).replace(-1, NO_DOUBT)
    entries = items.filter([*arms.method.strata.series_keys, CLUSTER_KEY, KIND]).assign(
        **own.filter(["day", "weight", "weight_squared", BALLOTS, REVIEW]),
        verdict=_verdicts(items, side),
        label=own["label"].replace(-1, MISSING),
        drawn_on=own.get("drawn_on", n * 0 - 1).replace(-1, MISSING),
        doubt=doubt,
        n_rows=n,
        n_labels=n * ((own["label"] >= 0) | (doubt != NO_DOUBT)),
    )
    entries[_ITEMS] = range(len(items))
    if arms.method.has_tags:
        entries["tags"] = own.get("tags")
    return tally_of(with_reviews(entries), arms.method, [*arms.tally.names["failure_type"]])


def _verdicts(items: pd.DataFrame, side: str) -> pd.Series:
    return items[f"flag_{side}"].where(items[f"judged_{side}"] > 0, MISSING)


def _with_kinds(items: pd.DataFrame, arms: Arms) -> pd.DataFrame:
    """An item's kind is the pair of flags on which it may have been drawn, for either arm."""
    scale = arms.method.scale
    flags = (items.get(f"drawn_on_{side}", _verdicts(items, side)) for side in SIDES)
    first, second = (scale.read(own.replace(-1, MISSING).to_numpy()) for own in flags)
    kinds = items.assign(**{KIND: first * (scale.none + 1) + second})
    are_needed = arms.method.design.has_quota_by_verdict and _share_their_draw(kinds, arms)
    if are_needed and arms.method.is_clustered and (first != second).any():
        raise InputError(
            "`design` is 'by_flag', and the arms have labels on the same items, so one arm's flags "
            "drew them for the other. With `cluster`, give both rows of an item that flag and set "
            "`flagged_by: {column: COLUMN}`, or set `design: random` if no flag had a say."
        )
    # On a scale the kinds are many and thin, and are told apart only where they must be.
    are_told_apart = (len(scale) == 2 or are_needed) and not arms.method.is_clustered
    return kinds if are_told_apart and arms.labels_are_of_traffic else items


def _share_their_draw(items: pd.DataFrame, arms: Arms) -> bool:
    """Whether more items have labels in both arms than a draw in each would give."""
    n, series = items["n_items"], Grouping.by_columns(items, *SERIES_KEYS)
    first, second = (n * (items[f"label_{side}"] >= 0) for side in SIDES)
    alike = Grouping.by_columns(items, *arms.method.strata.series_keys, "day_first", KIND)
    expected = first * alike.sum_beside(second) / alike.sum_beside(n)
    numbers = map(series.sum, (np.minimum(first, second), first, expected))
    return bool((two_sided_tail(*numbers) < ALARM_LEVEL).any())


def _to_estimate(paired: Tally, name: str, arms: Arms) -> Tally:
    """Only an arm's whole tally has the clusters of its traffic, and a reference set's labels."""
    if arms.method.is_clustered:
        return arms.alone(name)
    if arms.labels_are_of_traffic:
        return paired.without(_ITEMS)
    whole = arms.alone(name)
    labels = whole.frame.assign(n_rows=0)
    traffic = paired.frame.assign(label=MISSING, **dict.fromkeys(whole.sums.keys() - {"n_rows"}, 0))
    both = pd.concat([labels, traffic])[labels.columns].fillna(PLAIN)
    return arms.method.tally_of(both.astype(labels.dtypes))


def _differences(tallies: Sequence[Tally], arms: Arms, is_of_labels: bool) -> pd.DataFrame:
    """Returns each group's difference in flags and, if asked, what `_in_pairs` needs."""
    method, frames = arms.method, []
    if is_of_labels:
        days = (method.by_day(of_own_type(own)) for own in tallies)
        both = [method.design.weigh(own.as_one_period()) for own in days]
    else:
        both = [method.drawn(own).as_one_period() for own in tallies]
    alike = [own.grouped_by("failure_type", _ITEMS) for own in both]
    items, others = (own.where(each.members) for own, each in zip(both, alike, strict=True))
    n = alike[0].sum(both[0]["n_rows"])
    judged = n * (items.is_judged & others.is_judged)
    more_flags = items.is_flagged.astype(int) - others.is_flagged
    for level in method.strata.levels:
        groups = items.split(items.totals, level)
        one, other = (groups.sum(judged * (more_flags == side)) for side in (1, -1))
        flags = bonett_price(one, other, groups.sum(judged), method.limits.confidence)
        columns = keys_of(items, groups, level) | flags.columns("more flags")
        if is_of_labels:
            columns |= _errors(both, alike, level, arms)
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def _errors(
    both: Sequence[Sampled], alike: Sequence[Grouping], level: Level, arms: Arms
) -> dict[str, Floats]:
    """`alike` gathers each arm's entries by their items, which are the same in both."""
    method, items = arms.method, both[0].where(alike[0].members)
    groups, n = items.split(items.totals, level), alike[0].sum(both[0]["n_rows"])
    errors, steps, worth, is_unreached = [], [], n, np.ones(len(n), dtype=bool)
    for own, each in zip(both, alike, strict=True):
        rows = Units(own, own.split(own.totals, level)).as_rows()
        joint = method.design.joint(own, rows, method.limits)
        errors.append(each.sum(joint.errors(method.label_scale.outcomes, own.kinds)))
        weights, squares = (x[:-1].sum(axis=1) for x in (joint.labels.total, joint.labels.squares))
        steps.append(np.nan_to_num(ratio(squares, weights * weights.sum(axis=0))))
        # Items with unequal weights are worth fewer.
        worth = np.fmin(worth, ratio(each.sum(own["weight"]) ** 2, each.sum(own["weight_squared"])))
        is_unreached &= each.any(own.sums.get("n_unreached", 0) * own["n_rows"] > 0)
    apart, units = errors[0] - errors[1], Units(items, groups)
    variance = units.variance(apart, apart**2 / worth, arms.unit_size)
    # Labels on which the arms never differ do not show that they never do. So each arm gets an
    # imagined one, shared among its verdicts, that lies a whole scale from the other's.
    imagined = (np.array(steps) ** 2).mean(axis=1).sum(axis=0) * units.typical_size(n) ** 2
    return {
        "the variance": variance + imagined,
        "the items": groups.sum(n),
        "the unreached": groups.sum(n * is_unreached) / groups.sum(n),
        "their guess": groups.sum(apart * is_unreached),
    }


def _in_pairs(unpaired: Gap, sides: Sides, paired: Side) -> Gap:
    """Normal limits, which allow for anything in the rows that are not audited, or not paired."""
    value, both = unpaired.plain.value, (sides.first, sides.second)
    unreached = paired["the unreached"]
    margin = z_score(unpaired.confidence) * np.sqrt(paired["the variance"])
    # Items that labels speak for in neither arm may differ by a whole scale, either way.
    centre = value * (1 - unreached) - paired["their guess"]
    lone = (1 - paired["the items"] / side["n_rows"] for side in both)
    slack = sum(lone) + sum(side.count("unaudited_share") for side in both) - unreached

    def reaching(by: np.ndarray) -> Interval:
        reach = by * margin + np.maximum(slack, unreached)
        return Interval.around(value, centre - reach, centre + reach, -1)

    is_narrower = 2 * (margin + slack) < unpaired.plain.high - unpaired.plain.low
    holds = [own.has_status("ok", "noisy_labels", "partly_audited") for own in both]
    is_paired = np.all(holds, axis=0) & ((slack == 0) | is_narrower) & ~np.isnan(value + margin)
    return unpaired.unless(is_paired, Gap(reaching, unpaired.confidence))
