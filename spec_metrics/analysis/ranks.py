"""Ranks of arms or of judges, with limits that hold for all of them at once."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Grouping, codes_of, positions_in
from spec_metrics.stats.interval import Mask
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import UNTRUSTED_DIFFERENCES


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
    pairs, gap, scope, is_ascending = contest
    is_total = (pairs["stratum_by"] == TOTAL).to_numpy()
    n_pairs = Grouping.by(*(codes_of(pairs[key]) for key in scope)).sum_beside(is_total)
    limits = gap.at(1 / np.maximum(n_pairs, 1))
    counts = is_total & ~pairs["status"].isin(UNTRUSTED_DIFFERENCES).to_numpy()
    wins, losses = counts & (limits.low > 0), counts & (limits.high < 0)
    if is_ascending:
        wins, losses = losses, wins

    def tally(side: str, found: Mask) -> np.ndarray:
        places = positions_in(entries[[*scope, name]], pairs.loc[found, [*scope, side]])
        return np.bincount(places, minlength=len(entries))

    rivals = entries.groupby(scope, dropna=False)[rate]
    low = 1 + tally("first", losses) + tally("second", wins)
    high = rivals.transform("size") - tally("first", wins) - tally("second", losses)
    rank = rivals.rank(method="min", ascending=is_ascending)
    ranks = {"rank": rank, "rank_low": np.fmin(low, rank), "rank_high": np.fmax(high, rank)}
    keys = entries[[*scope, name]].assign(**{n: x.astype("Int64") for n, x in ranks.items()})
    whole = pd.concat([keys, entries.drop(columns=[*scope, name])], axis=1)
    return whole.sort_values([*scope, "rank", name], ignore_index=True)
