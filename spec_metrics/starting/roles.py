"""The parts that an unknown table's other columns play. Names suggest them, and the rows decide."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from spec_metrics.starting.items import Key, annotator_of, key_of, kind_of
from spec_metrics.starting.names import (
    JUDGES,
    MACHINES,
    NAMING,
    VERDICTS,
    has,
    holds_answers,
    is_called,
    is_date,
    is_peoples,
    is_short,
    is_word,
)
from spec_metrics.starting.outcomes import Outcomes, best
from spec_metrics.starting.table import Table
from spec_metrics.tables.column_profile import FEW_VALUES, ColumnProfile

_FAULTS = r"(failure|error) (types?|categor\w+|modes?|tags)"
_TYPES = r"failure type|error type|metric( name)?|criterion|check( name)?|dimension|rubric"
_NO_FAULT = r"none|no|ok|-|pass(ed)?|correct|good|no.(error|failure|issue)s?|\[\]"
_MOST_STRATA = 2


@dataclass(frozen=True)
class Roles(Outcomes):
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

    def false_type(self, table: Table) -> ColumnProfile | None:
        """A column that a run would take for the failure type by its name, and wrongly."""
        column = table.find("failure_type")
        if column is None or column is self.failure_tags or self.failure_type:
            return None
        outcomes = [c for c in (self.label, *self.verdicts) if c and table.find(c.name)]
        is_false = any(_follows(table, column, table.find(c.name) or c) for c in outcomes)
        return column if is_false or self.failure_tags else None

    @cached_property
    def key(self) -> Key | None:
        days = [self.date] if self.date and self.date.longest <= len("2026-01-01") else []
        splits = [c for c in self._groupings if c not in self._series and self._may_split(c)]
        splits.sort(key=lambda column: not has(column, MACHINES))
        return key_of(self, self._series, [*splits, *days])

    @cached_property
    def split_kind(self) -> str | None:
        """What the column that completes the id names."""
        if not (self.key and self.key.split):
            return None
        if self.key.split is self.date:
            return "days"
        has_judges = self._judge or self.verdicts[1:]
        return "generators" if has_judges else kind_of(self, self.key, self._series)

    @cached_property
    def model(self) -> ColumnProfile | None:
        return self.key.split if self.key and self.split_kind == "judges" else self._judge

    @cached_property
    def ids(self) -> list[ColumnProfile]:
        if self.key and self.key.split and self.split_kind in ("generators", "days"):
            return [*self.key.ids, self.key.split]
        return self.key.ids if self.key else []

    @cached_property
    def audit_key(self) -> tuple[str, ...]:
        """What should name one row of an audit apart."""
        if not (self.audit and self.key):
            return ()
        return tuple(self.audit.own([*self.key.ids, self.key.split, *self._series]))

    @cached_property
    def has_votes(self) -> bool:
        """Whether an item has a row for each annotator."""
        if not (self.audit and self.audit_key):
            return bool(self.key and self.key.has_votes)
        voter, key = annotator_of(self), self.audit_key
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
        """Those to propose, which the columns in `other_strata` might join."""
        needed = []
        if self.key and self.key.split and self.split_kind == "generators":
            needed.append(self.key.split)
        # As a stratum, a run does not take it for the judge.
        model = self.source.find("model")
        if (
            model
            and model.n_distinct > 1
            and self.key
            and model not in (self.key.split, self.model)
        ):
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
        named = (c for c in self._names if is_called(c, name) and not holds_answers(c))
        return None if self.verdicts[1:] else next(named, None)

    @property
    def _series(self) -> list[ColumnProfile]:
        return [column for column in (self._judge, self.failure_type) if column]

    @cached_property
    def _possible_strata(self) -> list[ColumnProfile]:
        split = self.key.split if self.key else None
        return [
            column
            for column in self._groupings
            if column not in [*self._series, *self.ids, split]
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
        """Of a few values, unless the name says that they are models or types."""
        named = rf"(\w+ )*({MACHINES}|generator|system)( ({NAMING}))*|{_TYPES}"
        return [c for c in self._names if is_word(c) or is_called(c, named)]

    @cached_property
    def _names(self) -> list[ColumnProfile]:
        return [c for c in self.others if is_short(c) and c.filled_share > 0.9 and not is_date(c)]


def _names_a_fault(kinds: pd.Series) -> pd.Series:
    return ~kinds.fillna("none").str.fullmatch(_NO_FAULT, case=False)


def _follows(table: Table, column: ColumnProfile, outcome: ColumnProfile) -> bool:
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
