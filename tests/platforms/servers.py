"""Spark's servers, started from the pyspark distribution, on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pyspark

from spec_metrics.engine.jvm import delta_jars
from spec_metrics.engine.preflight import delta_package, require_spark_home
from tests.conftest import QUICK_JVM
from tests.support.processes import environment

SPARK_BIN = require_spark_home() / "bin"
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM}


def spark_defaults(folder, **more):
    """Writes what a cluster's administrator would, and returns the variables that point to it."""
    jars = delta_jars(delta_package(pyspark.__version__))
    defaults = {
        "spark.jars": ",".join(jar.as_uri() for jar in jars),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        # Unlike local mode, so that a result which depends on the session shows.
        "spark.sql.session.timeZone": "America/Los_Angeles",
        "spark.sql.shuffle.partitions": 3,
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.executor.extraJavaOptions": QUICK_JVM,
    } | more
    (folder / "conf").mkdir()
    lines = "".join(f"{key} {value}\n" for key, value in defaults.items())
    (folder / "conf" / "spark-defaults.conf").write_text(lines)
    return LOOPBACK | {"SPARK_CONF_DIR": folder / "conf", "PYTHONPATH": None}


@contextmanager
def running(log, *command, **variables):
    """A process whose output goes to `log`, and which ends with the block, children and all."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            cwd=log.parent,
            env=environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    process.log = log
    try:
        yield process
    finally:
        if process.poll() is None:
            family = psutil.Process(process.pid).children(recursive=True)
            for member in (process, *family):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def wait_for(condition, process, seconds=600):
    """The condition's first true value. Fails with the log as soon as the process has ended."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        is_hopeful = process.poll() is None and time.monotonic() < deadline
        assert is_hopeful, process.log.read_text()[-6000:]
        time.sleep(0.05)
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
