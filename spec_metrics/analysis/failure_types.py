"""From stored or counted entries to a tally, with the failure types that share one verdict.

Such types come from the labels: from `failure_tags`, or from a column that only the audit has.
Each of them is measured on all the traffic, also on days that were counted before it was known.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from spec_metrics.designs.design import Method
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.formatting import name_key
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import positions_in
from spec_metrics.tables.daily import (
    ANY_TYPE,
    HEAVIEST,
    MOST_CELLS,
    MOST_ENTRIES,
    MOST_FAILURE_TYPES,
    OF_TRAFFIC,
    PLAIN,
    QUEUE_WEIGHT,
    SUMS,
    UNLABELLED,
)
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.scale import MISSING, NEGATIVE, NO_DOUBT, POSITIVE, TIED
from spec_metrics.tally.tally import Tally

_Tally = TypeVar("_Tally", bound=Tally)


def tally_of(
    entries: pd.DataFrame, method: Method, types: Collection[str] = (), sums: Iterable[str] = ()
) -> Tally:
    """Returns the entries' tally. Shared failure types are `types`, or else the entries' own.

    `sums` are columns to add up, beside the tally's own.
    """
    if types and "tags" not in entries and "is_shared" in entries and entries["is_shared"].any():
        entries = _with_types(entries, types, method.strata)
    entries = entries.drop(columns=["is_shared", "fingerprint", "run_id"], errors="ignore")
    tally = method.tally_of(_with_what_tells(entries), (*SUMS, *sums))
    tally = tally.with_votes_shared().merged()
    if "tags" not in entries:
        return tally
    types = types or {ANY_TYPE, *_tags_in(entries)}
    _refuse_too_many(tally.without("tags").merged(), len(types))
    return Tally.stacked([own.merged() for own in _by_tag(tally, types)])


def _with_what_tells(entries: pd.DataFrame) -> pd.DataFrame:
    """Days that were counted without one of the `PLAIN` columns have its plain value."""
    own = {n: entries[n].astype(float).fillna(float(x)) for n, x in PLAIN.items() if n in entries}
    telling = {n: x for n, x in own.items() if (x.notna() & (x != PLAIN[n])).any()}
    if HEAVIEST not in telling:
        telling.pop(QUEUE_WEIGHT, None)
    typed = {name: values.astype(type(PLAIN[name])) for name, values in telling.items()}
    return entries.drop(columns=list(own)).assign(**typed)


def _by_tag(tally: Tally, types: Collection[str]) -> Iterator[Tally]:
    """All the entries for each type in turn, with the failures that lack its tag marked."""
    tags = [{name_key(tag) for tag in json.loads(own or "[]")} for own in tally.names["tags"]]
    names = {**tally.names, "failure_type": np.array(sorted(types), dtype=object)}
    is_tie = (tally["label"] == MISSING) & (tally["doubt"] == TIED)
    may_fail = (tally["label"] == POSITIVE) | is_tie
    untagged = replace(tally.without("tags"), names=names)
    for place, kind in enumerate(sorted(types)):
        lacks_tag = np.array([name_key(kind) not in own for own in tags], bool)[tally.keys["tags"]]
        is_other = may_fail & lacks_tag & (kind != ANY_TYPE)
        yield untagged.assign(failure_type=np.full(len(tally), place), **{OF_OTHER_TYPE: is_other})


def of_own_type(tally: _Tally) -> _Tally:
    """Returns the tally in which another type's failure is no failure."""
    return tally.relabelled(tally.marked(OF_OTHER_TYPE) & (tally["label"] < MISSING), NEGATIVE)


