"""The judges of each failure type, best first, and the lead among them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.sides import Side
from spec_metrics.analysis.estimation.metrics import marked
from spec_metrics.analysis.ranks import SKILLS, by_skill, is_above, skill_of
from spec_metrics.designs.design import Method
from spec_metrics.formatting import Row
from spec_metrics.stats.gaps import times
from spec_metrics.stats.interval import Interval
from spec_metrics.tables.daily import SAME_TRAFFIC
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
    """One judge on one failure type. `row` is its total in the headline period."""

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


# The strata worth showing, and why a rate is undefined.


class Worst(NamedTuple):
    rows: list[Row]
    n_more: int
    n_more_undefined: int


def is_misfit(rows: pd.DataFrame) -> pd.Series:
    return rows["rates_status"].isin(UNTRUSTED) | rows["prevalence_status"].isin(UNTRUSTED)


def standing_out(
    strata: pd.DataFrame, total: Row, rate: str, upwards: bool, method: Method
) -> Row | None:
    """The stratum of one column that is furthest from the total, among those that clearly are."""
    rows = strata[~strata["stratum_by"].str.contains(",") & strata[rate].notna()]
    rows = rows[~is_misfit(rows)]
    if rows.empty or pd.isna(total[rate]):
        return None
    own, whole = (Side(x, method).rate(rate) for x in (rows, pd.DataFrame([total])))
    pair = (own, whole) if upwards else (whole, own)
    rows = rows[is_above(*pair, len(rows), total["confidence"])]
    order = rows.sort_values(f"{rate}_{'low' if upwards else 'high'}", ascending=not upwards)
    return next(iter(order.to_dict("records")), None)


def most_failures(strata: pd.DataFrame) -> list[Row]:
    """Returns the stratum with the most failures, and those that are not clearly behind it."""
    rows = strata[strata["corrected_prevalence"].notna() & ~is_misfit(strata)]
    if len(rows) < 2 or not rows["corrected_prevalence"].any():
        return []
    part = (rows["n_rows"] / strata["n_rows"].sum()).to_numpy(float)
    shares = times(Interval.of(rows, "corrected_prevalence"), part)
    order = np.argsort(-shares.value, kind="stable")
    leads = is_above(shares.at(order[:1]), shares, len(rows) - 1, rows["confidence"].iloc[0])
    return list(rows.iloc[order[~leads[order]]].to_dict("records"))


def clearly_weakest(strata: pd.DataFrame, first: Row) -> bool:
    """Whether every other measured stratum of its level is clearly ahead of `first`."""
    peers = strata[(strata["stratum_by"] == first["stratum_by"]) & strata["youden_j"].notna()]
    if len(peers) < 2 or pd.isna(first["youden_j"]):
        return False
    are_ahead = is_above(skill_of(peers), skill_of(pd.DataFrame([first])), 1, first["confidence"])
    return bool(are_ahead.sum() == len(peers) - 1)


def best_judges(rows: pd.DataFrame, stratum: pd.Series, confidence: float) -> pd.Series:
    """Marks each stratum's best judge and those not clearly behind it, if any beats chance."""
    is_measured = (rows["youden_j"].notna() & ~is_misfit(rows)).to_numpy()
    floor = pd.Series(np.where(is_measured, rows["youden_j_low"], -1))
    peers = floor.groupby(stratum.to_numpy())
    best, skills = peers.transform("idxmax").to_numpy(int), skill_of(rows)
    is_behind = is_above(skills.at(best), skills, peers.transform("size") - 1, confidence)
    return pd.Series(is_measured & ~is_behind & (floor[best] > 0).to_numpy(), rows.index)


def worst_strata(strata: pd.DataFrame, most: int) -> Worst:
    """Ranks strata by J's upper bound, so one comes first when even its best case is poor.

    Ordered by the estimate, a long list would start with strata that are merely short of labels.
    Those with an undefined rate keep a quarter of the places, so that they are not lost from view.
    """
    ordered = strata.sort_values(
        ["youden_j_high", "youden_j", "n_rows"], ascending=[True, True, False], kind="stable"
    ).reset_index(drop=True)
    undefined = ordered["youden_j"].isna()
    reserved = ordered[undefined].head(most // 4).index
    kept = reserved.union(ordered.index.difference(reserved)[: most - len(reserved)])
    return Worst(
        ordered.loc[kept].to_dict("records"),
        len(ordered) - len(kept),
        int(undefined.drop(kept).sum()),
    )


def why_undefined(row: Row, rate: str) -> str:
    positives, negatives = row["tp"] + row["fn"], row["fp"] + row["tn"]
    needs_traffic = rate in ("corrected_prevalence", "accuracy")
    if needs_traffic and row["prevalence_status"] == "no_traffic":
        return "no verdicts" if row["n_rows"] else "no traffic"
    if positives + negatives == 0:
        return "no labels"
    # Rogan-Gladen needs both true classes; the other methods need both verdicts instead.
    needs_both = row["prevalence_status"] == "not_estimable"
    if positives == 0 and (rate == "sensitivity" or (needs_both and rate != "specificity")):
        return "no labelled failures"
    if negatives == 0 and (rate == "specificity" or (needs_both and rate != "sensitivity")):
        return "no labelled good rows"
    if row["prevalence_status"] == "uninformative_judge":
        return "judge no better than chance"
    if needs_both and rate == "corrected_prevalence":
        return "these labels cannot split it by type"
    if row["tp"] + row["fp"] == 0:
        return "no flagged row labelled"
    if row["fn"] + row["tn"] == 0:
        return "no passed row labelled"
    return "too few labels"
