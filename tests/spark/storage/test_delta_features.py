"""Delta tables that Sail alone would misread, or fail on in its own words."""

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import spec_metrics as sm
from tests.support.delta_logs import (
    added,
    column,
    commit,
    creation,
    mapped,
    removed,
    struct,
    without_first_two,
)

NAN = float("nan")
SCORES = [1.0] * 10 + [NAN] * 30
FLAGS = [column("prediction", "boolean"), column("label", "boolean")]


def flags(n):
    return pa.table({"prediction": [True] * n, "label": [True] * n})


@pytest.fixture
def flagged(evaluate):
    """The numbers of scores over 0.5, and of rows without a score."""

    def count(folder, name="score", **settings):
        prediction = {"column": name, "positive_when": "> 0.5"}
        metrics = evaluate(folder, prediction=prediction, max_invalid=1, **settings).metrics
        return metrics[["n_flagged", "n_no_verdict"]].iloc[0].tolist()

    return count


@pytest.fixture
def assert_not_misread(flagged, is_local):
    def check(folder):
        if is_local:
            with pytest.raises(sm.InputError, match="NaN and just one other value in 'score'"):
                flagged(folder)
        else:
            assert flagged(folder) == [10, 30]

    return check


@pytest.mark.parametrize(("mode", "prefix"), [("name", "col-"), ("id", "other-")])
def test_nan_under_column_mapping(assert_not_misread, tmp_path, mode, prefix):
    def field(number, type_):
        return pa.field(f"{prefix}{number}", type_, metadata={"PARQUET:field_id": str(number)})

    schema = pa.schema([field(1, pa.bool_()), field(2, pa.float32())])
    rows = pa.table([[True] * 40, SCORES], schema=schema)
    one, none = {"col-2": 1.0}, {"col-2": 0}
    columns = [mapped("label", "boolean", 1), mapped("score", "float", 2)]
    properties = {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "2"}
    commit(
        tmp_path,
        0,
        *creation(*columns, features=["columnMapping"], **properties),
        added(tmp_path, "a.parquet", rows, minValues=one, maxValues=one, nullCount=none),
    )
    assert_not_misread(tmp_path)


def test_nan_in_a_struct(flagged, tmp_path):
    judge = [{"score": score} for score in SCORES]
    write_deltalake(tmp_path, pa.table({"judge": judge, "label": [True] * 40}))
    assert flagged(tmp_path, "judge.score") == [10, 30]
    assert flagged(tmp_path, "judge.score", where="NOT isnan(judge.score)") == [10, 0]


@pytest.mark.parametrize("n_indexed", ["0", "1"])
def test_nan_in_a_column_that_is_no_longer_indexed(assert_not_misread, tmp_path, n_indexed):
    write_deltalake(tmp_path, pa.table({"label": [True] * 40, "score": SCORES}))
    DeltaTable(tmp_path).alter.set_table_properties({"delta.dataSkippingNumIndexedCols": n_indexed})
    assert_not_misread(tmp_path)


@pytest.mark.parametrize("as_json", ["true", "false"])
def test_nan_behind_a_checkpoint(assert_not_misread, tmp_path, as_json):
    forms = {"delta.checkpoint.writeStatsAsJson": as_json}
    forms["delta.checkpoint.writeStatsAsStruct"] = "true"
    rows = pa.table({"label": [True] * 40, "score": SCORES, "part": ["a b%"] * 40})
    write_deltalake(tmp_path, rows, partition_by=["part"], configuration=forms)
    DeltaTable(tmp_path).create_checkpoint()
    assert_not_misread(tmp_path)


def test_nan_under_a_name_in_another_case(assert_not_misread, tmp_path):
    rows, one = pa.table({"Score": SCORES, "label": [True] * 40}), {"score": 1.0}
    file = added(tmp_path, "a.parquet", rows, minValues=one, maxValues=one, nullCount={"score": 0})
    commit(tmp_path, 0, *creation(column("score", "double"), FLAGS[1]), file)
    assert_not_misread(tmp_path)


@pytest.mark.parametrize("n_indexed", ["0", "32"])
def test_files_that_hide_no_nan_are_read(flagged, tmp_path, n_indexed):
    indexed = {"delta.dataSkippingNumIndexedCols": n_indexed}
    for scores in ([1.0, 1.0], [1.0, NAN, None], [1.0, NAN, 0.0], [NAN]):
        rows = pa.table({"score": scores, "label": [True] * len(scores)})
        write_deltalake(tmp_path, rows, mode="append", configuration=indexed)
    assert flagged(tmp_path) == [4, 4]
    assert flagged(tmp_path, where="score < 5") == [4, 0]


WIDENED = {"delta.typeChanges": [{"fromType": "byte", "toType": "decimal(4,1)"}]}


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (column("note", "void"), "the type void in 'note'"),
        (column("note", struct(column("a", "void"))), "the type void in 'note'"),
        (column("note", "decimal(4,1)", **WIDENED), "'note' was widened from byte to decimal"),
    ],
)
@pytest.mark.local_only
def test_a_type_that_the_local_engine_lacks_is_named(spark, tmp_path, odd, words):
    table = tmp_path / "rows"
    start = creation(*FLAGS, odd, features=["typeWidening"])
    commit(table, 0, *start, added(table, "a.parquet", flags(2)))
    for call in (
        lambda: sm.init(table, spark=spark),
        lambda: sm.evaluate(table, design="random", spark=spark),
        lambda: sm.run(table, design="random", output=tmp_path / "results", spark=spark),
    ):
        with pytest.raises(sm.InputError, match=f"^`source` is .*{words}.*Write a new table"):
            call()


@pytest.fixture(params=["statistics", "no statistics", "deletion vector"])
def overwritten(request, tmp_path):
    """The `add` actions of a table whose 30 rows were replaced by 5."""
    old = added(tmp_path, "old.parquet", flags(30), nullCount={})
    new = added(tmp_path, "new.parquet", flags(5), nullCount={})
    if request.param == "no statistics":
        new = added(tmp_path, "new.parquet", flags(5))
    elif request.param == "deletion vector":
        new = without_first_two(added(tmp_path, "new.parquet", flags(7), nullCount={}))
    commit(tmp_path, 0, *creation(*FLAGS, features=["deletionVectors"]))
    commit(tmp_path, 1, old)
    commit(tmp_path, 2, removed("old.parquet"), new)
    commit(tmp_path, 3, {"commitInfo": {}})
    return old, new


def test_a_sound_compaction_is_read(evaluate, totals, overwritten, tmp_path):
    commit(tmp_path, 1, removed("old.parquet"), overwritten[1], last=2)
    assert totals(evaluate(tmp_path)) == (5, 0, 0, 0)


@pytest.mark.local_only
def test_a_compaction_that_brings_back_rows(evaluate, totals, overwritten, tmp_path):
    commit(tmp_path, 1, *overwritten, last=2)
    with pytest.raises(sm.InputError, match=r"commits give 5 rows, .* give 35\. Move the files"):
        evaluate(tmp_path)
    next(tmp_path.glob("_delta_log/*.compacted.json")).unlink()
    assert totals(evaluate(tmp_path)) == (5, 0, 0, 0)


def test_an_audit_with_a_float_column_and_no_file_yet(evaluate, tmp_path):
    commit(tmp_path, 0, *creation(column("item", "long"), column("label", "double")))
    source = pd.DataFrame({"item": [1, 2], "prediction": [True, False]})
    metrics = evaluate(source, tmp_path, id="item").metrics
    assert metrics[["n_rows", "n_labelled"]].to_numpy().tolist() == [[2, 0]]
