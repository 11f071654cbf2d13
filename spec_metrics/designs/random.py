"""`random`: every row of a sampling stratum had the same chance of a label."""

from collections.abc import Mapping
from typing import ClassVar

from spec_metrics.designs.traffic_sample import TrafficSample
from spec_metrics.stats.interval import Floats
from spec_metrics.stats.sample_size import Forecast, Intervals, Plan
from spec_metrics.stats.verification import post_stratified
from spec_metrics.tables.sums import CONFUSION


class _Plan(Plan):
    def intervals(self, judge: Forecast, n_first: Floats, n_rest: Floats) -> Intervals:
        n = n_first + n_rest
        n_flagged = judge.among(judge.flag_rate, n).x
        prevalence = post_stratified(*judge.by_verdict(n_flagged, n - n_flagged))
        direct = judge.direct(n * judge.prevalence, n * (1 - judge.prevalence))
        return {"prevalence": prevalence, **direct}


class Random(TrafficSample):
    name = "random"
    meaning = "rows were labelled at random, or all of them"
    assumption = "Every row had the same chance of a label, whatever its verdict."
    quotas: ClassVar[Mapping[str, str]] = dict.fromkeys(CONFUSION, "judged")
    plan = _Plan()
