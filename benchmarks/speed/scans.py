"""`evaluate` in three shapes, and its peers, on one table."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import functions as F
from sklearn.metrics import confusion_matrix

import spec_metrics as sm
from benchmarks.speed.timing import Figure
from benchmarks.speed.traffic import JOB, KEYS, Bench

CELLS = ["tn", "fp", "fn", "tp"]
Counter = Callable[[], pd.DataFrame]
# fairlearn's bootstrap takes seconds for each resample of this many groups.
RESAMPLES = 5


def our_counters(bench: Bench, table: str) -> dict[str, Counter]:
    words = {"positive": ["fail"], "negative": ["pass"]}
    shapes = {
        "evaluate": {},
        "evaluate, text outcomes": {
            "prediction": {"column": "verdict", **words},
            "label": {"column": "human", **words},
        },
        "evaluate, audit table on a text id": {"audit": bench.audit_of(table), "id": "item"},
    }
    return {name: partial(_evaluated, bench, table, shape) for name, shape in shapes.items()}


def _evaluated(bench: Bench, table: str, shape: dict[str, object]) -> pd.DataFrame:
    metrics = sm.evaluate(table, spark=bench.spark, **JOB, **shape).metrics
    return metrics[metrics["stratum_by"] == "language,product"]


def scans(bench: Bench) -> Iterator[Figure]:
    table = bench.table(bench.rows, with_text=True)
    counters = our_counters(bench, table)
    tasks = {"bare count": partial(bench.bare_count, table), **counters}
    joined = "bare count, joined to that audit"
    tasks[joined] = partial(_joined_count, bench, table)
    seconds = bench.medians(tasks, warm_ups=3)
    targets = (("bare count", 1.25), ("bare count", 2), (joined, 1.15))
    for name, (base, target) in zip(counters, targets, strict=True):
        yield Figure(name, seconds[name], base, seconds[base], f"at most {target}")
    yield Figure(joined, seconds[joined], "bare count", seconds["bare count"])


def _joined_count(bench: Bench, table: str) -> object:
    labels = F.broadcast(bench.read(bench.audit_of(table)))
    rows = bench.read(table).drop("label").join(labels, "item", "left")
    return rows.groupBy(*KEYS).agg(F.count("*"), F.count("label")).toPandas()


def uneven(bench: Bench) -> Iterator[Figure]:
    table = bench.uneven_table()
    tasks = {
        "evaluate": partial(sm.evaluate, table, spark=bench.spark, design="random"),
        "bare count": partial(bench.bare_count, table, ["model", "failure_type", "stratum"]),
    }
    ours, bare = bench.medians(tasks, warm_ups=3).values()
    yield Figure("evaluate, three uneven keys", ours, "bare count", bare, "at most 1.25")


def query(bench: Bench) -> Iterator[Figure]:
    table = bench.table(bench.rows, with_text=True)
    renaming = {
        "query": "SELECT *, prediction AS flag, label AS truth FROM input",
        "prediction": "flag",
        "label": "truth",
    }
    tasks = {
        name: partial(_evaluated, bench, table, shape)
        for name, shape in {"with a query": renaming, "without": {}}.items()
    }
    seconds = bench.medians(tasks, warm_ups=3)
    with_query, without = seconds.values()
    yield Figure("with a query that renames", with_query, "without", without, "at most 1.05")


def peers(bench: Bench) -> Iterator[Figure]:
    table = bench.table(bench.rows, with_text=True)
    ours = our_counters(bench, table)
    others: dict[str, Counter] = {
        "DuckDB, counts only": partial(duckdb_counts, table),
        "applyInPandas, all rows": partial(_apply_in_pandas, bench, table, "true"),
        "applyInPandas, labelled rows": partial(
            _apply_in_pandas, bench, table, "label IS NOT NULL"
        ),
        f"fairlearn, labelled rows, {RESAMPLES} resamples": partial(_fairlearn, bench, table),
    }
    assert_same_counts({name: counter() for name, counter in (ours | others).items()})
    seconds = bench.medians({"evaluate": ours["evaluate"], **others})
    for name in others:
        target = "at least 8" if "all rows" in name else ""
        yield Figure(name, seconds[name], "evaluate", seconds["evaluate"], target)


def assert_same_counts(frames: dict[str, pd.DataFrame]) -> None:
    reference = frames["DuckDB, counts only"].sort_values(list(KEYS))
    for name, frame in frames.items():
        for column in {*KEYS, *CELLS, "n_rows", "n_flagged"}.intersection(frame):
            found = frame.sort_values(list(KEYS))[column].to_numpy()
            np.testing.assert_array_equal(found, reference[column].to_numpy(), f"{name}: {column}")


def duckdb_counts(table: str) -> pd.DataFrame:
    import duckdb

    # The table has had one write, so its Parquet files are its rows.
    query = f"""
        SELECT {", ".join(KEYS)}, count(*) AS n_rows, count(*) FILTER (prediction) AS n_flagged,
            count(*) FILTER (label AND prediction) AS tp,
            count(*) FILTER (label AND NOT prediction) AS fn,
            count(*) FILTER (NOT label AND prediction) AS fp,
            count(*) FILTER (NOT label AND NOT prediction) AS tn
        FROM read_parquet(?) GROUP BY ALL
    """
    return duckdb.execute(query, [f"{table}/day=*/*.parquet"]).df()


def _apply_in_pandas(bench: Bench, table: str, condition: str) -> pd.DataFrame:
    keys, cells = list(KEYS), CELLS

    def of_group(rows: pd.DataFrame) -> pd.DataFrame:
        audit = rows.dropna(subset="label")
        matrix = confusion_matrix(audit["label"].astype(bool), audit["prediction"], labels=[0, 1])
        return pd.DataFrame([[*rows[keys].iloc[0], *matrix.ravel()]], columns=[*keys, *cells])

    schema = ", ".join([*(f"{key} string" for key in keys), *(f"{cell} long" for cell in cells)])
    rows = bench.read(table).where(condition).select(*keys, "prediction", "label")
    return rows.groupBy(*keys).applyInPandas(of_group, schema).toPandas()


def _fairlearn(bench: Bench, table: str) -> pd.DataFrame:
    from fairlearn.metrics import MetricFrame

    def cell(label: bool, flag: bool) -> Callable[[np.ndarray, np.ndarray], int]:
        return lambda y_true, y_pred: int(((y_true == label) & (y_pred == flag)).sum())

    audit = bench.read(table).where("label IS NOT NULL").select(*KEYS, "prediction", "label")
    rows: pd.DataFrame = audit.toPandas()
    frame = MetricFrame(
        metrics={name: cell(i > 1, i % 2 == 1) for i, name in enumerate(CELLS)},
        y_true=rows["label"],
        y_pred=rows["prediction"],
        sensitive_features=rows[list(KEYS)],
        n_boot=RESAMPLES,
        ci_quantiles=[0.025, 0.975],
        random_state=bench.seed,
    )
    return frame.by_group.reset_index()
