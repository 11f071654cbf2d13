"""Paths, patterns and Parquet files as people have them."""

import datetime as dt
import os

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import spec_metrics as sm
from tests.support.processes import stored

ROWS = pd.DataFrame({"prediction": [True, True, False], "label": [True, False, False]})


def saved(rows, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_parquet(path)


def test_a_folder_may_have_spaces_and_accents(spark, tmp_path):
    folder = tmp_path / "José's files #1"
    write_deltalake(folder / "rows", ROWS.assign(model="gpt 4/é"), partition_by=["model"])
    sm.run(folder / "rows", design="random", output=folder / "my results", spark=spark)
    metrics = stored(folder / "my results")
    assert metrics[["model", "tp", "fp", "tn"]].to_numpy().tolist() == [["gpt 4/é", 1, 1, 1]]


@pytest.mark.parametrize(("pattern", "n"), [("*/*.parquet", 3), ("{a,c}/?.parquet", 2), ("b*", 1)])
def test_a_pattern_takes_no_hidden_file(evaluate, totals, tmp_path, pattern, n):
    for name in ("a/1.parquet", "b [2]/2.parquet", "c/3.parquet", "b/_4.parquet", "b/.5.parquet"):
        saved(ROWS, tmp_path / name)
    assert totals(evaluate(tmp_path / pattern)) == (n, 0, n, n)


def test_a_label_that_only_one_of_many_files_has(evaluate, tmp_path):
    for number in range(30):
        saved(ROWS if number == 17 else ROWS[["prediction"]], tmp_path / f"{number}.parquet")
    assert evaluate(tmp_path).metrics[["n_rows", "n_labelled"]].to_numpy().tolist() == [[90, 3]]


def test_files_of_several_writers_and_a_null_partition(evaluate, totals, tmp_path):
    kinds = {"2026-03-01": "category", "2026-03-02": "large_string[pyarrow]"}
    for day, kind in (kinds | {"__HIVE_DEFAULT_PARTITION__": object}).items():
        saved(ROWS.assign(model="a").astype({"model": kind}), tmp_path / f"day={day}/0.parquet")
    result = evaluate(tmp_path, date="day", max_invalid=1)
    assert totals(result, "model", "period_end") == {
        ("a", dt.date(2026, 3, day)): (1, 0, 1, 1) for day in (1, 2)
    }
    assert result.n_undated == 3


def test_a_time_as_spark_writes_it_is_an_instant(evaluate, tmp_path):
    rows = pa.table(ROWS.assign(at=pd.Timestamp("2026-03-02 23:30", tz="UTC")))
    pq.write_table(rows, tmp_path / "a.parquet", flavor="spark", store_schema=False)
    result = evaluate(tmp_path, date="at", timezone="Europe/Berlin")
    assert list(result.counts["day"]) == [dt.date(2026, 3, 3)]


def test_a_file_that_is_saved_again_is_read_again(evaluate, totals, tmp_path):
    file = tmp_path / "a.parquet"
    for rows, expected in (
        (ROWS.assign(label=True), (2, 1, 0, 0)),
        (ROWS.assign(label=False), (0, 0, 2, 1)),
    ):
        saved(rows, file)
        os.utime(file, (1, 1))
        assert totals(evaluate(file)) == expected


def test_a_stratum_that_is_stored_in_another_case_or_has_a_rates_name(spark, tmp_path):
    job = {"design": "random", "output": tmp_path, "spark": spark}
    for name in ("Topic", "topic"):
        sm.run(ROWS.assign(**{name: "x"}), strata=name, **job)
    assert stored(tmp_path).filter(regex="(?i)^topic").dropna().to_dict("list") == {"Topic": ["x"]}
    with pytest.raises(sm.InputError, match="has the name of a rate"):
        sm.run(ROWS.assign(mcc="1"), strata="mcc", **job)


@pytest.mark.parametrize("writer", ["pyarrow", "delta-rs", "the engine"])
def test_values_that_a_files_statistics_do_not_show(spark, evaluate, is_local, tmp_path, writer):
    """A NaN is in no range, and of long text only the start is kept."""
    names, path = ["x" * 100 + end for end in "abb"], tmp_path / "rows"
    rows = pa.table({"prediction": [0.9, float("nan"), 0.9], "label": [True] * 3, "model": names})
    if writer == "pyarrow":
        pq.write_table(rows, path)
    elif writer == "delta-rs":
        write_deltalake(path, rows.append_column("part", [["a b%"] * 3]), partition_by=["part"])
    else:
        spark.createDataFrame(rows).coalesce(1).write.format("delta").save(str(path))
    try:
        result = evaluate(path, prediction={"positive_when": "> 0.5"}, max_invalid=1)
    except sm.InputError as error:
        assert is_local and writer != "pyarrow"
        assert "NaN and just one other value in 'prediction'" in str(error)
    else:
        found = result.metrics[["model", "n_flagged", "n_no_verdict"]].to_numpy().tolist()
        assert found == [[names[0], 1, 0], [names[1], 1, 1]]


def test_a_plain_subfolder_among_partitions_is_read_or_refused(
    evaluate, totals, is_local, tmp_path
):
    for name in ("model=a/0.parquet", "backfill/model=b/0.parquet"):
        saved(ROWS, tmp_path / name)
    if is_local:
        assert totals(evaluate(tmp_path), "model") == dict.fromkeys("ab", (1, 0, 1, 1))
    else:
        with pytest.raises(sm.InputError, match="Conflicting directory"):
            evaluate(tmp_path)


def test_a_partitions_name_may_have_a_space(evaluate, totals, tmp_path):
    rows = pd.concat(ROWS.assign(**{"Judge name": name}) for name in "ab")
    rows.to_parquet(tmp_path, partition_cols=["Judge name"], index=False)
    found = totals(evaluate(tmp_path, model="Judge name"), "model")
    assert found == dict.fromkeys("ab", (1, 0, 1, 1))


@pytest.mark.parametrize("pattern", ["", "*", "table/*.parquet"])
def test_a_delta_tables_deleted_rows_do_not_come_back(evaluate, tmp_path, pattern):
    for _ in range(2):
        write_deltalake(tmp_path / "table", ROWS, mode="overwrite")
    with pytest.raises(sm.InputError):
        evaluate(tmp_path / pattern)


@pytest.mark.parametrize("type_", [pa.uint64(), pa.decimal128(38, 0), pa.decimal128(22, 2)])
def test_ids_as_a_warehouse_or_a_hash_gives_them(evaluate, totals, tmp_path, type_):
    ids = [0, 7, 2**64 - 1]
    item = pa.array(ids, pa.uint64()).cast(type_)
    pq.write_table(pa.table({"item": item, "prediction": ROWS["prediction"]}), tmp_path / "a.pq")
    audit = {"item": list(map(str, ids)), "label": ROWS["label"]}
    assert totals(evaluate(tmp_path / "a.pq", audit, id="item")) == (1, 0, 1, 1)


@pytest.mark.parametrize("setting", ["source", "output"])
@pytest.mark.parametrize("path", [r"C:\data\rows", "C:/data/rows", r".\rows"])
def test_a_windows_path_on_another_system(spark, tmp_path, monkeypatch, setting, path):
    monkeypatch.chdir(tmp_path)
    saved(ROWS, tmp_path / "a.parquet")
    job = {"source": "a.parquet", "output": "./results", "design": "random", setting: path}
    with pytest.raises(sm.SettingsError, match=f"`{setting}` is .* a Windows path"):
        sm.run(job, spark=spark)
    assert [file.name for file in tmp_path.iterdir()] == ["a.parquet"]
