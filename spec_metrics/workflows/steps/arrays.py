"""Checking numbers that users pass as scalars or arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spec_metrics.errors import InputError, shown
from spec_metrics.stats.interval import Floats


def as_arrays(given: dict[str, ArrayLike]) -> tuple[tuple[int, ...], dict[str, Floats]]:
    """The common shape, and each argument as a flat array of that size."""
    arrays = {}
    for name, value in given.items():
        try:
            if value is None:  # NumPy would read it as NaN.
                raise TypeError
            arrays[name] = np.asarray(value, dtype=float)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"`{name}` is {shown(value)}. Give numbers.") from None
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"`{name}` {array.shape}" for name, array in arrays.items())
        raise InputError(f"The shapes differ: {shapes}. Give arrays of one shape.") from None
    return shape, {name: np.broadcast_to(array, shape).ravel() for name, array in arrays.items()}


def refuse_where(name: str, values: Floats, wrong: np.ndarray, fix: str) -> None:
    if wrong.any():
        raise InputError(f"`{name}` is {values[wrong][0]:.15g}. {fix}")


def scalar_or_array(values: np.ndarray) -> Any:
    return values if values.ndim else values.item()
