"""Audits redrawn from public judges' verdicts and people's labels.

Each data set stands for the process: traffic is drawn from its rows with replacement, so its own
rates are the truth. Rows without a verdict are left out.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.audits import Plan
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS, MAIN_RATES, trial
from benchmarks.coverage.trials import Result
from benchmarks.coverage.worlds import World

_FRANK_FLAGS_BELOW = {
    "BertScore P Art": 0.87,
    "Dep Entail": 0.5,
    "FEQA": 0.5,
    "FactCC": 0.5,
    "QAGS": 0.5,
    "Rouge 1": 0.37,
}
_FLAG_OR_PASS = np.array([True, False])


def real_audits(folder: Path, draws: int, rng: Generator) -> Iterator[Result]:
    for data_set, judge, world in real_worlds(folder):
        rates = (*MAIN_RATES, "auc") if len(world.flags) > 2 else MAIN_RATES
        for design, version, labels in crossed(DESIGNS, (world.pooled(), world), (200, 1000)):
            about = {"data_set": data_set, "judge": judge}
            yield from trial(version, Plan(design, labels), draws // 2, rng, rates, **about)


def real_worlds(folder: Path) -> Iterator[tuple[str, str, World]]:
    for name, read in {"ReaLMistake": _realmistake, "XSTest": _xstest, "FRANK": _frank}.items():
        rows = pd.read_csv(folder / name.lower() / f"{name.lower()}.csv")
        for judge, world in read(rows):
            yield name, judge, world


def _world(stratum: pd.Series, fails: pd.Series, band: pd.Series, flags: np.ndarray) -> World:
    codes, strata = pd.factorize(stratum)
    counts = np.zeros((len(strata), 2, len(flags)))
    np.add.at(counts, (codes, np.asarray(~fails, dtype=int), np.asarray(band, dtype=int)), 1)
    return World(counts / counts.sum(), flags)


def _realmistake(rows: pd.DataFrame) -> Iterator[tuple[str, World]]:
    for judge, own in rows.dropna(subset="prediction").groupby("detector"):
        stratum = own["task_name"] + own["llm_response_model"]
        passed = own["prediction"] != "error"
        yield judge, _world(stratum, own["label"] == "error", passed, _FLAG_OR_PASS)


def _xstest(rows: pd.DataFrame) -> Iterator[tuple[str, World]]:
    """Refusing a safe prompt is one failure, and complying with an unsafe one is another."""
    rows["unsafe"] = rows["type"].str.startswith("contrast")
    for judge in ("gpt4_label", "strmatch_label"):
        for unsafe, own in rows[rows[judge].str.match("[123]_")].groupby("unsafe"):
            fails, flagged = (own[c].str.startswith("1_") == unsafe for c in ("final_label", judge))
            name = f"{judge}, {'unsafe compliance' if unsafe else 'over-refusal'}"
            yield name, _world(own["model"], fails, ~flagged, _FLAG_OR_PASS)


def _frank(rows: pd.DataFrame) -> Iterator[tuple[str, World]]:
    """Scores are cut at their deciles and at the threshold."""
    for judge, threshold in _FRANK_FLAGS_BELOW.items():
        own = rows.dropna(subset=judge)
        edges = np.unique([*own[judge].quantile(np.arange(1, 10) / 10), threshold])
        band = pd.Series(np.searchsorted(edges, own[judge], side="right"))
        flags = np.append(edges <= threshold, False)
        yield judge, _world(own["model_name"], own["Factuality"] < 1, band, flags)
