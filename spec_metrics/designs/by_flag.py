"""`by_flag`: flagged and passed rows each had a quota of labels."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from spec_metrics.designs.evidence import Audit, Traffic
from spec_metrics.designs.traffic_sample import TrafficSample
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


class ByFlag(TrafficSample):
    name = "by_flag"
    meaning = "flagged and unflagged rows were labelled at different rates"
    assumption = (
        "Among flagged rows, and among passed ones, the labelled rows were drawn at random."
    )
    quotas: ClassVar[Mapping[str, str]] = {
        "tp": "flagged",
        "fn": "passed",
        "fp": "flagged",
        "tn": "passed",
    }
    favours_a_verdict = True
    plan = _Plan()

    def spoken_for(self, traffic: Traffic, audit: Audit, follows: Mask | None) -> Traffic:
        """Each verdict needs labels of its own, unless the quotas were another model's."""
        weighs_all = (audit.total > 0) & (follows is not None and follows)
        labelled = (audit.flagged.total > 0, audit.passed.total > 0)
        return traffic.only(*(has_labels | weighs_all for has_labels in labelled))
