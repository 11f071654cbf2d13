"""Rows that come in clusters, whose failures, and whose judge's errors, go together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.cells import as_asked
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import Result, scored
from benchmarks.coverage.worlds import JUDGES
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.rates import RATES
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import BUCKETS, CLUSTER_KEY, NO_CLUSTER, OF_CLUSTERS
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.scale import MISSING, NEGATIVE, NO_DOUBT, POSITIVE

SIZES = ("3", "10", "20", "uneven")
ICCS = (0, 0.3, 0.8)
# The design, the share of the traffic that is labelled, and the strata that a cluster lies in.
AUDITS = {
    "whole clusters": ("random", 0.2, 1),
    "whole clusters, across strata": ("random", 0.5, 3),
    "all rows": ("random", 1, 1),
    "whole clusters, favouring flags": ("weighted", 0.2, 1),
    "rows by flag": ("by_flag", 1 / 3, 1),
    "whole clusters, as a reference set": ("by_class", 0.2, 1),
}
OTHER_RATES = (
    "flag_rate",
    "sensitivity",
    "specificity",
    "precision",
    "npv",
    "accuracy",
    "f1",
    "kappa",
)
_UNEVEN = np.arange(1, 41)
_UNEVEN_CHANCES = _UNEVEN**-1.2 / np.sum(_UNEVEN**-1.2)


@dataclass(frozen=True)
class ClusteredWorld:
    """`icc` is that of the failures, and of the verdicts within each class."""

    size: str
    icc: float
    prevalence: float
    judge: str

    @property
    def mean_size(self) -> float:
        return float(_UNEVEN @ _UNEVEN_CHANCES if self.size == "uneven" else self.size)

    def truth(self) -> dict[str, float]:
        p, (s, specificity) = self.prevalence, JUDGES[self.judge]
        cells = (p * s, p * (1 - s), (1 - p) * (1 - specificity), (1 - p) * specificity)
        return {
            "corrected_prevalence": p,
            "sensitivity": s,
            "specificity": specificity,
            "flag_rate": cells[0] + cells[2],
            **{name: float(rate.of(*cells)) for name, rate in RATES.items() if rate.formula},
        }

    def sizes(self, shape: tuple[int, ...], rng: Generator) -> np.ndarray:
        if self.size == "uneven":
            return rng.choice(_UNEVEN, shape, p=_UNEVEN_CHANCES)
        return np.full(shape, int(self.size))

    def failure_rates(self, shape: tuple[int, ...], rng: Generator) -> np.ndarray:
        if not self.icc:
            return np.full(shape, self.prevalence)
        scale = 1 / self.icc - 1
        return rng.beta(self.prevalence * scale, (1 - self.prevalence) * scale, shape)

    def pieces(self, draws: int, n_clusters: int, n_strata: int, rng: Generator) -> np.ndarray:
        """Rows by `CONFUSION`, draw, cluster and stratum."""
        shape = (draws, n_clusters, 1)
        rows = rng.multinomial(self.sizes(shape[:2], rng), np.full(n_strata, 1 / n_strata))
        failures = rng.binomial(rows, self.failure_rates(shape, rng))
        # A row's verdict follows its cluster's leniency, with this chance, or else its own luck.
        follows, leniency = np.sqrt(self.icc), rng.random(shape)
        s, specificity = JUDGES[self.judge]
        tp, fp = (
            rng.binomial(n, follows * (leniency < rate) + (1 - follows) * rate)
            for n, rate in ((failures, s), (rows - failures, 1 - specificity))
        )
        return np.array([tp, failures - tp, fp, rows - failures - fp])


def clusters(draws: int, rng: Generator) -> Iterator[Result]:
    for audit, size, icc, prevalence, labels in crossed(
        AUDITS, SIZES, ICCS, (0.01, 0.05, 0.3), (200, 2000)
    ):
        world = ClusteredWorld(size, icc, prevalence, "fair")
        yield from cluster_trial(world, audit, labels, draws // 2, rng)


def cluster_widths(draws: int, rng: Generator) -> Iterator[Result]:
    """What `cluster` costs where the rows are independent after all."""
    for size, prevalence, n_clusters in crossed(SIZES, (0.01, 0.05, 0.3), (20, 50, 200, 1000)):
        world = ClusteredWorld(size, 0, prevalence, "fair")
        labels = round(n_clusters * world.mean_size)
        metrics = estimated(*audited(world, "whole clusters", labels, max(draws // 10, 20), rng))
        about = {"size": size, "prevalence": prevalence, "clusters": n_clusters}
        yield about | {"ratio": np.sqrt(metrics["design_effect"]).mean()}


def cluster_trial(
    world: ClusteredWorld, audit: str, labels: int, draws: int, rng: Generator
) -> Iterator[Result]:
    found, settings = audited(world, audit, labels, draws, rng)
    metrics, truth = estimated(found, settings), world.truth()
    about = {"audit": audit, **vars(world), "labels": labels, "strata": 1}
    about["alarms"] = (metrics["rates_status"] == "design_mismatch").sum()
    results = scored(metrics, truth, ("corrected_prevalence",))
    as_rows = estimated(found, settings, is_clustered=False)
    results += [scored(as_rows, truth, ("corrected_prevalence",))[0] | {"rate": "without cluster"}]
    # A miss under a status is no silent one.
    is_marked = metrics["rates_status"] != "ok"
    limits = [rate + end for rate in OTHER_RATES for end in ("_low", "_high")]
    silent = scored(metrics.assign(**metrics[limits].mask(is_marked, axis=0)), truth, OTHER_RATES)
    results += [
        result | {"unless_marked": other["coverage"], "marked": is_marked.mean()}
        for result, other in zip(scored(metrics, truth, OTHER_RATES), silent, strict=True)
    ]
    return (about | result for result in results)


def audited(
    world: ClusteredWorld, audit: str, labels: int, draws: int, rng: Generator
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """What a scan would find, with each draw as a failure type, and the job's settings."""
    design, share, n_strata = AUDITS[audit]
    n_labelled = round(labels / world.mean_size)
    traffic = world.pieces(draws, round(n_labelled / share), n_strata, rng)
    weight = None
    is_early = (np.arange(traffic.shape[2]) < n_labelled)[:, None]
    seen = traffic * is_early
    if design == "weighted":
        has_flag = (traffic[0] + traffic[2]) > 0
        chance = _half_each(has_flag, ~has_flag, n_labelled)
        weight = 1 / np.where(has_flag, *chance)
        seen = traffic * (rng.random(weight.shape) * weight < 1)
    elif design == "by_flag":
        flagged, passed = _half_each(traffic[0] + traffic[2], traffic[1] + traffic[3], labels)
        seen = rng.binomial(traffic, np.array([flagged, passed, flagged, passed]))
    elif design == "by_class":
        traffic = traffic * ~is_early
    settings = {"design": design, "strata": ["part"] if n_strata > 1 else []}
    return as_scanned(traffic, seen, weight, rng), settings


