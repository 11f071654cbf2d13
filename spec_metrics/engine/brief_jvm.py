"""Whether the embedded JVM will live long enough to gain from its optimising compiler."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

# Without that compiler a small job takes a fifth less time, and a long scan three times as much.
_BRIEF_CONFIG = {
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
}
_MOST_SMALL_BYTES = 10_000_000
# None where the process may go on to read anything.
_inputs: ContextVar[list[str] | None] = ContextVar("inputs", default=None)


@contextmanager
def reading_only(*locations: str | None) -> Iterator[None]:
    """For a command, whose process ends once it has read these inputs, if any, and its results."""
    token = _inputs.set([at for at in locations if at])
    try:
        yield
    finally:
        _inputs.reset(token)


def jvm_config() -> dict[str, str]:
    inputs = _inputs.get()
    return _BRIEF_CONFIG if inputs is not None and all(map(_is_small, inputs)) else {}


def _is_small(location: str) -> bool:
    """A catalog table, a URI or a pattern may be of any size."""
    path, size = Path(location), 0
    try:
        for entry in path.rglob("*") if path.is_dir() else [path]:
            size += entry.stat().st_size
            if size > _MOST_SMALL_BYTES:
                return False
    except (OSError, ValueError):
        return False
    return True
