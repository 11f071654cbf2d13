"""How wide the intervals of an audit will be, and how best to spend its labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spec_metrics.settings.goals import MOST_LABELS
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.interval import Floats, Interval, ratio
from spec_metrics.stats.rogan_gladen import rogan_gladen
from spec_metrics.stats.verification import begg_greenes, post_stratified

UNINFORMED_FLAGGED_SHARE = 0.25
# Fewer labels than this in a class give widths that swing widely from one audit to the next.
_LEAST_IN_A_CLASS = 30
_SHARES = np.linspace(0.02, 0.98, 49)

Widths = dict[str, Floats]


def flagged_share(q: Floats, if_flagged: Floats, if_passed: Floats, n_labels: Floats) -> Floats:
    """Neyman's split for prevalence, with the failure rates drawn in from 0 and 1."""

    def spread(rate: Floats) -> Floats:
        steadied = (rate * n_labels / 2 + 1) / (n_labels / 2 + 2)
        return np.sqrt(steadied * (1 - steadied))

    flagged = q * spread(if_flagged)
    return ratio(flagged, flagged + (1 - q) * spread(if_passed))


class Spend(NamedTuple):
    """`n_first` of the labels go to flagged rows, or under `by_class` to failures."""

    n_first: float
    widths: dict[str, float]


@dataclass(frozen=True)
class Forecast:
    """The product's own intervals, at the counts that an audit of this judge should give."""

    prevalence: float
    sensitivity: float
    specificity: float
    n_rows: float
    method: str
    confidence: float

    @property
    def flag_rate(self) -> float:
        return self.prevalence * self.sensitivity + (1 - self.prevalence) * (1 - self.specificity)

    @property
    def failure_rates(self) -> tuple[float, float]:
        """Among flagged rows, and among passed ones."""
        caught, q = self.prevalence * self.sensitivity, self.flag_rate
        return min(caught / q, 1), min((self.prevalence - caught) / (1 - q), 1)

    def spend(self, design: str, n_labels: int, metric: str) -> Spend:
        """The best use of the labels under `design`, for the narrowest `metric`."""
        n_first = self._splits(design, n_labels, metric)
        widths = self._widths(design, n_first, n_labels - n_first)
        best = int(np.argmin(np.nan_to_num(widths[metric], nan=np.inf)))
        return Spend(float(n_first[best]), {name: float(w[best]) for name, w in widths.items()})

    def labels_needed(self, design: str, metric: str, half_width: float) -> int | None:
        """None if even the whole traffic, or `MOST_LABELS`, is not enough."""
        return _least(
            lambda n: self.spend(design, n, metric).widths[metric] <= half_width,
            int(min(self.n_rows, MOST_LABELS)),
        )

    def _splits(self, design: str, n: int, metric: str) -> Floats:
        if design in ("no_judge", "random"):
            return np.array([n * self.flag_rate])
        shares, available = _SHARES, self.prevalence * self.n_rows
        if design == "by_flag":
            available = self.flag_rate * self.n_rows
            if metric == "prevalence":
                rates = (self.flag_rate, *self.failure_rates, n)
                shares = flagged_share(*(np.array([rate], dtype=float) for rate in rates))
        least = min(_LEAST_IN_A_CLASS, n // 2)
        wanted = np.clip(n * shares, least, n - least)
        return np.unique(np.rint(np.clip(wanted, n - (self.n_rows - available), available)))

    def _widths(self, design: str, n_first: Floats, n_rest: Floats) -> Widths:
        n, f = n_first + n_rest, 1 - self.specificity
        if design == "no_judge":
            unknown = np.full(n.shape, np.nan)
            alone = _half(self._rate(self.prevalence, n, self.method))
            return {"prevalence": alone, "sensitivity": unknown, "specificity": unknown}
        q = self._rate(self.flag_rate, np.full(n.shape, float(self.n_rows)))
        if design == "by_class":
            corrected = rogan_gladen(
                q, self._rate(self.sensitivity, n_first), self._rate(f, n_rest)
            )
            return {"prevalence": _half(corrected.prevalence), **self._direct(n_first, n_rest)}
        if_flagged, if_passed = self.failure_rates
        a, b = self._rate(if_flagged, n_first), self._rate(if_passed, n_rest)
        widths = {"prevalence": _half(post_stratified(q, a, b))}
        if design == "random":
            return widths | self._direct(n * self.prevalence, n * (1 - self.prevalence))
        return widths | {
            "sensitivity": _half(begg_greenes(q, a, b)),
            "specificity": _half(begg_greenes(q, a.complement(), b.complement())),
        }

    def _direct(self, n_positives: Floats, n_negatives: Floats) -> Widths:
        return {
            "sensitivity": _half(self._rate(self.sensitivity, n_positives, self.method)),
            "specificity": _half(self._rate(self.specificity, n_negatives, self.method)),
        }

    def _rate(self, rate: float, n: Floats, method: str = "midp") -> Interval:
        return binomial_interval(Proportion(rate * n, n), method, self.confidence)


def _half(interval: Interval) -> Floats:
    return (interval.high - interval.low) / 2


def _least(is_enough: Callable[[int], bool], most: int) -> int | None:
    if not is_enough(most):
        return None
    too_few, enough = 1, most
    while enough - too_few > 1:
        middle = max(too_few + 1, int((too_few * enough) ** 0.5))
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
