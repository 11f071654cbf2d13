"""Commits that land only if no other run has written to the table in the meantime.

Delta accepts one commit for each application id and version, and skips any later one. So a run
names its commit after the one that it expects to follow, and of two rivals only one gets in.
"""

import logging
import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

from spec_metrics.errors import EngineError

log = logging.getLogger(__name__)
Result = TypeVar("Result")

MOST_ATTEMPTS = 5
_LONGEST_FIRST_PAUSE = 2.0
_PREFIX = "spec-metrics "
# Enough to see past the commits of OPTIMIZE and VACUUM.
RECENT_COMMITS = 20


class Overtaken(EngineError):
    """Another writer committed first. Nothing of this commit was stored."""


@dataclass(frozen=True)
class Head:
    """Where a table stands: its version, or None before it exists, and our last commit's note."""

    version: int | None = None
    note: str | None = None

    @classmethod
    def of(cls, version: int, recent: Iterable[str | None]) -> Self:
        """`recent` has the `userMetadata` of the last commits, the latest first."""
        ours = (text.removeprefix(_PREFIX) for text in recent if text and text.startswith(_PREFIX))
        return cls(version, next(ours, None))

    @property
    def next_id(self) -> str:
        """The application id of the one commit that may follow."""
        return f"{_PREFIX}after {self.note or f'version {self.version}'}"


def user_metadata(note: str) -> str:
    return _PREFIX + note


def retried(attempt: Callable[[], Result]) -> Result:
    """Calls `attempt` again each time that it is overtaken, up to a limit."""
    for number in range(1, MOST_ATTEMPTS):
        try:
            return attempt()
        except Overtaken:
            log.info("Another run wrote first; starting attempt %d", number + 1)
            # Rivals that paused equally long would collide again.
            time.sleep(random.SystemRandom().uniform(0, _LONGEST_FIRST_PAUSE * number))
    try:
        return attempt()
    except Overtaken as error:
        raise EngineError(
            f"{error} That happened in each of {MOST_ATTEMPTS} attempts. Run again, and schedule "
            "one run at a time for each `output`."
        ) from None
