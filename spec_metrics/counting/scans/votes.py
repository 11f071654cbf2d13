"""The rows of `vote_counts`, from the annotators' votes that the scan's entries carry."""

import json

import numpy as np
import pandas as pd

from spec_metrics.counting.rows.votes import HAS_OWN_VOTES, IS_COPY, VOTES
from spec_metrics.errors import InputError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.tables.agreement import (
    ANNOTATOR,
    EVERYONE,
    EXPERT_VOTE_KEYS,
    GRADED_VOTE_KEYS,
    JUDGE,
    MOST_VOTE_CELLS,
    VOTE_KEYS,
)
from spec_metrics.tables.daily import FIRST_LABEL, IS_DISPUTED, IS_RERUN, IS_SPLIT, REVIEW_BASE
from spec_metrics.tally.scale import MISSING, POSITIVE
from spec_metrics.tally.tally import Tally


def votes_apart(entries: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the entries without their votes, and those that have any as they were."""
    entries = entries.reindex(columns=entries.columns.union([VOTES, IS_COPY], sort=False))
    has_votes = entries[VOTES].notna() & (entries["n_labels"] > 0) & ~entries[IS_RERUN]
    plain = entries.drop(columns=[VOTES, IS_COPY, HAS_OWN_VOTES], errors="ignore")
    merged = settings.method.tally_of(plain).merged().frame.astype(plain.dtypes)
    return merged, entries[has_votes].reset_index(drop=True)


def vote_counts(voted: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    rows = _by_voter(voted, settings)
    votes = Tally.of(rows, settings.breakdown, sums=["n_items"]).merged().frame
    if len(votes) > MOST_VOTE_CELLS:
        raise InputError(
            f"`annotator` is {shown(settings.annotator and settings.annotator.column)}, whose "
            f"votes make more than {MOST_VOTE_CELLS:,} tallies, which is the limit. Name a column "
            "of people, or fewer `strata`, or run over fewer days at a time."
        )
    return votes.astype({"n_items": "int64"})


def _by_voter(items: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Returns for each entry a row for everyone, one for the judge, and one for each named vote."""
    method, scale, verdict = settings.method, settings.label.classes, items["verdict"]
    cast = pd.DataFrame(
        [
            (item, vote.get("voter"), vote["label"])
            for item, text in enumerate(items[VOTES])
            for vote in json.loads(text)
        ],
        columns=["item", "annotator", "own_vote"],
    ).astype({"item": int, "own_vote": int})
    experts = {name.lower() for name in settings.experts}
    cast["is_expert"] = cast["annotator"].map(str.lower, na_action="ignore").isin(experts) * 1
    counts = np.zeros((2, len(items), len(scale)), dtype="int64")
    np.add.at(counts, (cast["is_expert"], cast["item"], cast["own_vote"]), 1)
    ballots, of_experts = counts

    # Judges of one item each have a copy of its votes. Generators' answers have their own.
    is_once = items[IS_COPY].ne(True)
    if HAS_OWN_VOTES in items:
        days = [items["day"], items["failure_type"]]
        is_once |= items[HAS_OWN_VOTES].eq(True).groupby(days, dropna=False).transform("any")
    is_judged = (verdict < MISSING) | (settings.no_verdict != "exclude")
    if method.is_graded:
        is_judged = (verdict < MISSING) & method.scale.is_like(scale)
    is_flag = np.isin(method.scale.read(verdict.to_numpy()), method.scale.places_of(POSITIVE))
    # An expert can be held only against another.
    has_peer = (cast["is_expert"] == 0) | (of_experts.sum(axis=1)[cast["item"]] > 1)
    cast = cast[has_peer & cast["annotator"].notna() & is_once.to_numpy()[cast["item"]]]
    each = pd.DataFrame({"item": items.index, "annotator": None, "is_expert": 0})
    roles = (
        each.assign(role=EVERYONE, own_vote=0, says_failure=False)[is_once],
        each.assign(role=JUDGE, own_vote=verdict, says_failure=is_flag)[is_judged],
        cast.assign(role=ANNOTATOR, says_failure=cast["own_vote"].isin(scale.places_of(POSITIVE))),
    )
    rows = pd.concat(roles, ignore_index=True)

    own = items.iloc[rows["item"]].reset_index(drop=True)
    ballots, of_experts = ballots[rows["item"]], of_experts[rows["item"]]
    of_experts[rows.index, rows["own_vote"] * rows["is_expert"]] -= rows["is_expert"]
    first, is_contested = own[FIRST_LABEL], own[IS_SPLIT] | own[IS_DISPUTED]
    rows = rows.assign(
        n_items=own["n_labels"],
        n_votes=ballots.sum(axis=1),
        n_failure_votes=ballots @ np.array(scale.flags),
        ballots=_as_json(ballots),
        expert_ballots=_as_json(of_experts),
        cell_of_checks=(own["verdict"] * REVIEW_BASE + first) * 2 + is_contested,
    )
    keys = (*VOTE_KEYS, *GRADED_VOTE_KEYS * scale.is_listed)
    keys += EXPERT_VOTE_KEYS * bool(settings.experts)
    return own[settings.breakdown.cell_keys].join(rows[[*(key.name for key in keys), "n_items"]])


def _as_json(counts: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(counts, axis=0, return_inverse=True)
    texts = [json.dumps(own, separators=(",", ":")) for own in distinct.tolist()]
    return np.array(texts, dtype=object)[places.ravel()]
