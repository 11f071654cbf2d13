from pathlib import Path

import pytest
from deltalake import DeltaTable

import spec_metrics as sm
from spec_metrics.workflows import run as job_module
from tests.support.nightly_cases import as_of, at_step, day, job, save, stored, traffic

ROWS = traffic(range(1, 4), 100)


def labels_of(night):
    return as_of(ROWS, night).dropna(subset="label")[["item", "label"]]


def set_on_metrics(nights, key, value):
    metrics = DeltaTable(f"{nights.settings['output']}/metrics")
    metrics.alter.set_table_properties({key: value}, raise_if_not_exists=False)


def test_a_source_that_changes_during_a_run_does_not_affect_it(spark, tmp_path):
    """The run also finds what a creation leaves behind when it is killed before its commit."""
    settings = job(tmp_path)
    (tmp_path / "out/counts/_delta_log").mkdir(parents=True)
    ROWS.to_parquet(tmp_path / "out/counts/part-00000.snappy.parquet")
    save(as_of(ROWS, 3), settings["source"])
    with at_step("Counting the rows", lambda: save(as_of(ROWS, 1), settings["source"])):
        sm.run(settings, spark=spark)
    assert stored(settings, "counts")["n_rows"].sum() == 300
    assert list(stored(settings, "runs")["source_version"]) == [0]


def test_a_run_on_older_labels_never_replaces_one_on_newer(spark, is_local, tmp_path):
    """The slower run is overtaken between its two commits, so it must start again."""
    settings = job(tmp_path, audit=str(tmp_path / "audit"), id=["item"])
    save(as_of(ROWS, 3).drop(columns="label"), settings["source"])
    save(labels_of(3), settings["audit"])

    def overtake():
        save(labels_of(9), settings["audit"])
        sm.run(settings, spark=spark)

    with at_step("Writing metrics", overtake):
        sm.run(settings, spark=spark)
    runs = stored(settings, "runs")
    assert list(runs["audit_version"]) == [1, 1]
    assert set(runs["audit_table_id"]) == {DeltaTable(settings["audit"]).metadata().id}
    # delta-rs creates a table empty.
    for version in range(int(is_local), DeltaTable(f"{settings['output']}/metrics").version() + 1):
        metrics = stored(settings, "metrics", version)
        assert metrics.query("stratum_by == 'total'")["n_labelled"].sum() == len(labels_of(9))


def test_a_newer_format_is_refused_untouched(spark, nights):
    set_on_metrics(nights, "spec_metrics.format_version", "2")
    files = sorted(Path(nights.settings["output"]).rglob("*"))
    with pytest.raises(sm.OutputError, match="format version 2"):
        sm.run(nights.settings, spark=spark, date=day(30))
    assert sorted(Path(nights.settings["output"]).rglob("*")) == files


def test_an_output_inside_the_audit_is_refused(spark, tmp_path):
    settings = job(tmp_path, audit=str(tmp_path), id=["item"])
    with pytest.raises(sm.OutputError, match="lies in the input"):
        sm.run(settings, spark=spark)


def test_a_write_that_fails_is_recorded_and_runs_stays_in_few_files(spark, nights, monkeypatch):
    monkeypatch.setattr(job_module, "_RUNS_BETWEEN_COMPACTIONS", 6)
    set_on_metrics(nights, "delta.appendOnly", "true")
    with pytest.raises(sm.SpecMetricsError, match="Cannot write `metrics`"):
        sm.run(nights.settings, spark=spark, date=day(30))
    runs = stored(nights.settings, "runs").sort_values("finished_at")
    assert list(runs["outcome"]) == ["succeeded"] * 5 + ["failed"]
    assert len(DeltaTable(f"{nights.settings['output']}/runs").file_uris()) == 1
