"""Labels in a file of their own, annotators' votes and a draw, on both engines."""

import multiprocessing
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

import spec_metrics as sm
from benchmarks.speed.timing import Figure, medians
from benchmarks.speed.traffic import LAST_DAY, Bench
from spec_metrics.engine.sail.server import start_sail

_JOB = {"design": "random", "date": "day", "strata": ["language"]}
_BASE = "labels beside the verdicts"
_LOCAL_TARGETS = ("at most 2.5", "at most 4", "at most 5")


def labels(bench: Bench) -> Iterator[Figure]:
    n_rows, n_labels = (bench.rows, 400) if bench.is_toy else (300_000, 4000)
    folder = bench.folder / f"labels-{bench.seed}"
    _write(folder, n_rows, n_labels, bench.seed)
    timed = partial(_figures, folder, n_labels // 2, bench.repeats, 0 if bench.is_toy else 2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        local = pool.submit(timed, None).result()
    for figure, target in zip(local, _LOCAL_TARGETS, strict=True):
        yield figure._replace(target=target)
    if not bench.is_toy:  # It is the same code, and takes Spark twenty seconds.
        yield from timed(bench.spark)


def _write(folder: Path, n_rows: int, n_labels: int, seed: int) -> None:
    """Three labels in ten have a second vote, and a tenth of those disagree."""
    rng = np.random.default_rng(seed)
    fails = rng.random(n_rows) < 0.1
    verdicts = pd.DataFrame(
        {
            "item": [f"item-{n:07}" for n in range(n_rows)],
            "day": rng.choice(pd.date_range(end=LAST_DAY, periods=14).date, n_rows),
            "language": rng.choice(["de", "en", "es", "fr", "ja"], n_rows),
            "prediction": rng.random(n_rows) < np.where(fails, 0.8, 0.06),
        }
    )
    audit = verdicts[["item"]].assign(label=fails).sample(n_labels, random_state=rng)
    first = audit.assign(who=rng.choice(["a", "b", "c"], n_labels))
    second = audit.sample(frac=0.3, random_state=rng).assign(who="d")
    second["label"] ^= rng.random(len(second)) < 0.1
    tables = {
        "verdicts": verdicts,
        "audit": audit,
        "votes": pd.concat([first, second]),
        "both": verdicts.merge(audit.astype({"label": "boolean"}), how="left"),
    }
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def _figures(
    folder: Path, budget: int, repeats: int, warm_ups: int, spark: SparkSession | None
) -> list[Figure]:
    """Without `spark`, on the local engine, which cannot share a process with the JVM's session."""
    warnings.simplefilter("ignore")
    engine = "Spark" if spark else "local engine"
    job = _JOB | {"spark": spark or start_sail()}
    verdicts, audit, votes, both = (
        str(folder / f"{name}.parquet") for name in ("verdicts", "audit", "votes", "both")
    )
    joined = partial(sm.evaluate, verdicts, id="item", **job)
    tasks = {
        _BASE: partial(sm.evaluate, both, **job),
        "labels in a file of their own": partial(joined, audit=audit),
        "with annotators' second votes": partial(
            joined, audit=votes, annotator="who", on_duplicate="majority"
        ),
        f"sample of {budget:,} rows": partial(
            sm.sample, verdicts, audit=audit, id="item", budget=budget, **job
        ),
    }
    seconds = medians(tasks, repeats, warm_ups)
    base = seconds.pop(_BASE)
    return [Figure(f"{name}, {engine}", value, _BASE, base) for name, value in seconds.items()]
