"""How often the intervals of `compare` hold the true differences, on synthetic audits.

Run as `python benchmarks/paired_coverage.py`.
"""

import argparse
import itertools
from collections import defaultdict

import numpy as np
import pandas as pd

from spec_metrics.analysis.comparison import build_differences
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


def audits_of(
    rng: np.random.Generator, joint: Floats, n: int, design: str, audits: int
) -> pd.DataFrame:
    """Each audit is a failure type. But for `random`, a third of the labels go to flags."""
    flagged = FIRST[:8] == 1
    parts = [(np.ones(8), n)] if design == "random" else [(flagged, n // 3), (~flagged, n - n // 3)]
    counts = sum(rng.multinomial(m, joint * of / (joint @ of), audits) for of, m in parts)
    weight = sum(of * (joint @ of) * N_ITEMS / m for of, m in parts)
    unlabelled = np.rint(N_ITEMS * (joint[:4] + joint[4:])) - counts[:, :4] - counts[:, 4:]
    columns = {"first": FIRST, "second": SECOND, "drawn_flagged": FIRST, "is_failure": LABEL}
    pairs = pd.DataFrame({name: np.tile(values, audits) for name, values in columns.items()})
    pairs["failure_type"] = np.repeat(np.arange(audits).astype(str), len(LABEL))
    pairs["n_items"] = np.hstack([counts, unlabelled]).ravel()
    if design == "weighted":
        each = np.tile([*weight, 0, 0, 0, 0], audits)
        pairs = pairs.assign(weight=each * pairs["n_items"], squares=each**2 * pairs["n_items"])
    return pairs[pairs["n_items"] > 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000, help="audits for each scenario")
    audits = parser.parse_args().audits
    rng = np.random.default_rng(1)
    results = defaultdict(list)
    designs, sizes = ("random", "by_flag", "weighted"), (200, 600, 2000)
    for design, pair, prevalence, n in itertools.product(designs, PAIRS, (0.01, 0.05, 0.2), sizes):
        chances = np.array(PAIRS[pair])
        joint = (chances * [[prevalence], [1 - prevalence]]).ravel()
        pairs = audits_of(rng, joint, n, design, audits)
        frame = build_differences(pairs, NO_METRICS, "a", "b", load_settings({"design": design}))
        more_flags = chances[:, 1] - chances[:, 2]
        for rate, truth in (("sensitivity", more_flags[0]), ("specificity", -more_flags[1])):
            known = frame.dropna(subset=f"{rate}_difference")
            low, high = known[f"{rate}_difference_low"], known[f"{rate}_difference_high"]
            results[f"{design}: {rate} covered"].append(((low <= truth) & (truth <= high)).mean())
        if pair == "alike":
            results[f"{design}: `cannot_tell` for equals"].append(
                (frame["verdict"] == "cannot_tell").mean()
            )
    print("| Design and measure | Mean | Least |\n|---|--:|--:|")
    for name, shares in results.items():
        print(f"| {name} | {np.mean(shares):.1%} | {np.min(shares):.1%} |")


if __name__ == "__main__":
    main()
