"""The nightly job as an Airflow 3 DAG: run, gate, report. See docs/reference/deploying.md."""
# mypy: disable-error-code="import-not-found"

import datetime as dt
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, Param

try:
    from airflow.sdk import CronDataIntervalTimetable
except ImportError:  # Before Airflow 3.2
    from airflow.timetables.interval import CronDataIntervalTimetable

# The same as the settings' `timezone`.
TIMEZONE = "UTC"

# The tables are fresh after every run, whatever the gate then makes of them.
TABLES = Asset("spec_metrics_tables")
GATES_PASSED = Asset("spec_metrics_gates_passed")


def day_of(dag_run: Any, params: dict[str, Any]) -> str:
    if params["date"]:
        return params["date"]
    zone = ZoneInfo(TIMEZONE)
    if dag_run.data_interval_start:
        return dag_run.data_interval_start.astimezone(zone).date().isoformat()
    # A manual run may have no interval.
    return (dag_run.run_after.astimezone(zone).date() - dt.timedelta(days=1)).isoformat()


DAY = "{{ day_of(dag_run, params) }}"


def command(name: str, *options: str, **task: Any) -> SparkSubmitOperator:
    return SparkSubmitOperator(
        task_id=name,
        name=f"spec-metrics {name}",
        application=str(Path(__file__).with_name("spark_submit.py")),
        application_args=[name, "{{ var.value.spec_metrics_settings }}", "--date", DAY, *options],
        **task,
    )


with DAG(
    "spec_metrics",
    # A bare cron string has no interval, and its day would be the one that has just begun.
    schedule=CronDataIntervalTimetable("0 2 * * *", timezone=TIMEZONE),
    start_date=dt.datetime(2026, 1, 1, tzinfo=ZoneInfo(TIMEZONE)),
    catchup=False,
    max_active_runs=1,
    params={
        "date": Param(
            None,
            type=["null", "string"],
            format="date",
            description="The day, if not the last one.",
        )
    },
    user_defined_macros={"day_of": day_of},
) as dag:
    run = command("run", retries=2, retry_delay=dt.timedelta(minutes=10), outlets=[TABLES])
    # The URLs come from SPEC_METRICS_NOTIFY in the driver's environment. Without it, it only warns.
    gate = command("gate", "--notify", retries=0)
    # The report is needed most when the gate has failed.
    report = command(
        "report",
        "--html",
        "{{ var.value.spec_metrics_reports }}/" + DAY + ".html",
        trigger_rule="one_done",
    )
    # A DAG run fails only if one of its last tasks does, and the report would hide the gate.
    gates_passed = EmptyOperator(task_id="gates_passed", outlets=[GATES_PASSED])

    run >> gate >> gates_passed
    gate >> report
