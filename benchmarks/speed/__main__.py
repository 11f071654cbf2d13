"""python -m benchmarks.speed FOLDER [PART ...]"""

import argparse
import logging
import warnings
from pathlib import Path

from benchmarks.speed.clusters import cluster_memory, clusters
from benchmarks.speed.decisions import arms, changes
from benchmarks.speed.grades import grades
from benchmarks.speed.growth import groups, history, rows
from benchmarks.speed.labels import labels
from benchmarks.speed.local_engine import local
from benchmarks.speed.page import page
from benchmarks.speed.process import commands, process
from benchmarks.speed.scans import peers, query, scans, uneven
from benchmarks.speed.traffic import TOY_ROWS, Bench
from spec_metrics.engine.jvm import start_jvm

PARTS = {
    part.__name__: part
    for part in (
        *(local, commands, scans, uneven, query, arms, changes, clusters, cluster_memory),
        *(grades, labels, peers, rows, groups, history, process, page),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the speed figures as a Markdown table.")
    parser.add_argument("folder", type=Path, help="where the synthetic tables are kept (1 GB)")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--toy", action="store_true", help="tiny sizes, once: only to see it run")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")

    logger = logging.getLogger("benchmarks")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    warnings.simplefilter("ignore")
    folder, size, repeats = arguments.folder.resolve(), arguments.rows, arguments.repeats
    if arguments.toy:
        # Tables are used again by their names, so a toy's must not pass for real ones.
        folder, size, repeats = folder / "toy", TOY_ROWS, 1
    folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(start_jvm(), folder, arguments.seed, size, repeats, arguments.toy)
    print("| Measure | Median | Against | Median | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    for part in arguments.parts:
        for figure in PARTS[part](bench):
            print(figure, flush=True)


if __name__ == "__main__":
    main()
