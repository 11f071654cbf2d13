"""How often the 95% intervals hold the truth. Prints tables, and saves each setting's result."""

import argparse
import os
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage import (
    alarms,
    arms,
    changes,
    clusters,
    drift,
    experts,
    grades,
    labels,
    paired_arms,
    studies,
)
from benchmarks.coverage.chart import draw_chart
from benchmarks.coverage.clustered_scores import clustered_scores
from benchmarks.coverage.comparisons import comparisons
from benchmarks.coverage.draws import moving_audits
from benchmarks.coverage.grids import is_toy
from benchmarks.coverage.months import leads, told_changes
from benchmarks.coverage.real import real_audits
from benchmarks.coverage.report import told_thresholds
from benchmarks.coverage.roc_points import roc_points
from benchmarks.coverage.summary import summarised
from benchmarks.coverage.trials import Result
from benchmarks.coverage.weeks import weeks

STUDIES = {
    "single_groups": studies.single_groups,
    "direct_intervals": studies.direct_intervals,
    "roll_ups": studies.roll_ups,
    "auc": studies.areas,
    "roc_points": roc_points,
    "comparisons": comparisons,
    "arms": arms.independent_arms,
    "paired_arms": paired_arms.synthetic_pairs,
    "paired_jobs": paired_arms.paired_jobs,
    "ranks": arms.ranks,
    "planned_power": arms.planned_power,
    "causes": changes.causes,
    "quiet_years": changes.quiet_years,
    "quiet_strata": changes.quiet_strata,
    "told_changes": told_changes,
    "leads": leads,
    "told_thresholds": told_thresholds,
    "followers": studies.followers,
    "absent_leaders": partial(studies.followers, sees_leader=False),
    "moving_audits": moving_audits,
    "failure_tags": studies.tagged,
    "provisional": studies.provisional,
    "first_labels": labels.first_labels,
    "steady_judges": drift.steady_judges,
    "drifting_judges": drift.drifting_judges,
    "agreement": labels.agreement,
    "unlabelled_days": studies.unlabelled_days,
    "weeks": weeks,
    "clusters": clusters.clusters,
    "clustered_scores": clustered_scores,
    "cluster_widths": clusters.cluster_widths,
    "grades": grades.grades,
    "graded_arms": grades.graded_arms,
    "graded_judges": grades.graded_judges,
    "graded_agreement": grades.graded_agreement,
    "graded_peers": grades.beside_ppi,
    "experts": experts.experts,
    "noisy_labels": experts.noisy_labels,
    "false_alarms": alarms.false_alarms,
    "power": alarms.power,
}


def _peers(folder: Path | None, draws: int, rng: Generator) -> Iterator[Result]:
    from benchmarks.coverage.peers import beside_peers

    return beside_peers(folder, draws, rng)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*STUDIES, "real", "real_arms", "peers"])
    parser.add_argument("--draws", type=int, default=2000, help="audits for a single group")
    parser.add_argument("--toy", action="store_true", help="only a few settings of each study")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, default=os.environ.get("SPEC_METRICS_DATA"))
    parser.add_argument("--output", type=Path, default=Path("build/coverage"))
    options = parser.parse_args()
    if options.draws < 20 or options.seed < 0:
        parser.error("give at least 20 draws, and a seed of 0 or more")

    is_toy.set(options.toy)
    known = STUDIES | {
        "real": partial(real_audits, options.data),
        "real_arms": partial(paired_arms.xstest_pairs, options.data),
        "peers": partial(_peers, options.data),
    }
    lacking = {}
    if not options.data:
        lacking["real"] = lacking["real_arms"] = (
            "name the folder of the public data sets with --data"
        )
    if not (find_spec("judgy") and find_spec("ppi_py")):
        lacking["peers"] = lacking["graded_peers"] = "install benchmarks/coverage/requirements.txt"
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.only or known:
        if name in lacking:
            print(f"Left out {name}: {lacking[name]}.", file=sys.stderr)
            continue
        # Each study has its own stream, so it gives the same figures when it is run alone.
        rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
        results = pd.DataFrame(known[name](options.draws, rng))
        results.to_csv(options.output / f"{name}.csv", index=False)
        print(f"## {name}\n\n{summarised(name, results)}\n", flush=True)
        if name == "peers":
            draw_chart(results, options.output / "coverage.png")


if __name__ == "__main__":
    main()
