"""Control of false discoveries among many tests (Benjamini and Hochberg, 1995)."""

from collections.abc import Callable

from spec_metrics.stats.interval import Mask


def discoveries(rejected_at: Callable[[float], Mask], candidates: Mask, alpha: float) -> Mask:
    """The largest set of k of the m tests that are all rejected at the level alpha * k / m.

    It asks only which tests are rejected at a level, so intervals serve as well as p-values.
    No test outside `candidates` is ever part of it.
    """
    found = candidates
    while n_found := int(found.sum()):
        found = found & rejected_at(alpha * n_found / found.size)
        if found.sum() == n_found:
            break
    return found
