"""What a verdict or a label can be: a class of its scale, by its place there, or none."""

from dataclasses import dataclass

import numpy as np

from spec_metrics.stats.grouping import Codes

NEGATIVE, POSITIVE = 0, 1
# Every class lies below these.
MISSING, INVALID = 20, 21
# Why a row that was meant to have a label has none that is sure. Other rows have `NO_DOUBT`.
DOUBTS = ("tied", "skipped", "awaited")
TIED, SKIPPED, AWAITED, NO_DOUBT = range(4)


@dataclass(frozen=True)
class Scale:
    """A class of value 1 is a flag or a failure. A row without a class counts as `if_missing`."""

    classes: tuple[str, ...]
    values: tuple[float, ...]
    if_missing: int = MISSING

    def __len__(self) -> int:
        return len(self.classes)

    def read(self, states: Codes) -> Codes:
        """The class that each state counts as, or `MISSING`."""
        return np.where(states < MISSING, states, self.if_missing)

    def places_of(self, value: float) -> tuple[int, ...]:
        return tuple(place for place, own in enumerate(self.values) if own == value)


BINARY = Scale(("negative", "positive"), (0, 1))
