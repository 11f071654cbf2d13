"""What a verdict or a label can be: a class of its scale, by its place there, or none."""

from dataclasses import dataclass

import numpy as np

from spec_metrics.stats.grouping import Codes
from spec_metrics.stats.interval import Floats

NEGATIVE, POSITIVE = 0, 1
MOST_CLASSES = 20
# Every class lies below these.
MISSING, INVALID = 20, 21
# A label that says "skipped". It becomes a doubt before the rows are counted.
SKIP_MARK = 22
# Why a row that was meant to have a label has none that is sure. Other rows have `NO_DOUBT`.
DOUBTS = ("tied", "skipped", "awaited")
TIED, SKIPPED, AWAITED, NO_DOUBT = range(4)
# Half of a tie, which has the label of one side. It is never stored.
HALVED = 4


@dataclass(frozen=True)
class Scale:
    """`flags` is 1 for each class that is a flag or a failure. A scale may have none.

    Having no verdict is one more verdict, `none`. In the judge's rates it counts as `if_missing`.
    A scale `is_listed` if the settings name its classes, and these may have `values`, in order.
    """

    classes: tuple[str, ...]
    flags: tuple[int, ...]
    if_missing: int = MISSING
    is_listed: bool = False
    values: tuple[float, ...] = ()
    higher_is_better: bool = True

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def none(self) -> int:
        return len(self)

    @property
    def judged(self) -> tuple[int, ...]:
        """The verdicts that count in the judge's rates."""
        return tuple(range(len(self) + (self.if_missing != MISSING)))

    @property
    def lowest(self) -> float:
        return self.values[0] if self.values else 0

    @property
    def span(self) -> float:
        return self.values[-1] - self.lowest if self.values else 1

    @property
    def unit_values(self) -> Floats:
        """The values, stretched to lie from 0 to 1 as rates do."""
        return (np.array(self.values) - self.lowest) / self.span

    @property
    def outcomes(self) -> Floats:
        """What each class counts as, from 0 to 1: its value or else whether it is a failure."""
        return self.unit_values if self.values else np.array(self.flags, dtype=float)

    def is_like(self, other: "Scale") -> bool:
        """Whether a class of one means what the class at its place in the other does."""
        if self.values and other.values:
            return self.values == other.values
        return [*map(str.lower, self.classes)] == [*map(str.lower, other.classes)]

    def read(self, states: Codes) -> Codes:
        """Each state's place: that of its class, or `none`."""
        return np.minimum(states, self.none)

    def places_of(self, flag: int) -> tuple[int, ...]:
        places = tuple(place for place, own in enumerate(self.flags) if own == flag)
        return (*places, self.none) if self.if_missing == flag else places


BINARY = Scale(("negative", "positive"), (NEGATIVE, POSITIVE))
