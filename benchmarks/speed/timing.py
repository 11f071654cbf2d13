"""Interleaved timings, and their ratios."""

import logging
import time
import tracemalloc
from collections.abc import Callable, Mapping
from statistics import median
from typing import NamedTuple

log = logging.getLogger(__name__)

Task = Callable[[], object]


class Figure(NamedTuple):
    measure: str
    value: float
    against: str
    base: float
    target: str = ""
    unit: str = "s"

    def __str__(self) -> str:
        sizes = f"{self.value:.2f} {self.unit} | {self.against} | {self.base:.2f} {self.unit}"
        return f"| {self.measure} | {sizes} | {self.value / self.base:.2f} | {self.target} |"


def medians(tasks: Mapping[str, Task], repeats: int, warm_ups: int = 0) -> dict[str, float]:
    """Seconds. The tasks take turns, so that a slow spell of the machine falls on all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(warm_ups + repeats):
        for name, task in tasks.items():
            start = time.perf_counter()
            task()
            seconds[name].append(time.perf_counter() - start)
    for name, times in seconds.items():
        log.info("%s: %s", name, " ".join(f"{t:.2f}" for t in times[warm_ups:]))
    return {name: median(times[warm_ups:]) for name, times in seconds.items()}


def peak_mebibytes(task: Task) -> float:
    """The most that Python and NumPy hold at once during the task."""
    tracemalloc.start()
    try:
        task()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
