"""`random`: every row of a sampling stratum had the same chance of a label."""

from spec_metrics.designs.mismatch import Mismatch, by_score, by_strata, by_verdict
from spec_metrics.designs.sampled import Sampled
from spec_metrics.designs.traffic_sample import QuotaSample
from spec_metrics.stats.corrections import post_stratified
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats
from spec_metrics.stats.sample_size import Forecast, Intervals, Plan


class _Plan(Plan):
    def intervals(self, judge: Forecast, n_first: Floats, n_rest: Floats) -> Intervals:
        n = n_first + n_rest
        n_flagged = judge.among(judge.flag_rate, n).x
        prevalence = post_stratified(*judge.by_verdict(n_flagged, n - n_flagged))
        direct = judge.direct(n * judge.prevalence, n * (1 - judge.prevalence))
        return {"prevalence": prevalence, **direct}


class Random(QuotaSample):
    name = "random"
    meaning = "rows were labelled at random, or all of them"
    assumption = "Every row had the same chance of a label, whatever its verdict."
    plan = _Plan()

    def mismatches(self, periods: Sampled, pools: Grouping) -> list[Mismatch]:
        still = periods.only(periods.is_as_drawn_from)
        found = [by_verdict(still, pools), *by_score(still, pools)]
        return [*found, *by_strata(still, pools, self.quotas(still))]
