"""Two arms that answered the same items.

An item's kind is its pair of verdicts. Labels may have been drawn on either arm's or on both,
for the same items or for others, and within such a kind they are still a random sample.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.arms import PAIR, Arms, Compared, side_by_side
from spec_metrics.analysis.differences.sides import Side, aligned
from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.analysis.estimation.rollup import keys_of
from spec_metrics.analysis.failure_types import by_tag
from spec_metrics.designs.by_flag import ByFlag
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.designs.weighted import Weighted
from spec_metrics.stats.binomial import ALARM_LEVEL, two_sided_tail
from spec_metrics.stats.gaps import Gap, Labelled, bonett_price, paired_means
from spec_metrics.stats.interval import Floats, Interval, ratio
from spec_metrics.tables.daily import BALLOTS
from spec_metrics.tables.differences import SIDES
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.scale import MISSING, NO_DOUBT, POSITIVE, TIED, Scale
from spec_metrics.tally.tally import Tally

_GAPS = ("more flags", "more failures")


def paired_arms(
    pairs: pd.DataFrame, names: Sequence[str], arms: Arms
) -> tuple[Compared, list[str]]:
    """`pairs` has the complete items of `collect_pairs`."""
    method, named = arms.method, list(combinations(names, 2))
    # Labels that are no sample of these items still show the judge, and only the flags pair.
    labels_apart = not method.design.samples_traffic or arms.settings.audit_kind == "reference"
    declared, weighted = defaultdict(list), defaultdict(list)
    found, warnings = [], []
    for number, items in pairs.groupby("pair"):
        pair, tallies = named[number], [tally_of_arm(items, side, arms) for side in SIDES]
        weighed = [weighed_by_kind(tally, arms) for tally in tallies]
        found.append(_differences(weighed, arms).assign(**dict(zip(PAIR, pair, strict=True))))
        for name, tally, own in zip(pair, tallies, weighed, strict=True):
            if labels_apart:
                tally = _with_labels_of(arms.tally_of(name), tally)
            else:
                given = tally.assign(weight=own["weight"], weight_squared=own["weight_squared"])
                as_given = replace(method, design=Weighted())
                weighted[pair].append(pooled(given, as_given, arms.span)[0])
            rows, notes = arms.estimates(tally, name)
            declared[pair].append(rows)
            warnings += [note for note in notes if note not in warnings]

    plain, confidence = side_by_side(declared, method), method.limits.confidence
    paired = aligned(pd.concat(found), plain.keys)
    flags, failures = (Gap.stretching(paired.rate(name, -1), confidence) for name in _GAPS)
    if labels_apart:
        return Compared(plain, plain.gaps() | {"flag_rate": flags}), warnings

    sides, unspoken = side_by_side(weighted, method), paired["unspoken share"]
    first = _with_status(sides.first, plain.first, unspoken)
    sides = replace(sides, first=first, second=_with_status(sides.second, plain.second, unspoken))
    gaps = sides.gaps()
    unpaired = gaps["corrected_prevalence"]

    slack = unspoken + plain.first.count("unaudited_share") + plain.second.count("unaudited_share")

    def reaching(by: Floats) -> Interval:
        gap = failures.reaching(by)
        return Interval.around(unpaired.plain.value, gap.low - slack, gap.high + slack, -1)

    in_pairs = Gap(reaching, confidence)
    is_narrower = (
        in_pairs.plain.high - in_pairs.plain.low < unpaired.plain.high - unpaired.plain.low
    )
    is_paired = np.all(
        [
            side.has_status("ok") | (side.has_status("partly_audited") & is_narrower)
            for side in (plain.first, plain.second)
        ],
        axis=0,
    )
    gaps["corrected_prevalence"] = unpaired.unless(is_paired, in_pairs)
    return Compared(sides, gaps | {"flag_rate": flags}), warnings


def tally_of_arm(items: pd.DataFrame, side: str, arms: Arms) -> Tally:
    """One arm's verdicts and labels. Its entries are those of the other arm, one by one."""
    settings, n, label = arms.settings, items["n_items"], items[f"label_{side}"]
    doubt = items.get(f"doubt_{side}", label * 0 - 1).replace(-1, NO_DOUBT)
    verdicts = {s: items[f"flag_{s}"].where(items[f"judged_{s}"] > 0, MISSING) for s in SIDES}
    first, second = (settings.method.scale.read(own.to_numpy()) for own in verdicts.values())
    entries = items[settings.breakdown.series_keys].assign(
        day=items[f"day_{side}"],
        verdict=verdicts[side],
        kind=(settings.method.scale.none + 1) * first + second,
        label=label.where(label >= 0, MISSING),
        drawn_on=MISSING,
        doubt=doubt,
        n_rows=n,
        n_labels=n * ((label >= 0) | (doubt != NO_DOUBT)),
        products=items.get("products", n),
    )
    sums = ["n_rows", "n_labels", "products", "weight", "weight_squared"]
    if "products" in items:
        entries = entries.assign(
            weight=items[f"weight_{side}"], weight_squared=items[f"squares_{side}"]
        )
    if settings.method.is_graded:
        entries = entries.assign(
            item=range(len(items)), **{BALLOTS: items.get(f"{BALLOTS}_{side}")}
        )
    if not settings.failure_tags:
        return settings.method.tally_of(entries, sums).with_votes_shared()
    tagged = settings.method.tally_of(entries.assign(tags=items.get(f"tags_{side}")), sums)
    return Tally.stacked([*by_tag(tagged, [*arms.tally.names["failure_type"]])])


