"""The cells of one kind of period, with the groupings that the design defines on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from spec_metrics.designs.design import Design
from spec_metrics.designs.evidence import Audit, Traffic
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import Codes, Grouping, codes_of
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.strata import Strata


@dataclass(frozen=True)
class Cells:
    """`frame` has one row for each period, model, failure type and crossing of the strata."""

    frame: pd.DataFrame
    design: Design
    strata: Strata
    stratified_by: tuple[str, ...]
    flagged_by: str | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, settings: Settings) -> Self:
        return cls(
            frame,
            settings.audit_design,
            settings.breakdown,
            settings.stratified_by,
            settings.flagged_by,
        )

    def __getitem__(self, column: str) -> Floats:
        return self.frame[column].to_numpy(dtype=float)

    @cached_property
    def stratum_codes(self) -> dict[str, Codes]:
        return {name: codes_of(self.frame[key]) for name, key in self.strata.key_of.items()}

    @cached_property
    def judges(self) -> Grouping:
        """One group for each model and failure type."""
        return Grouping.by(codes_of(self.frame["model"]), codes_of(self.frame["failure_type"]))

    @cached_property
    def totals(self) -> Grouping:
        return Grouping.by(codes_of(self.frame["period_start"]), self.judges.ids)

    @cached_property
    def sampling_strata(self) -> Grouping:
        return self.split(self.totals, self.stratified_by)

    @cached_property
    def follows(self) -> Mask:
        """The cells whose labels were drawn on another model's flags."""
        return (self.frame["model"] != self.flagged_by).to_numpy() & bool(self.flagged_by)

    def across_models(self, strata: tuple[str, ...]) -> Grouping:
        keys = (codes_of(self.frame[key]) for key in ("period_start", "failure_type"))
        return self.split(Grouping.by(*keys), strata)

    def split(self, grouping: Grouping, strata: tuple[str, ...]) -> Grouping:
        return grouping.split(*(self.stratum_codes[name] for name in strata))

    @cached_property
    def traffic(self) -> Traffic:
        return Traffic(self["n_flagged"], self["n_passed"])

    @cached_property
    def audit(self) -> Audit:
        """The labelled rows, each with a weight of 1."""
        return Audit(*(Weights.of_plain(self[cell]) for cell in CONFUSION))

    def labels_by_draw(self, cell: str) -> dict[bool, Floats]:
        """A confusion cell's labels, by whether the `flagged_by` model flagged their items."""
        if not self.flagged_by:
            return {False: self[cell]}
        drawn = self[f"{cell}_drawn_flagged"]
        return {False: self[cell] - drawn, True: drawn}

    @property
    def has_day_weights(self) -> bool:
        return "labels_due_to_flagged" in self.frame

    @staticmethod
    def day_sums(cell: str, drawn: bool) -> list[str]:
        """The columns of the labels' day weights, of their squares, and of those with none."""
        labels = f"{cell}_drawn_flagged" if drawn else cell
        return [f"{labels}_{sum_}" for sum_ in ("by_day", "by_day_squared", "without_day_weight")]

    @cached_property
    def labels_due(self) -> Traffic:
        """In proportion to the labels that each cell should have, given its days' rates."""
        if not self.has_day_weights:
            return self.traffic
        due = Traffic(self["labels_due_to_flagged"], self["labels_due_to_passed"])
        # A reference set's labels may all lie on days without traffic.
        is_known = self.sampling_strata.sum_beside(due.total) > 0
        return Traffic(
            np.where(is_known, due.flagged, self.traffic.flagged),
            np.where(is_known, due.passed, self.traffic.passed),
        )

    def name_of_judge(self, row: int | np.intp) -> str:
        cell = self.frame.iloc[row]
        return f"{cell['model']} / {cell['failure_type']}"
