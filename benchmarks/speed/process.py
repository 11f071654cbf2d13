"""Small commands as whole processes: beside a script that only starts Spark, and by engine."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.speed.timing import Figure, Task
from benchmarks.speed.traffic import JOB, Bench
from tests.support import realmistake

_BARE_SCRIPT = """
import datetime, sys
from pyspark.sql import SparkSession

output, jars, is_first = sys.argv[1], sys.argv[2], sys.argv[3] == "first"
spark = SparkSession.builder.master("local[*]").config(map={
    "spark.jars": jars,
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}).getOrCreate()
for name in ("counts", "metrics", "runs"):
    writer = spark.sql("SELECT DATE '2026-11-30' AS day, 1 AS n").write.format("delta")
    if not is_first:
        writer = writer.mode("overwrite").option("replaceWhere", "day >= DATE '2026-11-01'")
    writer.save(f"{output}/{name}")
"""


def process(bench: Bench) -> Iterator[Figure]:
    ours, bare, config = (bench.folder / name for name in ("small", "bare", "small.yaml"))
    source = bench.table(bench.rows) if bench.is_toy else bench.table(30_000, days=3)
    job = {**JOB, "strata": ["language"], "source": source, "date": "day"}
    config.write_text(yaml.safe_dump(job | {"output": str(ours)}), encoding="utf-8")
    run = [sys.executable, "-m", "spec_metrics", "run", str(config)]
    script = [
        sys.executable,
        "-c",
        _BARE_SCRIPT,
        str(bare),
        str(bench.spark.conf.get("spark.jars")),
    ]
    # A JVM for each command would be half of a toy run.
    engine = "local" if bench.is_toy else "spark"
    tasks = {
        "first run": _started(run, ours, engine),
        "bare script, creating": _started([*script, "first"], clearing=bare),
        "rerun": _started(run, None, engine),
        "bare script, replacing": _started([*script, "again"]),
    }
    seconds = bench.medians(tasks)
    for name, base in (("first run", "bare script, creating"), ("rerun", "bare script, replacing")):
        yield Figure(
            f"small {name}, whole process", seconds[name], base, seconds[base], "at most 1.5"
        )


def commands(bench: Bench) -> Iterator[Figure]:
    """On ReaLMistake, which lies in the folder that SPEC_METRICS_DATA names."""
    source = Path(os.environ["SPEC_METRICS_DATA"], "realmistake", "realmistake.csv").resolve()
    output, config = bench.folder / "realmistake", bench.folder / "realmistake.yaml"
    gates = [{"metric": "n_rows", "at_least": 1}]
    job = {**realmistake.SETTINGS, "source": str(source), "output": str(output), "gates": gates}
    config.write_text(yaml.safe_dump(job), encoding="utf-8")
    other, against = ("local", "itself") if bench.is_toy else ("spark", "through Spark")
    for name, *options in (["run"], ["gate"], ["report", f"--html={output}.html"]):
        command = [sys.executable, "-m", "spec_metrics", name, str(config), *options]
        tasks = {
            f"{name}, {engine}": _started(command, output if name == "run" else None, engine)
            for engine in ("local", other)
        }
        seconds = bench.medians(tasks)
        local, base = seconds[f"{name}, local"], seconds[f"{name}, {other}"]
        yield Figure(f"{name}, without Java", local, against, base, "at most 0.2")


def _started(command: list[str], clearing: Path | None = None, engine: str = "spark") -> Task:
    def task() -> None:
        if clearing:
            shutil.rmtree(clearing, ignore_errors=True)
        variables = os.environ | {"SPEC_METRICS_ENGINE": engine}
        subprocess.run(command, check=True, capture_output=True, env=variables)

    return task
