"""The items that two judges share, as the traffic of one judge whose verdict set their chances."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.errors import SettingsError
from spec_metrics.tables.daily import BALLOTS, CLUSTER_KEY, HEAVIEST, QUEUE_WEIGHT, REVIEW
from spec_metrics.tables.differences import SIDES
from spec_metrics.tally.counts import with_reviews
from spec_metrics.tally.scale import MISSING, NEGATIVE, NO_DOUBT, POSITIVE
from spec_metrics.tally.tally import Tally

_FEW = 0.02
WHOSE_FLAGS = (
    "`flagged_by` is missing, but `design` is 'by_flag'. Set it to the judge, or the version, "
    "whose flags decided what was labelled. To compare versions of a system, give their column "
    "as `by`."
)


def judged_by_both(pairs: pd.DataFrame) -> pd.Series:
    return (pairs["flag_first"] >= 0) & (pairs["flag_second"] >= 0)


def has_conflict(pairs: pd.DataFrame) -> pd.Series:
    """Whether the judges' rows of the items have different labels."""
    return (pairs["label"] < 0) & ((pairs["label_first"] >= 0) | (pairs["label_second"] >= 0))


def n_unshared_labels(pairs: pd.DataFrame) -> int:
    """On the days that they share, the labelled items that one of them lacks. 0 if they are few."""
    day, has_both = _day(pairs), _has_both_rows(pairs)
    n_labels = pairs["n_items"] * ((pairs["label"] >= 0) & day.isin(day[has_both]))
    n_lacking = int(n_labels[~has_both].sum())
    return n_lacking if n_lacking > _FEW * n_labels.sum() else 0


def by_day(
    pairs: pd.DataFrame, names: tuple[str, str], tally: Tally | None, method: Method
) -> Sampled:
    """Ready to be weighed. `pairs` are those of the two `names`, and `tally` has their rows.

    The keys `first` and `second` say if each flags the items, or its class. `n_items` counts those
    that both judged, and `n_rows` all that the labels were drawn from. `may_be_first` and
    `may_be_second` say which judge may be alone in flagging some of those.
    """
    both, n = judged_by_both(pairs), pairs["n_items"]
    doubts = pairs.filter(regex="^doubt_").replace(-1, NO_DOUBT).assign(none=NO_DOUBT).min(axis=1)
    doubt = doubts.where((pairs["label"] < 0) & ~has_conflict(pairs), NO_DOUBT)
    is_asked = both & ((pairs["label"] >= 0) | (doubt != NO_DOUBT))
    kept = ("failure_type", *method.strata.stratum_keys, CLUSTER_KEY)
    first, second = (pairs[f"flag_{side}"] for side in SIDES)
    entries = pairs[[key for key in kept if key in pairs]].assign(
        day=_day(pairs),
        model="",
        verdict=_quota(pairs, method),
        label=pairs["label"].where(both & (pairs["label"] >= 0), MISSING),
        doubt=doubt.where(both, NO_DOUBT),
        first=first if method.is_graded else first == POSITIVE,
        second=second if method.is_graded else second == POSITIVE,
        may_be_first=(first != NEGATIVE) & (second != POSITIVE),
        may_be_second=(first != POSITIVE) & (second != NEGATIVE),
        n_rows=n * both,
        n_labels=n * is_asked,
    )
    if "products" in pairs:
        # The mean of two rows' weights is right whether they share one draw or had one each.
        squares = (
            pairs["weight_squared_first"] + pairs["weight_squared_second"] + 2 * pairs["products"]
        )
        entries["weight"] = (pairs["weight_first"] + pairs["weight_second"]) / 2 * is_asked
        entries["weight_squared"] = squares / 4 * is_asked
    else:
        entries["n_rows"] += n * _are_spoken_for(entries, pairs, method)
        entries = _as_drawn(entries, pairs, names, tally, method)
    if f"{BALLOTS}_first" in pairs:
        ballots = pairs[f"{BALLOTS}_first"].combine_first(pairs[f"{BALLOTS}_second"])
        entries[BALLOTS] = ballots.where(entries["label"] < MISSING, None)
    if f"{REVIEW}_first" in pairs:
        entries[REVIEW] = pairs.filter(like=REVIEW).astype(float).max(axis=1)
    if "tags_first" in pairs:
        lists = pairs.filter(like="tags_").fillna("[]").to_numpy()
        entries["tags"] = [json.dumps([t for own in row for t in json.loads(own)]) for row in lists]
    entries = entries.assign(n_items=n * both)[both | (entries["n_rows"] > 0)]
    # Items on which the driver has no verdict are compared too, as a quota of their own.
    method = replace(method, driver=None, scale=replace(method.scale, if_missing=NEGATIVE))
    return method.by_day(tally_of(with_reviews(entries), method, sums=["n_items"]))


