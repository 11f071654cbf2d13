"""The embedded Spark: a JVM with Delta, on loopback."""

from __future__ import annotations

import atexit
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from spec_metrics.engine.jars import delta_jars
from spec_metrics.engine.preflight import require_jvm
from spec_metrics.errors import SetupError
from spec_metrics.spark_errors import gist, is_spark_error

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

_CORES = os.cpu_count() or 2
_CONFIG = {
    "spark.master": "local[*]",
    "spark.app.name": "spec-metrics",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # Without a secret, which Spark makes up, any user of the machine could call the driver's ports.
    "spark.authenticate": "true",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    # Noting where in Python each column was made takes a quarter of a small job.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": str(_CORES),
    # Verdicts pack so tightly that a task can hold 60 million, and the last one leaves cores idle.
    "spark.sql.files.minPartitionNum": str(4 * _CORES),
    "spark.databricks.delta.snapshotPartitions": "1",
}


def start_jvm(extra_config: dict[str, str] | None = None) -> SparkSession:
    package = require_jvm()
    import pyspark

    # A parent process on the local engine passes this on, and pyspark would then start no JVM.
    os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    config = _CONFIG | {"spark.driver.memory": _memory()}
    if "SPARK_CONF_DIR" not in os.environ:
        config["spark.sql.warehouse.dir"] = _scratch_warehouse()
    with _spark_log() as spark_log:
        jars = delta_jars(package, spark_log)
        config |= {"spark.jars": ",".join(jar.as_uri() for jar in jars)} | (extra_config or {})
        log.info("Starting Spark")
        try:
            with _output_to(spark_log):
                return pyspark.sql.SparkSession.builder.config(map={**config}).getOrCreate()
        except Exception as error:
            if not is_spark_error(error):
                raise
            spark_log.seek(0)
            raise _why_not_started(error, spark_log.read()) from None


def _scratch_warehouse() -> str:
    """Spark would leave a `spark-warehouse` in the working folder, and fail where it cannot."""
    folder = Path(tempfile.mkdtemp(prefix="spec-metrics-warehouse-"))

    @atexit.register
    def remove_unless_used() -> None:
        with suppress(OSError):
            folder.rmdir()

    return str(folder)


def _memory() -> str:
    size = os.environ.get("SPEC_METRICS_MEMORY") or "4g"
    if not (match := re.fullmatch(r"(\d+) ?([mgt])b?", size.strip().lower())):
        raise SetupError(
            f"SPEC_METRICS_MEMORY is {size!r}: give a whole number and a unit, such as 8g or 1500m."
        )
    return match[1] + match[2]


def _spark_log() -> IO[str]:
    name = os.environ.get("SPEC_METRICS_SPARK_LOG")
    if not name:
        return tempfile.TemporaryFile("w+", errors="replace")
    try:
        return Path(name).open("w+", errors="replace")
    except OSError as error:
        raise SetupError(
            f"SPEC_METRICS_SPARK_LOG is {name!r}: {error.strerror}. Name a file to write."
        ) from None


@contextmanager
def _output_to(file: IO[str]) -> Iterator[None]:
    """The JVM keeps the descriptors it starts with, so Ivy and Spark never print to ours."""
    sys.stdout.flush()
    sys.stderr.flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in originals:
            os.dup2(file.fileno(), descriptor)
        yield
    finally:
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


def _why_not_started(error: Exception, output: str) -> SetupError:
    complaints = [line for line in output.splitlines() if "Exception" in line or "Error" in line]
    reason = gist(complaints[0] if complaints else str(error))
    return SetupError(
        f"Spark did not start: {reason} Check JAVA_HOME and SPARK_HOME; "
        "set SPEC_METRICS_SPARK_LOG to a file to keep Spark's whole log."
    )
