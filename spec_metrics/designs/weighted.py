"""`weighted`: each label says itself how many rows it stands for."""

from spec_metrics.designs.evidence import Evidence
from spec_metrics.designs.traffic_sample import TrafficSample
from spec_metrics.stats.interval import Mask


class Weighted(TrafficSample):
    name = "weighted"
    meaning = "each labelled row carries a weight, 1 / its chance of being labelled"
    assumption = "Each weight is 1 / the row's real chance of a label, and every row had a chance."
    favours_a_verdict = True
    has_given_weights = True

    def is_as_audit(self, evidence: Evidence) -> Mask:
        return evidence.traffic.total == 0
