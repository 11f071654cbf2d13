"""The judges of each failure type, best first, and the lead among them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import pandas as pd

from spec_metrics.analysis.differences.sides import Side
from spec_metrics.analysis.estimation.leads import marked
from spec_metrics.analysis.ranks import SKILLS, by_skill, is_above
from spec_metrics.designs.design import Method
from spec_metrics.formatting import Row
from spec_metrics.tables.counts import SAME_TRAFFIC
from spec_metrics.tables.metrics import IS_LEAD, UNTRUSTED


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
    return next((rate for rate in SKILLS if pd.notna(row.get(f"{rate}_low"))), "youden_j")


_UNRANKED = (Standing.UNMEASURED, Standing.MISFIT)


@dataclass(frozen=True, eq=False)
class Judge:
    """One model on one failure type. `row` is its total in the headline period."""

    row: Row
    fails_gate: bool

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
    lead: Judge
    method: Method

    @property
    def best(self) -> Judge | None:
        first = self.judges[0]
        return first if first.standing is Standing.INFORMATIVE else None

    @cached_property
    def ranks(self) -> dict[Judge, tuple[int, int]]:
        """The best and the worst place that each measured judge may have."""
        measured = {j.model: j for j in self.judges if j.standing not in _UNRANKED}
        if len(measured) < 2:
            return dict.fromkeys(measured.values(), (1, 1))
        totals = pd.DataFrame([judge.row for judge in measured.values()])
        ranks = by_skill(totals, self.method.limits.confidence).itertuples()
        return {measured[own.model]: (own.rank_low, own.rank_high) for own in ranks}

    @cached_property
    def rivals(self) -> list[Judge]:
        """The other informative judges that none clearly beats."""
        return [
            judge
            for judge in self.judges[1:]
            if judge.standing is Standing.INFORMATIVE and self.ranks[judge][0] == 1
        ]

    @property
    def saw_different_rows(self) -> bool:
        sizes = [judge.row["n_rows"] for judge in self.judges]
        return min(sizes) < SAME_TRAFFIC * max(sizes)

    @cached_property
    def contradicting(self) -> list[Judge]:
        """The judges of the lead's traffic whose corrected figure is clearly another."""
        outcome, n_rows = self.method.outcome, self.lead.row["n_rows"]
        others = [
            judge
            for judge in self.judges
            if judge is not self.lead
            and judge.standing is not Standing.MISFIT
            and SAME_TRAFFIC * n_rows <= judge.row["n_rows"] <= n_rows / SAME_TRAFFIC
            and outcome
            and pd.notna(judge.row[outcome])
        ]
        if not (others and outcome and pd.notna(self.lead.row[outcome])):
            return []
        own, lead = (
            Side(pd.DataFrame([judge.row for judge in judges]), self.method).rate(outcome)
            for judges in (others, [self.lead])
        )
        level = len(others), self.method.limits.confidence
        differs = is_above(own, lead, *level) | is_above(lead, own, *level)
        return [judge for judge, is_other in zip(others, differs, strict=True) if is_other]


def failure_types(
    totals: pd.DataFrame,
    failing: set[tuple[str, str]],
    stopped: set[tuple[str, str]],
    method: Method,
) -> list[FailureType]:
    """A judge that has `stopped` leads only if all have."""
    types = []
    for type_name, rows in totals.groupby("failure_type"):
        judges = {
            row["model"]: Judge(row, (row["model"], type_name) in failing)
            for row in rows.sort_values("model").to_dict("records")
        }
        at_work = rows[[(model, type_name) not in stopped for model in rows["model"]]]
        able = marked(at_work if len(at_work) else rows, method)
        lead = judges[able["model"][able[IS_LEAD]].iloc[0]]
        best_first = sorted(judges.values(), key=lambda judge: judge.order)
        types.append(FailureType(type_name, best_first, lead, method))
    return types
