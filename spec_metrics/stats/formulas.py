"""Limits for any rate that has a formula, from the limits of the three rates that fix its cells."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from spec_metrics.rates import Rate
from spec_metrics.stats.interval import Floats, Interval, norm

# Kappa and MCC peak at some prevalence, which may lie between its limits.
_PREVALENCE_STEPS = (0.0, 0.125, 0.25, 0.5, 0.75, 1.0)
_EDGE = 1e-12


def of_verdicts(rate: Rate, q: Interval, a: Interval, b: Interval) -> Interval:
    """From the flag rate q and the failure rates a and b of flagged and passed rows.

    The three are independent, so each is moved to its limits alone and the moves are combined.
    """

    def at(q: Floats, a: Floats, b: Floats) -> Floats:
        a, b = np.where(q == 0, 0, a), np.where(q == 1, 0, b)
        return rate.of(q * a, (1 - q) * b, q * (1 - a), (1 - q) * (1 - b))

    inputs, values = (q, a, b), [q.value, a.value, b.value]
    value = at(*values)
    falls, rises = [], []
    for i, moved in enumerate(inputs):
        ends = [
            at(*(end if j == i else x for j, x in enumerate(values)))
            for end in (moved.low, moved.high)
        ]
        falls.append(value - np.fmin(np.fmin(*ends), value))
        rises.append(np.fmax(np.fmax(*ends), value) - value)
    limits = _around(rate, value, value - norm(*falls), value + norm(*rises))
    # A judge that gave one verdict only has no rate for the other that could be moved.
    lacking = (a.undefined | b.undefined) & ~limits.undefined
    if not lacking.any():
        return limits
    return limits.unless(lacking, _extremes(rate, value, at, *((x.low, x.high) for x in inputs)))


def of_classes(rate: Rate, prevalence: Interval, s: Interval, f: Interval) -> Interval:
    """Between the rate's extremes over the limits of prevalence, sensitivity and false flags."""

    def at(p: Floats, s: Floats, f: Floats) -> Floats:
        return rate.of(p * s, p * (1 - s), (1 - p) * f, (1 - p) * (1 - f))

    steps = [prevalence.low * (1 - t) + prevalence.high * t for t in _PREVALENCE_STEPS]
    # MCC is undefined with no failures, or nothing else, but falls to 0 on the way there.
    steps += [np.clip(end, _EDGE, 1 - _EDGE) for end in (prevalence.low, prevalence.high)]
    value = at(prevalence.value, s.value, f.value)
    return _extremes(rate, value, at, steps, (s.low, s.high), (f.low, f.high))


def within_classes(rate: Rate, s: Interval, f: Interval) -> Interval:
    """For a rate that is the same at every prevalence."""

    def at(s: Floats, f: Floats) -> Floats:
        return rate.of(s, 1 - s, f, 1 - f)

    return _extremes(rate, at(s.value, f.value), at, (s.low, s.high), (f.low, f.high))


def _extremes(
    rate: Rate, value: Floats, at: Callable[..., Floats], *points: Iterable[Floats]
) -> Interval:
    found = [at(*corner) for corner in product(*points)]
    return _around(rate, value, np.fmin.reduce(found), np.fmax.reduce(found))


def _around(rate: Rate, value: Floats, low: Floats, high: Floats) -> Interval:
    return Interval.around(value, low, high, rate.lowest, rate.highest)
