"""Which figures differ by more than chance, so that no tie is passed off as a lead."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.interval import Interval, Mask


def skill(rows: pd.DataFrame) -> Interval:
    return as_share(Interval.of(rows, "youden_j"))


def as_share(j: Interval) -> Interval:
    """Youden's J, on the scale from 0 to 1 that other rates have."""
    return Interval((j.value + 1) / 2, (j.low + 1) / 2, (j.high + 1) / 2)


def picked(rates: Interval, places: ArrayLike) -> Interval:
    at = np.asarray(places)
    return Interval(rates.value[at], rates.low[at], rates.high[at])


def is_above(first: Interval, second: Interval, n_tests: ArrayLike, confidence: float) -> Mask:
    """The tests share their false alarms. Rates of the same rows are taken as independent."""
    return Gap.between(first, second, confidence).at(1 / np.maximum(n_tests, 1)).low > 0
