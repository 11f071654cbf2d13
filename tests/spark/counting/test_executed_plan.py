"""What Spark really executed for an evaluation."""

import pytest
from pyspark.sql import functions as F

import spec_metrics as sm
from tests.support.executed import COSTLY, executed
from tests.support.traffic import random_traffic


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    traffic = random_traffic(size=6000)
    path = tmp_path_factory.mktemp("plan") / "verdicts.parquet"
    traffic.assign(few=traffic["item"] % 2, many=traffic["item"] % 500).to_parquet(path)
    return str(path)


@pytest.mark.jvm_only("it asks the JVM what was executed")
def test_the_store_shows_scans_expansion_and_udfs(spark, source):
    rows = spark.read.parquet(source)
    costly = (
        rows.union(rows).cube(F.udf(lambda n: f"{n}", useArrow=False)("few"), "language").count()
    )
    seen = executed(spark, costly.collect)
    assert seen.n_scans == 2
    assert {COSTLY.search(name)[0] for name in seen.operators if COSTLY.search(name)} == {
        "Expand",
        "Python",
    }


@pytest.mark.jvm_only("it asks the JVM what was executed")
def test_two_scans_at_most_and_as_many_jobs_for_any_number_of_groups(spark, source):
    def evaluation(stratum):
        settings = {"design": "by_flag", "id": "item", "date": "day", "periods": ["day", "all"]}
        return lambda: sm.evaluate(source, spark=spark, strata=["language", stratum], **settings)

    few, many = (executed(spark, evaluation(stratum)) for stratum in ("few", "many"))
    assert few.n_jobs == many.n_jobs > 0
    for seen in (few, many):
        assert 1 <= seen.n_scans <= 2
        assert not [name for name in seen.operators if COSTLY.search(name)]
