"""What comparing arms, and keeping `changes`, cost."""

import shutil
from collections.abc import Iterator
from functools import partial

import spec_metrics as sm
from benchmarks.speed.timing import Figure, Task
from benchmarks.speed.traffic import JOB, Bench


def arms(bench: Bench) -> Iterator[Figure]:
    table = bench.table(bench.rows, with_text=True)
    compare = partial(sm.compare, table, by="product", spark=bench.spark, **JOB)
    tasks: dict[str, Task] = {
        "compare, two arms": partial(compare, "product-0", "product-1"),
        "compare, ranking five arms": compare,
        "evaluate": partial(sm.evaluate, table, spark=bench.spark, **JOB),
    }
    seconds = bench.medians(tasks, warm_ups=3)
    base = seconds.pop("evaluate")
    for name, value in seconds.items():
        yield Figure(name, value, "evaluate", base, "at most 1.3")


def changes(bench: Bench) -> Iterator[Figure]:
    tasks: dict[str, Task] = {}
    for days in (28, 0):
        output = bench.folder / f"baseline-{days}"
        shutil.rmtree(output, ignore_errors=True)
        source = bench.table(bench.rows, 2 * bench.days)
        job = {**JOB, "source": source, "output": output, "date": "day"}
        job |= {"periods": ["day", "week"], "baseline_days": days}
        tasks[f"baseline of {days} days"] = bench.nightly(job)
    with_changes, without = bench.medians(tasks, warm_ups=1).values()
    yield Figure("nightly run with `changes`", with_changes, "without", without, "at most 1.15")
