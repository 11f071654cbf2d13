"""AUC, and two judges' differences, where whole clusters are labelled at random."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

from benchmarks.coverage.cells import as_asked, judges_pairs
from benchmarks.coverage.clusters import ICCS, SIZES, ClusteredWorld, as_scanned
from benchmarks.coverage.comparisons import NO_METRICS
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import Result, scored
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.analysis.paired.differences import build_differences
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import CLUSTER_KEY
from spec_metrics.workflows.nights.stored_days import Daily

# Scores are normal, a failure's so much higher, and kept only as their band between these edges.
_SHIFTS, _EDGES, _THRESHOLD = (2.0, 1.6), np.arange(-1, 3.5, 0.5), 1.5
_JOB = {"design": "random", "strata": [], "cluster": ["answer"]}


def clustered_scores(draws: int, rng: Generator) -> Iterator[Result]:
    for size, icc, prevalence, labels in crossed(SIZES, ICCS, (0.05, 0.3), (200, 2000)):
        world = ClusteredWorld(size, icc, prevalence, "")
        rows = _rows(world, draws // 2, round(labels / world.mean_size), rng)
        about = {"audit": "whole clusters", **vars(world), "labels": labels, "strata": 1}
        yield from (about | result for result in (*_auc(rows, rng), *_differences(rows)))


def _rows(world: ClusteredWorld, draws: int, n_clusters: int, rng: Generator) -> pd.DataFrame:
    """Each judge's errors go together within a cluster and class, and half are the other's too."""
    cluster = np.repeat(np.arange(draws * n_clusters), world.sizes((draws * n_clusters,), rng))
    is_failure = rng.random(len(cluster)) < world.failure_rates((draws * n_clusters,), rng)[cluster]

    def noise() -> np.ndarray:
        shared = rng.normal(size=(draws * n_clusters, 2))[cluster, 1 * is_failure]
        return np.sqrt(world.icc) * shared + np.sqrt(1 - world.icc) * rng.normal(size=len(cluster))

    common = noise()
    first, second = ((common + noise()) / np.sqrt(2) + shift * is_failure for shift in _SHIFTS)
    columns = {"failure_type": cluster // n_clusters, CLUSTER_KEY: cluster % n_clusters}
    columns |= {"is_failure": is_failure, "score": np.digitize(first, _EDGES).astype(float)}
    return pd.DataFrame(columns | {"first": first > _THRESHOLD, "second": second > _THRESHOLD})


def _auc(rows: pd.DataFrame, rng: Generator) -> list[Result]:
    settings = load_settings(_JOB, score={"column": "score", "higher_is": "positive"})
    place = (2 * ~rows["is_failure"] + ~rows["first"], rows["failure_type"], rows[CLUSTER_KEY])
    counts = np.zeros([*(x.max() + 1 for x in place), 1], dtype=int)
    np.add.at(counts, (*place, 0), 1)
    cells = tally_of(as_scanned(counts, counts, None, rng), settings.method)
    tallies = _counted(rows, "n_labelled", "is_failure", "first", "score").assign(
        model="judge", is_flagged=lambda t: t.pop("first"), drawn_flagged=False, is_binned=False
    )
    metrics = build_metrics(*as_asked(cells, settings, Window.of(settings), "synthetic"))[0]
    metrics = Daily(cells, tallies).curves(settings).add_to(metrics)[0]
    failures, others = (np.diff([0, *ndtr(_EDGES - shift), 1]) for shift in (_SHIFTS[0], 0))
    return scored(metrics, {"auc": failures @ (np.cumsum(others) - others / 2)}, ("auc",))


def _differences(rows: pd.DataFrame) -> list[Result]:
    states = ["is_failure", "first", "second"]
    pairs = _counted(rows, "n_items", CLUSTER_KEY, *states).astype(dict.fromkeys(states, int))
    pairs = pairs.assign(pair=0, drawn_flagged=pairs["first"])
    frame = build_differences(
        judges_pairs(pairs), NO_METRICS, ["a", "b"], load_settings(_JOB).method
    )
    first, second = ndtr(np.array(_SHIFTS) - _THRESHOLD)
    truth = {"sensitivity_difference": first - second, "specificity_difference": 0.0}
    return scored(frame, truth, (*truth,))


def _counted(rows: pd.DataFrame, name: str, *keys: str) -> pd.DataFrame:
    return rows.groupby(["failure_type", *keys]).size().reset_index(name=name).assign(day=None)
