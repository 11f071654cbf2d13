"""The limits that stored metrics are held to."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spec_metrics.errors import listed, shown, suggestion
from spec_metrics.rates import ALL_RATES, basis_of
from spec_metrics.settings.fields import Name, Period, Strict
from spec_metrics.tables.differences import DIFFERING_MEANS, DIFFERING_RATES
from spec_metrics.tally.scale import Scale

GATED_COUNTS = (
    "n_rows",
    "n_labelled",
    "n_no_verdict",
    "n_invalid",
    "n_tied",
    "n_skipped",
    "n_awaited",
)
LIMITS = ("at_least", "at_most", "rises_at_most", "falls_at_most")

Limit = Annotated[float, Field(allow_inf_nan=False)]


class Gate(Strict):
    metric: Name
    """A rate of `metrics`, or a count such as `n_rows`, `n_no_verdict` or `n_skipped`."""
    at_least: Limit | None = None
    at_most: Limit | None = None
    """The limit, such as 0.8."""
    model: Name | None = None
    failure_type: Name | None = None
    """Narrow the gate to one. Without `model`, a gate on the failures goes through the lead."""
    stratum_by: Name | None = None
    """Narrows it to one level: `total`, a stratum, or the list of all strata."""
    period: Period | None = None
    """Narrows it to one kind of period."""
    inconclusive: Literal["warn", "fail"] = "warn"
    """With `fail`, an inconclusive outcome fails the gate too, as on a day without labels."""
    rises_at_most: Limit | None = None
    falls_at_most: Limit | None = None
    """With `baseline_days`, a limit on the change instead, such as 0.01 for one point."""

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, metric: str) -> str:
        known = (*ALL_RATES, *GATED_COUNTS)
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
        if sum(getattr(self, key) is not None for key in LIMITS) != 1:
            raise ValueError(
                f"give the gate on {self.metric} one of `at_least` and `at_most`, or of "
                "`rises_at_most` and `falls_at_most`. For a range, write two gates."
            )
        if self.is_on_change:
            self._refuse_unfit_change()
        rate = ALL_RATES.get(self.metric)
        if rate and not self.is_on_change and not rate.lowest <= self.limit <= rate.highest:
            hint = " Write 80% as 0.8." if self.limit > 1 else ""
            raise ValueError(
                f"the limit on {self.metric} is {self.limit:g}, but that rate lies between "
                f"{rate.lowest:g} and {rate.highest:g}.{hint}"
            )
        return self

    def _refuse_unfit_change(self) -> None:
        if self.metric not in (known := (*DIFFERING_RATES, *DIFFERING_MEANS)):
            raise ValueError(
                f"`{self.kind}` is set on {self.metric}, which `changes` does not have. "
                f"Use one of {listed(known)}."
            )
        if self.metric in DIFFERING_RATES and not 0 <= (size := getattr(self, self.kind)) < 1:
            raise ValueError(
                f"`{self.kind}` is {size:g}. Give a size from 0 to below 1: one point is 0.01."
            )

    def refuse_beyond(self, scale: Scale) -> None:
        """A limit on a mean is in the units of its scale."""
        low, limit = 0 if self.is_on_change else scale.lowest, getattr(self, self.kind)
        if scale.values and not low <= limit <= low + scale.span:
            raise ValueError(
                f"`{self.kind}` is {limit:g} in the gate on {self.metric}. Give a number from "
                f"{low:g} to {low + scale.span:g}, in the values of the `scale`."
            )

    @property
    def kind(self) -> str:
        return next(key for key in LIMITS if getattr(self, key) is not None)

    @property
    def is_on_change(self) -> bool:
        return self.kind in ("rises_at_most", "falls_at_most")

    @property
    def is_on_traffic(self) -> bool:
        """Whether it holds the failures to a limit, and not a judge."""
        return basis_of(self.metric) == "prevalence"

    @property
    def is_ceiling(self) -> bool:
        return self.kind in ("at_most", "rises_at_most")

    @property
    def limit(self) -> float:
        """On the metric, or on its difference from the baseline."""
        return -self.falls_at_most if self.falls_at_most else getattr(self, self.kind)

    def __str__(self) -> str:
        narrowed = self.model_dump(include={"model", "failure_type", "stratum_by", "period"})
        scope = "".join(f", {key} {value}" for key, value in narrowed.items() if value)
        return f"{self.metric} {self.kind.replace('_', ' ')} {getattr(self, self.kind):.12g}{scope}"


def _as_list(gates: Any) -> Any:
    return [gates] if isinstance(gates, dict | Gate) else gates


Gates = Annotated[tuple[Gate, ...], BeforeValidator(_as_list)]
