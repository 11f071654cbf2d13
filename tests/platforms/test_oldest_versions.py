"""Spark 3.5 with Delta 3.3, beside the lowest version of every library that the package allows."""

import json
import tomllib

import pytest

from tests.conftest import QUICK_JVM
from tests.platforms import workload
from tests.platforms.scenario import assert_clear, assert_same
from tests.support.processes import ROOT, execute, stored

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FLOORS = [requirement.split(",")[0].replace(">=", "==") for requirement in PROJECT["dependencies"]]
DATABRICKS_15_4 = {"pandas==1.5.3", "numpy==1.23.5", "scipy==1.11.1"}
TEXTBOOK = ["--tp=40", "--fn=10", "--fp=57", "--tn=893"]


@pytest.fixture(scope="module")
def oldest(new_environment, wheel):
    return new_environment(wheel, *FLOORS, "pyspark==3.5.10", "delta-spark==3.3.3", python="3.11")


@pytest.fixture(scope="module")
def results(oldest, run_workload):
    return run_workload(oldest / "python", SPARK_SUBMIT_OPTS=QUICK_JVM)


def test_the_versions_were_the_oldest(results):
    assert results["session"] == ["pyspark.sql.session", "3.5.10"]
    assert set(FLOORS) >= DATABRICKS_15_4


@pytest.mark.parametrize("name", workload.RESULTS)
def test_results_equal_those_of_the_newest(results, local_mode, name):
    assert_same(results[name], local_mode[name])


def test_the_tables_hold_them_at_a_path_and_in_a_catalog(results, local_mode):
    assert_same(stored(results["output"]), local_mode["run"])
    assert_same(stored(results["output"], "alerts"), local_mode["gate"])
    assert_same(results["run_in_a_catalog"], local_mode["run"])


@pytest.mark.parametrize("mistake", workload.MISTAKES)
def test_errors_are_as_clear(results, mistake):
    assert_clear(results, mistake)


def test_the_command_line_works(oldest):
    command = oldest / "spec-metrics"
    assert "80.0% [67.0, 88.8]" in execute(command, "rates", *TEXTBOOK, PYTHONPATH=None).stdout
    assert "--date" in execute(command, "run", "--help", PYTHONPATH=None).stdout


def test_without_the_extra_there_is_no_spark_and_rates_work(new_environment, wheel, tmp_path):
    plain = new_environment(wheel)
    no_java = {"PATH": plain, "JAVA_HOME": None, "PYTHONPATH": None, "cwd": tmp_path}
    script = (
        "import importlib.util, spec_metrics as sm\n"
        "rates = sm.from_counts(tp=40, fn=10, fp=57, tn=893)\n"
        "print(importlib.util.find_spec('pyspark'), rates.specificity)"
    )
    assert (
        execute(plain / "python", "-c", script, **no_java).stdout == "None 0.940 [0.923, 0.953]\n"
    )

    done = execute(plain / "spec-metrics", "rates", *TEXTBOOK, "--format=json", **no_java)
    assert json.loads(done.stdout)[0]["youden_j"] == pytest.approx(0.74)
    done = execute(plain / "spec-metrics", "demo", expect=2, **no_java)
    assert done.stderr.startswith("Error: This needs an engine, and pyspark is not installed")
