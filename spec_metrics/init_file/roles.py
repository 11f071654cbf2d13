"""The parts that an unknown table's other columns play. Names suggest them, and the rows decide."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

import pandas as pd

from spec_metrics.init_file.columns import (
    JUDGES,
    MACHINES,
    NAMING,
    VERDICTS,
    VOTERS,
    OutcomeColumns,
    ProfiledInput,
    best,
    has,
    holds_answers,
    is_called,
    is_date,
    is_peoples,
    is_short,
    is_word,
)
from spec_metrics.tables.columns import FEW_VALUES, ColumnProfile

_FAULTS = r"(failure|error) (types?|categor\w+|modes?|tags)"
_TYPES = r"failure type|error type|metric( name)?|criterion|check( name)?|dimension|rubric"
_NO_FAULT = r"none|no|ok|-|pass(ed)?|correct|good|no.(error|failure|issue)s?|\[\]"
_MOST_STRATA = 2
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
    """What names a row beside its series: `ids` and `split`. With `has_votes`, a row is a vote."""

    ids: list[ColumnProfile]
    split: ColumnProfile | None = None
    has_votes: bool = False


@dataclass(frozen=True)
class Roles(OutcomeColumns):
    @cached_property
    def failure_type(self) -> ColumnProfile | None:
        """What each row was judged for, which is known before its verdict and its label."""
        outcomes = [*self.verdicts, *([self.label] if self.label and not self.audit else [])]

        def merit(column: ColumnProfile) -> bool:
            return is_called(column, _TYPES) and not any(
                _follows(self.source, column, outcome) for outcome in outcomes
            )

        return best(self._groupings, merit)

    @cached_property
    def failure_tags(self) -> ColumnProfile | None:
        """What people found: it is filled on labelled failures alone."""
        label, table = self.label, self.labelled
        if label is None or self.failure_type:
            return None

        def merit(column: ColumnProfile) -> bool:
            if column is label or not is_called(column, _FAULTS):
                return False
            rows = table.rows(None)
            is_labelled = rows[label.name][_names_a_fault(rows[column.name])].notna().all()
            return bool(is_labelled) and _follows(table, column, label)

        return best(table.columns, merit)

    def false_type(self, table: ProfiledInput) -> ColumnProfile | None:
        """A column that a run would take for the failure type by its name, and wrongly."""
        column = table.find("failure_type")
        if column is None or column is self.failure_tags or self.failure_type:
            return None
        outcomes = [c for c in (self.label, *self.verdicts) if c and table.find(c.name)]
        is_false = any(_follows(table, column, table.find(c.name) or c) for c in outcomes)
        return column if is_false or self.failure_tags else None

    @cached_property
    def annotator(self) -> ColumnProfile | None:
        columns = (c for c in self.labelled.columns if c is not self.label)
        return next((c for c in columns if is_called(c, _VOTER) and not holds_answers(c)), None)

    @cached_property
    def id_columns(self) -> list[ColumnProfile]:
        """The columns that are named like an id or a part of one, and that the audit has too."""
        named = [
            c
            for c in self._shared
            if (has(c, _IDS) or (is_short(c) and is_called(c, f"{_UNITS}|{_PLACES}")))
            and not (is_called(c, rf"({_RERUNS}|{MACHINES})( ({NAMING}|{_IDS}))*"))
            and not is_peoples(c)
        ]
        # A bare `id` in two tables may number the rows of each.
        named.sort(key=lambda c: (bool(self.audit) and is_called(c, "id"), -c.n_distinct))
        return named[:_MOST_NAMED]

    @cached_property
    def key(self) -> Key | None:
        found = [fit for key in self._possible_keys() for fit in self._fits(key)]
        # A row's own number is unique too, but would hide that several rows are of one item.
        least = min((share for _, share in found), default=0)
        found.sort(key=lambda fit: (fit[1] > 1.25 * least, len(fit[0].ids), not fit[0].has_votes))
        for key, _ in found[:_MOST_NAMED]:
            names, voter = self._names_of(key, self.source), self.annotator
            if not self.source.n_repeats(names):
                return key._replace(has_votes=False)
            if key.has_votes and not (voter and self.source.n_repeats((*names, voter.name))):
                return key
        return None

    @property
    def split(self) -> ColumnProfile | None:
        """The column that completes the id."""
        return self.key.split if self.key else None

    @cached_property
    def split_kind(self) -> Literal["days", "judges", "generators", "unknown"] | None:
        if not (self.key and self.split):
            return None
        if self.split is self.date:
            return "days"
        return "generators" if self._judge or self.verdicts[1:] else self._kind_by_rows(self.key)

    @cached_property
    def model(self) -> ColumnProfile | None:
        return self.split if self.split_kind == "judges" else self._judge

    @cached_property
    def ids(self) -> list[ColumnProfile]:
        if self.key and self.split and self.split_kind in ("generators", "days"):
            return [*self.key.ids, self.split]
        return self.key.ids if self.key else []

    @cached_property
    def audit_key(self) -> tuple[str, ...]:
        """What should name one row of an audit apart."""
        return self._names_of(self.key, self.audit) if self.audit and self.key else ()

    @cached_property
    def has_votes(self) -> bool:
        """Whether an item has a row for each annotator."""
        if not (self.audit and self.audit_key):
            return bool(self.key and self.key.has_votes)
        voter, key = self.annotator, self.audit_key
        # Answers to different questions are no votes.
        asked = (c for c in self.audit.columns if is_called(c, _TYPES) and c.n_distinct > 1)
        if voter is None or any(column.name not in key for column in asked):
            return False
        return bool(self.audit.n_repeats(key)) and not self.audit.n_repeats((*key, voter.name))

    @cached_property
    def date(self) -> ColumnProfile | None:
        dates = [
            column
            for column in self.source.columns
            if is_date(column) and not (is_peoples(column) or has(column, r"label\w*"))
        ]
        return best(dates, lambda c: (c.filled_share > 0.9) * (2 - has(c, "updated?|modified")))

    @cached_property
    def strata(self) -> list[ColumnProfile]:
        """The strata to propose, which the columns in `other_strata` might join."""
        needed = [self.split] if self.split and self.split_kind == "generators" else []
        # As a stratum, a run does not take it for the judge.
        model = self.source.find("model")
        if model and model.n_distinct > 1 and self.key and model not in (self.split, self.model):
            needed.append(model)
        words = [c for c in self._possible_strata if not c.is_numeric and c not in needed]
        return needed + words[: _MOST_STRATA - len(needed)]

    @cached_property
    def other_strata(self) -> list[ColumnProfile]:
        return [column for column in self._possible_strata if column not in self.strata]

    @cached_property
    def _judge(self) -> ColumnProfile | None:
        """A column whose name leaves no doubt. `model` or `llm` may name generators."""
        name = rf"((llm|ai) )?({JUDGES})( (llm|prompt|{NAMING}))*"
        named = (c for c in self._full if is_short(c) and is_called(c, name))
        return None if self.verdicts[1:] else next((c for c in named if not holds_answers(c)), None)

    @property
    def _series(self) -> list[ColumnProfile]:
        return [column for column in (self._judge, self.failure_type) if column]

    @cached_property
    def _possible_strata(self) -> list[ColumnProfile]:
        return [
            column
            for column in self._groupings
            if column not in [*self._series, *self.ids, self.split]
            and column.n_distinct <= min(FEW_VALUES, column.n_rows / 5)
            and self._may_split(column)
            and (self.key or not is_called(column, "model"))
        ]

    def _may_split(self, column: ColumnProfile) -> bool:
        is_outcome = has(column, f"{VERDICTS}|{_FAULTS}|weight") or holds_answers(column)
        is_outcome |= is_called(column, _TYPES) or self.is_like_label(column)
        return column.n_distinct > 1 and not (is_outcome or is_peoples(column))

    @cached_property
    def _groupings(self) -> list[ColumnProfile]:
        """The columns with a few words, and those that are named like judges or types."""
        named = rf"(\w+ )*({MACHINES}|generator|system)( ({NAMING}))*|{_TYPES}"
        return [c for c in self._full if is_short(c) and (is_word(c) or is_called(c, named))]

    @cached_property
    def _full(self) -> list[ColumnProfile]:
        return [c for c in self.others if c.filled_share > 0.9 and not is_date(c)]

    @cached_property
    def _shared(self) -> list[ColumnProfile]:
        return [column for column in self._full if self.labelled.find(column.name)]

    def _names_of(self, key: Key, table: ProfiledInput) -> tuple[str, ...]:
        return tuple(table.own([*key.ids, key.split, *self._series]))

    def _possible_keys(self) -> list[Key]:
        """Up to three id columns, alone or with a grouping or the day to complete them."""
        splits = [c for c in self._groupings if c not in self._series and self._may_split(c)]
        splits.sort(key=lambda column: not has(column, MACHINES))
        splits += [self.date] if self.date and self.date.longest <= len("2026-01-01") else []
        named = [column for column in self.id_columns if column not in self._series]
        choices = [list(ids) for size in (1, 2, 3) for ids in combinations(named, size)]
        if self.audit and not named:
            rest = [c for c in self._shared if is_short(c) and c not in [*self._series, *splits]]
            choices = [[c] for c in rest if c.n_distinct > 1][:_MOST_NAMED]
        splits = [c for c in splits if not (c in named or has(c, f"{_RERUNS}|{_PLACES}"))]
        return [Key(ids, split) for split in (None, *splits) for ids in choices]

    def _fits(self, key: Key) -> Iterator[tuple[Key, float]]:
        """The key, if the rows at hand bear it out, with its ids for each row."""
        source, ids = self.source, [column.name for column in key.ids]
        rows = source.rows(ids[0]).dropna(subset=ids)
        plain = source.own([*key.ids, *self._series])
        names = [*plain, *source.own([key.split])]
        # A few repeats that happen to differ in some column are still repeats.
        if rows.empty or (key.split and rows.duplicated(plain).mean() < 0.2):
            return
        repeated = rows[rows.duplicated(names, keep=False)]
        if repeated.empty or self._are_votes(repeated, names, len(rows)):
            share = 1 - rows.duplicated(ids).mean()
            yield key._replace(has_votes=not repeated.empty), share

    def _are_votes(self, repeated: pd.DataFrame, names: list[str], n_rows: int) -> bool:
        """Whether the rows of each id have one verdict, and differ in who labelled them."""
        if self.audit or not self.label:
            return False
        verdicts = [column.name for column in self.verdicts]
        if not repeated.duplicated(names).equals(repeated.duplicated([*names, *verdicts])):
            return False
        if self.annotator:
            return not repeated.duplicated([*names, self.annotator.name]).any()
        is_labelled = repeated[self.label.name].notna().all()
        return bool(is_labelled) and self.label.filled_share < 1 and len(repeated) < n_rows

    def _kind_by_rows(self, key: Key) -> Literal["judges", "generators", "unknown"]:
        """What `key.split` names. Judges see the same answer, which has the same label."""
        ids, source, labelled = [*key.ids, *self._series], self.source, self.labelled
        has_same = False
        if self.label and (split := labelled.own([key.split])):
            rows = labelled.rows(labelled.own(key.ids)[0])
            labels = _across(rows, labelled.own([*ids, self.annotator]), split[0], self.label)
            if (labels.nunique() > 1).any():
                return "generators"
            counts = labels.first().value_counts()
            if counts.iloc[1:].sum() >= _TELLING_IDS:
                return "judges"
            has_same = len(counts) > 1
        for column in self.others:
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


def _names_a_fault(kinds: pd.Series) -> pd.Series:
    return ~kinds.fillna("none").str.fullmatch(_NO_FAULT, case=False)


def _follows(table: ProfiledInput, column: ColumnProfile, outcome: ColumnProfile) -> bool:
    """Whether the column is filled in by the outcome, as the reason for a flag is."""
    rows = table.rows(None).dropna(subset=outcome.name)
    kinds, values = rows[column.name], rows[outcome.name]
    is_named = _names_a_fault(kinds)
    if is_named.all() or not is_named.any():
        is_fixed = (values.groupby(kinds).nunique() == 1).all()
        return bool(is_fixed and values.nunique() > 1 and len(rows) >= 5 * kinds.nunique())
    if outcome.values:
        return bool((values[is_named] == values[~is_named].mode()[0]).mean() < 0.05)
    scores = pd.to_numeric(values, errors="coerce")
    return not scores[is_named].min() <= scores[~is_named].median() <= scores[is_named].max()