def weighed_by_kind(tally: Tally, arms: Arms) -> Sampled:
    """Weighs the labels as if each kind had had a quota. That multiplies each weight by `factor`.

    `fails` is the share of an entry's labels that are failures of its type.
    """
    is_half = (tally["doubt"] == TIED) & (tally["label"] == MISSING) & arms.method.halves_ties
    fails = ((tally["label"] == POSITIVE) + is_half / 2) * ~tally.keys.get(OF_OTHER_TYPE, np.False_)
    n_kinds = (tally.scale.none + 1) ** 2
    kinds = Scale(tuple(map(str, range(n_kinds))), (0,) * n_kinds)
    by_kind = replace(tally.relabelled(is_half, POSITIVE), scale=kinds)
    by_kind = by_kind.assign(verdict=tally["kind"].astype(np.intp), fails=fails)
    days = ByFlag().by_day(Sampled.drawn(by_kind, arms.method.stratified_by))
    is_labelled = days["label"] < MISSING
    before = tally["weight" if "weight" in tally else "n_labels"] * is_labelled
    if "weight" in tally:
        squares = tally["weight_squared"] * is_labelled
        days = days.assign(day_weight=before, day_weight_squared=squares)
    weighed = ByFlag().weigh(days.as_one_period())
    return weighed.assign(factor=np.nan_to_num(ratio(weighed["weight"], before)))


def _with_labels_of(labels: Tally, traffic: Tally) -> Tally:
    own = labels.frame.assign(n_rows=0)
    of_labels = dict.fromkeys(labels.sums.keys() - {"n_rows"}, 0)
    both = pd.concat([own, traffic.frame.assign(label=MISSING, **of_labels)[own.columns]])
    return Tally.of(both, labels.strata, labels.scale)


def _differences(both: Sequence[Sampled], arms: Arms) -> pd.DataFrame:
    """Returns each group's `_GAPS`. The gap in failures is over the items that labels speak for."""
    (first, second), confidence = both, arms.method.limits.confidence
    n, cells = first["n_rows"], first.sampling_strata.split(first.verdict)
    is_spoken_for = np.all([cells.sum_beside(own["weight"]) > 0 for own in both], axis=0)
    products = first["products"] * first["factor"] * second["factor"]
    fails = [own["fails"] for own in both]
    # Each kind's two flags, where both count in the judge's rates.
    scale = arms.method.scale
    is_flag = [[v in scale.places_of(1) for v in kind] for kind in product(range(3), repeat=2)]
    counts = np.array([max(kind) in scale.judged for kind in product(range(3), repeat=2)])
    one_flags, other_flags = np.array(is_flag).T
    of_flags = (counts & one_flags & ~other_flags, counts & other_flags & ~one_flags, counts)

    frames = []
    for level in first.strata.levels:
        groups = first.split(first.totals, level)
        by_kind = partial(groups.table, kinds=first.verdict, n_kinds=len(first.scale))
        one, other = (
            Labelled(
                *(
                    by_kind(values * is_spoken_for * part)
                    for values in (own["weight"], own["weight_squared"], products)
                    for part in (1, is_failure)
                )
            )
            for own, is_failure in zip(both, fails, strict=True)
        )
        items, in_both = by_kind(n), by_kind(products * fails[0] * fails[1])
        n_items, has_labels = items.sum(axis=0), (one.weights > 0) & (other.weights > 0)
        shares = ratio(by_kind(n * is_spoken_for) * has_labels, n_items)
        only_first, only_second, n_judged = (items[kinds].sum(axis=0) for kinds in of_flags)
        flags = bonett_price(only_first, only_second, n_judged, confidence)
        failures = paired_means(one, other, in_both, shares, n_items, confidence)
        unspoken = 1 - shares.sum(axis=0)
        columns = keys_of(first, groups, level) | {"unspoken share": unspoken * (unspoken > 1e-12)}
        for name, gap in zip(_GAPS, (flags, failures), strict=True):
            columns |= {name: gap.value, f"{name}_low": gap.low, f"{name}_high": gap.high}
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def _with_status(weighted: Side, plain: Side, unspoken: Floats) -> Side:
    """Only the declared design can tell what its labels lack, and its limits allow for that."""
    own, declared = (side.rate("corrected_prevalence") for side in (weighted, plain))
    is_ok = plain.has_status("ok")
    either = own.covering(declared).unless(declared.undefined, declared).unless(is_ok, own)
    rows = weighted.rows.assign(
        corrected_prevalence=either.value,
        corrected_prevalence_low=either.low,
        corrected_prevalence_high=either.high,
        unaudited_share=plain["unaudited_share"],
        prevalence_status=plain.rows["prevalence_status"].mask(
            is_ok & (unspoken > 0), "partly_audited"
        ),
    )
    return Side(rows)


