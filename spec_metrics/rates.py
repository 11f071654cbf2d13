"""Each rate, declared once. The tables, `from_counts`, the gates and the commands read it here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Rate:
    """`formula` takes tp, fn, fp and tn as shares of the traffic. A design may fit a rate itself.

    `basis` is what the rate turns on, and so decides its limits and the status that speaks for it:
    the `flags` alone, the judge's behaviour within the two `classes`, the `prevalence`, or the
    `mix` of all four shares.
    """

    name: str
    meaning: str
    formula: Callable[[Any, Any, Any, Any], Any] | None = None
    basis: Literal["flags", "classes", "prevalence", "mix"] = "mix"
    lowest: float = 0
    highest: float = 1
    better: Literal["higher", "lower"] | None = "higher"
    is_percentage: bool = True

    @property
    def columns(self) -> tuple[str, str, str]:
        return self.name, f"{self.name}_low", f"{self.name}_high"

    @property
    def comment(self) -> str:
        return self.meaning + (f". {self.better.capitalize()} is better" if self.better else "")

    def of(self, tp: Any, fn: Any, fp: Any, tn: Any) -> Any:
        """NaN where the rate is undefined."""
        assert self.formula
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.clip(self.formula(tp, fn, fp, tn), self.lowest, self.highest)


# The rates that every stored `metrics` table has.
FIRST_RATES = (
    Rate(
        "flag_rate", "Share of the rows with a verdict that are flagged", basis="flags", better=None
    ),
    Rate("sensitivity", "Share of the failures that are flagged", basis="classes"),
    Rate("specificity", "Share of the non-failures that are passed", basis="classes"),
    Rate(
        "false_positive_rate",
        "Share of the non-failures that are flagged",
        basis="classes",
        better="lower",
    ),
    Rate(
        "youden_j",
        "Sensitivity + specificity - 1; 0 for a judge that guesses",
        basis="classes",
        lowest=-1,
    ),
    Rate(
        "precision",
        "Share of the flagged rows that are failures",
        lambda tp, fn, fp, tn: tp / (tp + fp),
    ),
    Rate(
        "npv",
        "Share of the passed rows that are not failures",
        lambda tp, fn, fp, tn: tn / (tn + fn),
    ),
    Rate("accuracy", "Share of the verdicts that are right", lambda tp, fn, fp, tn: tp + tn),
    Rate(
        "corrected_prevalence",
        "Share of the rows that are failures, corrected for the judge's errors",
        basis="prevalence",
        better="lower",
    ),
    Rate("auc", "Area under the ROC curve", basis="classes"),
)
# An older table gains these at its end, on its next run. Add a new rate last.
LATER_RATES = (
    Rate(
        "f1",
        "Harmonic mean of precision and sensitivity",
        lambda tp, fn, fp, tn: 2 * tp / (2 * tp + fp + fn),
        is_percentage=False,
    ),
    Rate(
        "kappa",
        "Cohen's kappa of verdict and label; 0 for a judge that guesses",
        lambda tp, fn, fp, tn: (
            2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
        ),
        lowest=-1,
        is_percentage=False,
    ),
    Rate(
        "mcc",
        "Matthews correlation of verdict and label; 0 for a judge that guesses",
        lambda tp, fn, fp, tn: (
            (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        ),
        lowest=-1,
        is_percentage=False,
    ),
    Rate(
        "lr_positive",
        "What a flag multiplies the odds of a failure by",
        lambda tp, fn, fp, tn: tp * (fp + tn) / (fp * (tp + fn)),
        basis="classes",
        highest=np.inf,
        is_percentage=False,
    ),
    Rate(
        "lr_negative",
        "What a pass multiplies the odds of a failure by",
        lambda tp, fn, fp, tn: fn * (fp + tn) / (tn * (tp + fn)),
        basis="classes",
        highest=np.inf,
        better="lower",
        is_percentage=False,
    ),
)

RATES = {rate.name: rate for rate in FIRST_RATES + LATER_RATES}

# Those of a job with a `scale`. A mean is estimated from 0 to 1, and then stretched to its scale.
_MEAN: dict[str, Any] = {"lowest": -np.inf, "highest": np.inf, "is_percentage": False}
GRADED_RATES = (
    Rate(
        "corrected_mean",
        "Mean value of the rows' labels, corrected for the judge's errors",
        basis="prevalence",
        better=None,
        **_MEAN,
    ),
    Rate("verdict_mean", "Mean value of the verdicts", basis="flags", better=None, **_MEAN),
    Rate(
        "weighted_kappa",
        "Kappa in which a miss counts by its squared distance; 0 for a judge that guesses",
        lowest=-1,
        is_percentage=False,
    ),
)
# With `OF_TWO_CLASSES`, these are what `classes` has for each class.
SHARES = (
    Rate("verdict_share", "Share of the verdicts that are this class", basis="flags", better=None),
    Rate(
        "corrected_share",
        "Share of the rows that are of this class, corrected for the judge's errors",
        basis="prevalence",
        better=None,
    ),
)
OF_TWO_CLASSES = ("sensitivity", "specificity", "precision")

# The share of right verdicts on a class's rows, and their mean. Both stay the same while the judge
# does. They are in no table.
HITS, LENIENCE = "hits", "lenience"

ALL_RATES = RATES | {rate.name: rate for rate in GRADED_RATES}


def of_class(rate: str, place: int) -> str:
    """The name of one class's rate, among a group's other figures. No stratum's has a space."""
    return f"{rate} {place}"


def basis_of(name: str) -> str:
    """Returns what a rate, or one class's rate, is estimated from."""
    rate = (ALL_RATES | {rate.name: rate for rate in SHARES}).get(name.partition(" ")[0])
    return rate.basis if rate else "classes"
