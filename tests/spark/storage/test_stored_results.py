"""`run` on real Delta, read back by delta-rs."""

import shutil
from types import SimpleNamespace

import pandas as pd
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, write_deltalake

import spec_metrics as sm
from tests.support.processes import stored
from tests.support.traffic import DAYS, comparable, counts_by_sklearn, counts_in, random_traffic

TRAFFIC = random_traffic()
SETTINGS = {"design": "random", "date": "day", "strata": ["language"]}
KEYS = ["model", "failure_type", "language"]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    source, output = folder / "verdicts", folder / "results"
    write_deltalake(source, TRAFFIC.head(1), partition_by=["day"])
    write_deltalake(source, TRAFFIC, mode="overwrite")
    result = sm.run(SETTINGS, source=source, output=output, spark=spark)
    return SimpleNamespace(source=source, output=output, result=result)


@pytest.fixture
def output(first, tmp_path):
    return shutil.copytree(first.output, tmp_path / "results")


def test_delta_rs_reads_the_metrics_that_were_returned(first):
    metrics = stored(first.output)
    found = counts_in(metrics, ["period_start", *KEYS], "language")
    assert found == counts_by_sklearn(TRAFFIC, ["day", *KEYS])
    pd.testing.assert_frame_equal(
        comparable(metrics), comparable(first.result.metrics), check_dtype=False, check_exact=True
    )


@pytest.mark.parametrize("name", ["metrics", "counts", "tally", "runs"])
def test_tables_are_plain_described_and_free_of_nan(first, name):
    table = DeltaTable(first.output / name)
    assert table.protocol().min_reader_version == 1
    assert table.metadata().configuration["spec_metrics.format_version"] == "1"
    assert all(field.metadata["comment"] for field in table.schema().fields)
    columns = table.to_pyarrow_table(engine="datafusion").columns
    doubles = [column for column in columns if column.type == "double"]
    assert not any(pc.any(pc.is_nan(column)).as_py() for column in doubles)


def test_counts_and_the_record_of_the_run(first):
    counts = stored(first.output, "counts").assign(stratum_by="total")
    assert counts_in(counts, ["day", *KEYS]) == counts_by_sklearn(TRAFFIC, ["day", *KEYS])
    (run,) = stored(first.output, "runs").to_dict("records")
    expected = {
        "run_id": first.result.run_id,
        "outcome": "succeeded",
        "window_start": DAYS[0],
        "window_end": DAYS[-1],
        "source_version": 1,
        "source_table_id": DeltaTable(first.source).metadata().id,
        "n_rows": len(TRAFFIC),
        "n_labelled": TRAFFIC["label"].notna().sum(),
        "package_version": sm.__version__,
    }
    assert {name: run[name] for name in expected} == expected


def test_a_rerun_replaces_exactly_its_window(spark, first, output, tmp_path):
    # Every day has changed, and Japanese has gone.
    changed = random_traffic(seed=1).query("language != 'ja'")
    changed.to_parquet(tmp_path / "changed.parquet", index=False)
    day = DAYS[1]
    source = tmp_path / "changed.parquet"
    sm.run(SETTINGS, source=source, output=output, start=day, end=day, spark=spark)

    merged = pd.concat([TRAFFIC[TRAFFIC["day"] != day], changed[changed["day"] == day]])
    expected = counts_by_sklearn(merged, ["day", *KEYS])
    metrics, counts = stored(output), stored(output, "counts").assign(stratum_by="total")
    assert counts_in(metrics, ["period_start", *KEYS], "language") == expected
    assert counts_in(counts, ["day", *KEYS]) == expected
    is_old = metrics["run_id"] == first.result.run_id
    assert is_old.equals(metrics["period_start"] != day)
    assert len(stored(output, "runs")) == 2


@pytest.mark.parametrize(
    ("rows", "mistake", "complaint"),
    [
        (TRAFFIC.head(0).astype({"day": "string"}), {}, "no rows"),
        (TRAFFIC, {"where": "language = 'fi'"}, "no rows"),
        (TRAFFIC, {"prediction": "predicton"}, "Did you mean 'prediction'"),
        (TRAFFIC, {"prediction": "language"}, "cannot be read"),
        (TRAFFIC.assign(prediction=None), {}, "empty in every row"),
    ],
    ids=["empty", "filtered to nothing", "misspelled", "wrong column", "no verdicts"],
)
def test_empty_or_mistyped_input_deletes_nothing(spark, output, tmp_path, rows, mistake, complaint):
    rows.to_parquet(tmp_path / "rows.parquet")
    before = [files_in(output / name) for name in ("metrics", "counts")]
    with pytest.raises(sm.InputError, match=complaint):
        sm.run(SETTINGS | mistake, source=tmp_path / "rows.parquet", output=output, spark=spark)
    assert [files_in(output / name) for name in ("metrics", "counts")] == before


@pytest.mark.parametrize(
    "occupy",
    [
        lambda output: write_deltalake(output / "metrics", TRAFFIC),
        lambda output: TRAFFIC.to_parquet(output / "counts", partition_cols=["language"]),
        lambda output: write_deltalake(output, TRAFFIC),
    ],
    ids=["a Delta table named metrics", "Parquet named counts", "the output is a table"],
)
def test_what_is_not_ours_is_left_untouched(spark, tmp_path, occupy):
    source, output = tmp_path / "rows.parquet", tmp_path / "results"
    TRAFFIC.to_parquet(source)
    occupy(output)
    before = files_in(output)
    with pytest.raises(sm.OutputError, match="left untouched"):
        sm.run(SETTINGS, source=source, output=output, spark=spark)
    assert files_in(output) == before


@pytest.mark.jvm_only("it has no catalog")
def test_a_catalog_table_that_is_not_ours_is_left_untouched(spark, tmp_path):
    TRAFFIC.to_parquet(tmp_path / "rows.parquet")
    spark.sql("CREATE SCHEMA finance")
    spark.sql("CREATE TABLE finance.metrics USING parquet AS SELECT 42 AS revenue")
    with pytest.raises(sm.OutputError, match="left untouched"):
        sm.run(SETTINGS, source=tmp_path / "rows.parquet", output="finance", spark=spark)
    assert spark.table("finance.metrics").first()["revenue"] == 42
    assert not spark.catalog.tableExists("finance.counts")


@pytest.mark.jvm_only("it has no catalog")
def test_a_catalog_that_ends_with_the_session_is_warned_of(spark):
    job = {"design": "random", "source": pd.DataFrame({"prediction": [1], "label": [1]})}
    result = sm.run({"output": "in_memory"}, spark=spark, **job)
    assert "a catalog that ends with this Spark application" in result.warnings[-1]
    with pytest.raises(sm.OutputError, match="no catalog of that name"):
        sm.run({"output": "absent.results"}, spark=spark, **job)
