"""A study's settings: the whole grid, or under `--toy` a few of them."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from itertools import product
from typing import Any

is_toy = ContextVar("is_toy", default=False)


def crossed(*axes: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Every combination of the axes' values. A toy has just enough to use each value once."""
    if not is_toy.get():
        return product(*axes)
    values = [list(axis) for axis in axes]
    return (tuple(own[n % len(own)] for own in values) for n in range(max(map(len, values))))
