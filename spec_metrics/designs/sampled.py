"""A tally with the groups in which its labels were drawn, and what a label stands for there."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tally.scale import MISSING, TIED
from spec_metrics.tally.tally import Tally

# Labels of a stratum without traffic still give its own rates, and count for nothing beside others.
NO_ROWS = 1e-12


@dataclass(frozen=True)
class Sampled(Tally):
    """`driver` is the model on whose flags the labels of all models were drawn, if any."""

    stratified_by: tuple[str, ...] = ()
    driver: str | None = None

    @classmethod
    def drawn(cls, tally: Tally, stratified_by: tuple[str, ...], driver: str | None = None) -> Self:
        own = {field.name: getattr(tally, field.name) for field in fields(Tally)}
        return cls(**own, stratified_by=stratified_by, driver=driver)

    @property
    def period(self) -> str:
        return "period_start" if "period_start" in self else "day"

    @cached_property
    def judges(self) -> Grouping:
        """One group for each model and failure type."""
        return self.grouped_by("model", "failure_type")

    @cached_property
    def totals(self) -> Grouping:
        return Grouping.by(self.keys[self.period], self.judges.ids)

    @cached_property
    def sampling_strata(self) -> Grouping:
        return self.split(self.totals, self.stratified_by)

    def as_one_period(self) -> Self:
        """The same entries, with all their days in one period."""
        return self.assign(**dict.fromkeys(("period_start", "period_end"), self.keys["day"] * 0))

    def across_models(self, strata: tuple[str, ...]) -> Grouping:
        return self.split(self.grouped_by(self.period, "failure_type"), strata)

    @cached_property
    def follows(self) -> Mask:
        """The entries whose labels were drawn on another model's flags."""
        return ~self.has("model", self.driver) & bool(self.driver)

    @cached_property
    def n_drawn(self) -> Floats:
        """The `labels`, and the ties. Left out, those would seem to have been passed over."""
        is_tied = (self["doubt"] == TIED) & (self.verdict < MISSING)
        return np.where(is_tied, np.nan_to_num(self["n_labels"]), self.labels)


class Quotas(NamedTuple):
    """The `cells` whose rows were labelled at one rate, and what each entry adds to its cell."""

    cells: Grouping
    rows: Floats
    labels: Floats

    def rows_for(self, units: Floats, least_rows: float = 0) -> Floats:
        """Beside each entry, its cell's rows for each of the cell's `units`, or 0 without any."""
        rows = np.maximum(self.cells.sum(self.rows), least_rows)
        return np.nan_to_num(ratio(rows, self.cells.sum(units)))[self.cells.ids]

    @property
    def are_unlabelled(self) -> Mask:
        """The entries of cells that have rows and no label."""
        return ((self.cells.sum(self.rows) > 0) & (self.cells.sum(self.labels) == 0))[
            self.cells.ids
        ]
