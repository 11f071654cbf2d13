"""A real Spark Connect server, and clients that have no JVM."""

import json

import pandas as pd
import pyspark
import pytest

from tests.platforms import workload
from tests.platforms.scenario import assert_clear, assert_same
from tests.platforms.servers import SPARK_BIN, is_listening, running, spark_defaults, wait_for
from tests.support.processes import execute, free_port, stored

# The libraries of Databricks 17.3 LTS, and of version 4 of its serverless environment.
SERVERLESS = ["pyspark-client==4.0.1", "pandas==2.2.3", "numpy==2.1.3", "scipy==1.15.1"]


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("connect"), free_port()
    binding = "spark.connect.grpc.binding"
    variables = spark_defaults(
        folder, **{f"{binding}.address": "127.0.0.1", f"{binding}.port": port}
    )
    server = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command = [SPARK_BIN / "spark-submit", "--master", "local[2]", *server, "spark-internal"]
    with running(folder / "server.log", *command, **variables) as process:
        wait_for(lambda: is_listening(port), process)
        yield {"SPARK_REMOTE": f"sc://127.0.0.1:{port}", "PYTHONPATH": None}


@pytest.fixture(scope="module")
def results(remote, new_environment, wheel, run_workload):
    client = new_environment(wheel, *SERVERLESS, "pyarrow==18.0.0")
    return run_workload(client / "python", **remote)


@pytest.fixture(scope="module")
def command(new_environment, wheel):
    client = new_environment(wheel, f"pyspark-client=={pyspark.__version__}", "pandas<3")
    return client / "spec-metrics"


def test_the_session_was_a_remote_one(results):
    assert results["session"] == ["pyspark.sql.connect.session", pyspark.__version__]


@pytest.mark.parametrize("name", workload.RESULTS)
def test_results_equal_those_of_the_local_engine(results, local_mode, name):
    assert_same(results[name], local_mode[name])


def test_the_tables_hold_them_at_a_path_and_in_a_catalog(results, local_mode):
    assert_same(stored(results["output"]), local_mode["run"])
    assert_same(stored(results["output"], "alerts"), local_mode["gate"])
    assert_same(results["run_in_a_catalog"], local_mode["run"])


@pytest.mark.parametrize("mistake", workload.MISTAKES)
def test_errors_are_as_clear(results, mistake):
    assert_clear(results, mistake)


def test_the_command_line_honours_spark_remote(command, remote, results, local_mode, tmp_path):
    # Only the server's catalog has this schema.
    job = [workload.SETTINGS, f"--date={workload.DAY}", f"--output={workload.SCHEMA}"]
    done = execute(command, "gate", *job, "--format=json", **remote)
    assert_same(pd.DataFrame(json.loads(done.stdout)), local_mode["gate"])

    execute(command, "report", *job, f"--html={tmp_path}/page.html", **remote)
    assert "refusal" in (tmp_path / "page.html").read_text()

    done = execute(command, "run", *job, "--source=no_such.table", expect=2, **remote)
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot find `source`")
    assert "\tat " not in done.stderr


def test_a_client_without_a_server_is_told_to_name_one(command, tmp_path):
    arguments = ["run", workload.SETTINGS, f"--output={tmp_path}"]
    assert "set SPARK_REMOTE" in execute(command, *arguments, expect=2, PYTHONPATH=None).stderr
