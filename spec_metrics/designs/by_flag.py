"""`by_flag`: flagged and passed rows each had a quota of labels."""

import numpy as np

from spec_metrics.designs.followers import by_drivers_day, unseen_by_quota, weighed_as_driver
from spec_metrics.designs.mismatch import (
    Mismatch,
    by_cluster,
    by_rule,
    by_score,
    by_strata,
    by_subset,
)
from spec_metrics.designs.moved import by_other_labels
from spec_metrics.designs.sampled import Quotas, Sampled
from spec_metrics.designs.traffic_sample import QuotaSample
from spec_metrics.designs.unseen import Unseen
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.stats.sample_size import Forecast, Intervals, Plan, flagged_share
from spec_metrics.stats.verification import begg_greenes, post_stratified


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

    def sampling_cells(self, tally: Sampled, groups: Grouping) -> Quotas:
        own = np.where(tally.drives, tally.quota, tally.verdict)
        return Quotas(groups.split(own), tally["n_rows"], tally.all_labels)

    def by_day(self, days: Sampled) -> Sampled:
        days = super().by_day(days)
        return by_drivers_day(days) if days.driver else days

    def weigh(self, periods: Sampled) -> Sampled:
        periods = super().weigh(periods)
        return weighed_as_driver(periods) if periods.driver else periods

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
        """Each verdict needs labels of its own, unless the quotas were another model's."""
        has_labels = tally.table(tally["weight"], parts).any(axis=1)
        return has_labels | (super().spoken_for(tally, parts) & tally.follows[parts.members])

    def are_apart(self, tally: Sampled, groups: Grouping) -> Mask:
        return ~tally.follows[groups.members] | super().are_apart(tally, groups)

    def unseen(self, tally: Sampled, parts: Grouping) -> list[Unseen]:
        by_quota = unseen_by_quota(tally, parts) if tally.follows.any() else []
        return [*super().unseen(tally, parts), *by_quota]
