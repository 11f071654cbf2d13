"""The estimates of two parts of the traffic, group by group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.analysis.estimation.rollup import HOW_CHECKED
from spec_metrics.designs.design import Method
from spec_metrics.rates import HITS, LENIENCE, basis_of, of_class
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Grouping, codes_of, positions_in
from spec_metrics.stats.interval import Floats, Interval, Mask, ratio
from spec_metrics.stats.rogan_gladen import LEAST_J
from spec_metrics.tables.columns import Table
from spec_metrics.tables.differences import DIFFERING_MEANS, DIFFERING_RATES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tally.scale import BINARY

Gaps = dict[str, Gap]


@dataclass(frozen=True)
class Side:
    """Rows of `metrics`. A group that only the other side has is NaN throughout."""

    rows: pd.DataFrame
    method: Method | None = None

    def __getitem__(self, name: str) -> Floats:
        return self.rows[name].to_numpy(dtype=float)

    def rate(self, name: str, floor: float = 0) -> Interval:
        """A mean is from 0 to 1 here, as other rates are."""
        scale = self.method.scale_of(name) if self.method else BINARY
        own = Interval.of(self.rows, name).stretched(1 / scale.span, -scale.lowest / scale.span)
        return Interval.around(own.value, own.low, own.high, floor=floor)

    def labels_of(self, place: int) -> Floats:
        """About how many labels have that class."""
        return self[of_class("corrected_share", place)] * self["n_labelled"]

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
        if self.method and self.method.uncorrected != "flag_rate":
            return np.ones(len(self.rows))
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
        one, other = (replace(aligned(rows, keys), method=method) for rows in (first, second))
        return cls(keys, one, other, method)

    @property
    def outcome(self) -> str:
        assert self.method.outcome
        return self.method.outcome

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

    def like_with_like(self, before_checks: Callable[[], "Sides"]) -> "Sides":
        """Where experts have checked one side further, both go by their labellers' labels."""
        if HOW_CHECKED not in self.first.rows:
            return self
        is_uneven = np.abs(self.first[HOW_CHECKED] - self.second[HOW_CHECKED]) > 0
        if not is_uneven.any():
            return self
        plain = before_checks()
        first, second = (
            replace(own, rows=pd.concat([own.rows[~is_uneven], other.rows[is_uneven]]).sort_index())
            for own, other in ((self.first, plain.first), (self.second, plain.second))
        )
        return replace(self, first=first, second=second)

    def either_has(self, status: str) -> Mask:
        return self.first.has_status(status) | self.second.has_status(status)

    def gaps(self, correlation: ArrayLike = 0) -> Gaps:
        """The sides are independent, unless their outcomes' errors have a `correlation`."""
        method, both = self.method, (self.first, self.second)
        confidence, unaudited = (
            method.limits.confidence,
            (both[0].unaudited_share, both[1].unaudited_share),
        )

        def pair(name: str) -> tuple[Interval, Interval]:
            return self.first.rate(name), self.second.rate(name)

        gaps = {}
        for name in (*DIFFERING_RATES, *DIFFERING_MEANS * method.is_graded):
            gaps[name] = Gap.between(*pair(name), confidence)
            if basis_of(name) == "prevalence":
                shared = correlation if name == self.outcome else 0
                # A weak judge's limits are too lopsided to be combined as errors.
                gaps[name] = Gap.between(*pair(name), confidence, unaudited, shared).unless(
                    self.either_has("weak_judge"), Gap.at_extremes(*pair(name), confidence)
                )
        # Accuracy and kappa move with the mix of classes, so a judge is compared class by class.
        places = range(len(method.label_scale))
        for name in (HITS, LENIENCE):
            if of_class(name, 0) in self.first.rows:
                pairs = [[Interval.of(s.rows, of_class(name, at)) for s in both] for at in places]
                sizes = np.array([[side.labels_of(at) for side in both] for at in places])
                gaps[name] = Gap.pooled(pairs, sizes, confidence)
        return gaps

    def keys_in(self, table: Table) -> dict[str, np.ndarray]:
        """The keys, with the strata under the names that they have in `table`."""
        strata = self.method.strata
        names = dict(zip(METRICS.stratum_names(strata), table.stratum_names(strata), strict=True))
        return {names.get(name, name): self.keys[name].to_numpy() for name in self.keys}


def aligned(rows: pd.DataFrame, keys: pd.DataFrame) -> Side:
    places = positions_in(rows[keys.columns], keys)
    return Side(rows.reset_index(drop=True).reindex(places).reset_index(drop=True))
