"""`by_flag`: flagged and passed rows each had a quota of labels."""

import numpy as np

from spec_metrics.designs.mismatch import (
    Mismatch,
    by_cluster,
    by_rule,
    by_score,
    by_strata,
    by_subset,
)
from spec_metrics.designs.sampled import KIND, Quotas, Sampled, Unseen, room_in
from spec_metrics.designs.traffic_sample import (
    QuotaSample,
    as_drawn,
    by_other_labels,
    with_day_weights,
    with_weights,
)
from spec_metrics.stats.corrections import begg_greenes, post_stratified
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.stats.sample_size import Forecast, Intervals, Plan, flagged_share


class _Plan(Plan):
    def splits(self, judge: Forecast, n: int, metric: str) -> Floats:
        if metric != "prevalence":
            return judge.splits(n, judge.flag_rate)
        rates = (np.array([r], dtype=float) for r in (judge.flag_rate, *judge.failure_rates, n))
        return judge.splits(n, judge.flag_rate, flagged_share(*rates))

    def intervals(self, judge: Forecast, n_first: Floats, n_rest: Floats) -> Intervals:
        q, a, b = judge.by_verdict(n_first, n_rest)
        return {
            "prevalence": post_stratified(q, a, b),
            "sensitivity": begg_greenes(q, a, b),
            "specificity": begg_greenes(q, a.complement(), b.complement()).complement(),
        }

    def spending(self, n_first: float, n: int) -> dict[str, float]:
        return {"n_flagged": n_first, "n_passed": n - n_first, "flagged_share": n_first / n}


class ByFlag(QuotaSample):
    name = "by_flag"
    meaning = "flagged and unflagged rows were labelled at different rates"
    assumption = (
        "Among flagged rows, and among passed ones, the labelled rows were drawn at random."
    )
    favours_a_verdict = True
    has_quota_by_verdict = True
    plan = _Plan()

    def quotas(self, tally: Sampled) -> list[Mask]:
        return [tally.verdict == verdict for verdict in tally.scale.judged]

    def quotas_in(self, tally: Sampled, groups: Grouping) -> Quotas:
        own = tally.keys.get(KIND, np.where(tally.drives, tally.quota, tally.verdict))
        return Quotas(groups.split(own), tally["n_rows"], tally.all_labels)

    def by_day(self, days: Sampled) -> Sampled:
        days = super().by_day(days)
        return with_drivers_day_weights(days) if days.driver else days

    def weigh(self, periods: Sampled) -> Sampled:
        periods = super().weigh(periods)
        return with_drivers_weights(periods).fitted_to_kinds() if periods.driver else periods

    def mismatches(self, periods: Sampled, pools: Grouping) -> list[Mismatch]:
        still = periods.only(periods.is_as_drawn_from)
        quotas = [periods.quota == verdict for verdict in periods.scale.judged]
        found = [
            *by_cluster(still, pools),
            *by_score(still, pools),
            *by_rule(still, pools),
            *by_strata(still, pools, quotas),
        ]
        if (periods.follows | periods.has_moved).any():
            found += [by_subset(periods, pools), by_other_labels(periods, pools)]
        return found

    def spoken_for(self, tally: Sampled, parts: Grouping) -> Mask:
        """Each verdict needs labels of its own, unless the quotas were another judge's."""
        has_labels = tally.table(tally["weight"], parts).any(axis=1)
        return has_labels | (super().spoken_for(tally, parts) & tally.follows[parts.members])

    def are_apart(self, tally: Sampled, groups: Grouping) -> Mask:
        has_own_quotas = ~tally.follows[groups.members] & (KIND not in tally)
        return has_own_quotas | super().are_apart(tally, groups)

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        by_quota = unseen_by_quota(tally, parts) if tally.follows.any() else []
        return [*super().unseen(tally, parts), *by_quota]


