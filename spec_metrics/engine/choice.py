"""The session to work in: the active one, the platform's, or that of an engine started here."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from spec_metrics.engine.errors import spark_errors
from spec_metrics.engine.jvm import start_jvm
from spec_metrics.engine.kinds import ENGINE_VARIABLE, LOCAL, SPARK, engine_of
from spec_metrics.engine.preflight import require_jvm, require_pyspark, require_server
from spec_metrics.engine.quoting import catalog_name, is_folder
from spec_metrics.engine.sail import server
from spec_metrics.errors import SettingsError, SetupError, SpecMetricsError, shown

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


# Whether the embedded JVM will live long enough to gain from its optimising compiler.

# Without that compiler a small job takes a fifth less time, and a long scan three times as much.
_BRIEF_CONFIG = {
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
}
_MOST_SMALL_BYTES = 10_000_000
# None where the process may go on to read anything.
_inputs: ContextVar[list[str] | None] = ContextVar("inputs", default=None)


@contextmanager
def reading_only(*locations: str | None) -> Iterator[None]:
    """Tells the engine that the process ends once it has read these inputs and its results."""
    token = _inputs.set([at for at in locations if at])
    try:
        yield
    finally:
        _inputs.reset(token)


def jvm_config() -> dict[str, str]:
    inputs = _inputs.get()
    return _BRIEF_CONFIG if inputs is not None and all(map(_is_small, inputs)) else {}


def _is_small(location: str) -> bool:
    """A catalog table, a URI or a pattern may be of any size."""
    path, size = Path(location), 0
    try:
        for entry in path.rglob("*") if path.is_dir() else [path]:
            size += entry.stat().st_size
            if size > _MOST_SMALL_BYTES:
                return False
    except (OSError, ValueError):
        return False
    return True


# Whether a catalog outlives the process. In one that does not, a job's results would be lost.

_OWN_CATALOG = "spark_catalog"


def vanishing_output(spark: SparkSession, output: str | None) -> str | None:
    """What to tell the user, if `output` is a schema of Spark's catalog and that is in memory."""
    if not output or is_folder(output) or "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return None
    first, _, schema = catalog_name("output", output).partition("`.`")
    # Some platforms refuse to say, and all of those have a lasting catalog.
    with suppress(SpecMetricsError), spark_errors("read Spark's settings"):
        catalog = first.strip("`") if schema else spark.catalog.currentCatalog()
        plugin = spark.conf.get(f"spark.sql.catalog.{_OWN_CATALOG}") or ""
        is_in_memory = spark.conf.get("spark.sql.catalogImplementation") == "in-memory"
        if catalog == _OWN_CATALOG and plugin.endswith(".DeltaCatalog") and is_in_memory:
            return (
                f"`output` is {output!r}, a schema of a catalog that ends with this Spark "
                "application, so no later one will find the tables. Set "
                f"`spark.sql.catalogImplementation` to hive or, for a folder, write './{output}'."
            )
    return None
