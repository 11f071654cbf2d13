"""`evaluate` on a scale of five, beside the same rows read as flags, on both engines."""

import multiprocessing
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from pyspark.sql import SparkSession

import spec_metrics as sm
from benchmarks.speed.timing import Figure, medians
from benchmarks.speed.traffic import JOB, Bench
from spec_metrics.engine.sail.server import start_sail


def grades(bench: Bench) -> Iterator[Figure]:
    path = bench.folder / f"grades-{bench.seed}-{bench.rows}"
    if not (path / "_delta_log").exists():
        quality = f"pmod(xxhash64({bench.seed}, 'quality', item), 500) / 100"
        error = f"pmod(xxhash64({bench.seed}, 'error', item), 200) / 100 - 1"
        rows = bench.verdicts(bench.rows, bench.days, 1).selectExpr(
            "*",
            f"int(least(greatest({quality} + {error}, 0), 4)) + 1 AS judge_grade",
            f"if(label IS NULL, NULL, int({quality}) + 1) AS grade",
        )
        kept = rows.drop("item", "answer", "claim", "verdict", "human")
        kept.write.format("delta").partitionBy("day").save(str(path))
    timed = partial(_timed, str(path), bench.repeats, 0 if bench.is_toy else 1)
    yield timed(bench.spark)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool.submit(timed, None).result()


def _timed(table: str, repeats: int, warm_ups: int, spark: SparkSession | None) -> Figure:
    """The local engine cannot share a process with the JVM's session."""
    warnings.simplefilter("ignore")
    binary, scale = partial(sm.evaluate, table, spark=spark or start_sail(), **JOB), [1, 2, 3, 4, 5]
    columns = {"prediction": "judge_grade", "label": "grade"}
    graded = partial(binary, **{key: {"column": c, "scale": scale} for key, c in columns.items()})
    ours, theirs = medians({"graded": graded, "binary": binary}, repeats, warm_ups).values()
    engine = "Spark" if spark else "local engine"
    return Figure(f"a scale of five, {engine}", ours, "flags", theirs, "at most 1.3")
