"""The bundle, validated offline, and its tasks' parameters fed to the real entry point."""

import datetime as dt
import re
import sys
from importlib.metadata import PathDistribution
from zipfile import Path as ZipPath
from zoneinfo import ZoneInfo, available_timezones

import pytest
import yaml
from databricks.bundles.jobs import Job

import spec_metrics as sm
from tests.platforms import workload
from tests.platforms.scenario import assert_same
from tests.support.processes import ROOT, settings_file

BUNDLE = yaml.safe_load((ROOT / "jobs" / "databricks.yml").read_text())
JOB = BUNDLE["resources"]["jobs"]["spec_metrics"]
TASKS = {task["task_key"]: task for task in JOB["tasks"]}


def variables_of(target):
    defaults = {name: variable["default"] for name, variable in BUNDLE["variables"].items()}
    return defaults | BUNDLE["targets"][target].get("variables", {})


def test_the_job_is_valid():
    job = Job.from_dict(JOB)
    assert job.schedule and job.max_concurrent_runs == 1
    assert TASKS["run"]["max_retries"] > 0 == TASKS["gate"]["max_retries"]
    # What databricks-bundles does not check.
    environments = {environment["environment_key"] for environment in JOB["environments"]}
    for task in TASKS.values():
        assert "condition_task" in task or task["environment_key"] in environments
        assert all(needed["task_key"] in TASKS for needed in task.get("depends_on", []))


def test_the_validation_can_fail():
    with pytest.raises(ValueError, match="max_retrys"):
        Job.from_dict(JOB | {"tasks": [TASKS["run"] | {"max_retrys": 1}]})


@pytest.mark.parametrize(
    ("target", "schema"), [("prod", "eval_metrics"), ("dev", "eval_metrics_dev")]
)
def test_each_target_has_its_own_tables_and_report(target, schema):
    text, variables = yaml.safe_dump(JOB), variables_of(target)
    while "${var." in text:
        text = re.sub(r"\$\{var\.(\w+)\}", lambda reference: variables[reference[1]], text)
    assert re.findall(r"--output=(\S+)", text) == [f"prod.{schema}"] * 3
    assert re.findall(r"--html=(\S+)", text) == [f"/Volumes/prod/{schema}/reports/judges.html"]


def test_the_scheduled_time_comes_once_a_day_in_every_zone():
    _, minute, hour = map(int, JOB["schedule"]["quartz_cron_expression"].split()[:3])
    times = [dt.datetime(2027, 1, 1, hour, minute) + dt.timedelta(days) for days in range(365)]
    for zone in map(ZoneInfo, available_timezones()):
        # A time that is skipped or repeated has two offsets.
        assert all(zone.utcoffset(t) == zone.utcoffset(t.replace(fold=1)) for t in times), zone


@pytest.fixture
def run_task(spark, wheel, tmp_path, monkeypatch):
    """Does what Databricks does: fills in the references, and calls the wheel's entry point."""
    (metadata,) = (path for path in ZipPath(wheel).iterdir() if path.name.endswith(".dist-info"))
    package = PathDistribution(metadata)

    def run(key, triggered_at="2026-03-05T02:00:00", date="", **variables):
        given = variables_of("prod")
        given |= {"catalog": "spark_catalog", "report": tmp_path / "judges.html"} | variables
        values = {f"${{var.{name}}}": value for name, value in given.items()}
        values["${workspace.file_path}"] = "" if "settings" in variables else ROOT
        values["{{job.parameters.date}}"] = date
        values["{{job.trigger.time.iso_datetime}}"] = triggered_at
        task = TASKS[key]["python_wheel_task"]
        parameters = [
            re.sub(r"\$\{.*?\}|\{\{.*?\}\}", lambda reference: str(values[reference[0]]), text)
            for text in task["parameters"]
        ]
        assert package.name.replace("-", "_") == task["package_name"]
        monkeypatch.setattr(sys, "argv", [task["entry_point"], *parameters])
        return package.entry_points[task["entry_point"]].load()()

    return run


@pytest.fixture(scope="module")
def catalog(spark, inputs):
    spark.sql("CREATE SCHEMA eval")
    for table in ("verdicts", "human_labels"):
        spark.sql(f"CREATE TABLE eval.{table} USING delta LOCATION '{inputs / table}'")


def test_the_tasks_return_or_raise_and_leave_the_session_running(
    spark, catalog, run_task, local_night, tmp_path
):
    def table(name):
        return workload.collected(spark.table(f"eval_metrics.{name}"))

    def session_settings():
        # Delta itself notes each commit there.
        return {k: v for k, v in spark.conf.getAll.items() if "lastCommitVersion" not in k}

    settings_before = session_settings()
    assert [run_task(key) for key in ("run", "gate", "report")] == [None] * 3
    assert_same(table("metrics"), local_night["run"])
    assert_same(table("alerts"), local_night["gate"])
    assert "refusal" in (tmp_path / "judges.html").read_text()

    with pytest.raises(sm.GateFailed):
        run_task("gate", date="2026-03-09")

    # 02:00 in Tokyo on the 4th is still the 3rd in UTC.
    in_tokyo = yaml.safe_load(workload.SETTINGS.read_text()) | {"timezone": "Asia/Tokyo"}
    run_task("gate", "2026-03-03T17:00:00.000Z", settings=settings_file(tmp_path, **in_tokyo))
    days = set(table("alerts")["gate_date"].astype(str))
    assert days == {"2026-03-03", "2026-03-04", "2026-03-09"}
    assert session_settings() == settings_before


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"catalog": "no_such"}, sm.SpecMetricsError, "no_such"),
        ({"date": "yesterday"}, sm.SettingsError, "YYYY-MM-DD"),
        ({"triggered_at": "{{job.trigger}}"}, sm.SettingsError, "--triggered-at"),
    ],
)
def test_a_mistake_is_raised_with_its_message(run_task, given, error, words):
    with pytest.raises(error, match=words):
        run_task("run", **given)
