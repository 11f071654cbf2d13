"""Synthetic traffic whose labels arrive late, and readers of a job's output that need no Spark."""

import datetime as dt
import json
import logging
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from tests.support.cells import CELL_COUNTS
from tests.support.processes import ROOT, environment

METRIC_KEYS = ["period", "period_start", "period_end", "model", "failure_type", "stratum_by"]


def day(number):
    """Day 1 is Thursday, 15 January 2026, and day 18 is the first of February."""
    return dt.date(2026, 1, 14) + dt.timedelta(days=number)


def traffic(numbers, rows_a_day=400, seed=0):
    """Each label arrives on the day `arrives`. A tenth are wrong until the day `corrected`."""
    rng = np.random.default_rng(seed)
    number = np.repeat(list(numbers), rows_a_day)
    size = len(number)
    truth = rng.random(size) < 0.2
    arrives = number + rng.integers(1, 3, size)
    return pd.DataFrame(
        {
            "item": np.arange(size),
            "number": number,
            "judged_on": [day(int(n)) for n in number],
            "model": rng.choice(["old", "new"], size),
            "language": rng.choice(["en", "de", None], size),
            "product": rng.choice(["chat", "mail"], size),
            "prediction": rng.random(size) < np.where(truth, 0.8, 0.1),
            "truth": truth,
            "arrives": np.where(rng.random(size) < 0.5, arrives, 10**6),
            "corrected": np.where(rng.random(size) < 0.1, number + 3, -(10**6)),
        }
    )


def as_of(rows, night):
    """The table as it stands at the end of the day `night`."""
    rows = rows[rows["number"] <= night]
    label = (rows["truth"] ^ (rows["corrected"] > night)).astype("boolean")
    rows = rows.assign(label=label.where(rows["arrives"] <= night))
    return rows.drop(columns=["truth", "arrives", "corrected"]).reset_index(drop=True)


def weighted_labels(rows):
    """The labelled rows, each weighing the inverse of its model's labelling rate on its day."""
    rate = rows["label"].notna().groupby([rows["model"], rows["number"]]).transform("mean")
    return rows.assign(weight=1 / rate).dropna(subset="label")


def save(rows, path, **options):
    write_deltalake(path, rows.reset_index(drop=True), mode="overwrite", **options)
    return str(path)


def job(folder, **more):
    return {
        "source": str(folder / "source"),
        "output": str(folder / "out"),
        "design": "random",
        "date": "judged_on",
        "strata": ["language"],
        "late_label_days": 3,
    } | more


def stored(settings, table, version=None):
    delta = DeltaTable(f"{settings['output']}/{table}", version=version)
    return pa.table(
        QueryBuilder().register("t", delta).execute("SELECT * FROM t").read_all()
    ).to_pandas()


def assert_same_metrics(found, expected, strata=("language",), but=("run_id", "is_final")):
    keys = [*METRIC_KEYS, *strata]
    assert not found.duplicated(keys).any()
    found, expected = (
        frame.sort_values(keys, ignore_index=True).drop(columns=list(but))
        for frame in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_dtype=False, rtol=1e-10)


def cell(number, model="judge", failure_type="wrong", **counts):
    """A daily cell of 10,000 rows, unless told otherwise."""
    values = dict.fromkeys(CELL_COUNTS, 0) | {"n_rows": 10_000, "n_flagged": 970} | counts
    values["n_passed"] = values["n_rows"] - values["n_flagged"] - values["n_no_verdict"]
    values["n_labelled"] = sum(values[name] for name in ("tp", "fn", "fp", "tn"))
    on = None if number is None else day(number)
    return {"day": on, "model": model, "failure_type": failure_type} | values


@contextmanager
def at_step(step, action):
    """Calls `action` once, when the job announces `step`."""
    pending = [action]

    class Trigger(logging.Handler):
        def handle(self, record):
            if record.getMessage().startswith(step) and pending:
                pending.pop()()

    logger, handler = logging.getLogger("spec_metrics"), Trigger()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    assert not pending, f"the job never came to {step!r}"


# At the given step it kills itself and its JVM, or says so and waits for a line.
DRIVER = """
import json, os, signal, sys
import spec_metrics as sm
from tests.support.nightly_cases import at_step

settings, window, step, is_fatal = json.loads(sys.argv[1])

def interrupt():
    if is_fatal:
        os.killpg(os.getpid(), signal.SIGKILL)
    print("waiting", flush=True)
    sys.stdin.readline()

with at_step(step, interrupt):
    sm.run(settings, **window)
"""


@contextmanager
def driver(engine, settings, window, step, is_fatal=False):
    arguments = json.dumps([settings, window, step, is_fatal], default=str)
    with subprocess.Popen(
        [sys.executable, "-c", DRIVER, arguments],
        cwd=ROOT,
        env=environment(SPEC_METRICS_ENGINE=engine),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
