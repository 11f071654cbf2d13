"""Rates from counts that are already in hand. No Spark, no Java."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from spec_metrics.analysis.estimation.estimates import estimate
from spec_metrics.analysis.estimation.mismatch import LabelShare
from spec_metrics.designs.design import Design
from spec_metrics.designs.evidence import Audit, Traffic
from spec_metrics.errors import SettingsError
from spec_metrics.formatting import decimals_for
from spec_metrics.rates import LATER_RATES, RATES
from spec_metrics.settings.job import IntervalSettings
from spec_metrics.settings.loading import validated
from spec_metrics.stats.binomial import ALARM_LEVEL
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats
from spec_metrics.stats.rogan_gladen import bayes_precision
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.sums import CONFUSION
from spec_metrics.workflows.steps.arrays import as_arrays, refuse_where, scalar_or_array

_LARGEST_COUNT = 1e12

Class = TypeVar("Class")


class Estimate(NamedTuple):
    """A rate and its limits: floats, or arrays if arrays went in. Undefined is NaN."""

    value: Any
    low: Any
    high: Any

    def __str__(self) -> str:
        if np.ndim(self.value):
            return repr(self)
        n = decimals_for(self, 3)
        return f"{self.value:.{n}f} [{self.low:.{n}f}, {self.high:.{n}f}]"


def _with_later_rates(cls: type[Class]) -> type[Class]:
    """Gives each a field, with a default so that older calls of the constructor still work."""
    for rate in LATER_RATES:
        cls.__annotations__[rate.name] = Estimate
        setattr(cls, rate.name, Estimate(np.nan, np.nan, np.nan))
    return cls


@dataclass(frozen=True)
@_with_later_rates
class Rates:
    """The rates and statuses of the metrics table, for one group or an array of groups."""

    flag_rate: Estimate
    sensitivity: Estimate
    specificity: Estimate
    false_positive_rate: Estimate
    youden_j: Estimate
    precision: Estimate
    npv: Estimate
    accuracy: Estimate
    corrected_prevalence: Estimate
    auc: Estimate
    corrected_prevalence_unclipped: Any
    prevalence_method: Any
    unaudited_share: Any
    rates_status: Any
    prevalence_status: Any

    if TYPE_CHECKING:

        def __getattr__(self, later_rate: str) -> Estimate: ...


def from_counts(
    *,
    tp: ArrayLike,
    fn: ArrayLike,
    fp: ArrayLike,
    tn: ArrayLike,
    n_rows: ArrayLike | None = None,
    n_flagged: ArrayLike | None = None,
    design: str | None = None,
    confidence: float = 0.95,
    interval: str = "guarded",
    prevalence_interval: str = "mover",
) -> Rates:
    """A judge's rates from an audit's confusion counts, which go by name as their order varies.

    With the traffic's `n_rows` (those with a verdict) and `n_flagged`, and the audit's `design`,
    it also gives the corrected prevalence. Without them the audit is taken to be random.
    """
    has_traffic = n_rows is not None
    if has_traffic != (n_flagged is not None):
        raise SettingsError("Give both `n_rows` and `n_flagged`, or neither.")
    settings = validated(
        IntervalSettings,
        {
            "design": design if has_traffic else design or "random",
            "confidence": confidence,
            "interval": interval,
            "prevalence_interval": prevalence_interval,
        },
    )
    drawn = settings.audit_design
    if drawn.has_given_weights:
        raise SettingsError(
            f"`design` is {design!r}, but counts carry no weights. Use `evaluate` on the rows."
        )
    if drawn.favours_a_verdict and not has_traffic:
        raise SettingsError(
            f"`design` is {design!r}, whose counts mislead until they are weighted back to the "
            "traffic. Give `n_rows` and `n_flagged`."
        )
    given = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    if n_rows is not None and n_flagged is not None:
        given |= {"n_rows": n_rows, "n_flagged": n_flagged}
    shape, counts = _checked_counts(given)
    audit = Audit(*(Weights.of_plain(counts[cell]) for cell in CONFUSION))
    flagged = counts.get("n_flagged", np.zeros(audit.total.shape))
    traffic = Traffic(flagged, counts.get("n_rows", flagged) - flagged)
    _check_traffic(traffic, audit, drawn)

    mismatch = np.zeros(flagged.shape, dtype=bool)
    if has_traffic and drawn.ignores_verdict:
        expected = audit.total * traffic.flag_rate.value
        draw = LabelShare(
            audit.flagged.total, traffic.flagged, audit.total, traffic.total, expected
        )
        mismatch = draw.p_value() < ALARM_LEVEL
    each = np.arange(len(flagged))
    found = estimate(drawn.evidence(traffic, audit, Grouping(each, each)), mismatch, settings)
    columns = {name: scalar_or_array(x.reshape(shape)) for name, x in found.columns().items()}
    rates = {name: Estimate(*map(columns.pop, rate.columns)) for name, rate in RATES.items()}
    return Rates(**rates, **columns)


def precision_at(prevalence: ArrayLike, sensitivity: ArrayLike, specificity: ArrayLike) -> Any:
    """The share of flags that are real failures, at this prevalence. NaN if nothing is flagged."""
    given = {"prevalence": prevalence, "sensitivity": sensitivity, "specificity": specificity}
    shape, rates = as_arrays(given)
    for name, rate in rates.items():
        refuse_where(
            name, rate, (rate < 0) | (rate > 1), "Give a rate from 0 to 1, so 0.05 for 5%."
        )
    precision = bayes_precision(rates["prevalence"], rates["sensitivity"], 1 - rates["specificity"])
    return scalar_or_array(precision.reshape(shape))


def _checked_counts(given: dict[str, ArrayLike]) -> tuple[tuple[int, ...], dict[str, Floats]]:
    shape, counts = as_arrays(given)
    for name, count in counts.items():
        usable = (count >= 0) & (count <= _LARGEST_COUNT)
        # The flagged rows may come from a rate; weighted audit counts would fake precision.
        usable &= (count == np.rint(count)) | (name == "n_flagged")
        refuse_where(name, count, ~usable, f"Give a whole number from 0 to {_LARGEST_COUNT:.0e}.")
    if "n_flagged" in counts:
        flagged = counts["n_flagged"]
        fix = "Give the number of flagged rows: the flag rate times `n_rows`."
        refuse_where("n_flagged", flagged, (flagged > 0) & (flagged < 1), fix)
    return shape, counts


def _check_traffic(traffic: Traffic, audit: Audit, design: Design) -> None:
    refuse_where(
        "n_flagged", traffic.flagged, traffic.passed < 0, "It cannot be more than `n_rows`."
    )
    if design.has_quota_by_verdict:
        too_few = (audit.flagged.total > traffic.flagged) | (audit.passed.total > traffic.passed)
        fix = (
            "Under `by_flag` the audit is part of the traffic, so tp + fp cannot exceed "
            "`n_flagged`, nor fn + tn the rest of `n_rows`."
        )
        refuse_where("n_flagged", traffic.flagged, too_few, fix)
