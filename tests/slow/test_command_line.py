"""The command line as a process: what is on each stream, and the exit code."""

import json
import re

import pytest

from tests.support.processes import COMMAND, execute, settings_file, stored
from tests.support.traffic import rows_of_counts

OUR_LINE = re.compile(r"[A-Z].* \.\.\.|(Warning|Error): .*")


def assert_no_noise(stderr):
    assert [line for line in stderr.splitlines() if not OUR_LINE.fullmatch(line)] == []


@pytest.fixture
def job(tmp_path):
    rows = rows_of_counts(n_rows=10_000, n_flagged=970, tp=40, fn=10, fp=57, tn=893)
    rows.to_csv(tmp_path / "verdicts.csv", index=False)
    with (tmp_path / "verdicts.csv").open("a") as file:
        file.write("perhaps,\n")
    return settings_file(tmp_path, source="verdicts.csv", output="./results", design="random")


def test_without_java_the_demo_shows_its_point_within_100_columns(tmp_path):
    done = execute(*COMMAND, "demo", cwd=tmp_path, PATH=tmp_path, JAVA_HOME=None)
    assert_no_noise(done.stderr)
    assert "Warning" not in done.stderr
    lines = [line for line in done.stdout.splitlines() if str(tmp_path) not in line]
    assert all(len(line) <= 100 and line == line.rstrip() for line in lines)

    row = r"([\d.]+)% +([\d.]+)% +[\d.]+% \[([\d.]+), ([\d.]+)\] +(yes|no)$"
    rows = [(*map(float, found[:4]), found[4]) for found in re.findall(row, done.stdout, re.M)]
    assert len(rows) == 16
    for flagged, truth, low, high, holds in rows:
        assert abs(flagged - truth) > 1
        assert low <= truth <= high if holds == "yes" else not low < truth < high
    assert 94 < float(re.search(r"held the truth ([\d.]+)%", done.stdout)[1]) < 98
    runs = stored(tmp_path / "demo-output", "runs")
    assert runs[["outcome", "engine"]].to_numpy().tolist() == [["succeeded", "local"]]
    report = tmp_path / "demo-output" / "report.html"
    assert done.stdout.endswith(f"Report: {report}\n")
    assert report.is_file()


@pytest.mark.parametrize(("switch", "engine"), [(None, "spark"), ("local", "local")])
def test_json_is_alone_on_standard_output(job, switch, engine):
    done = execute(
        *COMMAND, "run", job, "--format=json", cwd=job.parent, SPEC_METRICS_ENGINE=switch
    )
    assert stored(job.parent / "results", "runs")["engine"].item() == engine
    (record,) = json.loads(done.stdout)
    assert record["corrected_prevalence"] == pytest.approx(0.05)
    assert record["run_id"] == stored(job.parent / "results")["run_id"].item()
    assert_no_noise(done.stderr)
    assert re.search("^Warning: .*1 unrecognised value", done.stderr, re.M)
    assert {path.name for path in job.parent.iterdir()} == {"job.yaml", "verdicts.csv", "results"}


@pytest.mark.parametrize("engine", ["spark", "local"])
def test_an_error_from_the_engine_is_one_line(job, monkeypatch, engine):
    monkeypatch.setenv("SPEC_METRICS_ENGINE", engine)
    job.write_text(job.read_text() + "where: lable IS NULL\n")
    done = execute(*COMMAND, "run", job, "--format", "csv", cwd=job.parent, expect=2)
    assert done.stdout == ""
    assert_no_noise(done.stderr)
    assert re.match("Error: .*`where`.*lable", done.stderr.splitlines()[-1])


def test_without_java_only_what_needs_spark_fails(job):
    bare = {
        "PATH": job.parent,
        "JAVA_HOME": None,
        "cwd": job.parent,
        "SPEC_METRICS_ENGINE": "spark",
    }
    assert "Error: Spark needs Java 17" in execute(*COMMAND, "run", job, expect=2, **bare).stderr
    counts = ["--tp=40", "--fn=10", "--fp=57", "--tn=893"]
    done = execute(*COMMAND, "rates", *counts, "--format=csv", **bare)
    assert (done.stderr, len(done.stdout.splitlines())) == ("", 2)


def test_a_schema_is_refused_where_the_catalog_would_vanish(job):
    done = execute(*COMMAND, "run", job, "--output", "results", cwd=job.parent, expect=2)
    assert "write './results'" in done.stderr


def test_the_demo_leaves_other_peoples_files_alone(job):
    done = execute(*COMMAND, "demo", "--output", job.parent, expect=2)
    assert "Name a new or empty folder" in done.stderr
    assert {path.name for path in job.parent.iterdir()} == {"job.yaml", "verdicts.csv"}
