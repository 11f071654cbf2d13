"""Whether each group passes a gate, fails it, or cannot be told."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from spec_metrics.rates import RATES
from spec_metrics.settings.fields import IntervalMethod, name_key
from spec_metrics.settings.gates import GATED_COUNTS, Gate
from spec_metrics.settings.job import Settings
from spec_metrics.stats.discoveries import discoveries
from spec_metrics.stats.interval import Interval, Mask
from spec_metrics.tables.alerts import FAIL, INCONCLUSIVE, PASS
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.metrics import METRICS, UNTRUSTED
from spec_metrics.tables.sums import CONFUSION


class OutOfStep(Exception):
    """The cells do not give the figures that are being judged."""


class _Cautious(Settings):
    """Mid-p and Wilson limits raise too many alarms far out in the tails."""

    part_interval: ClassVar[IntervalMethod] = "exact"


@dataclass(frozen=True)
class Figures:
    """The rows of `metrics` for one period, and a way to derive them under other settings."""

    rows: pd.DataFrame
    settings: Settings
    derive: Callable[[Settings], pd.DataFrame]

    @property
    def strata(self) -> list[str]:
        return METRICS.stratum_names(self.settings.breakdown)

    def covered_by(self, gate: Gate) -> pd.DataFrame:
        rows = named(named(self.rows, "model", gate.model), "failure_type", gate.failure_type)
        if gate.stratum_by:
            return rows[rows["stratum_by"] == self._level_named(gate.stratum_by)]
        return rows

    def _level_named(self, text: str) -> str:
        """Takes the strata in any order, by the source's names or the table's."""
        asked = {part.strip().casefold() for part in text.split(",")}
        names = self.settings.breakdown.names_in(METRICS).items()
        found = [stored for name, stored in names if asked & {name.casefold(), stored.casefold()}]
        if asked == {TOTAL}:
            return TOTAL
        return ",".join(found) if len(found) == len(asked) else text

    def cautious(self, rows: pd.DataFrame, metric: str, alpha: float) -> Interval:
        """The intervals of `rows` at the level 1 - alpha, from Clopper-Pearson limits."""
        changes: dict[str, Any] = {
            "confidence": 1 - alpha,
            "interval": "exact",
            "prevalence_interval": "mover",
        }
        derived = self.derive(_Cautious.model_construct(**dict(self.settings) | changes))
        keys = ["model", "failure_type", "stratum_by", *self.strata]
        same = rows[keys].merge(derived, on=keys, how="left")
        counts = ["n_rows", "n_flagged", "n_labelled", "n_no_verdict", *CONFUSION]
        if (same[counts].to_numpy() != rows[counts].to_numpy()).any():
            raise OutOfStep
        return interval_of(same, metric, self.settings)


def named(rows: pd.DataFrame, column: str, name: str | None) -> pd.DataFrame:
    """The rows with that name in any spelling, or all of them if there is no name."""
    if name is None:
        return rows
    spellings = [own for own in rows[column].dropna().unique() if name_key(own) == name_key(name)]
    return rows[rows[column].isin(spellings)]


def interval_of(rows: pd.DataFrame, metric: str, settings: Settings) -> Interval:
    columns = RATES[metric].columns if metric in RATES else [metric] * 3
    return Interval(
        *(rows[METRICS.name_of(c, settings.breakdown)].to_numpy(float) for c in columns)
    )


def status_of(rows: pd.DataFrame, metric: str, settings: Settings) -> pd.Series:
    """The status that speaks for the metric."""
    basis = RATES[metric].basis if metric in RATES else "flags"
    if basis == "flags":
        return pd.Series("ok", index=rows.index)
    if basis == "mix" and not settings.audit_design.samples_traffic:
        return rows["prevalence_status"].where(rows["rates_status"] != "no_labels", "no_labels")
    return rows["prevalence_status" if basis == "prevalence" else "rates_status"]


def judged(gate: Gate, figures: Figures) -> pd.DataFrame:
    """The rows that the gate covers, each with its `outcome`.

    `seems_past` marks those whose own interval lies wholly beyond the limit. Among many groups
    some do so by chance, and so not all of them need fail.
    """
    levels = [
        _judged_level(gate, rows, figures)
        for _, rows in figures.covered_by(gate).groupby("stratum_by", sort=False)
    ]
    return pd.concat(levels) if levels else figures.rows[:0]


def _judged_level(gate: Gate, rows: pd.DataFrame, figures: Figures) -> pd.DataFrame:
    interval = interval_of(rows, gate.metric, figures.settings)
    is_sound = ~status_of(rows, gate.metric, figures.settings).isin(UNTRUSTED).to_numpy()
    fails = seems_past = _is_past(gate, interval) & is_sound

    def is_past_at(alpha: float) -> Mask:
        is_past = np.zeros_like(seems_past)
        is_past[seems_past] = _is_past(gate, figures.cautious(rows[seems_past], gate.metric, alpha))
        return is_past

    if gate.metric not in GATED_COUNTS:
        fails = discoveries(is_past_at, seems_past, 1 - figures.settings.confidence)
    is_inside = interval.high <= gate.limit if gate.at_least is None else interval.low >= gate.limit
    outcome = np.select([fails, is_inside & is_sound], [FAIL, PASS], INCONCLUSIVE)
    return rows.assign(outcome=outcome, seems_past=seems_past)


def _is_past(gate: Gate, interval: Interval) -> Mask:
    return interval.low > gate.limit if gate.at_least is None else interval.high < gate.limit
