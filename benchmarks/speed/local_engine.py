"""`evaluate` on the local engine, which cannot share a process with the JVM's session."""

import multiprocessing
import resource
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import spec_metrics as sm
from benchmarks.speed.scans import assert_same_counts, duckdb_counts
from benchmarks.speed.timing import Figure, medians
from benchmarks.speed.traffic import JOB, Bench
from spec_metrics.engine.sail.server import start_sail


def local(bench: Bench) -> Iterator[Figure]:
    with_text = bench.table(bench.rows, with_text=True)
    small, large = bench.table(bench.rows), bench.table(10 * bench.rows)
    # A spawned process would report this one's peak of memory as its own.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        yield from pool.submit(_beside_duckdb, with_text, bench.repeats).result()
        yield from pool.submit(_growth, small, large, bench.repeats).result()
        yield from pool.submit(_json, _answers(bench), bench.repeats).result()


def _answers(bench: Bench) -> str:
    """A judge's answers as JSON of about 300 letters, in a twentieth of the rows."""
    path = bench.folder / f"answers-{bench.seed}-{bench.rows}"
    if not path.exists():
        fields = (
            f"'flag', int(prediction), 'score', rand({bench.seed}), 'why', repeat('Since ', 40)"
        )
        rows = bench.verdicts(bench.rows // 20, 1, 1)
        rows.selectExpr("label", f"to_json(named_struct({fields})) AS js").write.parquet(str(path))
    return str(path)


def _json(folder: str, repeats: int) -> list[Figure]:
    """A DataFrame's own expressions reach Sail as they are."""
    warnings.simplefilter("ignore")
    rows, figures = start_sail().read.parquet(folder), []
    for value in ("get_json_object(js, '$.flag')", "from_json(js, 'flag int, score double').flag"):
        item = f"{value} AS prediction"
        query = f"SELECT label, {item} FROM input"
        tasks = {
            "query": partial(sm.evaluate, rows, design="random", query=query),
            "Sail": partial(sm.evaluate, rows.selectExpr("label", item), design="random"),
        }
        ours, sails = medians(tasks, repeats, warm_ups=1).values()
        figures.append(Figure(f"a query with {value.partition('(')[0]}", ours, "Sail's own", sails))
    return figures


def _beside_duckdb(table: str, repeats: int) -> list[Figure]:
    warnings.simplefilter("ignore")
    evaluate = partial(sm.evaluate, table, spark=start_sail(), **JOB)
    finest = evaluate().metrics.query("stratum_by == 'language,product'")
    assert_same_counts({"evaluate": finest, "DuckDB, counts only": duckdb_counts(table)})
    tasks = {"evaluate": evaluate, "DuckDB": partial(duckdb_counts, table)}
    ours, duckdb = medians(tasks, repeats, warm_ups=1).values()
    return [Figure("evaluate, local engine", ours, "DuckDB, counts only", duckdb, "at most 1.5")]


def _growth(small: str, large: str, repeats: int) -> list[Figure]:
    warnings.simplefilter("ignore")
    spark = start_sail()
    tasks = {table: partial(sm.evaluate, table, spark=spark, **JOB) for table in (large, small)}
    more, fewer = medians(tasks, repeats, warm_ups=1).values()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 2**20 if sys.platform == "darwin" else 2**10
    return [
        Figure("ten times the rows, local engine", more, "the rows", fewer, "at most 10"),
        Figure("the whole process's peak", peak, "2 GiB", 2048, "at most 1", "MiB"),
    ]
