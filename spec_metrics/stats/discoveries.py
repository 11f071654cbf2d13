"""Control of false discoveries among many tests (Benjamini and Hochberg, 1995)."""

from collections.abc import Callable

import numpy as np

from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask


def discoveries(
    rejected_at: Callable[[Floats], Mask], families: Grouping, candidates: Mask | None = None
) -> Mask:
    """In each family, the largest set of k of its m tests that all reject at k / m of their level.

    `rejected_at` is given that share for each test, so intervals serve as well as p-values.
    No test outside `candidates` is ever part of it.
    """
    every = np.ones(len(families.ids), dtype=bool)
    sizes, found = families.sum_beside(every), every if candidates is None else candidates
    while found.any():
        fewer = found & rejected_at(np.maximum(families.sum_beside(found), 1) / sizes)
        if fewer.sum() == found.sum():
            break
        found = fewer
    return found
