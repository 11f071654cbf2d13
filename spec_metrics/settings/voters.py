"""Who gave a verdict or a label: judges, their versions and annotators, and what if they differ."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from spec_metrics.errors import shown
from spec_metrics.settings.fields import Name, Strict, one_or_many
from spec_metrics.settings.outcome import Outcome


class Versioned(Strict):
    column: Name | None = None
    version: Name | None = None


class Version(Strict):
    version: Name


class Rule(Outcome):
    @model_validator(mode="after")
    def _one_column(self) -> Self:
        if self.columns or self.skipped is not None:
            raise ValueError("give one `column`, and how it was read: `positive_when`, say.")
        return self


def _form(given: Any) -> str:
    """Error messages leave out a tag in brackets."""
    return "[mapping]" if isinstance(given, dict | Strict) else "[name]"


def _form_of_driver(given: Any) -> str:
    is_version = isinstance(given, Version) or (isinstance(given, dict) and "version" in given)
    return "[version]" if is_version else _form(given)


def _as_text(given: Any) -> Any:
    """Versions are often numbers. A fraction is not taken, as YAML reads 1.10 as 1.1."""
    return str(given) if type(given) is int else given


_Named = Annotated[Name, BeforeValidator(_as_text), Tag("[name]")]
Model = Annotated[_Named | Annotated[Versioned, Tag("[mapping]")], Discriminator(_form)]
FlaggedBy = Annotated[
    _Named | Annotated[Rule, Tag("[mapping]")] | Annotated[Version, Tag("[version]")],
    Discriminator(_form_of_driver),
]


# What to do when the labelled rows of one item conflict.

# Label Studio numbers each annotation, and repeats it under that number in every later export.
ANNOTATION_ID = "annotation_id"
CHOICES = "majority, any_positive or {latest: COLUMN}"


class Latest(Strict):
    latest: Name


def _known(rule: Any) -> Any:
    names_column = isinstance(rule, dict) and list(rule) == ["latest"] and rule["latest"]
    if names_column or isinstance(rule, Latest) or rule in ("error", "majority", "any_positive"):
        return rule
    raise ValueError(f"{shown(rule)} is not a rule. Use error, {CHOICES}.")


OnDuplicate = Annotated[
    Literal["error", "majority", "any_positive"] | Latest, BeforeValidator(_known)
]


def _as_names(given: Any) -> Any:
    """People often go by numbers."""
    names = one_or_many(given)
    if not isinstance(names, list | tuple):
        return names
    return [str(name).strip() if isinstance(name, str | int) else name for name in names]


class Annotator(Strict):
    """`latest` is the column that tells which of one person's labels for an item came last.

    The labels of `experts` are taken as right.
    """

    column: Name
    latest: Name | None = None
    experts: Annotated[tuple[Name, ...], BeforeValidator(_as_names)] = ()
