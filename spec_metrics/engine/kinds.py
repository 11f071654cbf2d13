"""The two engines that run the counting code: Spark on a JVM, and Sail in this process."""

from weakref import WeakKeyDictionary, WeakSet

SPARK, LOCAL = "spark", "local"
ENGINE_VARIABLE = "SPEC_METRICS_ENGINE"
# The end of a sentence about something that the local engine cannot do.
USE_SPARK = f"use Spark: install Java and the `spark` extra, and set {ENGINE_VARIABLE} to spark"

# Nothing that a Spark Connect client can ask tells Sail from Spark. Each has its process's id.
local_sessions: WeakKeyDictionary[object, int] = WeakKeyDictionary()
embedded_sessions: WeakSet[object] = WeakSet()


def engine_of(spark: object) -> str:
    return LOCAL if spark in local_sessions else SPARK


def shares_disk(spark: object) -> bool:
    """Whether the engine runs on this machine, so that it can read a file that we write."""
    return spark in local_sessions or spark in embedded_sessions
