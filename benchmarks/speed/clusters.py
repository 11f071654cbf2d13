"""`evaluate` with `cluster`, on answers of ten claims, of which one in 200 is labelled whole."""

from collections.abc import Iterator
from functools import partial

from pyspark.sql import functions as F

import spec_metrics as sm
from benchmarks.speed.timing import Figure, peak_mebibytes
from benchmarks.speed.traffic import JOB, KEYS, Bench


def clusters(bench: Bench) -> Iterator[Figure]:
    table = bench.table(bench.rows, cluster_size=10)
    evaluate = partial(sm.evaluate, table, spark=bench.spark, cluster="answer", **JOB)
    tasks = {
        "bare": lambda: (
            bench.read(table)
            .groupBy(*KEYS, "answer")
            .count()
            .write.mode("overwrite")
            .format("noop")
            .save()
        ),
        "evaluate with cluster": evaluate,
        "and with id": partial(evaluate, id=["answer", "claim"]),
    }
    seconds = bench.medians(tasks, warm_ups=1)
    for name, target in zip(list(tasks)[1:], ("at most 1.5", ""), strict=True):
        yield Figure(name, seconds[name], "bare count by cluster", seconds["bare"], target)


def cluster_memory(bench: Bench) -> Iterator[Figure]:
    """Ten times the traffic, with as many labels."""
    peaks = {}
    for times in (1, 10):
        rows = bench.verdicts(times * bench.rows, days=bench.days, cluster_size=10)
        rows = rows.withColumn("label", F.when(rows["answer"] % times == 0, rows["label"]))
        task = partial(sm.evaluate, rows, cluster="answer", **JOB)
        peaks[f"{times * bench.rows:,} rows"] = peak_mebibytes(task)
    small, large = peaks
    yield Figure(f"{large}, Python's peak", peaks[large], small, peaks[small], "about 1", "MiB")
