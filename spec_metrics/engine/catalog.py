"""Whether a catalog outlives the process. In one that does not, a job's results would be lost."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from spec_metrics.errors import SpecMetricsError
from spec_metrics.spark_errors import spark_errors
from spec_metrics.spark_names import catalog_name, is_folder

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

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
