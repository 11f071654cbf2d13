"""Cells with the groupings that the design defines on them."""

from functools import cached_property

import numpy as np

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.designs.design import Design
from spec_metrics.designs.evidence import Audit, Traffic
from spec_metrics.stats.clustering import Clusters
from spec_metrics.stats.grouping import Codes, Grouping, codes_of
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.cluster_counts import CLUSTER_KEY
from spec_metrics.tables.strata import Strata
from spec_metrics.tables.sums import CONFUSION, by_day


class SampledCells(Cells):
    """Merged cells, whose periods are days or all of one kind. `cluster` splits them further."""

    @property
    def design(self) -> Design:
        return self.settings.audit_design

    @property
    def strata(self) -> Strata:
        return self.settings.breakdown

    @cached_property
    def stratum_codes(self) -> dict[str, Codes]:
        return {name: codes_of(self.frame[key]) for name, key in self.strata.key_of.items()}

    @cached_property
    def judges(self) -> Grouping:
        """One group for each model and failure type."""
        return self.grouped_by("model", "failure_type")

    @cached_property
    def totals(self) -> Grouping:
        return Grouping.by(codes_of(self.frame[self.period]), self.judges.ids)

    @cached_property
    def sampling_strata(self) -> Grouping:
        return self.split(self.totals, self.settings.stratified_by)

    @cached_property
    def follows(self) -> Mask:
        """The cells whose labels were drawn on another model's flags."""
        driver = self.settings.flagged_by
        return (self.frame["model"] != driver).to_numpy() & bool(driver)

    @cached_property
    def cluster_codes(self) -> Codes:
        return codes_of(self.frame[CLUSTER_KEY])

    def labelled_clusters(self, groups: Grouping) -> Clusters:
        return Clusters.among(self["n_labelled"] > 0, self.cluster_codes, groups)

    def across_models(self, strata: tuple[str, ...]) -> Grouping:
        return self.split(self.grouped_by(self.period, "failure_type"), strata)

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
        if not self.settings.flagged_by:
            return {False: self[cell]}
        drawn = self[f"{cell}_drawn_flagged"]
        return {False: self[cell] - drawn, True: drawn}

    @property
    def has_day_weights(self) -> bool:
        return "labels_due_to_flagged" in self.frame

    @staticmethod
    def day_sums(cell: str, drawn: bool) -> list[str]:
        return by_day(f"{cell}_drawn_flagged" if drawn else cell)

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