# Two arms that answered the same items, on a `scale`.
# Each arm is estimated alone. Their errors go together, which narrows the difference.

# An audit that saw no item on which the arms differ does not show that there is none. So many
# are imagined, at the two ends of the scale.
_IMAGINED = 1 / 2


def paired_grades(
    pairs: pd.DataFrame, names: Sequence[str], arms: Arms
) -> tuple[Compared, list[str]]:
    """`pairs` has the complete items of `collect_pairs`."""
    named, estimates, found, warnings = list(combinations(names, 2)), {}, [], []
    for number, items in pairs.groupby("pair"):
        pair, method = named[number], arms.method
        tallies = [tally_of_arm(items, side, arms) for side in SIDES]
        rows, notes = zip(*map(arms.estimates, tallies, pair), strict=True)
        warnings += [note for own in notes for note in own]
        if method.design.has_quota_by_verdict and _share_their_draw(items):
            method = replace(method, design=Weighted())
            tallies = [_with_weights_of_kinds(tally, arms) for tally in tallies]
            rows = tuple(pooled(tally, method, arms.span)[0] for tally in tallies)
        estimates[pair], keys = rows, dict(zip(PAIR, pair, strict=True))
        found.append(_correlations(tallies, items["n_items"].to_numpy(), method).assign(**keys))
    sides = side_by_side(estimates, arms.method)
    correlation = aligned(pd.concat(found), sides.keys).count("their correlation")
    return Compared(sides, sides.gaps(correlation)), [*dict.fromkeys(warnings)]


def _share_their_draw(items: pd.DataFrame) -> bool:
    """Whether more items have labels in both arms than draws on each one's verdicts would give."""
    first, second = (items["n_items"] * (items[f"label_{side}"] >= 0) for side in SIDES)
    counts = pd.DataFrame({"all": items["n_items"], "first": first, "second": second})
    kinds = counts.groupby([items[f"flag_{side}"] for side in SIDES]).sum()
    expected = (kinds["first"] * kinds["second"] / kinds["all"]).sum()
    numbers = np.array([[np.minimum(first, second).sum()], [first.sum()], [expected]], dtype=float)
    return bool(two_sided_tail(*numbers)[0] < ALARM_LEVEL)


def _with_weights_of_kinds(tally: Tally, arms: Arms) -> Tally:
    """Either arm's verdict may have set an item's chance, so each pair of them is a quota."""
    own = weighed_by_kind(tally, arms)
    is_bare = own.sampling_strata.split(own.verdict).sum_beside(own["weight"]) == 0
    weights = {name: own[name] for name in ("weight", "weight_squared")}
    return tally.assign(**weights, n_unreached=tally["n_rows"] * (is_bare & tally.has_verdict))


def _correlations(tallies: Sequence[Tally], n_items: np.ndarray, method: Method) -> pd.DataFrame:
    """Returns each group's correlation of the two arms. A tally's `item` indexes `n_items`."""
    both = [method.design.weigh(method.by_day(tally).as_one_period()) for tally in tallies]
    scale, frames = method.label_scale, []
    values = scale.unit_values if scale.values else np.array(scale.flags, dtype=float)
    for level in method.strata.levels:
        errors, steps = [], []
        for own in both:
            groups = own.split(own.totals, level)
            joint = method.design.joint(own, groups, method.limits)
            errors.append(np.bincount(own["item"], joint.errors(values), len(n_items)))
            steps.append(ratio(joint.labels.of(1).squares, joint.labels.of(1).total ** 2))
        group = np.zeros(len(n_items), dtype=np.intp)
        group[own["item"]] = groups.ids
        first, shared, second = (
            np.bincount(group, errors[one] * errors[other] / n_items, len(groups.members))
            for one, other in ((0, 0), (0, 1), (1, 1))
        )
        variances = np.array([first, second]) + _IMAGINED * np.array(steps) ** 2
        correlation = ratio(shared, np.sqrt(variances.prod(axis=0))).clip(-1, 1)
        frames.append(
            pd.DataFrame(keys_of(own, groups, level) | {"their correlation": correlation})
        )
    return pd.concat(frames)
