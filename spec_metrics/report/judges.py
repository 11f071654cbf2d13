"""The judges of each failure type, best first, and the short answer that they give."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.formatting import Row
from spec_metrics.report.text import scale_end
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.interval import Interval, Mask
from spec_metrics.tables.metrics import UNTRUSTED

# A few rows more or less do not make it other traffic.
SAME_TRAFFIC = 0.99


class Standing(Enum):
    """What the labels show of a judge, from best to worst."""

    INFORMATIVE = "Beats chance"
    DOUBTFUL = "May be guessing"
    UNINFORMATIVE = "No better than chance"
    UNMEASURED = "Needs labels"
    MISFIT = "Labels do not fit"

    @classmethod
    def of(cls, row: Row) -> Standing:
        if row["rates_status"] in UNTRUSTED or row["prevalence_status"] in UNTRUSTED:
            return cls.MISFIT
        if pd.isna(row[lead := _lead_over_chance(row)]):
            return cls.UNMEASURED
        if row[lead] <= 0:
            return cls.UNINFORMATIVE
        return cls.DOUBTFUL if row[f"{lead}_low"] <= 0 else cls.INFORMATIVE


def _lead_over_chance(row: Row) -> str:
    """The rate that shows it. One that the job lacks has no limits either."""
    rates = ("weighted_kappa", "youden_j", "kappa")
    return next((rate for rate in rates if pd.notna(row.get(f"{rate}_low"))), "youden_j")


_UNRANKED = (Standing.UNMEASURED, Standing.MISFIT)


@dataclass(frozen=True, eq=False)
class Judge:
    """One model on one failure type. `row` is its total in the headline period."""

    row: Row
    fails_gate: bool
    has_stopped: bool = False

    @property
    def model(self) -> str:
        return self.row["model"]

    @property
    def failure_type(self) -> str:
        return self.row["failure_type"]

    @cached_property
    def standing(self) -> Standing:
        return Standing.of(self.row)

    @property
    def order(self) -> tuple[int, float]:
        # By the lower limit, so that a lucky judge with five labels does not come first.
        return list(Standing).index(self.standing), -self.row[f"{_lead_over_chance(self.row)}_low"]

    @property
    def gives_prevalence(self) -> bool:
        return pd.notna(self.row["corrected_prevalence"]) and self.standing is not Standing.MISFIT

    def rows_of(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[(frame["model"] == self.model) & (frame["failure_type"] == self.failure_type)]


@dataclass(frozen=True, eq=False)
class FailureType:
    name: str
    judges: list[Judge]

    @property
    def best(self) -> Judge | None:
        first = self.judges[0]
        return first if first.standing is Standing.INFORMATIVE else None

    @cached_property
    def ranks(self) -> dict[Judge, tuple[int, int]]:
        """The best and the worst place that each measured judge may have."""
        measured = [j for j in self.judges if j.standing not in _UNRANKED]
        if not measured:
            return {}
        n, skills = len(measured), skill(pd.DataFrame([judge.row for judge in measured]))
        each = np.arange(n)
        beats = is_above(
            picked(skills, each[:, None]), skills, n - 1, measured[0].row["confidence"]
        )
        best, worst = 1 + beats.sum(axis=0), n - beats.sum(axis=1)
        return {judge: (int(best[i]), int(worst[i])) for i, judge in enumerate(measured)}

    @cached_property
    def rivals(self) -> list[Judge]:
        """The other informative judges that none clearly beats."""
        return [
            judge
            for judge in self.judges[1:]
            if judge.standing is Standing.INFORMATIVE and self.ranks[judge][0] == 1
        ]

    @cached_property
    def counter(self) -> Judge | None:
        """The judge whose corrected prevalence is quoted: the best that has no caveat, if any.

        One that saw only part of the traffic, as in a cascade, speaks only where no other can.
        """
        able = [judge for judge in self.judges if judge.gives_prevalence]
        able = [judge for judge in able if not judge.has_stopped] or able
        most = max((judge.row["n_rows"] for judge in able), default=0)
        able = [judge for judge in able if judge.row["n_rows"] >= SAME_TRAFFIC * most]
        able = [judge for judge in able if judge.standing is Standing.INFORMATIVE] or able
        return min(able, key=lambda judge: judge.row["prevalence_status"] != "ok", default=None)

    @property
    def prevalence(self) -> float:
        return self.counter.row["corrected_prevalence"] if self.counter else 0.0

    @property
    def saw_different_rows(self) -> bool:
        sizes = [judge.row["n_rows"] for judge in self.judges]
        return min(sizes) < SAME_TRAFFIC * max(sizes)

    @property
    def estimates_conflict(self) -> bool:
        """Whether another judge's interval of the prevalence misses the quoted one."""
        if self.counter is None:
            return False
        low, high = (self.counter.row[f"corrected_prevalence_{end}"] for end in ("low", "high"))
        return any(
            judge.row["corrected_prevalence_low"] > high
            or judge.row["corrected_prevalence_high"] < low
            for judge in self.judges
            if judge.gives_prevalence
        )


def failure_types(
    totals: pd.DataFrame, failing: set[tuple[str, str]], stopped: set[tuple[str, str]]
) -> list[FailureType]:
    types = []
    for type_name, rows in totals.groupby("failure_type"):
        records = rows.sort_values("model").to_dict("records")
        keys = [(row["model"], type_name) for row in records]
        judges = [
            Judge(row, key in failing, key in stopped)
            for row, key in zip(records, keys, strict=True)
        ]
        types.append(FailureType(type_name, sorted(judges, key=lambda judge: judge.order)))
    return types


def prevalence_scale(rows: pd.DataFrame | list[Row]) -> float:
    """Where an axis of prevalence ends. A few very wide intervals may run off it."""
    frame = pd.DataFrame(rows)
    highs = frame["corrected_prevalence_high"][frame["corrected_prevalence"].notna()]
    largest = frame[["flag_rate", "corrected_prevalence"]].astype(float).max().max()
    reach = min(highs.max(), max(2 * largest, highs.median())) if len(highs) else 0
    return scale_end(max(largest * 1.05, reach))


def skill(rows: pd.DataFrame) -> Interval:
    return as_share(Interval.of(rows, "youden_j"))


def as_share(j: Interval) -> Interval:
    """Youden's J, on the scale from 0 to 1 that other rates have."""
    return Interval((j.value + 1) / 2, (j.low + 1) / 2, (j.high + 1) / 2)


def picked(rates: Interval, places: ArrayLike) -> Interval:
    at = np.asarray(places)
    return Interval(rates.value[at], rates.low[at], rates.high[at])


def is_above(first: Interval, second: Interval, n_tests: ArrayLike, confidence: float) -> Mask:
    """Whether `first` leads by more than chance, so that no tie is passed off as a lead.

    The tests share their false alarms. Rates of the same rows are taken as independent.
    """
    return Gap.between(first, second, confidence).at(1 / np.maximum(n_tests, 1)).low > 0
