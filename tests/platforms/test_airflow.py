"""The DAG in real Airflow, submitting to real Spark."""

import json
import os
from pathlib import Path

import pytest
import yaml

from tests.platforms import workload
from tests.platforms.scenario import assert_same
from tests.platforms.servers import SPARK_BIN, spark_defaults
from tests.support.processes import ROOT, execute, settings_file, stored

AIRFLOW = ["apache-airflow==3.3.2", "apache-airflow-providers-apache-spark==6.3.4"]


@pytest.fixture(scope="module")
def airflow(new_environment, driver_python, tmp_path_factory):
    folder, bin_ = tmp_path_factory.mktemp("airflow"), new_environment(*AIRFLOW)
    variables = spark_defaults(folder) | {
        "AIRFLOW_HOME": folder,
        "AIRFLOW__CORE__DAGS_FOLDER": ROOT / "jobs",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[2]"}),
        "PATH": f"{SPARK_BIN}{os.pathsep}{os.environ['PATH']}",
        "SPARK_HOME": SPARK_BIN.parent,
        "PYSPARK_PYTHON": driver_python,
        "PYTHONPATH": ROOT / "jobs",
    }
    execute(bin_ / "airflow", "db", "migrate", cwd=folder, **variables)

    def call(action, airflow_variables=None, **arguments):
        driver, result = Path(__file__).with_name("airflow_driver.py"), folder / "result.json"
        named = {f"AIRFLOW_VAR_{k.upper()}": v for k, v in (airflow_variables or {}).items()}
        command = [bin_ / "python", driver, result, action, json.dumps(arguments)]
        print(execute(*command, cwd=folder, **variables, **named).stdout[-20_000:])
        return json.loads(result.read_text())

    return call


def night(airflow, inputs, folder, changes, **trigger):
    settings = yaml.safe_load(workload.SETTINGS.read_text()) | changes
    settings |= {"source": inputs / "verdicts", "audit": inputs / "human_labels"}
    job = settings_file(folder, **settings | {"output": folder / "results"})
    named = {"spec_metrics_settings": job, "spec_metrics_reports": folder}
    return airflow("test", named, **trigger)


def test_scheduled_and_backfill_runs_get_the_day_that_has_ended(airflow):
    dag = airflow("describe", first="2026-03-02T00:00Z", last="2026-03-04T23:59Z")
    assert dag["scheduled"] == ["2026-03-03T02:00:00+00:00", "2026-03-02"]
    assert dag["backfill"] == ["2026-03-02", "2026-03-03", "2026-03-04"]
    assert dag["max_active_runs"] == 1
    assert dag["retries"]["run"] > 0
    assert dag["retries"]["gate"] == 0


def test_a_manual_run_takes_yesterday_and_passes(airflow, inputs, local_night, tmp_path):
    trigger = {"run_after": "2026-03-05T09:30Z", "logical_date": None, "conf": None}
    run = night(airflow, inputs, tmp_path, {}, **trigger)
    assert run["tasks"] == dict.fromkeys(["run", "gate", "report", "gates_passed"], "success")
    assert run["state"] == "success"
    assert run["assets"] == ["spec_metrics_gates_passed", "spec_metrics_tables"]
    assert_same(stored(tmp_path / "results"), local_night["run"])
    assert_same(stored(tmp_path / "results", "alerts"), local_night["gate"])
    assert "refusal" in (tmp_path / f"{workload.DAY}.html").read_text()


def test_a_failed_gate_fails_the_run_at_once_and_is_reported(airflow, inputs, tmp_path):
    changes = {"gates": [{"metric": "specificity", "at_least": 0.95, "model": "old"}]}
    changes |= {"periods": ["day"], "calibration_days": 0}
    now = "2026-04-01T09:30Z"
    run = night(
        airflow,
        inputs,
        tmp_path,
        changes,
        run_after=now,
        logical_date=now,
        conf={"date": "2026-03-02"},
    )
    assert run["tasks"] == {
        "run": "success",
        "gate": "failed",
        "report": "success",
        "gates_passed": "upstream_failed",
    }
    assert (run["state"], run["tries"]["gate"]) == ("failed", 1)
    assert run["assets"] == ["spec_metrics_tables"]
    alerts = stored(tmp_path / "results", "alerts")
    assert set(alerts["gate_date"].astype(str)) == {"2026-03-02"}
    assert alerts["fails_gate"].any()
    assert (tmp_path / "2026-03-02.html").is_file()
