"""Which columns of an unknown table hold the verdicts and the labels."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from spec_metrics.starting.names import (
    FLAGS,
    MACHINES,
    NAMING,
    VERDICTS,
    VOTERS,
    has,
    holds_answers,
    is_date,
    is_peoples,
    is_word,
    spaced,
    stem,
    values_of,
)
from spec_metrics.starting.table import Table
from spec_metrics.tables.column_profile import ColumnProfile

_SPARSE = 0.6


@dataclass(frozen=True)
class Outcomes:
    """`audit` is None where the labels stand beside the verdicts."""

    source: Table
    audit: Table | None

    @property
    def labelled(self) -> Table:
        return self.audit or self.source

    @cached_property
    def label(self) -> ColumnProfile | None:
        choices = [c for c in _choices(self.labelled) if is_peoples(c) or not has(c, MACHINES)]
        judged = [c for c in _choices(self.source) if not is_peoples(c)]

        def is_apart(column: ColumnProfile) -> bool:
            if self.audit:
                return not self.source.find(column.name)
            return column.filled_share < _SPARSE and self._reads_as_answer(column)

        def merit(column: ColumnProfile) -> float:
            has_judge = any(has(c, f"{MACHINES}|{FLAGS}") for c in judged if c is not column)
            named = 2 * is_peoples(column) + 1.5 * has(column, "labels?")
            if not is_peoples(column):
                if has(column, FLAGS) and not (named or has_judge):
                    return 0
                # A judge's `label` is on every row, and people's like answers are on a few.
                if (self.audit or not has_judge) and not is_apart(column):
                    named *= not any(is_apart(c) and _are_alike(c, column) for c in choices)
            return (named + is_apart(column)) * (1 + self._reads_as_answer(column))

        return best(choices, merit)

    @cached_property
    def siblings(self) -> list[ColumnProfile]:
        """Columns that look like one for each annotator. The label may be one of them."""
        label = self.label
        if label is None:
            return []
        families: dict[str, list[ColumnProfile]] = {}
        for column in _choices(self.labelled):
            is_kin = stem(column) == stem(label) or is_peoples(column)
            if is_kin and _are_alike(column, label):
                families.setdefault(stem(column), []).append(column)
        several = [family for family in families.values() if family[1:]]
        return max(several, key=lambda family: label in family, default=[])

    @cached_property
    def verdicts(self) -> list[ColumnProfile]:
        """Several, if they look like the judges of a wide table."""

        def merit(column: ColumnProfile) -> float:
            if self._is_a_label_too(column):
                return 0
            answers = 2 * self.is_like_label(column) + holds_answers(column)
            if not (answers or column.is_numeric or has(column, f"{VERDICTS}|label")):
                return 0
            return has(column, MACHINES) + 2 * has(column, f"{MACHINES}|{VERDICTS}") + answers

        choices = _choices(self.source)
        if not (first := best(choices, merit)):
            return []
        alike = [c for c in choices if merit(c) == merit(first) and _are_same(c, first)]
        return alike if first.values and has(first, f"{MACHINES}|{VERDICTS}") else [first]

    @cached_property
    def others(self) -> list[ColumnProfile]:
        """The source's columns that play neither part."""
        taken = [self.label, *self.siblings, *self.verdicts]
        return [column for column in self.source.columns if all(column is not c for c in taken)]

    def is_like_label(self, column: ColumnProfile) -> bool:
        return bool(self.label and values_of(column) & values_of(self.label))

    def _is_a_label_too(self, column: ColumnProfile) -> bool:
        label = self.label
        if is_peoples(column) or self.audit or label is None:
            return is_peoples(column)
        is_as_rare = column.filled_share < min(_SPARSE, 2 * label.filled_share)
        is_rare = is_as_rare and not has(column, f"{MACHINES}|{FLAGS}")
        # As `label_ann` is to `label_bob`.
        is_namesake = all(spaced(c).startswith("label ") for c in (column, label))
        is_namesake &= not (is_peoples(label) or has(column, MACHINES))
        return stem(column) == stem(label) or is_rare or is_namesake

    def _reads_as_answer(self, column: ColumnProfile) -> bool:
        others = (c for c in _choices(self.source) if stem(c) != stem(column) or self.audit)
        is_grade = column.is_numeric and has(column, VERDICTS)
        return holds_answers(column) or is_grade or any(_are_alike(c, column) for c in others)


def best(
    columns: Iterable[ColumnProfile], merit: Callable[[ColumnProfile], float]
) -> ColumnProfile | None:
    return max(filter(merit, columns), key=merit, default=None)


def _choices(table: Table) -> list[ColumnProfile]:
    def may_be_outcome(column: ColumnProfile) -> bool:
        name = spaced(column)
        is_other = re.search(rf"\b({NAMING}|{VOTERS}|weight|notes?|comments?)$", name)
        is_measure = has(column, r"(dis)?agree\w*|tokens|latency|cost|seconds|ms|count|length")
        if is_date(column) or is_measure or (is_other and not holds_answers(column)):
            return False
        return is_word(column) or column.is_numeric

    return list(filter(may_be_outcome, table.columns))


def _are_alike(one: ColumnProfile, other: ColumnProfile) -> bool:
    if one.is_numeric and other.is_numeric and not (one.values and other.values):
        return stem(one) == stem(other)
    return bool(values_of(one) & values_of(other))


def _are_same(one: ColumnProfile, other: ColumnProfile) -> bool:
    """Whether one reading serves both, though a judge may lack a value or have one more."""
    ones, others = values_of(one), values_of(other)
    return ones == others or (not one.is_numeric and len(ones & others) > 1)
