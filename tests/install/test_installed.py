"""The package as users get it: by plain pip, with no constraints, outside the checkout."""

import sys

import pytest

from tests.conftest import QUICK_JVM
from tests.support import realmistake
from tests.support.processes import ROOT, execute, settings_file, stored


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """One for both ways to install, since pyspark is slow to unpack."""
    folder = tmp_path_factory.mktemp("venv")
    execute(sys.executable, "-m", "venv", folder)
    return folder


@pytest.fixture(scope="module")
def command(request, venv, wheel):
    # Before version 24, pip takes no URL without a host.
    repository = ROOT.as_uri().replace("file://", "git+file://localhost")
    origin = {"wheel": wheel.as_uri(), "git": repository}[request.param]
    pip = venv / "bin" / "pip"
    execute(pip, "install", "--no-compile", f"spec-metrics[spark] @ {origin}", PYTHONPATH=None)

    def installed(*arguments, cwd):
        return execute(
            venv / "bin" / "spec-metrics",
            *arguments,
            cwd=cwd,
            PYTHONPATH=None,
            SPARK_SUBMIT_OPTS=QUICK_JVM,
        )

    yield installed
    execute(pip, "uninstall", "--yes", "spec-metrics", PYTHONPATH=None)


def run_realmistake(command, folder, public_data, **settings):
    source = public_data / "realmistake" / "realmistake.csv"
    settings |= realmistake.SETTINGS | {"interval": "wilson"}
    job = settings_file(folder, source=source, output="./out", **settings)
    command("run", job, cwd=folder)
    return stored(folder / "out")


@pytest.mark.parametrize("command", ["wheel"], indirect=True)
def test_realmistake_gives_its_expected_rows(command, tmp_path, public_data):
    realmistake.assert_expected_rows(run_realmistake(command, tmp_path, public_data), public_data)


@pytest.mark.parametrize("command", ["git"], indirect=True)
def test_realmistake_gives_its_authors_published_cells(command, tmp_path, public_data):
    metrics = run_realmistake(command, tmp_path, public_data, no_verdict="negative")
    realmistake.assert_published_cells(metrics, public_data)


def test_with_the_local_extra_and_no_java_realmistake_does_too(wheel, tmp_path, public_data):
    bin_ = tmp_path / "venv" / "bin"
    execute(sys.executable, "-m", "venv", bin_.parent)
    execute(bin_ / "pip", "install", "--no-compile", f"{wheel}[local]", PYTHONPATH=None)

    def command(*arguments, cwd):
        execute(
            bin_ / "spec-metrics", *arguments, cwd=cwd, PYTHONPATH=None, PATH=bin_, JAVA_HOME=None
        )

    realmistake.assert_expected_rows(run_realmistake(command, tmp_path, public_data), public_data)
