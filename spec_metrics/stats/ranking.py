"""The labelled rows of many groups, ordered by score: what curves and AUC are made from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.stats.weighting import Confusion, Weights

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Ranking(Confusion):
    """One step for each distinct score of a group, the most suspect score first.

    `group` ascends. Each step holds its rows by label and by the verdict that they really got.
    """

    group: Positions
    n_groups: int

    def sum(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.group, values, minlength=self.n_groups).astype(float)

    def running(self, values: Floats) -> Floats:
        """The sum of each step and those before it in its group."""
        return pd.Series(values).groupby(self.group).cumsum().to_numpy()

    def remaining(self, values: Floats) -> Floats:
        """The sum of the steps after each; exactly 0 past a group's last value."""
        onward = pd.Series(values[::-1]).groupby(self.group[::-1]).cumsum().to_numpy()[::-1]
        is_last = np.diff(self.group, append=-1) != 0
        return np.where(is_last, 0.0, np.roll(onward, -1))

    def through(self, sensitivity: Floats, false_positive_rate: Floats) -> Ranking:
        """Reweighted so that the real verdicts have these rates, in groups where they can."""

        def to_share(rows: Weights, share: Floats) -> Weights:
            return rows.scaled(np.nan_to_num(ratio(share, self.sum(rows.total)))[self.group])

        return replace(
            self,
            tp=to_share(self.tp, sensitivity),
            fn=to_share(self.fn, 1 - sensitivity),
            fp=to_share(self.fp, false_positive_rate),
            tn=to_share(self.tn, 1 - false_positive_rate),
        )
