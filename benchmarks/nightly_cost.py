"""What a small nightly run costs beside a bare script, with a short history and with a long one.

Usage: python benchmarks/nightly_cost.py [NIGHTS]

The bare script counts the same days, replaces them in two tiny Delta tables and appends to a third.
All take turns in one session, and are timed by the CPU that Python and the JVM use, so the ratios
hold up on a busy machine. The traffic is synthetic.
"""

import datetime as dt
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pyspark.sql import SparkSession

import spec_metrics as sm
from spec_metrics.session.local import start_local

FIRST_NIGHT = dt.date(2026, 1, 1)
WARM_UP_NIGHTS = 1
DAILY = {"periods": ["day"]}
FULL = {"periods": ["day", "week", "28d"], "calibration_days": 14}


def write_source(spark: SparkSession, path: str, history: int, nights: int) -> None:
    rows = spark.range((history + nights) * 500).selectExpr(
        f"date_add(DATE '{FIRST_NIGHT}', int(id div 500) - {history}) AS day",
        "string(pmod(hash(id), 3)) AS stratum",
        "rand(1) < 0.2 AS prediction",
        "IF(rand(2) < 0.2, rand(3) < 0.2, NULL) AS label",
    )
    rows.write.format("delta").save(path)


def bare_script(spark: SparkSession, source: str, folder: str, date: dt.date) -> None:
    days = f"day BETWEEN DATE '{date - dt.timedelta(days=7)}' AND DATE '{date}'"
    rows = spark.read.format("delta").load(source).filter(days)
    cells = spark.createDataFrame(rows.groupBy("day", "stratum").count().toPandas()).coalesce(1)
    for table in ("counts", "metrics"):
        writer = cells.write.format("delta").mode("overwrite").option("replaceWhere", days)
        writer.save(f"{folder}/{table}")
    cells.write.format("delta").mode("append").save(f"{folder}/runs")


def cpu_seconds(spark: SparkSession) -> float:
    """Linux only."""
    stat = Path(f"/proc/{spark.sparkContext._gateway.proc.pid}/stat").read_text()
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + time.process_time()


def main(nights: int) -> None:
    warnings.simplefilter("ignore", sm.SpecMetricsWarning)
    spark, nights = start_local(), nights + WARM_UP_NIGHTS
    with tempfile.TemporaryDirectory() as folder:
        for history in (45, 730):
            write_source(spark, f"{folder}/{history}", history, nights)
        jobs: dict[str, Callable[..., object]] = {
            "bare script": partial(bare_script, spark, f"{folder}/45", f"{folder}/bare")
        }
        for history, more in ((45, DAILY), (45, FULL), (730, FULL)):
            places = {"source": f"{folder}/{history}", "output": f"{folder}/out{len(jobs)}"}
            settings = {"design": "random", "date": "day", **places, **more}
            sm.run(settings, end=FIRST_NIGHT)
            jobs[f"{history} days stored, {more}"] = partial(sm.run, settings)

        seconds: dict[str, list[float]] = {name: [] for name in jobs}
        for night in range(nights):
            for name, job in jobs.items():
                began = cpu_seconds(spark)
                job(date=FIRST_NIGHT + dt.timedelta(days=night))
                seconds[name].append(cpu_seconds(spark) - began)
    bare = statistics.median(seconds["bare script"][WARM_UP_NIGHTS:])
    for name, times in seconds.items():
        median = statistics.median(times[WARM_UP_NIGHTS:])
        print(f"{median / bare:.2f} x  {median:5.1f} s  {name}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
