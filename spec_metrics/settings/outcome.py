"""How a column of verdicts or labels is read as positive or negative."""

import re
import unicodedata
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, field_validator, model_validator

from spec_metrics.errors import listed, shown
from spec_metrics.settings.fields import Name, Names, Strict, one_or_many

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
SPACES = " \t\r\n\u00a0\ufeff"

MISSING_WORDS = frozenset({"", "nan", "na", "n/a", "#n/a", "null"})
_DEFAULT_POSITIVE = ("true", "yes", "1")
_DEFAULT_NEGATIVE = ("false", "no", "0")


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

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column,) if self.column else self.columns

    @property
    def may_hold_codes(self) -> bool:
        return self.positive_when is not None and self.missing != ()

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

    def describe_positive(self) -> str:
        name = self.column or "its column"
        if isinstance(self.positive_when, dict):
            rules = ", ".join(f"{rule} for {key}" for key, rule in self.positive_when.items())
            return f"{name} {rules}"
        if self.positive_when:
            return f"{name} {self.positive_when}"
        words = self.positive or _DEFAULT_POSITIVE
        return f"{name} is {' or '.join(word or 'empty' for word in words)}"


class Score(Strict):
    column: Name
    higher_is: Literal["positive", "negative"]
