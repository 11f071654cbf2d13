import json
import sys

import pytest

from tests.platforms import scenario, workload
from tests.support.processes import execute


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    scenario.write_inputs(folder)
    return folder


def on_the_local_engine(inputs, work, *parts):
    """tests/spark holds it to the truth as it does Spark, which takes several times as long."""
    command = (sys.executable, workload.__file__, inputs, work, *parts)
    execute(*command, cwd=work, SPEC_METRICS_ENGINE="local")
    return json.loads((work / "results.json").read_text())


@pytest.fixture(scope="session")
def local_night(inputs, tmp_path_factory):
    return on_the_local_engine(inputs, tmp_path_factory.mktemp("local"), "night")


@pytest.fixture(scope="session")
def local_mode(inputs, local_night, tmp_path_factory):
    work = tmp_path_factory.mktemp("local")
    return local_night | on_the_local_engine(inputs, work, "evaluations", "decisions")


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    """Makes a virtual environment with just these requirements, and returns its bin folder."""

    def create(*requirements, python=sys.executable):
        folder, uv = tmp_path_factory.mktemp("venv"), (sys.executable, "-m", "uv")
        execute(*uv, "venv", "--python", python, folder, cwd=folder.parent)
        execute(*uv, "pip", "install", "--python", folder, *requirements, cwd=folder.parent)
        return folder / "bin"

    return create


@pytest.fixture(scope="session")
def run_workload(inputs, tmp_path_factory):
    def run(python, **variables):
        work = tmp_path_factory.mktemp("work")
        variables = {"PYTHONPATH": None} | variables
        done = execute(python, workload.__file__, inputs, work, cwd=work, **variables)
        assert "\tat " not in done.stdout + done.stderr
        return json.loads((work / "results.json").read_text())

    return run


@pytest.fixture(scope="session")
def driver_python(new_environment, wheel):
    """The wheel without its extra. spark-submit brings pyspark itself."""
    return new_environment(wheel, "pandas<3") / "python"
