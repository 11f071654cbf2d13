"""Ranks of arms or of judges, with limits that hold for all of them at once."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Grouping, positions_in
from spec_metrics.stats.interval import Interval, Mask
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import UNTRUSTED_DIFFERENCES

# The first of these that a job has shows how far a judge is ahead of guessing.
SKILLS = ("weighted_kappa", "youden_j", "kappa")


class Contest(NamedTuple):
    """`gap` goes row by row with `differences`. Each value of `scope` has a ranking of its own."""

    differences: pd.DataFrame
    gap: Gap
    scope: list[str]
    lower_is_better: bool = False


def ranked(entries: pd.DataFrame, name: str, rate: str, contest: Contest) -> pd.DataFrame:
    """`entries` has the `scope`, the `name` and the `rate` of each. Rank 1 is the best.

    An entry may have any rank that no clear difference from another rules out. The pairs of a
    ranking share their false alarms (Bonferroni).
    """
    pairs, gap, scope, lower_is_better = contest
    is_total = (pairs["stratum_by"] == TOTAL).to_numpy()
    n_pairs = Grouping.by_columns(pairs, *scope).sum_beside(is_total)
    limits = gap.at(1 / np.maximum(n_pairs, 1))
    counts = is_total & ~pairs["status"].isin(UNTRUSTED_DIFFERENCES).to_numpy()
    wins, losses = counts & (limits.low > 0), counts & (limits.high < 0)
    if lower_is_better:
        wins, losses = losses, wins

    def tally(side: str, found: Mask) -> np.ndarray:
        places = positions_in(entries[[*scope, name]], pairs.loc[found, [*scope, side]])
        return np.bincount(places, minlength=len(entries))

    rivals = entries.groupby(scope, dropna=False)[rate]
    low = 1 + tally("first", losses) + tally("second", wins)
    high = rivals.transform("size") - tally("first", wins) - tally("second", losses)
    rank = rivals.rank(method="min", ascending=lower_is_better)
    ranks = {"rank": rank, "rank_low": np.fmin(low, rank), "rank_high": np.fmax(high, rank)}
    keys = entries[[*scope, name]].assign(**{n: x.astype("Int64") for n, x in ranks.items()})
    whole = pd.concat([keys, entries.drop(columns=[*scope, name])], axis=1)
    return whole.sort_values([*scope, "rank", name], ignore_index=True)


def by_skill(totals: pd.DataFrame, confidence: float) -> pd.DataFrame:
    """`ranked`, for the totals of judges whose verdicts cannot be paired item by item."""
    entries = totals[["model"]].assign(all=0, skill=skill_of(totals).value)
    first, second = np.triu_indices(len(totals), 1)
    names = {
        side: totals["model"].to_numpy()[at] for side, at in (("first", first), ("second", second))
    }
    pairs = pd.DataFrame(names).assign(all=0, stratum_by=TOTAL, status="ok")
    gap = Gap.between(skill_of(totals.iloc[first]), skill_of(totals.iloc[second]), confidence)
    return ranked(entries, "model", "skill", Contest(pairs, gap, ["all"]))


def skill_of(rows: pd.DataFrame) -> Interval:
    """Each judge's skill, on the scale from 0 to 1 that other rates have."""
    rate = next((r for r in SKILLS if rows.filter([f"{r}_low"]).notna().any(axis=None)), "youden_j")
    return Interval.of(rows, rate).stretched(1 / 2, 1 / 2)


def is_above(first: Interval, second: Interval, n_tests: ArrayLike, confidence: float) -> Mask:
    """Whether `first` leads by more than chance, so that no tie is passed off as a lead.

    The tests share their false alarms. Rates of the same rows are taken as independent.
    """
    return Gap.between(first, second, confidence).at(1 / np.maximum(n_tests, 1)).low > 0
