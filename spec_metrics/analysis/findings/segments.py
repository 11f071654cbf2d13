"""The strata worth showing, and why a rate is undefined."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.sides import Side
from spec_metrics.analysis.ranks import is_above, skill_of
from spec_metrics.designs.design import Method
from spec_metrics.formatting import Row
from spec_metrics.stats.interval import Interval
from spec_metrics.tables.metrics import UNTRUSTED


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
    """Of one column's strata, that with the most failures and those not clearly behind it."""
    rows = strata[strata["corrected_prevalence"].notna() & ~is_misfit(strata)]
    if len(rows) < 2 or not rows["corrected_prevalence"].any():
        return []
    part = (rows["n_rows"] / strata["n_rows"].sum()).to_numpy(float)
    own = Interval.of(rows, "corrected_prevalence")
    shares = Interval(own.value * part, own.low * part, own.high * part)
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
    """By the upper limit of J: a stratum comes first when even its best case is poor.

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
