"""The MLflow recipe, on what MLflow itself writes in an environment of its own."""

import json
from pathlib import Path

from tests.support.processes import execute


def test_the_recipe_gives_the_counts_of_a_frame_and_of_a_file(new_environment, wheel, tmp_path):
    python = new_environment("mlflow==3.19.0", f"{wheel}[local]") / "python"
    script = Path(__file__).with_name("mlflow_traces.py")
    # tests/spark/exports takes MLflow's frames and files through Spark.
    variables = {"SPEC_METRICS_ENGINE": "local", "MLFLOW_DISABLE_TELEMETRY": "true"}
    execute(python, script, cwd=tmp_path, PYTHONPATH=None, **variables)
    found = json.loads((tmp_path / "counts.json").read_text())
    assert found == [[["mock-judge", 2, 1, 1, 1, 8, 1]]] * 2
