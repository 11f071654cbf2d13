"""How a column of verdicts or labels is read: as positive or negative, or on a scale."""

import math
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, field_validator, model_validator

from spec_metrics.errors import listed, shown
from spec_metrics.settings.fields import Name, Names, Strict, one_or_many
from spec_metrics.tally.scale import BINARY, MISSING, MOST_CLASSES, Scale

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
TIE = r"tie[ds]?\b.*|draw|equal|same|both.*|neither|no.preference"
SPACES = " \t\r\n\u00a0\ufeff"

_EXCEL_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_WORDS = frozenset({"", "nan", "na", "n/a", "null", *_EXCEL_ERRORS})
_DEFAULT_POSITIVE = ("true", "yes", "1")
_DEFAULT_NEGATIVE = ("false", "no", "0")
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}


class Threshold(NamedTuple):
    operator: str
    number: float

    @classmethod
    def parse(cls, rule: str) -> Self:
        match = re.fullmatch(rf"\s*(>=|<=|>|<)\s*({NUMBER})\s*", rule)
        if not match:
            raise ValueError(
                f"{shown(rule)} is not a rule. Write >=, >, <= or < and a number, in quotes, "
                'such as ">= 0.5".'
            )
        return cls(match[1], float(match[2]))


class Vocabulary(NamedTuple):
    """Lower-case words without outer spaces. The empty word stands for NULL too."""

    positive: frozenset[str]
    negative: frozenset[str]
    missing: frozenset[str]


def _as_texts(values: Any) -> Any:
    if values is None:
        return None
    values = one_or_many(values)
    if not isinstance(values, list | tuple | set | frozenset):
        return values
    texts = [value if value is None else str(value) for value in values]
    return sorted(texts, key=str) if isinstance(values, set | frozenset) else texts


