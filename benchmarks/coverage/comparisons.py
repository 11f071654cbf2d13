"""The intervals and verdicts of `compare`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.cells import judges_pairs
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import Result, score, scored
from spec_metrics.analysis.paired.differences import build_differences, mean_gap
from spec_metrics.settings.loading import load_settings
from spec_metrics.stats.interval import Floats
from spec_metrics.tables.metrics import METRICS

N_ITEMS = 1_000_000
# The chances that both models flag an item, the first alone, the second alone, and neither:
# for failures, and for the others.
PAIRS = {
    "alike": [[0.72, 0.08, 0.08, 0.12], [0.03, 0.03, 0.03, 0.91]],
    "second catches more": [[0.68, 0.04, 0.19, 0.09], [0.03, 0.03, 0.04, 0.90]],
    "first catches more": [[0.60, 0.25, 0.03, 0.12], [0.01, 0.07, 0.01, 0.91]],
}
FIRST, SECOND = np.array([1, 1, 0, 0] * 3), np.array([1, 0, 1, 0] * 3)
LABEL = np.repeat([1, 0, -1], 4)
NO_METRICS = pd.DataFrame(columns=[column.name for column in METRICS.columns()])


def audits_of(rng: Generator, joint: Floats, n: int, design: str, audits: int) -> pd.DataFrame:
    """Each audit is a failure type. But for `random`, a third of the labels go to flags."""
    flagged = FIRST[:8] == 1
    parts = [(np.ones(8), n)] if design == "random" else [(flagged, n // 3), (~flagged, n - n // 3)]
    counts = sum(rng.multinomial(m, joint * of / (joint @ of), audits) for of, m in parts)
    weight = sum(of * (joint @ of) * N_ITEMS / m for of, m in parts)
    unlabelled = np.rint(N_ITEMS * (joint[:4] + joint[4:])) - counts[:, :4] - counts[:, 4:]
    columns = {"first": FIRST, "second": SECOND, "drawn_flagged": FIRST, "is_failure": LABEL}
    pairs = pd.DataFrame({name: np.tile(values, audits) for name, values in columns.items()})
    pairs["failure_type"] = np.repeat(np.arange(audits).astype(str), len(LABEL))
    pairs = pairs.assign(day=None, pair=0)
    pairs["n_items"] = np.hstack([counts, unlabelled]).ravel()
    if design == "weighted":
        each = np.tile([*weight, 0, 0, 0, 0], audits)
        pairs = pairs.assign(weight=each * pairs["n_items"], squares=each**2 * pairs["n_items"])
    return pairs[pairs["n_items"] > 0]


def comparisons(draws: int, rng: Generator) -> Iterator[Result]:
    """For equal models, a `verdict` holds when it is `cannot_tell`."""
    grid = crossed(("random", "by_flag", "weighted"), PAIRS, (0.01, 0.05, 0.2), (200, 600, 2000))
    for design, pair, prevalence, labels in grid:
        chances = np.array(PAIRS[pair])
        joint = (chances * [[prevalence], [1 - prevalence]]).ravel()
        pairs = audits_of(rng, joint, labels, design, draws // 2)
        settings = load_settings(
            {"design": design, "flagged_by": "a" if design == "by_flag" else None}
        )
        frame = build_differences(judges_pairs(pairs), NO_METRICS, ["a", "b"], settings.method)
        more_flags = chances[:, 1] - chances[:, 2]
        truth = {"sensitivity_difference": more_flags[0], "specificity_difference": -more_flags[1]}
        results = scored(frame, truth, (*truth,))
        mean = mean_gap(frame, settings.method)
        in_j = score(2 * mean.value, 2 * mean.low, 2 * mean.high, sum(truth.values()))
        results.append({"rate": "youden_j_difference", **in_j})
        if pair == "alike":
            holds = frame["verdict"] == "cannot_tell"
            results.append({"rate": "verdict", "draws": len(holds), "coverage": holds.mean()})
        about = {"design": design, "strata": 1, "prevalence": prevalence, "labels": labels}
        yield from (about | {"pair": pair} | result for result in results)
