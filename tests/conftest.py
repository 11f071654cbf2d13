import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

IS_LOCAL = os.environ.get("SPEC_METRICS_ENGINE") == "local"

# Containers often set this, and then every process compiles anew all that uv installed.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Whatever this machine's settings are, no test reaches a real store or asks it for credentials.
os.environ |= dict.fromkeys(("AWS_ENDPOINT", "AWS_ENDPOINT_URL"), "http://127.0.0.1:1")
os.environ |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
os.environ |= {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Test runs are short, so the optimising compiler, and verifying each class, cost too much.
QUICK_JVM = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m "
    "-XX:-PrintWarnings -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
# On so few rows, generating code, and adapting and describing plans, take longer than the queries.
# Tests with `generated_code`, of the installed package, and on Spark 3.5 run as users' jobs do.
FEW_ROWS = (
    "-Dspark.sql.codegen.factoryMode=NO_CODEGEN -Dspark.sql.adaptive.enabled=false "
    "-Dspark.sql.artifact.isolation.enabled=false -Dspark.sql.ui.explainMode=simple"
)
os.environ.setdefault("SPARK_SUBMIT_OPTS", f"{QUICK_JVM} {FEW_ROWS}")

# Files that share costly fixtures go to one worker. Any other file is a group of its own.
SHARING = {
    "nightly": ("tests/spark/workflows/nightly",),
    "workloads": ("tests/platforms/test_connect.py", "tests/platforms/test_oldest_versions.py"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for_the_other = "jvm_only" if IS_LOCAL else "local_only"
    config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(for_the_other)])
    items[:] = [item for item in items if not item.get_closest_marker(for_the_other)]
    for item in items:
        file = item.nodeid.partition("::")[0]
        group = next((name for name, paths in SHARING.items() if file.startswith(paths)), file)
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = (
            "failed",
            f"Nothing may be skipped in CI: {report.longrepr}",
        )
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The product's own engine, shared by all tests of a process."""
    from spec_metrics.engine.jvm import start_jvm
    from spec_metrics.engine.sail.server import start_sail

    if IS_LOCAL:
        session = start_sail()
    else:
        session = start_jvm({"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))})
    yield session
    session.stop()


@pytest.fixture
def generated_code(spark):
    """Spark compiles and adapts its queries, and fails where it would quietly interpret them."""
    modes = {"spark.sql.codegen.factoryMode": "CODEGEN_ONLY", "spark.sql.codegen.fallback": "false"}
    modes["spark.sql.adaptive.enabled"] = "true"
    before = {key: spark.conf.get(key) for key in modes}
    for key, mode in modes.items():
        spark.conf.set(key, mode)
    yield
    for key, mode in before.items():
        spark.conf.set(key, mode)


@pytest.fixture(scope="session")
def is_local():
    return IS_LOCAL


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("SPEC_METRICS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SPEC_METRICS_DATA does not name the folder of the public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", folder]
    subprocess.run([*build, Path(__file__).parents[1]], check=True)
    (built,) = folder.glob("*.whl")
    return built