def _spellings(values: tuple[str | None, ...]) -> frozenset[str]:
    words = {"", "null"} if None in values else set()
    words |= {value.strip(SPACES).lower() for value in values if value is not None}
    words |= {unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD")}
    # A column of whole numbers with gaps is saved by pandas as 1.0 and 0.0.
    wholes = {word.removesuffix(".0") for word in words if re.fullmatch(r"-?\d+(\.0)?", word)}
    return frozenset(words | wholes | {f"{whole}.0" for whole in wholes})


Values = Annotated[tuple[str | None, ...] | None, BeforeValidator(_as_texts)]
Classes = dict[str, float | None]


def is_numeric(words: Iterable[str]) -> bool:
    return all(re.fullmatch(NUMBER, word) for word in words)


def as_classes(given: Any) -> Classes | None:
    """Reads a scale from a list of grades, a list of words, or a mapping of words to values."""
    if given is None:
        return None
    if not isinstance(given, list | tuple | range | Mapping):
        raise ValueError(
            f"{shown(given)} is not a scale. List every class, as in [1, 2, 3, 4, 5] or "
            "{loss: 0, tie: 0.5, win: 1}."
        )
    if not 2 <= len(given) <= MOST_CLASSES:
        raise ValueError(
            f"it has {len(given):,} classes, and takes 2 to {MOST_CLASSES}. Round or group finer "
            "values in `query`."
        )
    names = ["" if name is None else str(name).strip(SPACES) for name in given]
    if any(not name or name.startswith(("(", "[", "{")) for name in names):
        raise ValueError(f"{listed(names)} has a class without a name. List only plain values.")
    values = [*given.values()] if isinstance(given, Mapping) else [*names]
    is_number = [bool(re.fullmatch(NUMBER, str(value))) for value in values]
    is_named = isinstance(given, Mapping) and any(value is not None for value in values)
    if not all(is_number) and (is_named or any(is_number)):
        raise ValueError(
            f"{listed(values)} are not all numbers. Give each class a value, as in {{low: 1, "
            "high: 2}, or none of them, and list what means no answer under `missing`."
        )
    keys = [float(name) if is_numeric([name]) else name.lower() for name in names]
    if repeated := [name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1]:
        raise ValueError(f"{listed(repeated)} name the same class. List it once.")
    if not all(is_number):
        return dict.fromkeys(names)
    numbers = [float(value) for value in values]
    if not 0 < max(numbers) - min(numbers) < math.inf:
        raise ValueError(f"the values are {listed(values)}. Give finite ones that differ.")
    return dict(sorted(zip(names, numbers, strict=True), key=operator.itemgetter(1)))


class Outcome(Strict):
    column: Name | None = None
    columns: Names = ()
    positive: Values = None
    negative: Values = None
    positive_when: str | dict[str, str] | None = None
    # Unlike None, an empty list says that no number is an error code.
    missing: Values = None
    # What labellers write on a row that they skip. If it is given, an empty row is not skipped.
    skipped: Values = None
    # Each class with its value, lowest first. Classes without an order have none.
    scale: Annotated[Classes | None, BeforeValidator(as_classes)] = None
    higher_is: Literal["better", "worse"] = "better"

    @field_validator("positive_when", mode="before")
    @classmethod
    def _rules_parse(cls, rules: Any) -> Any:
        if rules is not None:
            for rule in (rules.values() or [rules]) if isinstance(rules, dict) else [rules]:
                Threshold.parse(str(rule))
        return rules

    @model_validator(mode="after")
    def _one_reading(self) -> Self:
        if (self.column is None) == (not self.columns):
            raise ValueError("give `column` or `columns`, but not both.")
        if len({name.casefold() for name in self.columns}) < len(self.columns):
            raise ValueError(f"`columns` is {listed(self.columns)}. List each column once.")
        if self.columns and isinstance(self.positive_when, dict):
            rules = self.positive_when
            if unruled := [name for name in self.columns if name not in rules]:
                raise ValueError(
                    f"`positive_when` has rules for {listed(rules)}, but none for "
                    f"{listed(unruled)}. Give each of `columns` one."
                )
        if self.scale:
            return self._with_fitting_scale()
        if self.higher_is != "better":
            raise ValueError("`higher_is` is for a `scale`, and there is none. Add or remove it.")
        has_lists = self.positive is not None or self.negative is not None
        if has_lists and self.positive_when is not None:
            raise ValueError("give `positive_when`, or `positive` and `negative`, but not both.")
        if has_lists and not (self.positive and self.negative):
            raise ValueError(
                "list at least one value under each of `positive` and `negative`: "
                "a value in neither list is invalid, never a negative."
            )
        if both := self.vocabulary.positive & self.vocabulary.negative:
            raise ValueError(
                f"{listed(sorted(both))} is under both `positive` and `negative`. Keep one."
            )
        words = self.vocabulary
        if "" in self.skip_words:
            raise ValueError("`skipped` has an empty value. List only what labellers write.")
        if not self.positive_when and (both := words.missing & (words.positive | words.negative)):
            key = "skipped" if both & self.skip_words else "missing"
            raise ValueError(
                f"{listed(sorted(both))} is under `{key}`, but also means positive or negative. "
                f"List each value under just one of `positive`, `negative` and `{key}`."
            )
        return self

    def _with_fitting_scale(self) -> Self:
        scale, words = self.classes, [*self.states]
        if isinstance(self.positive_when, dict) or (self.positive_when and not scale.values):
            raise ValueError(
                "beside a `scale`, `positive_when` is one rule on the classes' values. For classes "
                "without values, list the failures under `positive`."
            )
        if self.positive_when and (self.positive or self.negative):
            raise ValueError("give `positive_when`, or `positive` and `negative`, but not both.")
        given = _spellings((*(self.missing or ()), *(self.skipped or ())))
        if both := [name for name in scale.classes if _spellings((name,)) & given]:
            raise ValueError(f"{listed(both)} is in `scale`, but also means no answer. Keep one.")
        for key in ("positive", "negative"):
            own = getattr(self, key) or ()
            if others := [w for w in own if not _spellings((w,)) & (set(words) - self._blanks)]:
                raise ValueError(f"`{key}` has {listed(others)}, which is not in `scale`. Add it.")
        is_split = self.positive_when or self.positive or self.negative
        if is_split and len(set(scale.flags)) < 2:
            raise ValueError(
                f"of {listed(scale.classes)}, {'all are' if scale.flags[0] else 'none is'} "
                "positive. Change `positive_when` or `positive`, or leave it out."
            )
        return self

    @property
    def classes(self) -> Scale:
        if not self.scale:
            return BINARY
        names, values = tuple(self.scale), [x for x in self.scale.values() if x is not None]
        flags = [bool(_spellings((name,)) & _spellings(self.positive or ())) for name in names]
        if isinstance(self.positive_when, str) and values:
            rule = Threshold.parse(self.positive_when)
            flags = [COMPARISONS[rule.operator](value, rule.number) for value in values]
        is_better = self.higher_is == "better"
        return Scale(names, tuple(map(int, flags)), MISSING, True, tuple(values), is_better)

    @property
    def states(self) -> dict[str, int]:
        """The place of the class that each word names, or that it means no answer."""
        words = self.vocabulary
        classes = [words.negative, words.positive]
        if self.scale:
            classes = [_spellings((name,)) for name in self.scale]
        states = dict.fromkeys(sorted(self._blanks), MISSING)
        return states | {word: place for place, own in enumerate(classes) for word in sorted(own)}

    @property
    def _blanks(self) -> frozenset[str]:
        if not self.scale:
            return self.vocabulary.missing
        blanks = MISSING_WORDS - _spellings(tuple(self.scale))
        return blanks | _spellings(self.missing or ()) | self.skip_words

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column,) if self.column else self.columns

    @property
    def is_scored(self) -> bool:
        """Whether any number is an answer, which a threshold makes positive or negative."""
        return self.positive_when is not None and not self.scale

    @property
    def may_hold_codes(self) -> bool:
        return self.is_scored and self.missing != ()

    def for_column(self, name: str) -> Self:
        """How one of `names` is read."""
        if not (self.columns and isinstance(self.positive_when, dict)):
            return self
        return self.model_copy(update={"positive_when": self.positive_when[name]})

    @property
    def vocabulary(self) -> Vocabulary:
        positive = _spellings(self.positive or _DEFAULT_POSITIVE)
        negative = _spellings(self.negative or _DEFAULT_NEGATIVE)
        missing = (MISSING_WORDS - positive - negative) | _spellings(self.missing or ())
        return Vocabulary(positive, negative, missing | self.skip_words)

    @property
    def skip_words(self) -> frozenset[str]:
        return _spellings(self.skipped or ())

    def describe_scale(self) -> str:
        names, values = self.classes.classes, self.classes.values
        if values and not is_numeric(names):
            names = tuple(f"{name} ({value:g})" for name, value in zip(names, values, strict=True))
        return f"{self.column or 'each of ' + ', '.join(self.columns)}: {', '.join(names)}"

    def describe_positive(self) -> str:
        name = self.column or f"each of {', '.join(self.columns)}"
        if isinstance(self.positive_when, dict):
            rules = self.positive_when.items()
            if self.columns:
                return ", ".join(f"{column} {rule}" for column, rule in rules)
            return f"{name} {', '.join(f'{rule} for {key}' for key, rule in rules)}"
        if self.positive_when:
            return f"{name} {self.positive_when}"
        words = self.positive or _DEFAULT_POSITIVE
        return f"{name} is {' or '.join(word or 'empty' for word in words)}"


class Score(Strict):
    column: Name
    higher_is: Literal["positive", "negative"]
