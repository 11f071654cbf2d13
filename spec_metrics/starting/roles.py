"""Which column of an unknown table plays which part, going by names and values."""

import math
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from spec_metrics.settings.fields import folded
from spec_metrics.tables.column_profile import ColumnProfile

_PEOPLE = (
    r"human|gold|truth|true|annotat\w*|review\w*|expert|manual|rater|actual|audit\w*|sme"
    r"|consensus|final label"
)
_JUDGES = (
    r"judge\w*|grader|evaluator|detector|classifier|scorer|llm|auto\w*|ai|machine|pred\w*"
    r"|gpt|claude|gemini"
)
_VERDICTS = r"verdicts?|flag\w*|pred\w*|decision|grade|score|rating|result|outcome|p|prob\w*"
_NAMING = r"id|name|by|version|model|email"
_IDS = r"id|uuid|guid|key|ref|no|nr|number"
_TYPES = r"failure type|error type|metric( name)?|criterion|check( name)?|dimension|rubric"
_ANSWERS = (
    r"true|false|yes|no|y|n|0|1|ok|good|bad|(pass|fail|flagg?)(ed)?|(in)?correct|(un)?safe"
    r"|(un|not.)?(grounded|supported|faithful|toxic)|hallucinat\w+|factual|positive|negative"
)
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(\D.*)?"
_LONGEST_NAME = 80
_MOST_STRATA = 2


@dataclass(frozen=True)
class Roles:
    """`audit` is None where the labels stand beside the verdicts."""

    source: list[ColumnProfile]
    audit: list[ColumnProfile] | None

    @cached_property
    def label(self) -> ColumnProfile | None:
        def merit(column: ColumnProfile) -> float:
            if _has(column, _JUDGES) or not _may_be_outcome(column):
                return 0
            is_apart = column.filled_share < 0.6
            if self.audit is not None:
                is_apart = not _is_among(column, self.source)
            named = 2 * _has(column, _PEOPLE) + 1.5 * _has(column, "labels?")
            return (named + is_apart) * (1 + _holds_answers(column))

        return _best(self.source if self.audit is None else self.audit, merit)

    @cached_property
    def verdicts(self) -> list[ColumnProfile]:
        """Several, if they look like the judges of a wide table."""

        def merit(column: ColumnProfile) -> float:
            if column is self.label or _has(column, _PEOPLE) or not _may_be_outcome(column):
                return 0
            answers = 2 * self._is_like_label(column) + _holds_answers(column)
            if not (answers or column.is_numeric or _has(column, f"{_VERDICTS}|label")):
                return 0
            return 2 * _has(column, f"{_JUDGES}|{_VERDICTS}") + answers

        if not (best := _best(self.source, merit)):
            return []
        alike = [c for c in self.source if merit(c) == merit(best) and _values(c) == _values(best)]
        return alike if best.values and _has(best, f"{_JUDGES}|{_VERDICTS}") else [best]

    @cached_property
    def other_outcomes(self) -> list[ColumnProfile]:
        """What a wrong guess at the verdict or the label would most likely be replaced by."""
        return [c for c in self._free if not c.is_numeric and self._is_like_label(c)]

    @cached_property
    def model(self) -> ColumnProfile | None:
        def merit(column: ColumnProfile) -> float:
            is_name = re.fullmatch(f"({_JUDGES})( ({_NAMING}))*", _spaced(column))
            return 2 * bool(is_name) + (_spaced(column) == "model")

        return None if self.verdicts[1:] else _best(self._groupings, merit)

    @cached_property
    def failure_type(self) -> ColumnProfile | None:
        return _best(self._groupings, lambda column: bool(re.fullmatch(_TYPES, _spaced(column))))

    @cached_property
    def date(self) -> ColumnProfile | None:
        dates = [c for c in self.source if _is_date(c) and not _has(c, f"{_PEOPLE}|label\\w*")]
        return _best(dates, lambda c: (c.filled_share > 0.9) * (2 - _has(c, "updated?|modified")))

    @cached_property
    def ids(self) -> list[ColumnProfile]:
        """Nothing, unless they can tell the source's items apart."""
        free = [c for c in self._free if c.filled_share > 0.9 and not _is_date(c)]
        named = [column for column in free if _has(column, _IDS)]
        if self.audit is not None:
            free = [column for column in free if _is_among(column, self.audit)]
            named = [column for column in free if column in named]
        series = [column for column in (self.model, self.failure_type) if column]
        n_series = math.prod(column.n_distinct for column in series)
        choices = [[column] for column in sorted(named, key=lambda c: -c.n_distinct)]
        if self.audit is not None:
            short = [column for column in free if column.longest < _LONGEST_NAME]
            choices += [named, *([c] for c in short), [c for c in short if c not in series]]
        for choice in filter(None, choices):
            if math.prod(c.n_distinct for c in choice) * n_series > 0.95 * choice[0].n_rows:
                return choice
        # Without an id nothing can be joined, and `check` says so if this one repeats.
        return named if self.audit is not None else []

    @cached_property
    def strata(self) -> list[ColumnProfile]:
        """Those to propose, which the columns in `other_strata` might join."""
        return [c for c in self._possible_strata if not c.is_numeric][:_MOST_STRATA]

    @cached_property
    def other_strata(self) -> list[ColumnProfile]:
        return [column for column in self._possible_strata if column not in self.strata]

    @cached_property
    def _possible_strata(self) -> list[ColumnProfile]:
        taken = [self.model, self.failure_type, *self.ids]
        return [
            column
            for column in self._groupings
            if column not in taken
            and 1 < column.n_distinct <= column.n_rows / 5
            and not (_has(column, f"{_PEOPLE}|{_VERDICTS}|weight") or _holds_answers(column))
            and not self._is_like_label(column)
        ]

    def _is_like_label(self, column: ColumnProfile) -> bool:
        return bool(self.label and _values(column) & _values(self.label))

    @cached_property
    def _groupings(self) -> list[ColumnProfile]:
        return [c for c in self._free if _is_word(c) and c.filled_share > 0.9 and not _is_date(c)]

    @cached_property
    def _free(self) -> list[ColumnProfile]:
        return [c for c in self.source if c is not self.label and c not in self.verdicts]


def _best(
    columns: Iterable[ColumnProfile], merit: Callable[[ColumnProfile], float]
) -> ColumnProfile | None:
    return max(filter(merit, columns), key=merit, default=None)


def _spaced(column: ColumnProfile) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", column.name)).lower()


def _has(column: ColumnProfile, words: str) -> bool:
    return bool(re.search(rf"\b({words})\b", _spaced(column)))


def _values(column: ColumnProfile) -> set[str]:
    return {value.lower().removesuffix(".0") for value in column.values}


def _holds_answers(column: ColumnProfile) -> bool:
    answers = {value for value in _values(column) if re.fullmatch(_ANSWERS, value)}
    return 2 * len(answers) > len(_values(column))


def _is_word(column: ColumnProfile) -> bool:
    return bool(column.values) and column.longest < _LONGEST_NAME


def _is_date(column: ColumnProfile) -> bool:
    return all(re.fullmatch(_DATE, end) for end in column.span)


def _may_be_outcome(column: ColumnProfile) -> bool:
    is_other = re.search(
        rf"\b({_NAMING}|annotator|reviewer|rater|weight|notes?|comments?)$", _spaced(column)
    )
    if _is_date(column) or (is_other and not _holds_answers(column)):
        return False
    return _is_word(column) or column.is_numeric


def _is_among(column: ColumnProfile, others: Collection[ColumnProfile]) -> bool:
    return any(folded(other.name) == folded(column.name) for other in others)
