"""What `init` can learn of one input. Each look costs a query, so it is taken when needed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from spec_metrics.formatting import folded
from spec_metrics.tables.columns import ColumnProfile


@dataclass(frozen=True)
class ProfiledInput:
    # Every outer column, also the empty and the nested ones.
    names: list[str]
    profiles: Callable[[], list[ColumnProfile]]
    # For each array of objects, a query that reaches inside it.
    arrays: Callable[[], dict[str, str]]
    # The rows as text. Of a large table a sample, with all or none of each value of the argument.
    rows: Callable[[str | None], pd.DataFrame]
    # Over all the rows: those that repeat an earlier one in these columns.
    n_repeats: Callable[[tuple[str, ...]], int]

    @property
    def columns(self) -> list[ColumnProfile]:
        return self.profiles()

    def find(self, name: str) -> ColumnProfile | None:
        return next((c for c in self.columns if folded(c.name) == folded(name)), None)

    def own(self, columns: Iterable[ColumnProfile | None]) -> list[str]:
        """Its names for those of the columns that it has."""
        return [found.name for column in columns if column and (found := self.find(column.name))]


# What a column's name and values suggest that it is.

_SURELY_PEOPLE = r"humans?|gold\w*|truth|experts?|manual|sme|crowd\w*|user (rating|feedback|vote)"
VOTERS = r"annotator|reviewer|rater|label+er|coder|worker|moderator|auditor"
_PEOPLE = (
    rf"{_SURELY_PEOPLE}|({VOTERS})s?|true|annotat\w*|review\w*|actual|audit\w*|consensus"
    r"|adjudicat\w+|expected|final label"
)
JUDGES = r"judges?|grader|evaluator|detector|classifier|scorer"
MACHINES = (
    rf"{JUDGES}|judged|llm|model|auto(mat\w+|rater|eval)?|ai|machine|pred\w*"
    r"|gpt|claude|gemini|llama|mistral|qwen"
)
FLAGS = r"verdicts?|flag\w*"
VERDICTS = rf"{FLAGS}|judge?ment|pred\w*|decision|grade|score|rating|result|outcome|p|prob\w*"
NAMING = r"id|name|by|version|model|email"
_ANSWERS = (
    r"true|false|yes|no|y|n|0|1|ok|good|bad|(pass|fail|flagg?)(ed)?|(in)?correct|(un)?safe"
    r"|(un|not.)?(grounded|supported|faithful|toxic)|hallucinat\w+|factual|positive|negative"
)
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(\D.*)?"
_LONGEST_NAME = 80


def spaced(column: ColumnProfile) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", column.name)).lower()


def stem(column: ColumnProfile) -> str:
    """The name without what tells siblings apart, as in `rater_a` or `second_label`."""
    words = re.sub(r"\b(\d+|first|second|third)\b|(?<=\w )[a-e]\b", "", spaced(column)).split()
    return " ".join(words) or column.name


def has(column: ColumnProfile, words: str) -> bool:
    return bool(re.search(rf"\b({words})\b", spaced(column)))


def is_called(column: ColumnProfile, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, spaced(column)))


def is_peoples(column: ColumnProfile) -> bool:
    """`human_judge` is, and `llm_annotation` is not."""
    return has(column, _SURELY_PEOPLE) or (has(column, _PEOPLE) and not has(column, MACHINES))


def values_of(column: ColumnProfile) -> set[str]:
    return {value.lower().removesuffix(".0") for value in column.values}


def holds_answers(column: ColumnProfile) -> bool:
    answers = {value for value in values_of(column) if re.fullmatch(_ANSWERS, value)}
    return 2 * len(answers) > len(values_of(column))


def is_short(column: ColumnProfile) -> bool:
    return column.longest < _LONGEST_NAME


def is_word(column: ColumnProfile) -> bool:
    """A judge may ramble now and then, so only its commonest value must be short."""
    return bool(column.values) and len(next(iter(column.values))) < _LONGEST_NAME


def is_date(column: ColumnProfile) -> bool:
    return all(re.fullmatch(_DATE, end) for end in column.span)


# Which columns of an unknown table hold the verdicts and the labels.

_SPARSE = 0.6


@dataclass(frozen=True)
class OutcomeColumns:
    """`audit` is None where the labels stand beside the verdicts."""

    source: ProfiledInput
    audit: ProfiledInput | None

    @property
    def labelled(self) -> ProfiledInput:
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


def _choices(table: ProfiledInput) -> list[ColumnProfile]:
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
