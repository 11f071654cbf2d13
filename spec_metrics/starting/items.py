"""What tells a table's rows apart: the id, and the judges, generators or annotators beside it."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal, NamedTuple

import pandas as pd

from spec_metrics.starting.names import (
    JUDGES,
    MACHINES,
    NAMING,
    VOTERS,
    has,
    holds_answers,
    is_called,
    is_date,
    is_peoples,
    is_short,
)
from spec_metrics.starting.outcomes import Outcomes
from spec_metrics.tables.column_profile import ColumnProfile

_IDS = r"id|uu?id|guid|key|ref|no|nr|number|hash|idx|index"
_UNITS = r"item|sample|example|task|trace|conversation|conv|dialog(ue)?|session|thread|doc(ument)?"
_PLACES = r"turn|step|epoch|position|seq|round|sentence|claim|segment|chunk"
_RERUNS = r"run|attempt|retry|trial|repeat|seed"
_VOTER = rf"((human )?({VOTERS})|(label+ed|annotated|reviewed|rated) by)( ({NAMING}))?"
_TEXTS = r"answer|response|output|completion|summary|generation|reply"
_MOST_NAMED = 6
# So many ids with one failure label under every model are no chance.
_TELLING_IDS = 5


class Key(NamedTuple):
    """With the series, `ids` and `split` name one row, or one for each vote if `has_votes`."""

    ids: list[ColumnProfile]
    split: ColumnProfile | None = None
    has_votes: bool = False


def annotator_of(outcomes: Outcomes) -> ColumnProfile | None:
    columns = (c for c in outcomes.labelled.columns if c is not outcomes.label)
    return next((c for c in columns if is_called(c, _VOTER) and not holds_answers(c)), None)


def id_columns(outcomes: Outcomes) -> list[ColumnProfile]:
    """Those that are named like an id or a part of one, and that the audit has too."""
    named = [
        column
        for column in _shared(outcomes)
        if (has(column, _IDS) or (is_short(column) and is_called(column, f"{_UNITS}|{_PLACES}")))
        and not (is_called(column, rf"({_RERUNS}|{MACHINES})( ({NAMING}|{_IDS}))*"))
        and not is_peoples(column)
    ]
    # A bare `id` in two tables may number the rows of each.
    named.sort(key=lambda c: (bool(outcomes.audit) and is_called(c, "id"), -c.n_distinct))
    return named[:_MOST_NAMED]


def key_of(
    outcomes: Outcomes, series: list[ColumnProfile], splits: list[ColumnProfile]
) -> Key | None:
    """`series` are the judges and failure types. One of `splits` may complete an id."""
    named = [column for column in id_columns(outcomes) if column not in series]
    choices = [list(ids) for size in (1, 2, 3) for ids in combinations(named, size)]
    if outcomes.audit:
        rest = [c for c in _shared(outcomes) if is_short(c) and c not in [*named, *series, *splits]]
        choices += [[c] for c in rest if not named and c.n_distinct > 1][:_MOST_NAMED]
    splits = [c for c in splits if not (c in named or has(c, f"{_RERUNS}|{_PLACES}"))]
    keys = [Key(ids, split) for split in (None, *splits) for ids in choices]
    found = [fit for key in keys for fit in _fits(outcomes, key, series)]
    # A row's own number is unique too, but would hide that several rows are of one item.
    least = min((share for _, share in found), default=0)
    found.sort(key=lambda fit: (fit[1] > 1.25 * least, len(fit[0].ids), not fit[0].has_votes))
    for key, _ in found[:_MOST_NAMED]:
        names = tuple(outcomes.source.own([*key.ids, key.split, *series]))
        voter = None if outcomes.audit else annotator_of(outcomes)
        if not outcomes.source.n_repeats(names):
            return key._replace(has_votes=False)
        if key.has_votes and not (voter and outcomes.source.n_repeats((*names, voter.name))):
            return key
    return None


def kind_of(
    outcomes: Outcomes, key: Key, series: list[ColumnProfile]
) -> Literal["judges", "generators", "unknown"]:
    """What `key.split` names. Judges see the same answer, which has the same label."""
    ids, source, labelled = [*key.ids, *series], outcomes.source, outcomes.labelled
    has_same = False
    if outcomes.label and (split := labelled.own([key.split])):
        rows = labelled.rows(labelled.own(key.ids)[0])
        labels = _across(
            rows, labelled.own([*ids, annotator_of(outcomes)]), split[0], outcomes.label
        )
        if (labels.nunique() > 1).any():
            return "generators"
        counts = labels.first().value_counts()
        if counts.iloc[1:].sum() >= _TELLING_IDS:
            return "judges"
        has_same = len(counts) > 1
    for column in outcomes.others:
        is_own = column.is_numeric or column is key.split or has(column, f"{JUDGES}|raw|{_IDS}")
        if has(column, _TEXTS) and not is_own:
            rows = source.rows(key.ids[0].name)
            texts = _across(rows, source.own(ids), source.own([key.split])[0], column).nunique()
            if (texts > 1).any():
                return "generators"
            has_same |= not texts.empty
    return "judges" if has_same else "unknown"


def _across(
    rows: pd.DataFrame, ids: list[str], split: str, column: ColumnProfile
) -> "pd.api.typing.SeriesGroupBy":
    """The column's values for each id that has some under several values of `split`."""
    rows = rows.dropna(subset=column.name)
    cells = rows.groupby([*ids, split], dropna=False)[column.name]
    # Where annotators of one row disagree, that says nothing about the split.
    rows = rows[cells.transform("nunique") == 1].drop_duplicates([*ids, split])
    return rows[rows.duplicated(ids, keep=False)].groupby(ids, dropna=False)[column.name]


def _shared(outcomes: Outcomes) -> list[ColumnProfile]:
    full = [c for c in outcomes.others if c.filled_share > 0.9 and not is_date(c)]
    return [column for column in full if outcomes.labelled.find(column.name)]


def _fits(outcomes: Outcomes, key: Key, series: list[ColumnProfile]) -> Iterator[tuple[Key, float]]:
    """The key, if the rows at hand bear it out, with its ids for each row."""
    source, ids = outcomes.source, [column.name for column in key.ids]
    rows = source.rows(ids[0]).dropna(subset=ids)
    plain = source.own([*key.ids, *series])
    names = [*plain, *source.own([key.split])]
    # A few repeats that happen to differ in some column are still repeats.
    if rows.empty or (key.split and rows.duplicated(plain).mean() < 0.2):
        return
    repeated = rows[rows.duplicated(names, keep=False)]
    if repeated.empty or _are_votes(outcomes, repeated, names, len(rows)):
        share = 1 - rows.duplicated(ids).mean()
        yield key._replace(has_votes=not repeated.empty), share


def _are_votes(outcomes: Outcomes, repeated: pd.DataFrame, names: list[str], n_rows: int) -> bool:
    """Whether the rows of each id have one verdict, and differ in who labelled them."""
    if outcomes.audit or not outcomes.label:
        return False
    verdicts = [column.name for column in outcomes.verdicts]
    if not repeated.duplicated(names).equals(repeated.duplicated([*names, *verdicts])):
        return False
    if voter := annotator_of(outcomes):
        return not repeated.duplicated([*names, voter.name]).any()
    is_labelled = repeated[outcomes.label.name].notna().all()
    return bool(is_labelled) and outcomes.label.filled_share < 1 and len(repeated) < n_rows
