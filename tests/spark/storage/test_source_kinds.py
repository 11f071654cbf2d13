"""The same traffic gives the same counts from every kind of source."""

import pytest
from deltalake import DeltaTable, write_deltalake

import spec_metrics as sm
from tests.support.traffic import counts_by_sklearn, counts_in, random_traffic

TRAFFIC = random_traffic()
IN_CATALOG = pytest.mark.jvm_only("it has no catalog")


def partitioned_parquet(spark, folder):
    TRAFFIC.to_parquet(folder / "verdicts", partition_cols=["day", "model"])
    return folder / "verdicts"


def delta_with_deleted_rows(spark, folder):
    write_deltalake(folder / "verdicts", random_traffic(seed=1), partition_by=["day"])
    write_deltalake(folder / "verdicts", TRAFFIC, mode="overwrite")
    return folder / "verdicts"


def csv(spark, folder):
    TRAFFIC.assign(note='He said "no",\nand left').to_csv(folder / "verdicts.csv", index=False)
    return folder / "verdicts.csv"


def json_lines(spark, folder):
    rows = TRAFFIC.assign(day=TRAFFIC["day"].astype(str))
    rows.to_json(folder / "verdicts.jsonl", orient="records", lines=True)
    return folder / "verdicts.jsonl"


def catalog_table(spark, folder):
    spark.sql("CREATE SCHEMA IF NOT EXISTS source_kinds")
    spark.createDataFrame(TRAFFIC).write.format("parquet").saveAsTable("source_kinds.verdicts")
    return "source_kinds.verdicts"


def view(spark, folder):
    spark.createDataFrame(TRAFFIC).createOrReplaceTempView("verdicts_view")
    return "verdicts_view"


@pytest.mark.parametrize(
    "save",
    [partitioned_parquet, delta_with_deleted_rows, csv, json_lines]
    + [pytest.param(save, marks=IN_CATALOG) for save in (catalog_table, view)],
)
def test_counts_equal_scikit_learns(spark, tmp_path, save):
    source = save(spark, tmp_path)
    result = sm.evaluate(source, design="random", date="day", strata=["language"], spark=spark)
    keys = ["model", "failure_type", "language"]
    found = counts_in(result.metrics, ["period_start", *keys], "language")
    assert found == counts_by_sklearn(TRAFFIC, ["day", *keys])


def test_a_partition_of_a_delta_table_is_not_read_as_parquet(spark, tmp_path):
    table = delta_with_deleted_rows(spark, tmp_path)
    assert DeltaTable(table).version() == 1
    with pytest.raises(sm.InputError, match="partition of a Delta table"):
        sm.evaluate(table / "day=2026-03-01", design="random", spark=spark)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("{folder}/absent", "does not exist"),
        ("{folder}/empty", "is empty"),
        ("{folder}/broken.parquet", "broken.parquet"),
        pytest.param("no_such_schema.verdicts", "write it with a slash", marks=IN_CATALOG),
    ],
)
def test_an_unusable_source_is_named_without_a_stack_trace(spark, tmp_path, source, complaint):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.parquet").write_text("This is not Parquet.")
    with pytest.raises(sm.InputError, match=complaint) as caught:
        sm.evaluate(source.format(folder=tmp_path), design="random", spark=spark)
    assert "`source`" in str(caught.value)
    assert "\tat " not in str(caught.value)
