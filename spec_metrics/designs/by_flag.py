"""`by_flag`: flagged and passed rows each had a quota of labels."""

from dataclasses import replace

import numpy as np

from spec_metrics.designs.followers import by_drivers_day, unseen_rows, weighed_as_driver
from spec_metrics.designs.mismatch import Mismatch, by_cluster, by_strata, by_subset
from spec_metrics.designs.sampled import Sampled
from spec_metrics.designs.traffic_sample import QuotaSample
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.stats.sample_size import Forecast, Intervals, Plan, flagged_share
from spec_metrics.stats.verification import begg_greenes, post_stratified
from spec_metrics.tally.clusters import Clustering
from spec_metrics.tally.joint import Joint, Limits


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
        return [tally.verdict == verdict for verdict in range(len(tally.scale))]

    def by_day(self, days: Sampled) -> Sampled:
        days = super().by_day(days)
        return by_drivers_day(days) if days.driver else days

    def weigh(self, periods: Sampled) -> Sampled:
        periods = super().weigh(periods)
        return weighed_as_driver(periods) if periods.driver else periods

    def mismatches(self, periods: Sampled, pools: Grouping) -> list[Mismatch]:
        found = [*by_cluster(periods, pools), *by_strata(periods, pools, self.quotas(periods))]
        return [*found, by_subset(periods, pools)] if periods.follows.any() else found

    def spoken_for(self, tally: Sampled, parts: Grouping) -> Mask:
        """Each verdict needs labels of its own, unless the quotas were another model's."""
        has_labels = tally.table(tally["weight"], parts).any(axis=1)
        return has_labels | (has_labels.any(axis=0) & tally.follows[parts.members])

    def joint(
        self, tally: Sampled, groups: Grouping, limits: Limits, clustering: Clustering | None = None
    ) -> Joint:
        joint = super().joint(tally, groups, limits, clustering)
        if not tally.follows.any():
            return joint
        return replace(joint, unseen=unseen_rows(tally, groups, joint.parts, limits.confidence))
