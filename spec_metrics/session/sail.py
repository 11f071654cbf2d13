"""The local engine: Sail, a Spark Connect server that runs inside this process, on loopback."""

from __future__ import annotations

import atexit
import logging
import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from spec_metrics.engines import local_sessions
from spec_metrics.errors import SetupError
from spec_metrics.session.preflight import has_delta_rs, install_extra
from spec_metrics.spark_errors import spark_errors

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

# Sail takes its settings from the environment alone.
_SERVER_SETTINGS = {
    "RUST_LOG": "off",
    "SAIL_MODE": "local",
    # A notebook may lie idle for days.
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(365 * 86_400),
    # A file may be saved again between two calls.
    "SAIL_EXECUTION__FILE_LISTING_CACHE__TYPE": "none",
    "SAIL_PARQUET__FILE_METADATA_CACHE__TYPE": "none",
    # They leave out NaN, and Sail takes a column whose least and greatest are equal for constant.
    "SAIL_EXECUTION__COLLECT_STATISTICS": "false",
}
_SESSION_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


def is_installed() -> bool:
    return all(map(find_spec, ("pysail", "pyspark", "grpc"))) and has_delta_rs()


def start_sail() -> SparkSession:
    if not is_installed():
        raise SetupError(f"The local engine is not installed: {install_extra('local')}.")
    from pysail.spark import SparkConnectServer
    from pyspark.sql import SparkSession

    log.info("Starting the local engine")
    before = {name: os.environ.get(name) for name in _SERVER_SETTINGS}
    os.environ.update(_SERVER_SETTINGS)
    try:
        server = SparkConnectServer(ip="127.0.0.1")
        server.start()
    finally:
        for name, value in before.items():
            del os.environ[name]
            if value is not None:
                os.environ[name] = value
    atexit.register(server.stop)
    assert server.listening_address
    with spark_errors("start the local engine"):
        remote = SparkSession.builder.remote("sc://{}:{}".format(*server.listening_address))
        spark = remote.config(map={**_SESSION_SETTINGS}).create()
    local_sessions.add(spark)
    return spark
