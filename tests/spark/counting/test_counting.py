"""Counts against independent ones, at every level and on any partitioning."""

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality

import spec_metrics as sm
from tests.support import realmistake
from tests.support.traffic import comparable, counts_by_sklearn, counts_in, random_traffic


@pytest.mark.parametrize(
    ("seed", "size", "labelled"), [(1, 30, 0.5), (2, 20_000, 0.001), (3, 2000, 1.0)]
)
def test_every_level_equals_scikit_learn(spark, seed, size, labelled):
    traffic = random_traffic(seed, size, labelled)
    traffic["product"] = np.where(traffic["item"] % 3, "chat", "search")
    strata = ["language", "product"]
    metrics = sm.evaluate(spark.createDataFrame(traffic), design="random", strata=strata).metrics
    levels = {"total": [], "language": strata[:1], "product": strata[1:], ",".join(strata): strata}
    assert set(metrics["stratum_by"]) == set(levels)
    for stratum_by, level in levels.items():
        keys = ["model", "failure_type", *level]
        assert counts_in(metrics, keys, stratum_by) == counts_by_sklearn(traffic, keys)


def test_any_partitioning_gives_the_very_same_numbers(spark):
    # Sums of such weights, as doubles, depend on the order of the rows.
    traffic = random_traffic()
    traffic["weight"] = 1 / np.random.default_rng(0).uniform(0.01, 1, len(traffic))
    rows = spark.createDataFrame(traffic)
    one, other = (
        comparable(sm.evaluate(layout, design="weighted", strata=["language"]).metrics)
        for layout in (rows.coalesce(1), rows.repartition(7).sortWithinPartitions("weight"))
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True)


@pytest.mark.usefixtures("generated_code")
@pytest.mark.long
def test_past_a_million_cells_the_stratum_to_blame_is_named(spark):
    rows = spark.range(1_000_001).selectExpr(
        "id AS user_id", "id % 3 AS language", "true AS prediction", "boolean(NULL) AS label"
    )
    with pytest.raises(sm.InputError, match=r"more than 1,000,000 cells.*'user_id' in `strata`"):
        sm.evaluate(rows, design="random", strata=["language", "user_id"])


def test_to_spark_has_null_where_a_rate_is_undefined(spark):
    rows = spark.sql(
        "SELECT * FROM VALUES ('a', true, true), ('a', false, true), ('a', false, false), "
        "('b', false, false), ('b', false, NULL) AS t(model, prediction, label)"
    )
    schema = "model string, period_start date, n_rows bigint, sensitivity double, is_final boolean"
    expected = spark.createDataFrame(
        [("a", None, 3, 0.5, True), ("b", None, 2, None, True)], schema
    )
    found = sm.evaluate(rows, design="random").to_spark().select(expected.columns)
    assert_df_equality(
        found, expected, ignore_row_order=True, ignore_nullable=True, ignore_metadata=True
    )


@pytest.mark.parametrize("strata", [realmistake.STRATA, ["difficulty"]], ids=",".join)
def test_realmistake_gives_its_expected_rows(spark, public_data, strata):
    source = public_data / "realmistake" / "realmistake.csv"
    result = sm.evaluate(
        source, spark=spark, **realmistake.SETTINGS | {"strata": strata}, interval="wilson"
    )
    realmistake.assert_expected_rows(result.metrics, public_data, strata)


def test_realmistake_gives_its_authors_published_cells(spark, public_data):
    source = public_data / "realmistake" / "realmistake.csv"
    result = sm.evaluate(source, spark=spark, no_verdict="negative", **realmistake.SETTINGS)
    realmistake.assert_published_cells(result.metrics, public_data)
