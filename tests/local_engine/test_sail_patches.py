"""Each test shows a fault of Sail itself. Once one fails, delete it and the patch that it names."""

import datetime as dt
import math
import os
import time
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyspark.errors import PySparkException

from spec_metrics.engine.sail import server
from tests.support.delta_logs import added, column, commit, creation, removed

NAN = float("nan")


@contextmanager
def engine(**changes):
    """With the server's settings changed. None leaves one to Sail."""
    settings = {k: v for k, v in (server.SERVER_SETTINGS | changes).items() if v is not None}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "SERVER_SETTINGS", settings)
        session = server.new_engine()
    try:
        yield session
    finally:
        session.stop()


@pytest.fixture(scope="module")
def sail():
    with engine() as session:
        yield session


def values(frame):
    return [row[0] for row in frame.collect()]


def saved(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path.as_uri()


def delta(sail, folder):
    return sail.read.format("delta").load(folder.as_uri())


class TestExpressions:
    def test_value_at_a_null_struct_has_a_field(self, sail):
        rows = sail.createDataFrame(pa.table({"outer": [{"flag": 1}, None]}))
        assert values(rows.select("outer.flag")) == [1, 0]

    def test_sortable_a_null_field_is_not_the_least(self, sail):
        greatest = sail.sql("SELECT max(struct(a)).a FROM VALUES (NULL), (2) AS t(a)")
        assert values(greatest) == [None]

    def test_sortable_empty_structs_cannot_be_compared(self, sail):
        query = "SELECT min(struct()) = max(struct()) FROM range(5) GROUP BY id % 2"
        with pytest.raises(PySparkException, match="no fields"):
            sail.sql(query).collect()

    def test_concatenated_a_window_collects_null(self, sail):
        arrays = "collect_list(CASE WHEN id > 0 THEN array(id) END) OVER ()"
        assert values(sail.sql(f"SELECT flatten({arrays}) FROM range(2)")) == [None, None]

    def test_parsed_list_single_quotes_are_not_read(self, sail):
        lists = sail.createDataFrame([('["a"]',), ("['a']",)], "text string")
        assert values(lists.selectExpr("from_json(text, 'array<string>')")) == [["a"], None]

    def test_stacked_a_missing_column_has_no_type(self, sail):
        narrow, wide = sail.sql("SELECT 1 AS a"), sail.sql("SELECT 2 AS a, 3 AS b")
        assert narrow.unionByName(wide, allowMissingColumns=True).dtypes[1] == ("b", "void")

    def test_about_distinct_no_precision_is_taken(self, sail):
        with pytest.raises(PySparkException, match="expected 1 arguments"):
            sail.sql("SELECT approx_count_distinct(id, 0.02D) FROM range(9)").collect()

    @pytest.mark.parametrize(("number", "text"), [("1e7", "10000000.0"), ("Infinity", "inf")])
    def test_float_text_numbers_are_not_written_as_in_java(self, sail, number, text):
        assert values(sail.sql(f"SELECT CAST(double('{number}') AS string)")) == [text]


class TestReading:
    @pytest.mark.parametrize(
        ("written", "in_spark"),
        [
            (pa.array(["a"]).dictionary_encode(), "string"),
            (pa.array([[1]], pa.large_list(pa.int64())), "array<bigint>"),
            (pa.array([[1]], pa.list_(pa.int64(), 1)), "array<bigint>"),
            (pa.array([dt.date(2026, 3, 1)], pa.date64()), "date"),
            (pa.array([5], pa.duration("s")), "bigint"),
            (pa.array([[None]]), "array<string>"),
        ],
        ids=["dictionary", "large_list", "fixed_size_list", "date64", "duration", "null"],
    )
    def test_needs_a_copy_a_type_is_not_converted(self, sail, tmp_path, written, in_spark):
        file = saved(tmp_path / "a.parquet", a=written)
        with pytest.raises(PySparkException, match="DATA_TYPE_MISMATCH"):
            sail.read.schema(f"a {in_spark}").parquet(file).collect()

    def test_finds_partitions_a_plain_subfolder_is_passed_over(self, sail, tmp_path):
        saved(tmp_path / "part=a/0.parquet", a=[1])
        saved(tmp_path / "backfill/part=b/0.parquet", a=[2])
        assert values(sail.read.schema("a long, part string").parquet(tmp_path.as_uri())) == [1]

    def test_finds_partitions_an_escaped_name_has_no_value(self, sail, tmp_path):
        saved(tmp_path / "my%20part=a/0.parquet", a=[1])
        rows = sail.read.schema("a long, `my part` string").parquet(tmp_path.as_uri())
        assert list(map(tuple, rows.collect())) == [(1, None)]

    def test_read_parquet_only_a_few_files_give_columns(self, sail, tmp_path):
        for number in range(30):
            saved(tmp_path / f"{number:02}.parquet", **{f"c{number}": [1]})
        assert len(sail.read.parquet(tmp_path.as_uri(), mergeSchema=True).columns) < 30

    @pytest.mark.parametrize("name", ["my rows", "José"])
    def test_plainly_named_no_log_is_found(self, sail, tmp_path, name):
        write_deltalake(tmp_path / name, pa.table({"a": [1]}))
        with pytest.raises(PySparkException, match="No commit files"):
            delta(sail, tmp_path / name).collect()

    def test_hidden_nan_the_logs_one_value_is_in_every_row(self, sail, tmp_path):
        write_deltalake(tmp_path, pa.table({"a": [1.0, NAN]}))
        assert values(delta(sail, tmp_path)) == [1.0, 1.0]

    def test_unknown_type_void(self, sail, tmp_path):
        commit(tmp_path, 0, *creation(column("a", "long"), column("b", "void")))
        with pytest.raises(PySparkException, match="untagged enum DataType"):
            delta(sail, tmp_path).collect()

    def test_unknown_type_widened(self, sail, tmp_path):
        changes = {"delta.typeChanges": [{"fromType": "byte", "toType": "decimal(4,1)"}]}
        widened = column("a", "decimal(4,1)", **changes)
        commit(tmp_path, 0, *creation(widened, features=["typeWidening"]))
        with pytest.raises(PySparkException, match="unsupported Delta type widening"):
            delta(sail, tmp_path).collect()

    def test_bad_compaction_is_trusted(self, sail, tmp_path):
        old = added(tmp_path, "old.parquet", pa.table({"a": [1]}))
        commit(tmp_path, 0, *creation(column("a", "long")))
        commit(tmp_path, 1, old)
        commit(tmp_path, 2, removed("old.parquet"))
        commit(tmp_path, 1, old, last=2)
        assert values(delta(sail, tmp_path)) == [1]


class TestServerSettings:
    def test_statistics_hide_nan(self, sail, tmp_path):
        file = saved(tmp_path / "a.parquet", a=[1.0, NAN])
        assert math.isnan(values(sail.read.parquet(file))[1])
        with engine(SAIL_EXECUTION__COLLECT_STATISTICS=None) as bare:
            assert values(bare.read.parquet(file)) == [1.0, 1.0]

    def test_the_metadata_cache_outlives_a_file(self, sail, tmp_path):
        def kept(session, path):
            for numbers in ([1.0, 2.0], [3.0, 4.0]):
                file = saved(path, a=numbers)
                os.utime(path, (1, 1))
                found = values(session.read.parquet(file).filter("a > 2"))
            return found

        assert kept(sail, tmp_path / "a.parquet") == [3.0, 4.0]
        with engine(SAIL_PARQUET__FILE_METADATA_CACHE__TYPE=None) as bare:
            assert kept(bare, tmp_path / "b.parquet") == []

    def test_an_idle_session_is_lost(self):
        # Sail's own limit, of 15 minutes, is too long to wait for.
        with engine(SAIL_SPARK__SESSION_TIMEOUT_SECS="1") as hasty:
            time.sleep(2.5)
            with pytest.raises(PySparkException, match="is not running"):
                hasty.range(1).collect()
