"""The arguments of `best_threshold`, `plan`, `sample` and `misjudged`."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from spec_metrics.settings.fields import Confidence, IntervalMethod, Names, Strict
from spec_metrics.stats.sample_size import MOST_LABELS

MOST_DRAWN = 1_000_000

Share = Annotated[float, Field(ge=0, le=1)]
InnerShare = Annotated[float, Field(gt=0, lt=1)]
Cost = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ThresholdGoal(Strict):
    min_sensitivity: Share | None = None
    min_specificity: Share | None = None
    on: Literal["estimate", "lower_bound"] = "estimate"
    false_flag_cost: Cost | None = None
    miss_cost: Cost | None = None
    prevalence: InnerShare | None = None

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.false_flag_cost is None) != (self.miss_cost is None):
            raise ValueError("Give both `false_flag_cost` and `miss_cost`, or neither.")
        if self.prevalence is not None and self.miss_cost is None:
            raise ValueError(
                f"`prevalence` is {self.prevalence:g}, but only costs depend on it. "
                "Give `false_flag_cost` and `miss_cost`, or remove it."
            )
        if self.on == "lower_bound" and not self.floors:
            raise ValueError(
                "`on` is 'lower_bound', but there is no limit to hold it to. "
                "Give `min_sensitivity` or `min_specificity`."
            )
        return self

    @property
    def floors(self) -> dict[str, float]:
        given = {"sensitivity": self.min_sensitivity, "specificity": self.min_specificity}
        return {rate: floor for rate, floor in given.items() if floor is not None}


class PlanGoal(Strict):
    prevalence: InnerShare | None = None
    sensitivity: Share | None = None
    specificity: Share | None = None
    half_width: float | None = Field(default=None, gt=0, lt=0.5)
    budget: int | None = Field(default=None, ge=2, le=MOST_LABELS)
    metric: Literal["prevalence", "sensitivity", "specificity"] = "prevalence"
    n_rows: int | None = Field(default=None, ge=2, le=10**12)
    confidence: Confidence = 0.95
    interval: IntervalMethod = "wilson"

    @field_validator("metric", mode="before")
    @classmethod
    def _as_in_metrics(cls, metric: object) -> object:
        return "prevalence" if metric == "corrected_prevalence" else metric

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if (self.half_width is None) == (self.budget is None):
            raise ValueError(
                "Give either `half_width`, such as 0.01 for one point either way, to learn the "
                "labels needed, or `budget`, to learn what that many labels buy."
            )
        if self.budget and self.n_rows and self.budget > self.n_rows:
            raise ValueError(
                f"`budget` is {self.budget:,}, which is more than `n_rows`, {self.n_rows:,}. "
                "Lower it."
            )
        return self


class DrawGoal(Strict):
    budget: int = Field(ge=1, le=MOST_DRAWN)
    seed: int = Field(default=0, ge=0, lt=2**63)
    flagged_share: InnerShare | None = None
    min_per_cell: int = Field(default=5, ge=1)
    show: Names = ()


class Shown(Strict):
    show: Names = ()
