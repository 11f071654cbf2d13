"""The limits that stored metrics are held to."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spec_metrics.errors import listed, shown, suggestion
from spec_metrics.rates import RATES
from spec_metrics.settings.fields import Name, Strict
from spec_metrics.settings.periods import Period

GATED_COUNTS = ("n_rows", "n_labelled", "n_no_verdict", "n_invalid")

Limit = Annotated[float, Field(allow_inf_nan=False)]


class Gate(Strict):
    metric: Name
    at_least: Limit | None = None
    at_most: Limit | None = None
    model: Name | None = None
    failure_type: Name | None = None
    stratum_by: Name | None = None
    period: Period | None = None
    inconclusive: Literal["warn", "fail"] = "warn"

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, metric: str) -> str:
        known = (*RATES, *GATED_COUNTS)
        if metric not in known:
            hint = suggestion(metric, known) or f" Use one of {listed(known)}."
            raise ValueError(f"{shown(metric)} is not a metric.{hint}")
        return metric

    @field_validator("stratum_by", mode="before")
    @classmethod
    def _list_as_text(cls, names: Any) -> Any:
        return ",".join(map(str, names)) if isinstance(names, list | tuple) else names

    @model_validator(mode="after")
    def _one_possible_limit(self) -> Self:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError(
                f"give the gate on {self.metric} one of `at_least` and `at_most`. "
                "For a range, write two gates."
            )
        rate = RATES.get(self.metric)
        if rate and not rate.lowest <= self.limit <= rate.highest:
            hint = " Write 80% as 0.8." if self.limit > 1 else ""
            raise ValueError(
                f"the limit on {self.metric} is {self.limit:g}, but that rate lies between "
                f"{rate.lowest:g} and {rate.highest:g}.{hint}"
            )
        return self

    @property
    def limit(self) -> float:
        return self.at_least or self.at_most or 0.0

    def __str__(self) -> str:
        side = "at most" if self.at_least is None else "at least"
        narrowed = self.model_dump(include={"model", "failure_type", "stratum_by", "period"})
        scope = "".join(f", {key} {value}" for key, value in narrowed.items() if value)
        return f"{self.metric} {side} {self.limit:.12g}{scope}"


def _as_list(gates: Any) -> Any:
    return [gates] if isinstance(gates, dict | Gate) else gates


Gates = Annotated[tuple[Gate, ...], BeforeValidator(_as_list)]
