"""The settings object. docs/settings.md describes each key."""

import hashlib
import json
import os
from typing import Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, ValidationInfo, field_validator, model_validator

from spec_metrics.errors import listed, shown, suggestion
from spec_metrics.settings.fields import (
    Confidence,
    Design,
    IntervalMethod,
    Name,
    Names,
    PrevalenceInterval,
    Strict,
)
from spec_metrics.settings.outcome import Outcome

_PERIODS = ("day", "all")

# Cells counted under different values of these cannot be added together.
_COUNTING_KEYS = {
    "model",
    "failure_type",
    "strata",
    "where",
    "prediction",
    "label",
    "no_verdict",
    "date",
    "timezone",
    "weight",
}


class IntervalSettings(Strict):
    """What turns counts into estimates."""

    design: Design
    confidence: Confidence = 0.95
    interval: IntervalMethod = "wilson"
    prevalence_interval: PrevalenceInterval = "mover"

    @model_validator(mode="after")
    def _prevalence_interval_fits_design(self) -> Self:
        if self.prevalence_interval == "lang_reiczigel" and self.design != "by_class":
            raise ValueError(
                "`prevalence_interval` is 'lang_reiczigel', which holds only under "
                f"`design: by_class`, and `design` is {self.design!r}. Remove the setting."
            )
        return self


class Settings(IntervalSettings):
    source: Name | None = None
    output: Name | None = None
    stratified_by: Names = ()
    weight: Name = "weight"
    model: Name | None = None
    failure_type: Name | None = None
    strata: Names | None = None
    where: Name | None = None
    prediction: Outcome = Outcome(column="prediction")
    label: Outcome = Outcome(column="label")
    no_verdict: Literal["exclude", "negative", "positive"] = "exclude"
    max_invalid: float = Field(default=0.01, ge=0, le=1)
    date: Name | None = None
    timezone: str = "UTC"
    periods: Names = ()
    late_label_days: int = Field(default=7, ge=0, le=3660)

    @field_validator("source", "output", mode="before")
    @classmethod
    def _location_as_text(cls, location: Any) -> Any:
        if isinstance(location, os.PathLike):
            # `Path("results")` is a folder, though its text has no slash.
            return os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111
        if isinstance(location, str) and "${" in location:
            raise ValueError(
                f"{shown(location)} holds a variable, and variables are not expanded. "
                "Write the location out, or pass it on the command line."
            )
        return location

    @field_validator("prediction", "label", mode="before")
    @classmethod
    def _name_the_column(cls, outcome: Any, info: ValidationInfo) -> Any:
        if isinstance(outcome, str):
            return {"column": outcome}
        return {"column": info.field_name, **outcome} if isinstance(outcome, dict) else outcome

    @field_validator("strata", "stratified_by", "periods")
    @classmethod
    def _no_repeats(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        folded = [name.casefold() for name in names or ()]
        if repeated := {name for name in folded if folded.count(name) > 1}:
            raise ValueError(f"{listed(sorted(repeated))} is listed twice. List it once.")
        return names

    @field_validator("periods")
    @classmethod
    def _known_periods(cls, periods: tuple[str, ...]) -> tuple[str, ...]:
        for period in periods:
            if period not in _PERIODS:
                raise ValueError(f"{shown(period)} is not a period. Use {listed(_PERIODS)}.")
        return periods

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in (zones := available_timezones()):
            raise ValueError(
                f"{shown(zone)} is not a time zone. Use a name such as 'Europe/Berlin'."
                + suggestion(zone, zones)
            )
        return zone

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        strata = ("stratum",) if self.strata is None else self.strata
        if outside := [name for name in self.stratified_by if name not in strata]:
            raise ValueError(
                f"`stratified_by` names {listed(outside)}, which is not in `strata`. Add it there."
            )
        if self.date is None and (dated := [name for name in self.periods if name != "all"]):
            raise ValueError(
                f"`periods` has {listed(dated)}, but there is no `date`. "
                "Set `date` to the date or timestamp column."
            )
        if self.design != "weighted" and self.weight != "weight":
            raise ValueError(
                f"`weight` is {shown(self.weight)}, but `design` is {self.design!r}, which takes "
                "no weights. Set `design: weighted`, or remove `weight`."
            )
        return self

    @property
    def reported_periods(self) -> tuple[str, ...]:
        return self.periods or (("day",) if self.date else ("all",))

    def as_json(self) -> str:
        return self.model_dump_json(exclude_none=True)

    def fingerprint(self) -> str:
        """Equal for two jobs whose count cells mean the same."""
        # Defaults are left out so that a setting added later changes no stored fingerprint.
        definition = self.model_dump(mode="json", include=_COUNTING_KEYS, exclude_defaults=True)
        definition["weighted"] = self.design == "weighted"
        return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:16]
