"""Field types that several settings share."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

from spec_metrics.days import ALL, trailing_days
from spec_metrics.designs import DESIGNS
from spec_metrics.errors import shown, suggestion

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


# The kinds of period that results are reported for.

_NAMED = ("day", "week", "month", ALL)
_LONGEST_WINDOW = 366


def _known(period: str) -> str:
    n_days = trailing_days(period)
    if n_days is None and period not in _NAMED:
        raise ValueError(
            f"{shown(period)} is not a period. Use 'day', 'week', 'month', 'all', or a trailing "
            f"window such as '28d'.{suggestion(period, _NAMED)}"
        )
    if n_days and n_days > _LONGEST_WINDOW:
        raise ValueError(
            f"{shown(period)} is longer than the limit, '{_LONGEST_WINDOW}d'. "
            "Shorten it, or use 'all'."
        )
    return period


Period = Annotated[Name, AfterValidator(_known)]
Periods = Annotated[Names, AfterValidator(lambda periods: tuple(map(_known, periods)))]