def scores_by_tag(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of `score_counts`: a tag has its failures only, and `any` has all the labels."""
    if "tags" not in scores:
        return scores
    tags = scores["tags"].dropna().map(json.loads).explode().dropna()
    return pd.concat([scores, scores.loc[tags.index].assign(failure_type=tags.to_numpy())])


def scores_like(tally: Tally, scores: pd.DataFrame) -> pd.DataFrame:
    """Returns rows of `score_counts` with the failure types that the tally has."""
    types = tally.names["failure_type"]
    # Stored days keep the spelling that a shared type had when they were counted.
    spellings = {name_key(kind): kind for kind in types if isinstance(kind, str)}
    if others := set(scores["failure_type"].dropna()) - set(types):
        respelled = {kind: spellings.get(name_key(kind), kind) for kind in others}
        scores = scores.assign(failure_type=scores["failure_type"].replace(respelled))
    if OF_OTHER_TYPE not in tally:
        return scores
    # One type's curve holds its own failures against the non-failures of all.
    negatives = scores[~scores["is_failure"].astype(bool)]
    copies = (negatives.assign(failure_type=kind) for kind in types if kind != ANY_TYPE)
    return pd.concat([scores, *copies]).assign(**{OF_OTHER_TYPE: False})


def tag_types(entries: pd.DataFrame, settings: Settings) -> list[str]:
    """`any`, and every tag that the entries have."""
    types = sorted(_tags_in(entries))
    name = f"`failure_tags` is {shown(settings.failure_tags)}"
    if len(types) > MOST_FAILURE_TYPES:
        raise InputError(
            f"{name}, which has {len(types):,} values, such as {listed(types, 3)}. "
            f"The limit is {MOST_FAILURE_TYPES}: name a column of types."
        )
    if ANY_TYPE in types:
        raise InputError(f"{name}, which holds 'any', the name for all types together. Rename it.")
    return sorted([ANY_TYPE, *types])


def types_labelled(entries: pd.DataFrame) -> set[str]:
    if "tags" in entries:
        return _tags_in(entries)
    is_labelled = (entries["label"] < MISSING) & (entries["n_labels"] > 0)
    return set(entries["failure_type"][is_labelled].dropna())


def tag_cautions(entries: pd.DataFrame, settings: Settings) -> list[str]:
    if not settings.failure_tags:
        return []
    warnings = []
    is_untagged = (entries["tags"] == "[]") & (entries["label"] == POSITIVE)
    if n_untagged := int(entries["n_labels"][is_untagged].sum()):
        warnings.append(
            f"Counted under 'any' alone: {counted(n_untagged, 'labelled failure')} with no type "
            f"in {shown(settings.failure_tags)}."
        )
    if lists := sorted(tag for tag in _tags_in(entries) if set(tag) & set(",;|[")):
        warnings.append(
            f"Each of {listed(lists, 3)} in {shown(settings.failure_tags)} is taken as one type. "
            'Write several types as a JSON list: ["a", "b"].'
        )
    return warnings


def _tags_in(entries: pd.DataFrame) -> set[str]:
    return {tag for tags in entries["tags"].dropna().unique() for tag in json.loads(tags)}


def _with_types(entries: pd.DataFrame, types: Collection[str], strata: Strata) -> pd.DataFrame:
    """A day that lacks a type takes another's traffic for it, and no labels."""
    spellings = {name_key(kind): kind for kind in types}
    kinds = entries["failure_type"].map(lambda n: spellings.get(name_key(n)), na_action="ignore")
    place = ["day", "failure_type"]
    # For each day and type, the one spelling under which its traffic is held.
    held = entries[place].assign(kind=kinds)[entries["n_rows"] > 0].drop_duplicates()
    held = held.sort_values("failure_type").drop_duplicates(["day", "kind"])

    # In the first release, each spelling of a type had all the traffic.
    is_held = positions_in(held[place], entries[place]) >= 0
    traffic = {name: entries[name] * is_held for name in OF_TRAFFIC if name in entries}
    frames = [entries.assign(failure_type=kinds, **traffic)[kinds.notna()]]

    unlabelled = UNLABELLED | {"label": MISSING, "doubt": NO_DOUBT}
    # Each day's first type lends its traffic.
    lent = entries[positions_in(held.drop_duplicates("day")[place], entries[place]) >= 0]
    lent = lent.assign(**{name: x for name, x in unlabelled.items() if name in lent})
    _refuse_too_many(Tally.of(lent[strata.cell_keys], strata), len(types))
    for kind in types:
        lacks_it = ~lent["day"].isin(held["day"][held["kind"] == kind])
        frames.append(lent[lacks_it].assign(failure_type=kind))
    return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)


def _refuse_too_many(of_one_type: Tally, n_types: int) -> None:
    sizes = {
        "cells (day x judge x strata)": (
            len(of_one_type.grouped_by(*of_one_type.strata.cell_keys).members),
            MOST_CELLS,
        ),
        "entries (cell x verdict x label)": (len(of_one_type), MOST_ENTRIES),
    }
    for what, (n_each, most) in sizes.items():
        if n_each * n_types > most:
            raise InputError(
                f"{n_types:,} failure types with {n_each:,} {what} each are more than {most:,}, "
                "which is the limit. Name fewer `strata`, or run over fewer days at a time."
            )
