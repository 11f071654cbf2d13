"""Field types that several settings share."""

import unicodedata
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

Design = Literal["random", "by_flag", "by_class", "weighted"]
IntervalMethod = Literal["wilson", "midp", "exact"]
PrevalenceInterval = Literal["mover", "lang_reiczigel"]
Confidence = Annotated[float, Field(ge=0.5, le=0.999999)]

DESIGNS = {
    "random": "rows were labelled at random, or all of them",
    "by_flag": "flagged and unflagged rows were labelled at different rates",
    "by_class": "rows were picked by their true class, as in a curated set",
    "weighted": "each labelled row carries a weight, 1 / its chance of being labelled",
}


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
