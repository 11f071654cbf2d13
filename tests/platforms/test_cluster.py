"""spark-submit on a standalone master and two workers. Only the driver has the package."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import psutil
import pytest
import yaml

from tests.platforms import workload
from tests.platforms.scenario import assert_same
from tests.platforms.servers import SPARK_BIN, is_listening, running, spark_defaults, wait_for
from tests.support.processes import ROOT, execute, free_port, settings_file, stored

# True of every row, and slow enough that a scan is still going when its executor is killed.
SLOW_FILTER = "item_id % 1000 > 0 OR reflect('java.lang.Thread', 'sleep', 150L) IS NOT NULL"
LOG_FILES_READ = """\
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
logger.scan.name = org.apache.spark.sql.execution.datasources.FileScanRDD
logger.scan.level = info
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, new_environment, driver_python):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    url = f"spark://127.0.0.1:{port}"
    settings = {"spark.master": url, "spark.master.rest.enabled": "false"}
    # The scan begins only once both executors are there.
    settings["spark.scheduler.minRegisteredResourcesRatio"] = 1
    variables = spark_defaults(folder, **settings, **{"spark.cores.max": 2})
    (folder / "conf" / "log4j2.properties").write_text(LOG_FILES_READ)
    variables["PYSPARK_PYTHON"] = new_environment("packaging") / "python"
    execute(variables["PYSPARK_PYTHON"], "-I", "-c", "import spec_metrics", expect=1)

    def daemon(name, kind, *arguments):
        command = [SPARK_BIN / "spark-class", f"org.apache.spark.deploy.{kind}"]
        options = ["--host", "127.0.0.1", "--webui-port", free_port(), *arguments]
        return stack.enter_context(running(folder / f"{name}.log", *command, *options, **variables))

    with ExitStack() as stack:
        master = daemon("master", "master.Master", "--port", port)
        wait_for(lambda: is_listening(port), master)
        workers = {
            folder / name: daemon(name, "worker.Worker", "-c", 1, "-d", folder / name, url)
            for name in ("first", "second")
        }
        yield SimpleNamespace(variables=variables, workers=workers, driver_python=driver_python)


@contextmanager
def submitted(cluster, inputs, folder, **changes):
    """Waits for the job to succeed once the block ends."""
    settings = yaml.safe_load(workload.SETTINGS.read_text()) | changes
    settings |= {"source": inputs / "verdicts", "audit": inputs / "human_labels"}
    job = settings_file(folder, **settings | {"output": folder / "results"})
    command = [SPARK_BIN / "spark-submit", ROOT / "jobs" / "spark_submit.py", "run", job]
    variables = cluster.variables | {"PYSPARK_DRIVER_PYTHON": cluster.driver_python}
    with running(folder / "driver.log", *command, "--date", workload.DAY, **variables) as driver:
        yield driver
        assert driver.wait(timeout=900) == 0, driver.log.read_text()[-6000:]


def scanning_executor(cluster):
    for work_dir, worker in cluster.workers.items():
        for log in work_dir.glob("app-*/*/stderr"):
            if "/verdicts/product=" in log.read_text():
                # spark-class can leave an ended shell among the worker's children.
                children = psutil.Process(worker.pid).children()
                (executor,) = (child for child in children if child.name() == "java")
                return executor
    return None


def test_the_result_equals_local_modes_though_an_executor_is_killed(
    cluster, inputs, local_night, tmp_path
):
    with submitted(cluster, inputs, tmp_path, where=SLOW_FILTER) as driver:
        wait_for(lambda: scanning_executor(cluster), driver).kill()
    assert "ExecutorLostFailure" in driver.log.read_text()
    assert_same(stored(tmp_path / "results"), local_night["run"])
    assert stored(tmp_path / "results", "runs")["outcome"].tolist() == ["succeeded"]


def test_a_catalog_that_would_end_with_the_application_is_refused(inputs, driver_python, tmp_path):
    job = settings_file(tmp_path, design="random", source=inputs / "verdicts", output="results")
    command = [SPARK_BIN / "spark-submit", ROOT / "jobs" / "spark_submit.py", "run", job]
    variables = spark_defaults(tmp_path) | {"PYSPARK_PYTHON": driver_python}
    done = execute(*command, cwd=tmp_path, expect=2, **variables)
    assert "`spark.sql.catalogImplementation` to hive" in done.stdout + done.stderr
