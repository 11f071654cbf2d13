"""How wide the intervals of an audit will be, and how best to spend its labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.effective_sizes import steadied
from spec_metrics.stats.interval import Floats, Interval, difference, extreme_difference, ratio

MOST_LABELS = 10_000_000
UNINFORMED_FLAGGED_SHARE = 0.25
# Fewer labels than this in a class give widths that swing widely from one audit to the next.
_LEAST_IN_A_CLASS = 30
_DRAWS = 4000
_SHARES = np.linspace(0.02, 0.98, 49)

Intervals = dict[str, Interval]


def flagged_share(q: Floats, if_flagged: Floats, if_passed: Floats, n_labels: Floats) -> Floats:
    """Neyman's split for prevalence, with the failure rates drawn in from 0 and 1."""

    def spread(rate: Floats) -> Floats:
        steadied = (rate * n_labels / 2 + 1) / (n_labels / 2 + 2)
        return np.sqrt(steadied * (1 - steadied))

    flagged = q * spread(if_flagged)
    return ratio(flagged, flagged + (1 - q) * spread(if_passed))


@dataclass(frozen=True)
class Forecast:
    """The product's own intervals, at the counts that an audit of this judge should give."""

    prevalence: float
    sensitivity: float
    specificity: float
    n_rows: float
    method: str
    confidence: float
    # With this, the counts are drawn, and not the expected ones.
    luck: np.random.Generator | None = None
    # Labels come in whole clusters of this many rows, whose outcomes all have this correlation.
    cluster_size: float = 1
    icc: float = 0

    @property
    def flag_rate(self) -> float:
        return self.prevalence * self.sensitivity + (1 - self.prevalence) * (1 - self.specificity)

    @property
    def failure_rates(self) -> tuple[float, float]:
        """Among flagged rows, and among passed ones."""
        caught, q = self.prevalence * self.sensitivity, self.flag_rate
        return min(caught / q, 1), min((self.prevalence - caught) / (1 - q), 1)

    @property
    def flags(self) -> Interval:
        # On the many rows of traffic, Wilson's limits are the same, and far quicker to draw.
        method = "wilson" if self.luck else "midp"
        return self.limits(self.flag_rate, np.array([float(self.n_rows)]), method)

    def limits(self, rate: float, n: Floats, method: str = "midp", kind: float = 1) -> Interval:
        """Returns the interval of a rate among n rows, of a `kind` that is this share of all."""
        if self.cluster_size > 1:
            together = 1 + (self.cluster_size - 1) * (kind + (1 - kind) * self.icc)
            seen = 1 + (together - 1) * self.icc
            n_telling = np.minimum(min(rate, 1 - rate) * n / seen, n / together)
            n = n / steadied(np.array(seen), np.array(together), n_telling)
        return binomial_interval(self.among(rate, n), method, self.confidence)

    def among(self, rate: float, n: Floats) -> Proportion:
        if self.luck is None:
            return Proportion(rate * n, n)
        n = np.broadcast_to(np.rint(n), _DRAWS)
        return Proportion(self.luck.binomial(n.astype(np.int64), rate).astype(float), n)

    def by_verdict(
        self, n_flagged: Floats, n_passed: Floats
    ) -> tuple[Interval, Interval, Interval]:
        """The flag rate, and the failure rates that so many labels of each verdict would show."""
        (a, b), q = self.failure_rates, self.flag_rate
        return self.flags, self.limits(a, n_flagged, kind=q), self.limits(b, n_passed, kind=1 - q)

    def direct(self, n_positives: Floats, n_negatives: Floats) -> Intervals:
        return {
            "sensitivity": self.limits(self.sensitivity, n_positives, self.method, self.prevalence),
            "specificity": self.limits(
                self.specificity, n_negatives, self.method, 1 - self.prevalence
            ),
        }

    def splits(self, n: int, part: float, shares: Floats = _SHARES) -> Floats:
        """So many of n labels may go to a `part` of the traffic: `shares`, as far as they fit."""
        available, least = part * self.n_rows, min(_LEAST_IN_A_CLASS, n // 2)
        wanted = np.clip(n * shares, least, n - least)
        return np.unique(np.rint(np.clip(wanted, n - (self.n_rows - available), available)))


class Plan:
    """A way to spend labels on two kinds of row. This one labels at random, and uses no judge."""

    def splits(self, judge: Forecast, n: int, metric: str) -> Floats:
        """The numbers of labels for the first kind that are worth trying."""
        return np.array([n * judge.flag_rate])

    def intervals(self, judge: Forecast, n_first: Floats, n_rest: Floats) -> Intervals:
        return {"prevalence": judge.limits(judge.prevalence, n_first + n_rest, judge.method)}

    def spending(self, n_first: float, n: int) -> dict[str, float]:
        """The columns of a plan that tell the labellers what to pick."""
        return {}

    def spend(self, judge: Forecast, n: int, metric: str) -> tuple[float, dict[str, float]]:
        """The split that makes `metric` narrowest, and the half-widths that it gives."""
        n_first = self.splits(judge, n, metric)
        intervals = self.intervals(judge, n_first, n - n_first)
        widths = {name: (rate.high - rate.low) / 2 for name, rate in intervals.items()}
        best = np.argmin(np.nan_to_num(widths.get(metric, 0), nan=np.inf))
        return float(n_first[best]), {name: float(width[best]) for name, width in widths.items()}

    def power(self, judge: Forecast, n: int, fall: float) -> float:
        """The chance that n labels in each arm show that one's prevalence is lower by `fall`.

        It is simulated: with few failures among the labels, no normal curve comes near it.
        """
        luck, arms = np.random.default_rng(0), []
        n_first = np.array([self.spend(judge, n, "prevalence")[0]])
        for prevalence in sorted([judge.prevalence, judge.prevalence - fall]):
            arm = replace(judge, prevalence=prevalence, method="midp", luck=luck)
            arms.append(self.intervals(arm, n_first, n - n_first))
        lower, higher = (arm["prevalence"] for arm in arms)
        is_weak = np.any([arm["youden_j"].low <= 0 for arm in arms if "youden_j" in arm], axis=0)
        gap = difference(higher, lower).unless(is_weak, extreme_difference(higher, lower))
        return float(np.mean(gap.low > 0))


def least_labels(is_enough: Callable[[int], bool], n_rows: float) -> int | None:
    """Returns the fewest labels that are enough, or None if the traffic or `MOST_LABELS` is not."""
    most = int(min(n_rows, MOST_LABELS))
    if not is_enough(most):
        return None
    too_few, enough = 1, most
    while enough - too_few > 1:
        middle = max(too_few + 1, int((too_few * enough) ** 0.5))
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
