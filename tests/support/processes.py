"""The command line as a process of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import yaml
from deltalake import DeltaTable

ROOT = Path(__file__).parents[2]
COMMAND = (sys.executable, "-m", "spec_metrics")


def environment(**changes):
    """This process's, with this checkout importable. None removes a variable."""
    merged = os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": None} | changes
    return {name: str(value) for name, value in merged.items() if value is not None}


def execute(*command, cwd=None, expect=0, timeout=900, **variables):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == expect, f"{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
    return done


def settings_file(folder, **settings):
    path = folder / "job.yaml"
    plain = {k: str(value) if isinstance(value, Path) else value for k, value in settings.items()}
    path.write_text(yaml.safe_dump(plain))
    return path


def stored(output, table="metrics"):
    """A table as delta-rs reads it."""
    return DeltaTable(str(Path(output, table))).to_pandas(engine="datafusion")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
