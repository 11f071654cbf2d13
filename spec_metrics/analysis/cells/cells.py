"""The additive state: a frame of keys and sums, and every way in which it is added up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype

from spec_metrics.analysis.cells.periods import rows_of_each
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Span
from spec_metrics.stats.grouping import Codes, Grouping, codes_of
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.tables.agreement import VOTE_KEYS
from spec_metrics.tables.cluster_counts import CLUSTER_KEY
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.score_counts import TALLY_KEYS
from spec_metrics.tables.sums import SUMS, Subject

_FURTHER_KEYS = (*TALLY_KEYS, CLUSTER_KEY, *(key.name for key in VOTE_KEYS))


@dataclass(frozen=True)
class Cells:
    """`frame` has a `day` or a `period_start`, a model, a failure type, strata, and any sums.

    Tallies of scores or votes, and cells split by cluster, have further keys. Other text, such as
    `run_id`, is not carried on.
    """

    frame: pd.DataFrame
    settings: Settings

    def __getitem__(self, name: str) -> Floats:
        return self.frame[name].to_numpy(dtype=float)

    @property
    def period(self) -> str:
        return "day" if "day" in self.frame else "period_start"

    @property
    def series_keys(self) -> list[str]:
        """Every key but the period."""
        further = (key for key in _FURTHER_KEYS if key in self.frame)
        return [*self.settings.breakdown.series_keys, *further]

    def sums(self, *of: Subject) -> list[str]:
        """The sums that the frame has, or those among them that add up these subjects."""
        others = self.frame.columns.difference([*SUMS, self.period, *self.series_keys])
        if undeclared := [name for name in others if is_numeric_dtype(self.frame[name])]:
            raise KeyError(f"{undeclared} would be lost. Declare them in tables/sums.py.")
        return [name for name in SUMS if name in self.frame and (not of or SUMS[name].of in of)]

    def grouped_by(self, *keys: str) -> Grouping:
        return Grouping.by(*(codes_of(self.frame[key]) for key in keys))

    def merged(self) -> Self:
        """Of daily cells: one row for each value of the keys, in their order."""
        keys = ["day", *self.series_keys]
        groups = self.grouped_by(*keys)
        columns = {key: self.frame[key].to_numpy()[groups.members] for key in keys}
        columns |= {name: as_declared(name, groups.sum(self[name])) for name in self.sums()}
        return self._with(pd.DataFrame(columns, copy=False))

    def in_periods(self, spans: Sequence[Span | None], only: Sequence[Codes] | None = None) -> Self:
        """Of daily cells: one row for each span and series, in that order. Spans may overlap.

        Cells without a day, such as those of a reference set, count once in every span.
        `only` names the rows of each span, if they are not all of them.
        """
        series = self.grouped_by(*self.series_keys).ids
        of_each = only or rows_of_each(self.frame["day"], spans)
        parts = [(rows, Grouping.by(series[rows])) for rows in of_each]
        members = np.concatenate([series[:0], *(rows[groups.members] for rows, groups in parts)])
        sizes = np.array([len(groups.members) for _, groups in parts], dtype=np.intp)
        ends = np.array([span or (None, None) for span in spans], dtype=object).reshape(-1, 2)
        columns = {"period_start": ends[:, 0].repeat(sizes), "period_end": ends[:, 1].repeat(sizes)}
        columns |= {key: self.frame[key].to_numpy()[members] for key in self.series_keys}
        for name in self.sums():
            values = self[name]
            sums = np.concatenate(
                [values[:0], *(groups.sum(values[rows]) for rows, groups in parts)]
            )
            columns[name] = as_declared(name, sums)
        return self._with(pd.DataFrame(columns, copy=False))

    def with_every_type(self) -> Self:
        """With tags, a cell for every type beside each `any` cell, equal but for the failures."""
        if not self.settings.failure_tags:
            return self
        places, is_any = self._places(), self._is_of(ANY_TYPE)
        whole = self.frame[is_any]
        frames = [whole]
        for kind in sorted(set(self.frame["failure_type"]) - {ANY_TYPE}):
            failures = {name: x[is_any] for name, x in self._failures_of(kind, places).items()}
            frames.append(whole.assign(failure_type=kind, **failures))
        return self._with(pd.concat(frames, ignore_index=True))

    def as_drawn(self) -> Self:
        """With tags, each type's cell with all the failures, as its labels were drawn."""
        if not self.settings.failure_tags:
            return self
        return self.assign(**self._failures_of(ANY_TYPE, self._places()))

    def assign(self, **columns: ArrayLike | None) -> Self:
        return self._with(self.frame.assign(**columns))

    def _with(self, frame: pd.DataFrame) -> Self:
        return replace(self, frame=frame)

    def _is_of(self, kind: str) -> Mask:
        return (self.frame["failure_type"] == kind).to_numpy()

    def _places(self) -> Grouping:
        return self.grouped_by(self.period, *(k for k in self.series_keys if k != "failure_type"))

    def _failures_of(self, kind: str, places: Grouping) -> dict[str, np.ndarray]:
        """Beside each cell, one type's failures in the same period, model and strata."""
        is_kind = self._is_of(kind)
        return {
            name: as_declared(name, places.sum_beside(np.where(is_kind, self[name], 0)))
            for name in self.sums("failures")
        }


def as_declared(name: str, values: Floats) -> np.ndarray:
    """In the sum's own type. One that is NULL in some stored cell stays unknown."""
    if SUMS[name].type == "double" or np.isnan(values).any():
        return values
    return values.astype("int64" if SUMS[name].type == "bigint" else bool)
