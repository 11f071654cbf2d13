"""The agreement frame, from daily tallies of votes."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.designs.random import Random
from spec_metrics.settings.fields import name_key
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.stats.agreement import alpha_of_classes, krippendorff_alpha
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.grouping import Grouping, codes_of
from spec_metrics.stats.interval import Floats, Interval
from spec_metrics.stats.weighting import Weights, share
from spec_metrics.tables.agreement import AGREEMENT, ANNOTATOR, EVERYONE, JUDGE
from spec_metrics.tally.tally import Tally, votes_in


def build_agreement(
    daily: pd.DataFrame | None, settings: Settings, window: Window, run_id: str, spans: Periods
) -> pd.DataFrame:
    """For each period and failure type: all annotators, each of them, and each judge."""
    names = [column.name for column in AGREEMENT.columns()]
    if daily is None or daily.empty:
        return pd.DataFrame(columns=names)
    tally = Tally.of(daily, settings.breakdown, sums=["n_items"])
    frames = [tally.in_periods(own).frame.assign(period=period) for period, own in spans.items()]
    votes = pd.concat(frames, ignore_index=True)
    is_judge = votes["role"] == JUDGE
    votes = votes.assign(is_judge=is_judge, name=votes["annotator"].mask(is_judge, votes["model"]))
    votes["voter"] = votes["name"].map(name_key, na_action="ignore").fillna("")
    votes = votes.sort_values("name", ascending=False)
    order = votes["role"].map({EVERYONE: 0, ANNOTATOR: 1, JUDGE: 2})
    keys = [
        *(votes[key] for key in ("period", "period_start", "failure_type")),
        order,
        votes["voter"],
    ]
    groups = Grouping.by(*map(codes_of, keys))

    frame = votes.iloc[groups.members].reset_index(drop=True)
    final_through = window.final_through(settings)
    return frame.assign(
        annotator=frame["name"],
        **_figures(votes, groups, settings),
        is_final=[pd.isna(end) or end <= final_through for end in frame["period_end"]],
        confidence=settings.confidence,
        run_id=run_id,
    )[names]


def _figures(votes: pd.DataFrame, groups: Grouping, settings: Settings) -> dict[str, np.ndarray]:
    """Each item counts once, and a voter is held against each of its other votes in turn."""
    n, m, k = (votes[name].to_numpy(float) for name in ("n_items", "n_votes", "n_failure_votes"))
    says, is_person = votes["says_failure"].to_numpy(bool), (votes["role"] == ANNOTATOR).to_numpy()
    is_all = (votes["role"] == EVERYONE).to_numpy()
    others = (k - says * is_person) / (m - is_person)
    scale, ballots, own = settings.label.classes, np.column_stack([m - k, k]), says * 1
    if scale.is_listed:
        ballots, own = votes_in(votes["ballots"], len(scale)), votes["own_vote"].to_numpy(int)
        alpha = alpha_of_classes(n, ballots, bool(scale.values), groups, settings.confidence)
    else:
        alpha = krippendorff_alpha(n, m, k, groups, settings.confidence)
    pairs_alike = (ballots * (ballots - 1)).sum(axis=1) / (m * (m - 1))
    like_own = (ballots[np.arange(len(own)), own] - is_person) / (m - is_person)
    alike = np.where(is_all, pairs_alike, like_own)
    is_tie = (ballots == ballots.max(axis=1, keepdims=True)).sum(axis=1) > 1

    def limits(rate: Proportion) -> Interval:
        return binomial_interval(rate, "midp", settings.confidence)

    def among(weight: Floats, hits: np.ndarray) -> Interval:
        part, rest = (
            Weights(groups.sum(n * weight * side), groups.sum(n * weight**2 * side))
            for side in (hits & ~is_all, ~hits & ~is_all)
        )
        return limits(share(part, rest))

    of_all, n_items = is_all[groups.members], groups.sum(n)
    has_rates = ~of_all & settings.method.is_binary
    rates = {
        "agreement": (
            limits(Proportion(np.minimum(groups.sum(n * alike), n_items), n_items)),
            True,
        ),
        "alpha": (alpha, of_all),
        "sensitivity": (among(others, says), has_rates),
        "specificity": (among(1 - others, ~says), has_rates),
    }
    columns = {
        "n_items": n_items.astype("int64"),
        "n_ties": groups.sum(n * is_tie).astype("int64"),
    }
    for name, (rate, applies) in rates.items():
        has_limits = applies & np.array(not settings.cluster)
        columns[name] = np.where(applies, rate.value, np.nan)
        columns[f"{name}_low"] = np.where(has_limits, rate.low, np.nan)
        columns[f"{name}_high"] = np.where(has_limits, rate.high, np.nan)
    statuses = {
        "clustered": np.full(len(of_all), bool(settings.cluster)),
        "one_class": np.any([rate.undefined & applies for rate, applies in rates.values()], axis=0),
        "audit_only": np.full(
            len(of_all), settings.design != Random.name or bool(settings.stratified_by)
        ),
    }
    return columns | {"status": first_of(statuses)}
