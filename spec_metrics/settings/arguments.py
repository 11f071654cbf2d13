"""The validated arguments of the commands, and the window of days that they cover."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spec_metrics.days import Span, shifted
from spec_metrics.errors import SettingsError, listed, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.fields import Confidence, IntervalMethod, Name, Names, Strict
from spec_metrics.settings.job import Settings
from spec_metrics.stats.sample_size import MOST_LABELS

MOST_DRAWN = 1_000_000
USUAL_POWER = 0.8
REQUIREMENTS = ("better", "no_worse")

Share = Annotated[float, Field(ge=0, le=1)]
InnerShare = Annotated[float, Field(gt=0, lt=1)]
Size = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def refuse_beyond_span(name: str, size: float | None, span: float) -> None:
    """A margin or a difference is in the units of the job's figure, whose range is its `span`."""
    if size and abs(size) >= span:
        unit = "one point is 0.01" if span <= 1 else "it is in the values of the `scale`"
        raise SettingsError(f"`{name}` is {size:g}. It should be less than {span:g}: {unit}.")


class ThresholdGoal(Strict):
    min_sensitivity: Share | None = None
    min_specificity: Share | None = None
    on: Literal["estimate", "lower_bound"] = "estimate"
    false_flag_cost: Size | None = None
    miss_cost: Size | None = None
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


class CompareGoal(Strict):
    first: str | None = None
    second: str | None = None
    by: Name | None = None
    paired_on: Names = ()
    margin: Size | None = None
    shared_correction: bool = False

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if (self.first is None) != (self.second is None):
            raise ValueError(
                f"Only {shown(self.first or self.second)} is named. Name two to compare, or none "
                "to rank them all."
            )
        for name in ("paired_on", "shared_correction"):
            if getattr(self, name) and not self.by:
                raise ValueError(
                    f"`{name}` is for arms, and `by` is missing. Set it to the column that names "
                    "the arms. Two judges are paired on `id`."
                )
        if self.by and folded(self.by) in map(folded, self.paired_on):
            raise ValueError(
                f"`paired_on` has {shown(self.by)}, which is `by`. Name only the columns that are "
                "equal in both arms, such as the prompt's id."
            )
        return self

    @property
    def names(self) -> list[str]:
        return [name for name in (self.first, self.second) if name is not None]

    def refuse_unfit(self, require: str) -> None:
        """Whether this comparison can serve as a release check."""
        if require not in REQUIREMENTS:
            raise SettingsError(
                f"`require` is {shown(require)}. Use one of {listed(REQUIREMENTS)}."
            )
        if not self.names:
            raise SettingsError("`require` needs two names. Give the new one, and then the old.")
        if require == "no_worse" and self.margin is None:
            raise SettingsError(
                "`require` is 'no_worse', and `margin` is missing. No audit can rule out every "
                "loss: give the largest that you accept, such as 0.01 for one point."
            )


class PlanGoal(Strict):
    prevalence: InnerShare | None = None
    sensitivity: Share | None = None
    specificity: Share | None = None
    half_width: Size | None = None
    budget: int | None = Field(default=None, ge=2, le=MOST_LABELS)
    difference: float | None = Field(default=None, allow_inf_nan=False)
    power: float | None = Field(default=None, ge=0.5, le=0.999)
    metric: Literal["prevalence", "sensitivity", "specificity"] = "prevalence"
    n_rows: int | None = Field(default=None, ge=2, le=10**12)
    cluster_size: float | None = Field(default=None, ge=1, le=MOST_DRAWN)
    icc: Share | None = None
    confidence: Confidence = 0.95
    interval: IntervalMethod = "guarded"

    @field_validator("metric", mode="before")
    @classmethod
    def _as_in_metrics(cls, metric: object) -> object:
        return "prevalence" if metric in ("corrected_prevalence", "corrected_mean") else metric

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if self.difference is not None or self.power is not None:
            self._refuse_unfit_difference()
        elif (self.half_width is None) == (self.budget is None):
            raise ValueError(
                "Give either `half_width`, such as 0.01 for one point either way, to learn the "
                "labels needed, or `budget`, to learn what that many labels buy, or `difference`."
            )
        if self.budget and self.n_rows and self.budget > self.n_rows:
            raise ValueError(
                f"`budget` is {self.budget:,}, which is more than `n_rows`, {self.n_rows:,}. "
                "Lower it."
            )
        return self

    def refuse_beyond(self, span: float) -> None:
        refuse_beyond_span("half_width", self.half_width, span / 2)
        refuse_beyond_span("difference", self.difference, span)

    def _refuse_unfit_difference(self) -> None:
        if not self.difference:
            raise ValueError(
                f"`difference` is {'missing' if self.difference is None else 0}. Give the fall in "
                "prevalence that should show, such as 0.01 for one point."
            )
        if self.half_width or (self.power and self.budget):
            raise ValueError(
                "With `difference`, give `power` to learn the labels needed, or `budget` to learn "
                "their power, and no `half_width`."
            )
        if self.metric != "prevalence":
            raise ValueError(
                f"`metric` is {self.metric!r}, but `difference` is one in prevalence. Remove it."
            )
        if self.prevalence and not 0 < self.prevalence - self.difference < 1:
            raise ValueError(
                f"`difference` is {self.difference:g}, which takes `prevalence`, "
                f"{self.prevalence:g}, to {self.prevalence - self.difference:g}. It is the fall "
                "that should show; a rise is negative."
            )


