"""Field types that several settings share."""

import unicodedata
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from spec_metrics.designs import DESIGNS

DesignName: TypeAlias = Literal[tuple(DESIGNS)]  # type: ignore[valid-type]
IntervalMethod = Literal["guarded", "wilson", "midp", "exact"]
PrevalenceInterval = Literal["mover", "lang_reiczigel"]
Confidence = Annotated[float, Field(ge=0.5, le=0.999999)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())


def one_or_many(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else value


Name = Annotated[str, StringConstraints(min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(one_or_many)]


def folded(name: str) -> str:
    """A column's name as it is matched: in any letter case, and with any spacing."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", " ").split()).casefold()


def name_key(name: str) -> str:
    """Equal for the spellings of one model, failure type or stratum."""
    return folded(unicodedata.normalize("NFKC", name))
