"""Rates from counts that are already in hand. No Spark, no Java."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.analysis.estimation.rollup import roll_up
from spec_metrics.errors import SettingsError
from spec_metrics.formatting import decimals_for, with_limits
from spec_metrics.rates import RATES
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import validated
from spec_metrics.stats.corrections import bayes_precision
from spec_metrics.stats.interval import Floats
from spec_metrics.tally.counts import entries_of
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.arguments import as_arrays, refuse_where, scalar_or_array

_LARGEST_COUNT = 1e12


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


@dataclass(frozen=True, repr=False)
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
    f1: Estimate
    kappa: Estimate
    mcc: Estimate
    lr_positive: Estimate
    lr_negative: Estimate

    def __repr__(self) -> str:
        if shape := np.shape(self.sensitivity.value):
            return f"Rates of groups in the shape {shape}. Each of its attributes holds arrays."
        names = ["corrected_prevalence", "flag_rate"] * bool(pd.notna(self.flag_rate.value))
        lines = {
            name: with_limits(
                dict(zip(RATES[name].columns, getattr(self, name), strict=True)), name
            )
            for name in (*names, "sensitivity", "specificity", "precision", "accuracy")
        }
        statuses = ["rates_status", *["prevalence_status"] * bool(names)]
        lines |= {name: getattr(self, name) for name in statuses}
        return "\n".join(f"{name:22}{text}" for name, text in lines.items())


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
    """Returns `Rates` from an audit's counts, or from arrays of them. It takes only keywords.

    With the traffic's `n_rows` (those with a verdict) and `n_flagged`, and the audit's `design`,
    it also gives the corrected prevalence. Without them the audit is taken to be random.
    """
    has_traffic = n_rows is not None
    if has_traffic != (n_flagged is not None):
        raise SettingsError("Give both `n_rows` and `n_flagged`, or neither.")
    settings = validated(
        Settings,
        {
            "design": design if has_traffic else design or "random",
            "confidence": confidence,
            "interval": interval,
            "prevalence_interval": prevalence_interval,
        },
    )
    drawn = settings.audit_design
    if settings.weight_column:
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
    _check_traffic(counts, drawn.favours_a_verdict)

    # Each set of counts is a judge of its own.
    cells = pd.DataFrame(counts).assign(day=None, failure_type=None).reset_index(names="model")
    if has_traffic:
        cells["n_passed"] = cells["n_rows"] - cells["n_flagged"]
    days = settings.method.by_day(Tally.of(entries_of(cells), settings.breakdown))
    metrics = roll_up(days.in_periods([None]), settings.method)

    def column(name: str) -> Any:
        return scalar_or_array(metrics[name].to_numpy().reshape(shape))

    rates = {name: Estimate(*map(column, rate.columns)) for name, rate in RATES.items()}
    return Rates(**rates, **{f.name: column(f.name) for f in fields(Rates) if f.name not in rates})


def precision_at(prevalence: ArrayLike, sensitivity: ArrayLike, specificity: ArrayLike) -> Any:
    """Returns the share of the flags that would be failures, or NaN if nothing is flagged."""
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


def _check_traffic(counts: dict[str, Floats], holds_audit: bool) -> None:
    if "n_rows" not in counts:
        return
    flagged, passed = counts["n_flagged"], counts["n_rows"] - counts["n_flagged"]
    refuse_where("n_flagged", flagged, passed < 0, "It cannot be more than `n_rows`.")
    if holds_audit:
        too_few = (counts["tp"] + counts["fp"] > flagged) | (counts["fn"] + counts["tn"] > passed)
        fix = (
            "Under `by_flag` the audit is part of the traffic, so tp + fp cannot exceed "
            "`n_flagged`, nor fn + tn the rest of `n_rows`."
        )
        refuse_where("n_flagged", flagged, too_few, fix)
