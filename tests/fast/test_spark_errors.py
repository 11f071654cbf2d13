"""Spark's error texts, in the shapes that each version gives them, reduced to their gist."""

import pytest
from pyspark.errors import PySparkException

import spec_metrics as sm
from spec_metrics.engine.errors import gist, spark_errors

FRAMES = "\n\tat org.apache.spark.Some.frame(Some.scala:1)\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[NOT_FOUND] No column `a`. SQLSTATE: 42703; line 1 pos 0;\n'Filter ('a = 1)",
            "[NOT_FOUND] No column `a`.",
        ),
        (
            "An error occurred while calling o1.load.\n: org.apache.spark.SparkException: Job "
            "aborted due to stage failure: Lost task 0.0: org.apache.spark.SparkException: "
            f"Exception thrown in awaitResult: {FRAMES}"
            f"Caused by: java.lang.RuntimeException: x is not a Parquet file{FRAMES}",
            "x is not a Parquet file.",
        ),
        (
            f"(java.io.IOException) Cannot write\n\nJVM stacktrace:\njava.io.IOException{FRAMES}"
            f"Caused by: java.io.IOException: No space left on device{FRAMES}",
            "Cannot write. No space left on device.",
        ),
    ],
    ids=["analysis", "a failed task on 3.5", "Connect"],
)
def test_no_plan_or_stack_trace_is_left(text, expected):
    assert gist(text) == expected


@pytest.mark.parametrize(
    ("plugin", "said"),
    [
        ("org.apache.iceberg.spark.SparkCatalog", "iceberg.*Add that catalog's JAR"),
        ("org.apache.spark.sql.delta.catalog.DeltaCatalog", "has no Delta Lake"),
    ],
)
def test_a_missing_catalog_plugin_is_named(plugin, said):
    with pytest.raises(sm.SetupError, match=said), spark_errors("read"):
        raise PySparkException(f"Cannot find catalog plugin class for catalog 'a': {plugin}.")


def test_a_clash_of_column_types_in_a_write_names_its_cause():
    with pytest.raises(sm.SpecMetricsError, match="has the name of a rate"), spark_errors("write"):
        raise PySparkException("[DELTA_FAILED_TO_MERGE_FIELDS] Failed to merge fields 'mcc'")
