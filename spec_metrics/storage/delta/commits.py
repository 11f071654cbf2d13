"""Commits that land only if no other run has written to the table in the meantime.

Delta accepts one commit for each application id and version, and skips any later one. So a run
names its commit after the one that it expects to follow, and of two rivals only one gets in.
"""

import logging
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from pyspark.sql import SparkSession

from spec_metrics.errors import EngineError
from spec_metrics.spark_errors import SparkFailure

log = logging.getLogger(__name__)
Result = TypeVar("Result")

MOST_ATTEMPTS = 5
_LONGEST_FIRST_PAUSE = 2.0
_PREFIX = "spec-metrics "
# Enough to see past the commits of OPTIMIZE and VACUUM.
_RECENT_COMMITS = 20
_CONFLICT = re.compile(
    r"DELTA_CONCURRENT_|DELTA_PROTOCOL_CHANGED|DELTA_METADATA_CHANGED|TABLE_OR_VIEW_ALREADY_EXISTS"
    r"|(Concurrent(Append|Delete\w+|Transaction|Write)|(Protocol|Metadata)Changed)Exception"
)


class Overtaken(EngineError):
    """Another writer committed first. Nothing of this commit was stored."""


@dataclass(frozen=True)
class Head:
    """Where a table stands: its version, or None before it exists, and our last commit's note."""

    version: int | None = None
    note: str | None = None

    def next_commit(self, note: str) -> dict[str, str]:
        """Writer options for the one commit that may follow. `note` must be unique."""
        predecessor = self.note or f"version {self.version}"
        return {
            "txnAppId": f"{_PREFIX}after {predecessor}",
            "txnVersion": "0",
            "userMetadata": _PREFIX + note,
        }


def head_of(spark: SparkSession, name: str) -> Head:
    version, notes = _recent(spark, name)
    return Head(version, next(iter(notes), None))


def has_landed(spark: SparkSession, name: str, note: str) -> bool:
    return note in _recent(spark, name)[1]


def _recent(spark: SparkSession, name: str) -> tuple[int, list[str]]:
    history = spark.sql(f"DESCRIBE HISTORY {name} LIMIT {_RECENT_COMMITS}")
    commits = sorted(history.select("version", "userMetadata").collect(), reverse=True)
    ours = (text for _, text in commits if text and text.startswith(_PREFIX))
    return commits[0][0], [text.removeprefix(_PREFIX) for text in ours]


def is_conflict(error: Exception) -> bool:
    text = error.original if isinstance(error, SparkFailure) else ""
    return bool(_CONFLICT.search(f"{error} {text}"))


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
