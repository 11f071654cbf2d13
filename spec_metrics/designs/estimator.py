"""What a design is given to fit its rates with, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from spec_metrics.designs.evidence import Evidence, Traffic
from spec_metrics.rates import Rate
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.interval import Floats, Interval, Mask, Texts, difference, ratio
from spec_metrics.stats.mixing import NO_ERRORS, Errors, with_errors


@dataclass(frozen=True)
class Fit:
    """`rates` has those that the design fits itself. `by_formula` gives any other."""

    rates: dict[str, Interval]
    by_formula: Callable[[Rate], Interval]
    unclipped: Floats
    method: Texts
    unaudited_share: Floats
    # The groups to which each status applies.
    conditions: dict[str, Mask]


@dataclass(frozen=True)
class Estimator:
    """The evidence, with the settings of the same names that say how to take limits."""

    evidence: Evidence
    confidence: float
    interval: str
    part_interval: str
    prevalence_interval: str

    def direct(self, proportion: Proportion) -> Interval:
        return binomial_interval(proportion, self.interval, self.confidence)

    def part(self, proportion: Proportion) -> Interval:
        """A rate that goes into a compound interval."""
        return binomial_interval(proportion, self.part_interval, self.confidence)

    def direct_rates(
        self, of_s: Errors = NO_ERRORS, of_f: Errors = NO_ERRORS
    ) -> dict[str, Interval]:
        """As the labelled rows show them, which holds if no verdict was favoured."""
        s, f = self.evidence.audit.flag_rates
        return {
            "sensitivity": with_errors(self.direct(s), of_s),
            "false_positive_rate": with_errors(self.direct(f), of_f),
            "youden_j": difference(
                with_errors(self.part(s), of_s), with_errors(self.part(f), of_f)
            ),
        }

    def share_outside(self, covered: Traffic) -> Floats:
        everything = self.evidence.traffic.total
        return ratio(everything - covered.total, everything)
