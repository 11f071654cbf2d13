"""The embedded Spark: a JVM on loopback, with Delta's JARs from a folder, or fetched once."""

from __future__ import annotations

import atexit
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING
from xml.sax.saxutils import quoteattr

from spec_metrics.engine.errors import gist, is_spark_error
from spec_metrics.engine.kinds import embedded_sessions
from spec_metrics.engine.preflight import (
    memory_limit,
    require_java,
    require_jvm,
    require_spark_home,
)
from spec_metrics.errors import SetupError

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

JARS_VARIABLE = "SPEC_METRICS_JARS"
MIRROR_VARIABLE = "SPEC_METRICS_MAVEN_MIRROR"

# Spark loads its own copies of these first, and they are four fifths of the download.
_IN_SPARK = (
    "org.apache.hadoop",
    "org.apache.logging.log4j",
    "org.apache.parquet",
    "org.apache.spark",
    "org.scala-lang",
    "org.slf4j",
)
_IVY_SETTINGS = """\
<ivysettings><settings defaultResolver="central"/>
<resolvers><ibiblio name="central" m2compatible="true" {root}/></resolvers></ivysettings>"""
_IVY_MODULE = """\
<ivy-module version="2.0"><info organisation="spec-metrics" module="delta"/><dependencies>
<dependency org="{0}" name="{1}" rev="{2}" conf="default"/>{excludes}</dependencies></ivy-module>"""


def start_jvm(extra_config: dict[str, str] | None = None) -> SparkSession:
    package = require_jvm()
    import pyspark

    # A parent process on the local engine passes this on, and pyspark would then start no JVM.
    os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    config = _CONFIG | {"spark.driver.memory": f"{(memory_limit() or 4 * 2**30) // 2**20}m"}
    if "SPARK_CONF_DIR" not in os.environ:
        config["spark.sql.warehouse.dir"] = _scratch_warehouse()
    with _spark_log() as spark_log:
        jars = delta_jars(package, spark_log)
        config |= {"spark.jars": ",".join(jar.as_uri() for jar in jars)} | (extra_config or {})
        log.info("Starting Spark")
        try:
            with _output_to(spark_log):
                spark = pyspark.sql.SparkSession.builder.config(map={**config}).getOrCreate()
        except Exception as error:
            if not is_spark_error(error):
                raise
            spark_log.seek(0)
            raise _why_not_started(error, spark_log.read()) from None
    embedded_sessions.add(spark)
    return spark


def _scratch_warehouse() -> str:
    """Spark would leave a `spark-warehouse` in the working folder, and fail where it cannot."""
    folder = Path(tempfile.mkdtemp(prefix="spec-metrics-warehouse-"))

    @atexit.register
    def remove_unless_used() -> None:
        with suppress(OSError):
            folder.rmdir()

    return str(folder)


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


def delta_jars(package: str, log_file: IO[str] | None = None) -> list[Path]:
    """The JARs of the Maven `package` and of what it needs. A fetch prints to `log_file`."""
    if named := os.environ.get(JARS_VARIABLE):
        return _jars_in(Path(named), package, f"{JARS_VARIABLE} is {named!r}, which")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().resolve()
    folder = cache / "spec-metrics" / "-".join(package.split(":")[1:])
    if not any(folder.glob("*.jar")):
        log.info("Fetching Delta's JARs, once, into %s", folder)
        try:
            _fetch(package, folder, log_file)
        except OSError as error:
            raise SetupError(
                f"Cannot keep Delta's JARs in {str(folder)!r} ({error.strerror}): set "
                f"XDG_CACHE_HOME to a writable folder, or {JARS_VARIABLE} to a folder of the JARs."
            ) from None
    return _jars_in(folder, package, f"The folder {str(folder)!r}")


def _fetch(package: str, folder: Path, log_file: IO[str] | None) -> None:
    """Ivy's cache is not safe to share, so each process has its own, and one rename publishes."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetching-") as scratch:
        _write_ivy_files(package, Path(scratch))
        ivy = next(require_spark_home().glob("jars/ivy-*.jar"))
        command = [
            require_java(),
            "-jar",
            str(ivy),
            "-settings",
            "ivysettings.xml",
            "-cache",
            "cache",
        ]
        command += ["-retrieve", "jars/[organisation]_[artifact]-[revision](-[classifier]).[ext]"]
        output = log_file or subprocess.DEVNULL
        if subprocess.run(command, cwd=scratch, stdout=output, stderr=output).returncode:
            raise _unreachable(package)
        try:
            Path(scratch, "jars").rename(folder)
        except OSError:
            another_was_first = any(folder.glob("*.jar"))
            if not another_was_first:
                raise


def _write_ivy_files(package: str, scratch: Path) -> None:
    mirror = os.environ.get(MIRROR_VARIABLE)
    settings = _IVY_SETTINGS.format(root=f"root={quoteattr(mirror)}" if mirror else "")
    excludes = "".join(f'<exclude org="{organisation}"/>' for organisation in _IN_SPARK)
    module = _IVY_MODULE.format(*package.split(":"), excludes=excludes)
    (scratch / "ivysettings.xml").write_text(settings, encoding="utf-8")
    (scratch / "ivy.xml").write_text(module, encoding="utf-8")


def _unreachable(package: str) -> SetupError:
    # A mirror's address may hold a password, so it is not repeated.
    place = f"the mirror in {MIRROR_VARIABLE}" if os.environ.get(MIRROR_VARIABLE) else "Maven"
    return SetupError(
        f"Could not fetch {package} from {place}: check the network, or set "
        f"{MIRROR_VARIABLE} to a Maven mirror's URL, or {JARS_VARIABLE} to a folder of the JARs."
    )


def _jars_in(folder: Path, package: str, named: str) -> list[Path]:
    jars = sorted(folder.expanduser().resolve().glob("*.jar"))
    _, artifact, version = package.split(":")
    for needed in (f"{artifact}-{version}.jar", f"delta-storage-{version}.jar"):
        if not any(jar.name.endswith(needed) for jar in jars):
            raise SetupError(
                f"{named} has no {needed}: set {JARS_VARIABLE} to a folder with {package} and "
                "its dependencies."
            )
    # An Ivy folder may also hold the JARs of other Delta releases, or for other Sparks.
    wanted = {"delta-spark": f"{artifact}-{version}.jar", "delta-": f"-{version}.jar"}
    return [
        jar
        for jar in jars
        if all(jar.name.endswith(ending) for mark, ending in wanted.items() if mark in jar.name)
    ]
