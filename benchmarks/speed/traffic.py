"""Synthetic verdicts in 1,000 groups, the same for a seed, written once as Delta."""

import datetime as dt
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

import spec_metrics as sm
from benchmarks.speed.timing import Task, medians

log = logging.getLogger(__name__)

KEYS = {"model": 5, "failure_type": 4, "language": 10, "product": 5}
JOB = {"design": "random", "strata": ["language", "product"]}
LAST_DAY = dt.date(2026, 11, 30)
LABELLED_SHARE = 0.005
# The peers' counts can be compared only if each group has labels.
TOY_ROWS, TOY_LABELLED_SHARE = 3000, 0.5
TOY_KEYS = KEYS | {"model": 2, "failure_type": 1, "language": 2}


@dataclass(frozen=True)
class Bench:
    spark: SparkSession
    folder: Path
    seed: int
    rows: int
    repeats: int
    is_toy: bool

    @property
    def days(self) -> int:
        return 2 if self.is_toy else 30

    def medians(self, tasks: Mapping[str, Task], warm_ups: int = 0) -> dict[str, float]:
        return medians(tasks, self.repeats, 0 if self.is_toy else warm_ups)

    def nightly(self, job: Mapping[str, object]) -> Task:
        """The last night again. A toy spares the commits of the nights before it."""
        if not self.is_toy:
            sm.run(job, spark=self.spark)
        return partial(sm.run, job, spark=self.spark, date=LAST_DAY)

    def table(
        self, rows: int, days: int | None = None, with_text: bool = False, cluster_size: int = 1
    ) -> str:
        days = days or self.days
        kind = "-text" * with_text + f"-by-{cluster_size}" * (cluster_size > 1)
        path = self.folder / f"traffic-{self.seed}-{rows}-{days}{kind}"
        if not (path / "_delta_log").exists():
            log.info("Writing %s", path)
            frame = self.verdicts(rows, days, cluster_size)
            frame = frame if cluster_size > 1 else frame.drop("answer", "claim")
            frame = frame if with_text else frame.drop("item", "verdict", "human")
            frame.write.format("delta").partitionBy("day").save(str(path))
        return str(path)

    def uneven_table(self) -> str:
        """5 models, 8 types and 25 strata, of which the largest has a fifth of the rows."""
        path = self.folder / f"uneven-{self.seed}-{self.rows}"
        if not (path / "_delta_log").exists():
            log.info("Writing %s", path)
            draw = f"pmod(xxhash64({self.seed}, '{{}}', answer), 1000000) / 1e6".format
            frame = self.verdicts(self.rows, self.days, 1).selectExpr(
                "day",
                "model",
                f"concat('type-', int(8 * {draw('type')})) AS failure_type",
                f"concat('stratum-', int(25 * pow({draw('stratum')}, 2))) AS stratum",
                "prediction",
                "label",
            )
            frame.write.format("delta").partitionBy("day").save(str(path))
        return str(path)

    def audit_of(self, table: str) -> str:
        path = f"{table}-audit"
        if not Path(path, "_delta_log").exists():
            labels = self.read(table).where("label IS NOT NULL").select("item", "label")
            labels.coalesce(1).write.format("delta").save(path)
        return path

    def read(self, table: str) -> DataFrame:
        return self.spark.read.format("delta").load(table)

    def bare_count(self, table: str, keys: Iterable[str] = tuple(KEYS)) -> object:
        return self.read(table).groupBy(*keys).count().toPandas()

    def verdicts(self, rows: int, days: int, cluster_size: int) -> DataFrame:
        """5% failures, for a judge of sensitivity 0.80 and specificity 0.94. One file a day."""

        def draw(name: str, size: int = 1_000_000) -> str:
            unit = "id" if name in ("truth", "flag") else "answer"
            return f"pmod(xxhash64({self.seed}, '{name}', {unit}), {size})"

        keys, share = (TOY_KEYS, TOY_LABELLED_SHARE) if self.is_toy else (KEYS, LABELLED_SHARE)
        items = self.spark.range(rows, numPartitions=days).selectExpr(
            "id",
            f"id div {cluster_size} AS answer",
            f"date_sub(DATE '{LAST_DAY}', spark_partition_id()) AS day",
            f"{draw('truth')} < 50000 AS truth",
        )
        outcomes = items.selectExpr(
            f"concat('item-', hex(xxhash64({self.seed}, id))) AS item",
            "answer",
            f"id % {cluster_size} AS claim",
            "day",
            *(f"concat('{key}-', {draw(key, size)}) AS {key}" for key, size in keys.items()),
            f"{draw('flag')} < if(truth, 800000, 60000) AS prediction",
            f"if({draw('audit')} < {share * 1e6:.0f}, truth, NULL) AS label",
        )
        return outcomes.selectExpr(
            "*",
            "if(prediction, 'fail', 'pass') AS verdict",
            "CASE WHEN label THEN 'fail' WHEN NOT label THEN 'pass' END AS human",
        )
