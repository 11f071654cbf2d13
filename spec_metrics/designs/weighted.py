"""`weighted`: each label says itself how many rows it stands for."""

from spec_metrics.designs.sampled import Sampled
from spec_metrics.designs.traffic_sample import TrafficSample
from spec_metrics.stats.interval import Mask
from spec_metrics.tally.joint import Joint


class Weighted(TrafficSample):
    name = "weighted"
    meaning = "each labelled row carries a weight, 1 / its chance of being labelled"
    assumption = "Each weight is 1 / the row's real chance of a label, and every row had a chance."
    favours_a_verdict = True

    def weigh(self, periods: Sampled) -> Sampled:
        return periods

    def is_as_audit(self, joint: Joint) -> Mask:
        return joint.traffic.judged.sum(axis=0) == 0
