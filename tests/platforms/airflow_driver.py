"""Runs in Airflow's environment: `airflow_driver.py RESULT_FILE ACTION [ARGUMENTS AS JSON]`."""

import datetime as dt
import json
import sys
from pathlib import Path
from types import SimpleNamespace

from airflow.models.asset import AssetEvent
from airflow.serialization.serialized_objects import DagSerialization
from airflow.timetables.base import TimeRestriction
from airflow.utils.session import create_session
from airflow_dag import dag


def moment(text):
    return text and dt.datetime.fromisoformat(text)


def test(run_after, logical_date, conf):
    # A fault should fail the test now, not after the retries.
    dag.get_task("run").retry_delay = dt.timedelta(0)
    run = dag.test(run_after=moment(run_after), logical_date=moment(logical_date), run_conf=conf)
    tasks = run.get_task_instances()
    with create_session() as session:
        events = session.query(AssetEvent).filter_by(source_run_id=run.run_id)
        assets = sorted(event.asset.name for event in events)
    return {
        "state": run.state,
        "tasks": {task.task_id: task.state for task in tasks},
        "tries": {task.task_id: task.try_number for task in tasks},
        "assets": assets,
    }


def describe(first, last):
    """The limits, and the day that `run` is given when the timetable makes the runs."""
    scheduled = DagSerialization.deserialize_dag(DagSerialization.serialize_dag(dag))
    next_run = scheduled.timetable.next_dagrun_info(
        last_automated_data_interval=None,
        restriction=TimeRestriction(moment(first), None, catchup=True),
    )
    backfill = scheduled.iter_dagrun_infos_between(moment(first), moment(last))
    return {
        "max_active_runs": dag.max_active_runs,
        "retries": {task.task_id: task.retries for task in dag.tasks},
        "scheduled": [next_run.run_after.isoformat(), day_given(next_run)],
        "backfill": [day_given(run) for run in backfill],
    }


def day_given(info):
    dag_run = SimpleNamespace(
        data_interval_start=info.data_interval.start, run_after=info.run_after
    )
    task = dag.get_task("run")
    template = task.application_args[task.application_args.index("--date") + 1]
    return task.render_template(template, {"dag_run": dag_run, "params": dag.params.dump()})


if __name__ == "__main__":
    result_file, action, arguments = sys.argv[1:]
    result = {"test": test, "describe": describe}[action](**json.loads(arguments))
    Path(result_file).write_text(json.dumps(result))