# With `flagged_by`, the labels were drawn on the flags of one judge or rule, the *driver*. Every
# other judge is a *follower*. Say that the driver flags 100 rows and passes 900, and that 10 of
# each are labelled. A follower's label then weighs 10 if the driver flagged its item, and 90 if the
# driver passed it, whatever the follower's own verdict is.


def with_drivers_day_weights(days: Sampled) -> Sampled:
    """Gives the followers the driver's day weights, and keeps the driver's as `drawn_weight`."""
    quotas = _drivers_quotas(days)
    weight = as_drawn(days, quotas.rows_for(quotas.labels))
    days = _for_followers(days, with_day_weights(days, weight))
    drawn = quotas.labels * weight
    return days.assign(drawn_weight=drawn, drawn_weight_squared=drawn * weight)


def with_drivers_weights(periods: Sampled) -> Sampled:
    """Stretches the followers' weights over a period as the driver's are stretched.

    Where the driver's rows without a verdict have no label, no judge's labels speak for those
    items. `n_unreached` is each follower's part of them.
    """
    quotas, is_usable = _drivers_quotas(periods), _is_fully_drawn(periods)
    stretch = quotas.rows_for(periods["drawn_weight"]) * is_usable
    mean = quotas.rows_for(quotas.labels) * is_usable
    weighed = _for_followers(periods, with_weights(periods, stretch, mean))

    in_stratum = periods.across_models(periods.stratified_by).sum_beside
    share = ratio(in_stratum(quotas.rows * quotas.are_unlabelled), in_stratum(quotas.rows))
    # Under a rule, the entries themselves say which rows those are.
    share = np.where(periods.drives, quotas.are_unlabelled, np.nan_to_num(share))
    is_affected = is_usable & periods.follows & periods.has_verdict
    return weighed.assign(n_unreached=periods["n_rows"] * share * is_affected)


def unseen_by_quota(tally: Sampled, parts: Grouping) -> list[Unseen]:
    """Returns, for each of the driver's quotas, what a label weighs and how many a follower has."""
    found, room = [], room_in(tally, parts)
    for quota in range(tally.scale.none + 1):
        own = tally.quota == quota
        typical = (_typical_weight(tally, own) * tally.follows)[parts.members]
        # A label from a day with extra labels shows less of the others, and counts for less.
        seen = np.nan_to_num(ratio(tally.table(tally["day_weight"] * own, parts), typical))
        found.append(Unseen(typical, seen + tally.table(tally["n_stray"] * own, parts), room))
    return found


def _drivers_quotas(tally: Sampled) -> Quotas:
    """Groups all judges' entries by the driver's verdict, and counts only the driver's."""
    cells = tally.across_models(tally.stratified_by).split(tally.quota)
    return Quotas(cells, tally["n_rows"] * tally.sets_quotas, tally.all_labels * tally.sets_quotas)


def _for_followers(tally: Sampled, theirs: Sampled) -> Sampled:
    """Takes the followers' sums from `theirs`, and keeps the driver's own."""
    sums = {name: np.where(tally.follows, theirs[name], tally[name]) for name in tally.sums}
    return tally.assign(**sums)


def _is_fully_drawn(tally: Sampled) -> Mask:
    """Whether the driver's flags and passes both have labels. Else no weight restores the mix."""
    is_lacking = _drivers_quotas(tally).are_unlabelled & (tally.quota < tally.scale.none)
    return tally.across_models(tally.stratified_by).sum_beside(is_lacking) == 0


def _typical_weight(tally: Sampled, quota: Mask) -> Floats:
    """Returns for each entry what a label weighs, on average over the items of that quota."""
    in_stratum = tally.across_models(tally.stratified_by).sum_beside
    rows, labels, covered, squares = (
        in_stratum(x * (quota & tally.sets_quotas))
        for x in (
            tally["n_rows"],
            tally.all_labels,
            tally["drawn_weight"],
            tally["drawn_weight_squared"],
        )
    )
    weight = np.fmax(ratio(rows, labels), ratio(squares * rows, covered**2))
    return np.nan_to_num(weight) * _is_fully_drawn(tally)