class DrawGoal(Strict):
    budget: int | None = Field(default=None, ge=1, le=MOST_DRAWN)
    half_width: Size | None = None
    stratum: dict[Name, Annotated[str, BeforeValidator(str)]] = Field(default_factory=dict)
    reissue: bool = False
    recheck: bool = False
    seed: int = Field(default=0, ge=0, lt=2**63)
    flagged_share: InnerShare | None = None
    min_per_cell: int = Field(default=5, ge=1)
    show: Names = ()

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.budget is None) == (self.half_width is None):
            raise ValueError(
                "Give either `budget`, the rows to draw, or `half_width`, the prevalence's margin "
                "that they should bring, such as 0.01 for one point either way."
            )
        others = [
            n for n in ("half_width", "stratum", "reissue", "flagged_share") if getattr(self, n)
        ]
        if self.recheck and others:
            raise ValueError(
                f"`recheck` takes a `budget`, and not {listed(others)}. `plan` says how many "
                "rows a margin takes."
            )
        if self.half_width and self.flagged_share:
            raise ValueError("`half_width` settles the split too. Remove `flagged_share`.")
        return self


class Shown(Strict):
    show: Names = ()


# The days that one run covers.

Day = dt.date | str | None


@dataclass(frozen=True)
class Window:
    """Inclusive days; None leaves that end open. `today` is when labels are taken to stand."""

    start: dt.date | None
    end: dt.date | None
    today: dt.date
    is_nightly: bool = False

    @classmethod
    def of(cls, settings: Settings, date: Day = None, start: Day = None, end: Day = None) -> Window:
        night, first, last = as_day("date", date), as_day("start", start), as_day("end", end)
        if (night or first or last) and settings.date is None:
            raise SettingsError(
                f"A run for {night or first or last} needs the `date` setting. "
                "Set it to the date or timestamp column."
            )
        if night and (first or last):
            raise SettingsError("Give `date`, or `start` and `end`, but not both.")
        if night:
            first = shifted(night, -settings.late_label_days)
            return cls(first, night, today=shifted(night, 1), is_nightly=True)
        if first and last and first > last:
            raise SettingsError(f"`start` is {first}, which is after `end`, {last}. Swap them.")
        return cls(first, last, today=today_in(settings))

    @property
    def is_everything(self) -> bool:
        return self.start is None and self.end is None

    @property
    def span(self) -> Span | None:
        """The days as a span, or None while an end is open, as both are without a `date`."""
        return Span(self.start, self.end) if self.start and self.end else None

    def final_through(self, settings: Settings) -> dt.date:
        """The last day for which no more labels are expected."""
        return shifted(self.today, -settings.late_label_days - 1)

    def closed(self, first_day: dt.date, last_day: dt.date) -> Window:
        """The window with each open end moved in to the data's first or last day."""
        return replace(self, start=self.start or first_day, end=self.end or last_day)

    def __str__(self) -> str:
        if self.start == self.end:
            return str(self.start or "all rows")
        return f"{self.start or 'the first day'} to {self.end or 'the last day'}"


def today_in(settings: Settings) -> dt.date:
    return dt.datetime.now(ZoneInfo(settings.timezone)).date()


def latest_day(days: Collection[dt.date], settings: Settings) -> dt.date | None:
    """A day that has yet to come is a slip, unless all of them are such."""
    today = today_in(settings)
    return max((day for day in days if day <= today), default=max(days, default=None))


def as_day(name: str, day: Day) -> dt.date | None:
    if day is None:
        return None
    try:
        parsed = day if isinstance(day, dt.date) else dt.date.fromisoformat(str(day).strip())
    except ValueError:
        parsed = None
    if parsed is None or not 1900 <= parsed.year <= 2199:
        is_column = name == "date" and not str(day).strip()[:1].isdigit()
        hint = " Here it picks a day; the date column is the `date` among the settings."
        raise SettingsError(
            f"`{name}` is {shown(day)}. Write a day as YYYY-MM-DD.{hint if is_column else ''}"
        )
    return dt.date(parsed.year, parsed.month, parsed.day)
