"""Which judge gave a row's verdict, and on whose verdicts the labels were drawn."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from spec_metrics.settings.fields import Name, Strict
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
