"""What a verdict or a label can be: a class of its scale, by its place there, or none."""

from dataclasses import dataclass

import numpy as np

from spec_metrics.stats.grouping import Codes

NEGATIVE, POSITIVE = 0, 1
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
    """A class of value 1 is a flag or a failure.

    Having no verdict is one more verdict, `none`. In the judge's rates it counts as `if_missing`.
    """

    classes: tuple[str, ...]
    values: tuple[float, ...]
    if_missing: int = MISSING

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def none(self) -> int:
        return len(self)

    @property
    def judged(self) -> tuple[int, ...]:
        """The verdicts that count in the judge's rates."""
        return tuple(range(len(self) + (self.if_missing != MISSING)))

    def read(self, states: Codes) -> Codes:
        """Each state's place: that of its class, or `none`."""
        return np.minimum(states, self.none)

    def places_of(self, value: float) -> tuple[int, ...]:
        places = tuple(place for place, own in enumerate(self.values) if own == value)
        return (*places, self.none) if self.if_missing in places else places


BINARY = Scale(("negative", "positive"), (0, 1))
