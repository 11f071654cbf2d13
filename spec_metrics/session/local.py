"""The session to work in: the active one, the platform's, or an embedded Spark on loopback."""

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

from spec_metrics.errors import SettingsError, SetupError
from spec_metrics.session.brief_jvm import jvm_config
from spec_metrics.session.catalog import vanishing_output
from spec_metrics.session.jars import delta_jars
from spec_metrics.session.preflight import (
    delta_package,
    require_java,
    require_pyspark,
    require_server,
    require_spark_home,
)
from spec_metrics.spark_errors import gist, is_spark_error, spark_errors
from spec_metrics.spark_names import is_folder

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

# Spark Connect, spark-submit and Databricks, in that order.
_PLATFORM_VARIABLES = ("SPARK_REMOTE", "PYSPARK_GATEWAY_PORT", "DATABRICKS_RUNTIME_VERSION")

_CORES = os.cpu_count() or 2
_LOCAL_CONFIG = {
    "spark.master": "local[*]",
    "spark.app.name": "spec-metrics",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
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


def get_session(given: SparkSession | None = None, output: str | None = None) -> SparkSession:
    """A session that is started here ends with the process, so it must not hold `output`."""
    if given is not None:
        return given
    require_pyspark()
    from pyspark.sql import SparkSession

    is_provided = any(name in os.environ for name in _PLATFORM_VARIABLES)
    with suppress(RuntimeError):
        if "SPARK_REMOTE" not in os.environ:
            return SparkSession.active()
    if is_provided:
        require_server()
        log.info("Connecting to Spark")
        with spark_errors("connect to Spark"):
            spark = SparkSession.builder.getOrCreate()
    elif output and not is_folder(output) and "SPARK_CONF_DIR" not in os.environ:
        raise SettingsError(
            f"`output` is {output!r}, which names a catalog schema, and the embedded Spark has no "
            f"lasting catalog. For a folder, write './{output}'; for a catalog, use spark-submit, "
            "or set SPARK_CONF_DIR or SPARK_REMOTE."
        )
    else:
        spark = start_local(jvm_config())
    if "SPARK_REMOTE" not in os.environ and (fault := vanishing_output(spark, output)):
        raise SettingsError(fault)
    return spark


def start_local(extra_config: dict[str, str] | None = None) -> SparkSession:
    import pyspark

    require_spark_home()
    package = delta_package(pyspark.__version__)
    require_java()
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    config = _LOCAL_CONFIG | {"spark.driver.memory": _memory()}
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
