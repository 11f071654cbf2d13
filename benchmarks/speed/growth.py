"""How the cost grows with rows, with groups and with history."""

import shutil
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

import spec_metrics as sm
from benchmarks.coverage.cells import CELL_COUNTS
from benchmarks.speed.timing import Figure, Task, medians, peak_mebibytes
from benchmarks.speed.traffic import JOB, Bench
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.counting.scans.entries import tidy_keys
from spec_metrics.days import ALL
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import CONFUSION
from spec_metrics.tally.counts import counts_of, entries_of
from spec_metrics.workflows.nights.stored_days import Daily
from spec_metrics.workflows.results.tables import InMemory


def rows(bench: Bench) -> Iterator[Figure]:
    tables = {f"{n:,} rows": bench.table(n) for n in (bench.rows, 10 * bench.rows)}
    tasks = {n: partial(sm.evaluate, t, spark=bench.spark, **JOB) for n, t in tables.items()}
    seconds = bench.medians(tasks, warm_ups=1)
    peaks = {name: peak_mebibytes(task) for name, task in tasks.items()}
    small, large = tables
    yield Figure(large, seconds[large], small, seconds[small], "at most 10")
    yield Figure(f"{large}, Python's peak", peaks[large], small, peaks[small], "about 1", "MiB")


def groups(bench: Bench) -> Iterator[Figure]:
    bare = partial(bench.bare_count, bench.table(bench.rows, with_text=True))
    n = 100 if bench.is_toy else 100_000
    small, large = f"{n:,} groups, cells to metrics", f"{10 * n:,} groups"
    tasks = {small: _analysis(n, bench.seed), large: _analysis(10 * n, bench.seed)}
    medians({"bare count": bare}, repeats=1, warm_ups=3)
    seconds = bench.medians({"bare count": bare, **tasks})
    yield Figure(small, seconds[small], "bare count", seconds["bare count"], "at most 1")
    yield Figure(f"{small}, peak", peak_mebibytes(tasks[small]), "1 GiB", 1024, "at most 1", "MiB")
    yield Figure(large, seconds[large], f"{n:,} groups", seconds[small], "at most 12")


def history(bench: Bench) -> Iterator[Figure]:
    tasks: dict[str, Task] = {}
    short, long = bench.days, 10 * bench.days
    for days in (short, long):
        output = bench.folder / f"nightly-{days}"
        shutil.rmtree(output, ignore_errors=True)
        source = bench.table(bench.rows // long * days, days)
        job = {**JOB, "source": source, "output": output, "date": "day", "periods": ["day", "week"]}
        tasks[f"{days} days"] = bench.nightly(job)
    early, late = bench.medians(tasks, warm_ups=1).values()
    yield Figure(f"nightly run, {long} days", late, f"{short} days", early, "at most 1.2")


def _analysis(n_groups: int, seed: int) -> Task:
    """Groups of 20 to 2,000 rows, with up to 100 labels each, in one stratum column."""
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(20, 2001, n_groups)
    labels = rng.multinomial(rng.binomial(n_rows, 0.05), [0.04, 0.01, 0.057, 0.893])
    flagged = labels[:, 0] + labels[:, 2] + rng.binomial(n_rows - labels.sum(axis=1), 0.097)
    position = np.arange(n_groups)
    cells = pd.DataFrame(
        {
            "day": None,
            "model": [f"model-{i}" for i in position % 5],
            "failure_type": [f"type-{i}" for i in position // 5 % 4],
            "stratum_0": [f"customer-{i}" for i in position // 20],
            **dict.fromkeys(CELL_COUNTS, 0),
            **dict(zip(CONFUSION, labels.T, strict=True)),
            "n_rows": n_rows,
            "n_flagged": flagged,
            "n_passed": n_rows - flagged,
            "n_labelled": labels.sum(axis=1),
        }
    ).sample(frac=1, random_state=seed)
    # As they arrive from Spark.
    cells = pa.Table.from_pandas(entries_of(cells), preserve_index=False).to_pandas()
    settings = load_settings({"design": "random", "strata": ["customer"]})
    window = Window.of(settings)

    def task() -> object:
        daily = tally_of(tidy_keys(cells, settings), settings.method)
        return InMemory.of(Daily(daily), counts_of(daily), settings, window, {ALL: [None]}, "")

    return task
