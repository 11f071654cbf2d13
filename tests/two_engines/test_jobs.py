"""The local engine, in processes of its own, against the Spark of this one."""

import json
import pickle
import shutil
import sys

import pytest
from deltalake import DeltaTable

import spec_metrics as sm
from tests.support import engine_cases
from tests.support.nightly_cases import as_of, assert_same_metrics, day, job, save, stored, traffic
from tests.support.processes import COMMAND, ROOT, execute, settings_file

CASES = [*engine_cases.ON_VALUES, *(f"{call} 0" for call in engine_cases.ON_A_JOB), "evaluate 1"]
ROWS = traffic(range(1, 8), 200)
LOCAL = {"SPEC_METRICS_ENGINE": "local"}


@pytest.fixture(scope="module")
def local_answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    engine_cases.write_inputs(folder)
    results = folder / "answers.pickle"
    execute(sys.executable, "-m", engine_cases.__name__, folder, results, *CASES, cwd=ROOT, **LOCAL)
    return folder, pickle.loads(results.read_bytes())


@pytest.mark.parametrize("case", CASES)
def test_the_answers_are_the_same(spark, local_answers, case):
    folder, answers = local_answers
    assert "refusal" not in answers[case]
    engine_cases.assert_same(answers[case], engine_cases.answer(case, folder))


def test_each_continues_what_the_other_wrote(spark, tmp_path):
    settings = job(tmp_path, periods=["day", "week"], late_label_days=1, cluster="item")
    save(as_of(ROWS, 99), settings["source"])
    file = settings_file(tmp_path, **settings)
    execute(*COMMAND, "run", file, f"--end={day(3)}", **LOCAL)
    sm.run(settings, spark=spark, date=day(5))
    # A night that took the other engine's counts for another's would count those days again.
    assert "Also counting" not in execute(*COMMAND, "run", file, f"--date={day(7)}", **LOCAL).stderr

    at_once = settings | {"output": str(tmp_path / "at once")}
    sm.run(at_once, spark=spark)
    assert_same_metrics(stored(settings, "metrics"), stored(at_once, "metrics"))
    runs = stored(settings, "runs").sort_values("finished_at")
    assert list(runs["engine"]) == ["local", "spark", "local"]
    for name in ("counts", "tally", "metrics", "runs"):
        ours, sparks = (DeltaTable(f"{s['output']}/{name}") for s in (settings, at_once))
        assert json.loads(ours.schema().to_json()) == json.loads(sparks.schema().to_json())
        assert ours.metadata().configuration == sparks.metadata().configuration
        assert ours.protocol() == sparks.protocol()


def test_deleted_rows_renamed_columns_and_nan_in_sparks_table(spark, tmp_path):
    table = f"delta.`{tmp_path}/rows`"
    features = "delta.enableDeletionVectors = true, delta.columnMapping.mode = 'name'"
    flag = "if(id < 20, 1D, double('NaN'))"
    rows = f"SELECT id, id < 30 AS label, {flag} AS flag FROM range(0, 100, 1, 1)"
    spark.sql(f"CREATE TABLE {table} USING delta TBLPROPERTIES ({features}) AS {rows}")
    spark.sql(f"DELETE FROM {table} WHERE id % 10 = 0")
    spark.sql(f"ALTER TABLE {table} RENAME COLUMN flag TO prediction")
    assert list(tmp_path.glob("rows/deletion_vector*"))
    file = settings_file(
        tmp_path, source="./rows", output="./out", design="random", no_verdict="negative"
    )
    (row,) = json.loads(
        execute(*COMMAND, "run", file, "--format=json", cwd=tmp_path, **LOCAL).stdout
    )
    assert [row[cell] for cell in ("tp", "fn", "fp", "tn")] == [18, 9, 0, 63]


@pytest.fixture
def job_file(tmp_path):
    gates = [{"metric": "n_rows", "at_least": 1}]
    save(as_of(ROWS, 99), tmp_path / "source")
    return settings_file(tmp_path, **job(tmp_path, gates=gates))


def test_reading_results_starts_no_engine_until_one_is_needed(job_file):
    execute(*COMMAND, "run", job_file, **LOCAL)
    script = """
import sys, spec_metrics as sm
assert sm.gate("job.yaml").passed
assert len(sm.plan("job.yaml", half_width=0.05))
loaded = sm.load("job.yaml")
loaded.report("page.html")
print(loaded.counts["n_rows"].sum(), {"pyspark", "pysail"} & set(sys.modules))
print(loaded.to_spark().count() == len(loaded.metrics))
"""
    done = execute(sys.executable, "-c", script, cwd=job_file.parent, **LOCAL)
    assert done.stdout == f"{len(ROWS)} set()\nTrue\n"
    for command in ("gate", "report"):
        assert "Starting" not in execute(*COMMAND, command, job_file, cwd=job_file.parent).stderr


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--source=prod.verdicts", "`source` is 'prod.verdicts', a name in a catalog"),
        ("--output=results", "`output` is 'results', a name in a catalog"),
        ("--audit=nowhere://bucket/labels", "only this machine's files"),
        ("--output=./a[1]", "with '[' in its path"),
    ],
)
def test_what_needs_spark_says_so(job_file, option, said):
    done = execute(*COMMAND, "run", job_file, option, cwd=job_file.parent, expect=2, **LOCAL)
    assert said in done.stderr
    assert "set SPEC_METRICS_ENGINE to spark" in done.stderr


def test_a_misspelled_engine_is_refused(job_file):
    done = execute(*COMMAND, "run", job_file, expect=2, SPEC_METRICS_ENGINE="sail")
    assert "SPEC_METRICS_ENGINE is 'sail': set it to spark or local" in done.stderr


def test_spark_reads_on_from_a_checkpoint_of_delta_rs(spark, tmp_path):
    """delta-rs replaces `_last_checkpoint`, and knows nothing of Hadoop's checksum beside it."""
    path = str(tmp_path / "rows")
    interval = "TBLPROPERTIES (delta.checkpointInterval = 1)"
    spark.sql(f"CREATE TABLE delta.`{path}` USING delta {interval} AS SELECT 1L AS id")
    spark.range(1).write.format("delta").mode("append").save(path)
    DeltaTable(path).delete("id = 0")
    DeltaTable(path).create_checkpoint()
    copy = shutil.copytree(path, tmp_path / "unknown to this session")
    assert spark.read.format("delta").load(str(copy)).count() == 1