def _half_each(first: np.ndarray, second: np.ndarray, n: int) -> list[np.ndarray]:
    """In each draw, the chances that give each kind half of n, as far as it has so many."""
    sizes = (kind.sum(axis=(1, 2), keepdims=True) for kind in (first, second))
    return [n / 2 / np.maximum(size, n / 2) for size in sizes]


def as_scanned(
    traffic: np.ndarray, seen: np.ndarray, weight: np.ndarray | None, rng: Generator
) -> pd.DataFrame:
    """The entries of each piece with a label, and those of the other pieces of each bucket."""
    draws, n_clusters, n_strata = traffic.shape[1:]
    flagged, passed = traffic[0] + traffic[2], traffic[1] + traffic[3]
    number = rng.integers(2**52, size=(draws, n_clusters, 1)) + np.zeros_like(flagged)
    cell = np.arange(draws)[:, None, None] * n_strata + np.arange(n_strata)
    has_rows, place = flagged + passed > 0, cell * BUCKETS + number % BUCKETS
    lowest = np.full(place.max() + 1, 2**52)
    np.minimum.at(lowest, place[has_rows], number[has_rows])
    keys = {"cell": cell, CLUSTER_KEY: np.where(seen.any(axis=0), number, NO_CLUSTER)}
    keys |= {"bucket": lowest[place], "is_beside_flags": flagged > 0}

    def entries(kept: np.ndarray, verdict: int, label: int, **sums: np.ndarray) -> pd.DataFrame:
        columns = keys | {"verdict": verdict, "label": label} | sums
        own = pd.DataFrame({n: np.broadcast_to(x, kept.shape)[kept] for n, x in columns.items()})
        return own.groupby([*keys, "verdict", "label"], as_index=False).sum()

    squares = {
        "flagged_squared": flagged**2,
        "passed_squared": passed**2,
        "flagged_by_passed": flagged * passed,
        "n_pieces_flagged": 1 * (flagged > 0),
        "n_pieces_passed": 1 * (passed > 0),
    }
    first = entries(has_rows, NEGATIVE, MISSING, n_rows=passed, **squares)
    frames = [first.assign(n_buckets=1 * ~first.duplicated(["cell", "bucket"]))]
    frames.append(entries(flagged > 0, POSITIVE, MISSING, n_rows=flagged))
    for n, (label, verdict) in zip(seen, product((POSITIVE, NEGATIVE), repeat=2), strict=True):
        given = {} if weight is None else {"weight": n * weight, "weight_squared": n * weight**2}
        frames.append(entries(n > 0, verdict, label, n_labels=n, **given))
    found = pd.concat(frames, ignore_index=True).fillna(0)
    draw, stratum = np.divmod(found.pop("cell"), n_strata)
    found = found.assign(
        day=None, model="judge", failure_type=draw, drawn_on=MISSING, doubt=NO_DOUBT
    )
    return found.assign(stratum_0=stratum) if n_strata > 1 else found


def estimated(
    found: pd.DataFrame, given: dict[str, Any], is_clustered: bool = True
) -> pd.DataFrame:
    """The `total` row of each draw."""
    settings = load_settings(given | {"cluster": ["answer"] if is_clustered else []})
    with mock.patch.object(Strata, "levels", [()]):
        cells = tally_of(
            found if is_clustered else found.drop(columns=[*OF_CLUSTERS]), settings.method
        )
        return build_metrics(*as_asked(cells, settings, Window.of(settings), "synthetic"))[0]
