"""The estimates of two parts of the traffic, group by group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from spec_metrics.designs.design import Method
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Grouping, codes_of, positions_in
from spec_metrics.stats.interval import Floats, Interval, Mask, ratio
from spec_metrics.stats.rogan_gladen import LEAST_J
from spec_metrics.tables.columns import Table
from spec_metrics.tables.differences import DIFFERING_RATES
from spec_metrics.tables.metrics import METRICS

Gaps = dict[str, Gap]


@dataclass(frozen=True)
class Side:
    """Rows of `metrics`. A group that only the other side has is NaN throughout."""

    rows: pd.DataFrame

    def __getitem__(self, name: str) -> Floats:
        return self.rows[name].to_numpy(dtype=float)

    def rate(self, name: str, floor: float = 0) -> Interval:
        limits = (self[f"{name}_low"], self[f"{name}_high"])
        return Interval.around(self[name], *limits, floor=floor)

    def count(self, name: str) -> Floats:
        return np.nan_to_num(self[name])

    def has_status(self, status: str) -> Mask:
        return (self.rows["prevalence_status"].fillna("no_traffic") == status).to_numpy()

    @property
    def unaudited_share(self) -> Floats:
        """A provisional figure speaks for all the verdicts, though none has a label."""
        without = ratio(self["n_no_verdict"], self["n_rows"])
        return np.where(self.has_status("provisional"), without, self["unaudited_share"])

    @property
    def failures_a_flag(self) -> Floats:
        """How far the prevalence moves with the flag rate while the judge stays as it is."""
        return 1 / np.maximum(self["youden_j"], LEAST_J)


@dataclass(frozen=True)
class Sides:
    """`keys` has what tells one pair of sides from another, and then the keys of a group."""

    keys: pd.DataFrame
    first: Side
    second: Side
    method: Method

    @classmethod
    def of(cls, first: pd.DataFrame, second: pd.DataFrame, method: Method, *scope: str) -> Self:
        """Every group that either has. `scope` names the columns that tell pairs of sides apart."""
        strata = METRICS.stratum_names(method.strata)
        names = [*scope, "model", "failure_type", "stratum_by", *strata]
        keys = pd.concat([first[names], second[names]]).drop_duplicates(ignore_index=True)
        return cls(keys, aligned(first, keys), aligned(second, keys), method)

    def grouped_by(self, *names: str) -> Grouping:
        return Grouping.by(*(codes_of(self.keys[name]) for name in names))

    @cached_property
    def wholes(self) -> Grouping:
        """Each total with its strata."""
        return self.grouped_by(*self.keys.loc[:, :"failure_type"])

    @cached_property
    def levels(self) -> Grouping:
        """The strata that together make up a total."""
        return self.wholes.split(codes_of(self.keys["stratum_by"]))

    def either_has(self, status: str) -> Mask:
        return self.first.has_status(status) | self.second.has_status(status)

    def independent_gaps(self) -> Gaps:
        confidence, first, second = self.method.limits.confidence, self.first, self.second
        gaps = {
            name: Gap.between(first.rate(name), second.rate(name), confidence)
            for name in DIFFERING_RATES
        }
        prevalences = (first.rate("corrected_prevalence"), second.rate("corrected_prevalence"))
        unaudited = (first.unaudited_share, second.unaudited_share)
        # A weak judge's limits are too lopsided to be combined as errors.
        gaps["corrected_prevalence"] = Gap.between(*prevalences, confidence, unaudited).unless(
            self.either_has("weak_judge"), Gap.at_extremes(*prevalences, confidence)
        )
        return gaps

    def keys_in(self, table: Table) -> dict[str, np.ndarray]:
        """The keys, with the strata under the names that they have in `table`."""
        strata = self.method.strata
        names = dict(zip(METRICS.stratum_names(strata), table.stratum_names(strata), strict=True))
        return {names.get(name, name): self.keys[name].to_numpy() for name in self.keys}


def aligned(rows: pd.DataFrame, keys: pd.DataFrame) -> Side:
    places = positions_in(rows[keys.columns], keys)
    return Side(rows.reset_index(drop=True).reindex(places).reset_index(drop=True))
