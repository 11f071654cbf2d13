"""The session to work in: the active one, the platform's, or that of an engine started here."""

from __future__ import annotations

import logging
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from spec_metrics.engine.brief_jvm import jvm_config
from spec_metrics.engine.catalog import vanishing_output
from spec_metrics.engine.jvm import start_jvm
from spec_metrics.engine.names import ENGINE_VARIABLE, LOCAL, SPARK, engine_of
from spec_metrics.engine.preflight import require_jvm, require_pyspark, require_server
from spec_metrics.engine.sail import server
from spec_metrics.errors import SettingsError, SetupError, shown
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import is_folder

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

# Spark Connect, spark-submit and Databricks, in that order.
_PLATFORM_VARIABLES = ("SPARK_REMOTE", "PYSPARK_GATEWAY_PORT", "DATABRICKS_RUNTIME_VERSION")


def get_session(given: SparkSession | None = None, output: str | None = None) -> SparkSession:
    """A session that is started here ends with the process, so it must not hold `output`."""
    if given is not None:
        return given
    require_pyspark()
    if "SPARK_REMOTE" not in os.environ and (active := _active()):
        return server.revived(active) if engine_of(active) == LOCAL else active
    if _is_on_platform():
        spark = _platform_session()
    elif _engine_to_start() == LOCAL:
        return server.start_sail()
    elif output and not is_folder(output) and "SPARK_CONF_DIR" not in os.environ:
        raise SettingsError(
            f"`output` is {output!r}, which names a catalog schema, and the embedded Spark has no "
            f"lasting catalog. For a folder, write './{output}'; for a catalog, use spark-submit, "
            "or set SPARK_CONF_DIR or SPARK_REMOTE."
        )
    else:
        spark = start_jvm(jvm_config())
    if "SPARK_REMOTE" not in os.environ and (fault := vanishing_output(spark, output)):
        raise SettingsError(fault)
    return spark


def has_a_spark_in_mind() -> bool:
    """Whether the user has set up a session, to which a bare path may mean another file system."""
    is_set_up = _is_on_platform() or "SPARK_CONF_DIR" in os.environ or _asked_for() == SPARK
    return is_set_up or ("pyspark" in sys.modules and _active() is not None)


def _engine_to_start() -> str:
    if engine := _asked_for():
        return engine
    if server.is_installed():
        try:
            require_jvm()
        except SetupError:
            return LOCAL
    return SPARK


def _asked_for() -> str:
    engine = os.environ.get(ENGINE_VARIABLE, "")
    if engine.strip().lower() not in ("", SPARK, LOCAL):
        raise SetupError(
            f"{ENGINE_VARIABLE} is {shown(engine)}: set it to {SPARK} or {LOCAL}, or unset it."
        )
    return engine.strip().lower()


def _is_on_platform() -> bool:
    return any(name in os.environ for name in _PLATFORM_VARIABLES)


def _active() -> SparkSession | None:
    from pyspark.sql import SparkSession

    with suppress(RuntimeError):
        return SparkSession.active()
    return None


def _platform_session() -> SparkSession:
    from pyspark.sql import SparkSession

    require_server()
    log.info("Connecting to Spark")
    with spark_errors("connect to Spark"):
        return SparkSession.builder.getOrCreate()
