"""Every benchmark runs from its command line at a toy size, so that none rots."""

import os
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage.__main__ import STUDIES
from benchmarks.speed.__main__ import PARTS
from tests.support.processes import ROOT, execute

# For the studies that are not judged by plain coverage: a figure, and where it must lie.
OTHER_FIGURES = {
    "ranks": ("all ranks hold", 0.8, 1),
    "planned_power": ("miss", -0.2, 0.2),
    "causes": ("none", 0, 1),
    "quiet_years": ("a cause is named", 0, 60),
    "quiet_strata": ("a cause is named", 0, 0.3),
    "told_changes": ("false event", 0, 0.3),
    "told_thresholds": ("wrongly", 0, 0.2),
    "first_labels": ("unless_marked", 0.85, 1),
    "steady_judges": ("dropped", 0, 3),
    "drifting_judges": ("dropped", 0, 1),
    "cluster_widths": ("ratio", 0.9, 5),
    "noisy_labels": ("missed under ok", 0, 0.3),
    "false_alarms": ("alarms", 0, 1),
    "power": ("caught", 0, 1),
}
N_SPEED_FIGURES = {
    **{"local": 5, "commands": 3, "scans": 4, "uneven": 1, "query": 1, "arms": 2, "changes": 1},
    **{"clusters": 2, "cluster_memory": 1, "peers": 4, "rows": 2, "groups": 3, "history": 1},
    **{"grades": 2, "labels": 3, "process": 2, "page": 2},
}


def run_toy(benchmark, folder, data, *arguments):
    """What it prints. Its peers are installed apart: ppi-python's `tests` would hide ours."""
    peers, pins = folder / "peers", ROOT / "conf" / "constraints.txt"
    install = (sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable)
    requirements = ROOT / "benchmarks" / benchmark / "requirements.txt"
    execute(*install, "--target", peers, "-c", pins, "-r", requirements, cwd=folder)
    return execute(
        *(sys.executable, "-m", f"benchmarks.{benchmark}", *arguments, "--toy"),
        cwd=folder,
        PYTHONPATH=f"{ROOT}{os.pathsep}{peers}",
        SPEC_METRICS_DATA=data,
        SPEC_METRICS_ENGINE=None,
    ).stdout


@pytest.fixture(scope="module")
def coverage(tmp_path_factory, public_data):
    """The folder of the results, and the printed tables. `roc_points` needs 200 draws."""
    folder = tmp_path_factory.mktemp("coverage")
    return folder, run_toy("coverage", folder, public_data, "--draws=200", "--output=.")


@pytest.mark.parametrize("study", [*STUDIES, "real", "real_arms", "peers"])
def test_coverage_study(coverage, study):
    folder, printed = coverage
    assert f"## {study}\n\n| " in printed
    results = pd.read_csv(folder / f"{study}.csv")
    assert len(results) > 1
    figure, lowest, highest = OTHER_FIGURES.get(study, ("coverage", 0, 1))
    assert results[figure].between(lowest, highest).all()
    if figure == "coverage":
        # Some rows are of methods that are shown to fail, so not every one is near 95%.
        assert results["coverage"].median() > 0.85


def test_the_peers_give_estimates_and_are_drawn(coverage):
    folder, _ = coverage
    no_estimate = pd.read_csv(folder / "peers.csv").groupby("tool")["no_estimate"].min()
    assert no_estimate.to_dict() == {"spec-metrics": 0, "judgy": 0, "ppi-python": 0}
    assert (folder / "coverage.png").read_bytes().startswith(b"\x89PNG")


def test_every_speed_part(tmp_path, public_data):
    """`local` and `peers` also stop if our counts differ from DuckDB's."""
    assert set(N_SPEED_FIGURES) == set(PARTS)
    _header, _rule, *lines = run_toy("speed", tmp_path, public_data, "tables").splitlines()
    assert len(lines) == sum(N_SPEED_FIGURES.values())
    for line in lines:
        _measure, value, _against, base, ratio, _target = line.split("|")[1:-1]
        assert np.isfinite([float(cell.split()[0]) for cell in (value, base, ratio)]).all(), line
