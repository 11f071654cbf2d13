"""Grouping by integer codes, which is several times quicker than by text."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from spec_metrics.stats.interval import Floats, Mask

Codes = NDArray[np.intp]
# Up to this many possible numbers for each row, a look-up table is quicker than hashing.
_MOST_SPARSE = 8


def codes_of(values: pd.Series) -> Codes:
    """Ranks of the values, with missing ones last."""
    codes, distinct = pd.factorize(values, sort=True)
    return np.where(codes < 0, len(distinct), codes)


def _ranks(numbers: Codes) -> Codes:
    size = int(numbers.max(initial=0)) + 1
    if size > _MOST_SPARSE * len(numbers):
        return pd.factorize(numbers, sort=True)[0]
    is_taken = np.zeros(size, dtype=bool)
    is_taken[numbers] = True
    return (np.cumsum(is_taken) - 1)[numbers]


@dataclass(frozen=True)
class Grouping:
    """Each row's group, numbered in the order of the keys, and one row from each group."""

    ids: Codes
    members: Codes

    @classmethod
    def by(cls, *keys: Codes | Mask) -> Grouping:
        ids, size = np.zeros(len(keys[0]), dtype=np.intp), 1
        for key in keys:
            if key.dtype == np.int8:  # States have few values, which lie far apart.
                key = _ranks(key.astype(np.intp))
            n_values = int(key.max(initial=0)) + 1
            if size * n_values > _MOST_SPARSE * len(ids):
                ids = _ranks(ids)
                size = int(ids.max(initial=0)) + 1
            ids, size = ids * n_values + key, size * n_values
        ids = _ranks(ids)
        members = np.empty(ids.max(initial=-1) + 1, dtype=np.intp)
        members[ids] = np.arange(len(ids))
        return cls(ids, members)

    @classmethod
    def by_columns(cls, rows: pd.DataFrame, *names: str) -> Grouping:
        return cls.by(*(codes_of(rows[name]) for name in names))

    def split(self, *keys: Codes | Mask) -> Grouping:
        return Grouping.by(self.ids, *keys) if keys else self

    def of(self, finer: Grouping) -> Grouping:
        """Returns the same groups, with the groups of `finer` as their rows."""
        return Grouping(self.ids[finer.members], finer.ids[self.members])

    def sum(self, values: ArrayLike) -> Floats:
        weights = np.asarray(values, dtype=float)
        return np.bincount(self.ids, weights, minlength=len(self.members)).astype(float, copy=False)

    def table(self, values: ArrayLike, kinds: Codes, n_kinds: int) -> Floats:
        """The sums, with a row for each kind and a column for each group."""
        size, weights = len(self.members), np.asarray(values, dtype=float)
        sums = np.bincount(
            kinds.astype(np.intp, copy=False) * size + self.ids, weights, minlength=n_kinds * size
        )
        return sums.astype(float, copy=False).reshape(n_kinds, size)

    def sum_beside(self, values: ArrayLike) -> Floats:
        """Returns for each row the sum over its group."""
        return self.sum(values)[self.ids]

    def any(self, mask: Mask) -> Mask:
        return self.sum(mask) > 0


def positions_in(table: pd.DataFrame, rows: pd.DataFrame) -> Codes:
    """Returns the position of each of `rows` in `table`, or -1. Columns pair up in order."""
    keys = (
        np.concatenate([table[own].to_numpy(dtype=object), rows[other].to_numpy(dtype=object)])
        for own, other in zip(table.columns, rows.columns, strict=True)
    )
    both = Grouping.by(*(codes_of(pd.Series(key, dtype=object)) for key in keys))
    position = np.full(len(both.members), -1, dtype=np.intp)
    position[both.ids[: len(table)]] = np.arange(len(table))
    return position[both.ids[len(table) :]]
