"""The agreement frame, from daily tallies of votes."""

import datetime as dt

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.designs.design import Method
from spec_metrics.designs.random import Random
from spec_metrics.formatting import name_key
from spec_metrics.stats.agreement import alpha_of_classes, krippendorff_alpha
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.effective_sizes import Weights, share
from spec_metrics.stats.grouping import Grouping, codes_of
from spec_metrics.stats.interval import Floats, Interval
from spec_metrics.tables.agreement import AGREEMENT, ANNOTATOR, EVERYONE, JUDGE
from spec_metrics.tally.tally import Tally, votes_in


def build_agreement(
    daily: pd.DataFrame | None, method: Method, spans: Periods, final_through: dt.date, run_id: str
) -> pd.DataFrame:
    """Returns `agreement`: rows for all annotators, each of them and each judge, by period."""
    names = [column.name for column in AGREEMENT.columns()]
    if daily is None or daily.empty:
        return pd.DataFrame(columns=names)
    tally = Tally.of(daily, method.strata, sums=["n_items"])
    frames = [tally.in_periods(own).frame.assign(period=period) for period, own in spans.items()]
    votes = pd.concat(frames, ignore_index=True)
    is_judge = votes["role"] == JUDGE
    votes = votes.assign(is_judge=is_judge, name=votes["annotator"].mask(is_judge, votes["model"]))
    votes["voter"] = votes["name"].map(name_key, na_action="ignore").fillna("")
    votes = _with_references(votes, method).sort_values("name", ascending=False)
    if votes.empty:
        return pd.DataFrame(columns=names)
    order = votes["role"].map({EVERYONE: 0, ANNOTATOR: 1, JUDGE: 2})
    keys = [
        *(votes[key] for key in ("period", "period_start", "failure_type")),
        order,
        votes["voter"],
    ]
    groups = Grouping.by(*map(codes_of, keys))

    frame = votes.iloc[groups.members].reset_index(drop=True)
    return frame.assign(
        annotator=frame["name"],
        **_figures(votes, groups, method),
        is_final=[pd.isna(end) or end <= final_through for end in frame["period_end"]],
        confidence=method.limits.confidence,
        run_id=run_id,
    )[names]


def _with_references(votes: pd.DataFrame, method: Method) -> pd.DataFrame:
    """The rows that count, each with the votes that its voter is held `against`.

    Those are the experts' where a period has any. A checked item then `stands_for` that voter's
    other items of its cell, and a voter `is_partial` if some cell has no check.
    """
    scale, m, k = method.label_scale, votes["n_votes"], votes["n_failure_votes"]
    ballots, own = np.column_stack([m - k, k]).astype(float), votes["says_failure"].to_numpy(int)
    if scale.is_listed:
        ballots, own = votes_in(votes["ballots"], len(scale)), votes["own_vote"].to_numpy(int)
    against = ballots - np.eye(len(scale))[own] * (votes[["role"]] == ANNOTATOR).to_numpy()
    votes, counts = votes.assign(own=own, stands_for=1.0, is_partial=False), m > 1
    if "expert_ballots" in votes:
        experts = votes_in(votes["expert_ballots"], len(scale))
        sizes = pd.DataFrame(
            {"all": votes["n_items"], "checked": votes["n_items"] * experts.any(axis=1)}
        )

        def summed(*keys: str) -> pd.DataFrame:
            by = [votes[key] for key in ("period", "period_start", "failure_type", *keys)]
            return sizes.groupby(by, dropna=False).transform("sum")

        by_experts = (summed()["checked"] > 0) & (votes["role"] != EVERYONE)
        cells = summed("role", "voter", "cell_of_checks")
        sizes["bare"] = cells["checked"] == 0
        votes["is_partial"] = by_experts & (summed("role", "voter")["bare"] > 0)
        votes["stands_for"] = (cells["all"] / cells["checked"]).where(by_experts, 1)
        against = np.where(by_experts.to_numpy()[:, None], experts, against)
        counts = counts.mask(by_experts, sizes["checked"] > 0)
    return votes.assign(ballots=list(ballots), against=list(against))[counts.astype(bool)]


def _figures(votes: pd.DataFrame, groups: Grouping, method: Method) -> dict[str, np.ndarray]:
    """Each item counts once, and a voter is held against each of its other votes in turn."""
    n, stands_for = (votes[name].to_numpy(float) for name in ("n_items", "stands_for"))
    says, is_all = votes["says_failure"].to_numpy(bool), (votes["role"] == EVERYONE).to_numpy()
    ballots, against = (np.array([*votes[name]]) for name in ("ballots", "against"))
    # Alpha is only of all annotators' row, whose items have two votes or more.
    scale, paired = method.label_scale, np.where(is_all[:, None], ballots, 1)
    m, against = paired.sum(axis=1), against / against.sum(axis=1, keepdims=True)
    if scale.is_listed:
        alpha = alpha_of_classes(n, paired, bool(scale.values), groups, method.limits.confidence)
    else:
        alpha = krippendorff_alpha(n, m, paired[:, 1], groups, method.limits.confidence)
    pairs_alike = (paired * (paired - 1)).sum(axis=1) / (m * (m - 1))
    alike = np.where(is_all, pairs_alike, against[np.arange(len(n)), votes["own"]])
    others = against @ np.array(scale.flags)
    is_tie = (ballots == ballots.max(axis=1, keepdims=True)).sum(axis=1) > 1

    def limits(rate: Proportion) -> Interval:
        return binomial_interval(rate, "midp", method.limits.confidence)

    def among(weight: Floats, hits: np.ndarray) -> Interval:
        part, rest = (
            Weights(groups.sum(n * weight * side), groups.sum(n * weight**2 * side))
            for side in (hits & ~is_all, ~hits & ~is_all)
        )
        return limits(share(part, rest))

    of_all, n_items = is_all[groups.members], groups.sum(n)
    has_rates = ~of_all & method.is_binary
    agreeing, differing = (
        Weights(groups.sum(n * stands_for * x), groups.sum(n * stands_for**2 * x))
        for x in (alike, 1 - alike)
    )
    agreement = limits(share(agreeing, differing))
    rates = {
        "agreement": (agreement, True),
        "alpha": (alpha, of_all),
        "sensitivity": (among(stands_for * others, says), has_rates),
        "specificity": (among(stands_for * (1 - others), ~says), has_rates),
    }
    columns = {
        "n_items": n_items.astype("int64"),
        "n_ties": groups.sum(n * is_tie * ballots.any(axis=1)).astype("int64"),
    }
    for name, (rate, applies) in rates.items():
        has_limits = applies & np.array(not method.is_clustered)
        columns[name] = np.where(applies, rate.value, np.nan)
        columns[f"{name}_low"] = np.where(has_limits, rate.low, np.nan)
        columns[f"{name}_high"] = np.where(has_limits, rate.high, np.nan)
    statuses = {
        "clustered": np.full(len(of_all), method.is_clustered),
        "one_class": np.any([rate.undefined & applies for rate, applies in rates.values()], axis=0),
        "partly_checked": groups.any(votes["is_partial"].to_numpy(bool)),
        "audit_only": np.full(
            len(of_all), method.design.name != Random.name or bool(method.stratified_by)
        ),
    }
    return columns | {"status": first_of(statuses)}
