"""judgy and ppi-python beside spec-metrics, on the very same audits."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from judgy import estimate_success_rate
from numpy.random import Generator
from ppi_py import ppi_mean_ci

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.real import real_worlds
from benchmarks.coverage.studies import PREVALENCES
from benchmarks.coverage.trials import Result, estimated, score
from benchmarks.coverage.worlds import World, synthetic
from spec_metrics.tables.daily import CONFUSION

# The peers take one call and one array of rows for each audit, which limits all three of these.
_ROWS = 30_000
_FEWER_DRAWS = 20
_BOOTSTRAPS = 400  # judgy's default is 20,000.


def beside_peers(folder: Path | None, draws: int, rng: Generator) -> Iterator[Result]:
    np.random.seed(rng.integers(2**32))  # judgy draws from NumPy's global generator.
    settings = [
        (synthetic(prevalence, judge), labels, {"prevalence": prevalence, "judge": judge})
        for prevalence, judge, labels in crossed(PREVALENCES, ("fair", "strong"), (200, 1000))
    ]
    for data_set, judge, world in real_worlds(folder) if folder else ():
        if judge.startswith(("gpt-4", "gpt4", "FactCC")):
            settings.append((world.pooled(), 200, {"data_set": data_set, "judge": judge}))
    for (world, labels, about), design in crossed(settings, ("random", "by_flag", "by_class")):
        plan = Plan(design, labels, _ROWS)
        for tool, result in _each_tool(world, plan, draws // _FEWER_DRAWS, rng):
            yield {"tool": tool, "design": design, "labels": labels, **about, **result}


def _each_tool(
    world: World, plan: Plan, draws: int, rng: Generator
) -> Iterator[tuple[str, Result]]:
    truth = world.truth()["corrected_prevalence"]
    rows = estimated(draw_audits(world, plan, draws, rng), plan)
    ours = rows[[f"corrected_prevalence{end}" for end in ("", "_low", "_high")]]
    yield "spec-metrics", score(*ours.to_numpy().T, truth)
    tools = {"judgy": _judgy}
    if plan.design != "by_class":  # PPI needs labelled rows that stand for the traffic.
        tools["ppi-python"] = _ppi
    for name, tool in tools.items():
        found = [tool(c[:4], c[4], plan) for c in rows[[*CONFUSION, "n_flagged"]].to_numpy()]
        yield name, score(*np.transpose(found), truth)


def _as_rows(audit: np.ndarray, flagged: int, rows: int) -> tuple[np.ndarray, ...]:
    """The audit's labels and verdicts, and the traffic's verdicts, with 1 for a failure."""
    labels, verdicts = np.repeat([1, 1, 0, 0], audit), np.repeat([1, 0, 1, 0], audit)
    return labels, verdicts, np.repeat([1, 0], [flagged, rows - flagged])


def _judgy(audit: np.ndarray, flagged: int, plan: Plan) -> tuple[float, float, float]:
    """Its formula is the same whichever class is 1. It takes no weights."""
    try:
        return estimate_success_rate(*_as_rows(audit, flagged, plan.rows), _BOOTSTRAPS)
    except (ValueError, RuntimeError):
        return np.nan, np.nan, np.nan


def _ppi(audit: np.ndarray, flagged: int, plan: Plan) -> tuple[float, float, float]:
    """PPI++, given the sampling weights where flags were oversampled."""
    labels, verdicts, traffic = (x.astype(float) for x in _as_rows(audit, flagged, plan.rows))
    weights = None
    if plan.design == "by_flag":
        per_label = [(plan.rows - flagged) / (1 - verdicts).sum(), flagged / verdicts.sum()]
        weights = np.take(per_label, verdicts.astype(int))
    low, high = (x.item() for x in ppi_mean_ci(labels, verdicts, traffic, alpha=0.05, w=weights))
    return (low + high) / 2, max(low, 0), min(high, 1)