def _day(pairs: pd.DataFrame) -> pd.Series:
    return pairs["day_driver"].where(pairs["day_driver"].notna(), pairs["day_second"])


def _has_both_rows(pairs: pd.DataFrame) -> pd.Series:
    return (pairs["judged_first"] >= 0) & (pairs["judged_second"] >= 0)


def _quota(pairs: pd.DataFrame, method: Method) -> pd.Series:
    if not method.design.has_quota_by_verdict:
        return pairs["flag_driver"].clip(lower=NEGATIVE)
    if "drawn_on_first" in pairs:
        drawn_on = pairs[["drawn_on_first", "drawn_on_second"]].replace(-1, MISSING)
        return drawn_on.min(axis=1).clip(upper=MISSING)
    has_verdict = (pairs["judged_driver"] > 0) & (pairs["flag_driver"] >= 0)
    return pairs["flag_driver"].where(has_verdict, MISSING)


def _anywhere(holds: pd.Series, entries: pd.DataFrame, method: Method, *keys: str) -> pd.Series:
    """Whether it holds for any entry of the same sampling stratum that has the same `keys`."""
    quotas = (method.strata.key_of[name] for name in method.stratified_by)
    by = [entries[key] for key in ("failure_type", *quotas, *keys)]
    return holds.groupby(by, dropna=False).transform("any")


def _are_spoken_for(entries: pd.DataFrame, pairs: pd.DataFrame, method: Method) -> pd.Series:
    """Items that a judge has not seen, where it has seen all that were labelled in their quota."""
    keys = ["day", *["verdict"] * method.design.has_quota_by_verdict]
    is_unseen = ~_has_both_rows(pairs) & pairs["has_key"]
    if method.leader:
        is_unseen &= pairs["judged_driver"] >= 0
    has_labels = _anywhere(entries["label"] < MISSING, entries, method, *keys)
    lacks_some = _anywhere(is_unseen & (pairs["label"] >= 0), entries, method, *keys)
    return is_unseen & has_labels & ~(lacks_some & bool(n_unshared_labels(pairs)))


def _as_drawn(
    entries: pd.DataFrame,
    pairs: pd.DataFrame,
    names: tuple[str, str],
    tally: Tally | None,
    method: Method,
) -> pd.DataFrame:
    """Where only `audit_queue` knows the quotas, the labels' weights stand in for the traffic."""
    weight = pairs.filter(like=QUEUE_WEIGHT).astype(float).max(axis=1)
    is_labelled = entries["label"] < MISSING
    if method.lacks_driver and (weight.isna() & is_labelled).any():
        raise SettingsError(WHOSE_FLAGS)
    if tally is None or weight.isna().all():
        return entries

    def has_moved(model: str, side: str) -> pd.Series:
        cells = entries.assign(model=model, day=pairs[f"day_{side}"])
        is_moved = pd.Series(~np.isnan(tally.of_cells(HEAVIEST, cells)), entries.index)
        return is_moved.groupby(entries["day"], dropna=False).transform("any")

    first, second = map(has_moved, names, SIDES)
    is_drawn = has_moved(method.leader, "driver") if method.leader else first | second
    is_drawn = (is_drawn | method.lacks_driver) & _anywhere(is_labelled, entries, method)
    drawn_as = pairs.filter(like="drawn_as").max(axis=1).clip(upper=MISSING)
    own = entries.assign(
        n_rows=entries["n_labels"] * weight.fillna(1 * is_labelled),
        **{QUEUE_WEIGHT: weight.fillna(1).where(is_labelled | weight.notna()), HEAVIEST: 0.0},
    )
    if method.design.has_quota_by_verdict:
        # A judge whose verdicts are still those of the draw rules out one way of differing.
        way = drawn_as.where(~first, 1 - drawn_as.where(~second))
        way = way.where((drawn_as >= 0) & method.lacks_driver)
        own = own.assign(
            verdict=drawn_as.where(drawn_as >= 0, entries["verdict"]),
            may_be_first=way != NEGATIVE,
            may_be_second=way != POSITIVE,
        )
    return pd.concat([own[is_drawn], entries[~is_drawn]]).sort_index()
