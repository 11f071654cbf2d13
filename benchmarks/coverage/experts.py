"""Labellers who err: with experts who check them, and with only a second vote to show it."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.grades import ROWS, figures, scored
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import Result
from spec_metrics.analysis.audits.queue import whole_quotas
from spec_metrics.settings.loading import load_settings
from spec_metrics.stats.interval import Floats, Interval
from spec_metrics.tables.daily import FIRST_LABEL, IS_CHECKED, IS_SPLIT, N_VOTES
from spec_metrics.tally.scale import MISSING, NO_DOUBT, TIED

# How often each is wrong on a good row, and on a failure.
LABELLERS = {
    "careful": (0.001, 0.01),
    "good": (0.005, 0.05),
    "usual": (0.02, 0.1),
    "crowd": (0.08, 0.2),
}
_JUDGE = (0.06, 0.2)
PREVALENCES = (0.01, 0.05, 0.2)
# Where errors share the hard rows, this share of the rows has that share of everybody's errors.
_HARD = (0.25, 0.85)
_RATES = {"corrected_prevalence": "prevalence", "sensitivity": "rates", "specificity": "rates"}
_VOTES = {"id": "item", "on_duplicate": "majority", "strata": []}


def world(prevalence: float, labellers: str, are_shared: bool) -> Floats:
    """The chances by verdict, truth, first vote and second vote."""
    table, (hard, errors) = np.zeros((2, 2, 2, 2)), _HARD
    kinds = [(hard, errors / hard), (1 - hard, (1 - errors) / (1 - hard))]
    for (share, factor), truth in product(kinds if are_shared else [(1, 1)], (0, 1)):
        wrong = factor * np.array([_JUDGE[truth], LABELLERS[labellers][truth]])
        judge, vote = np.column_stack([1 - wrong, wrong])[:, :: 1 - 2 * truth]
        size = share * (prevalence if truth else 1 - prevalence)
        table[:, truth] += size * np.einsum("v,a,b->vab", judge, vote, vote)
    return table


def _truths(prevalence: float) -> dict[str, float]:
    return dict(zip(_RATES, (prevalence, 1 - _JUDGE[1], 1 - _JUDGE[0]), strict=True))


def _drawn(table: Floats, design: str, n: int, draws: int, rng: Generator) -> list[np.ndarray]:
    """The traffic by draw and verdict, and the labelled rows by those and the table's others."""
    given = table.sum(axis=(1, 2, 3))
    rows = rng.multinomial(ROWS, given, draws)
    sizes = (
        rng.multinomial(n, given, draws)
        if design == "random"
        else [[7 * n // 10, 3 * n // 10]] * draws
    )
    labels = rng.multinomial(sizes, table.reshape(2, -1) / given[:, None])
    return [rows, labels.reshape(draws, *table.shape)]


def _entries(rows: np.ndarray, *parts: tuple[np.ndarray, dict[str, int]]) -> pd.DataFrame:
    """Each part has labels by draw and verdict, and their keys."""
    draw, verdict = np.indices(rows.shape).reshape(2, -1)
    keys = {"day": None, "model": "judge", "failure_type": draw, "verdict": verdict}
    keys |= {"label": MISSING, "drawn_on": MISSING, "doubt": NO_DOUBT, "n_rows": 0, "n_labels": 0}
    frames = [
        pd.DataFrame(keys | own | {"n_labels": n.ravel()}).query("n_labels > 0") for n, own in parts
    ]
    return pd.concat([pd.DataFrame(keys | {"n_rows": rows.ravel()}), *frames], ignore_index=True)


def experts(draws: int, rng: Generator) -> Iterator[Result]:
    """Of 1,000 rows with one vote, experts check some as `sample --recheck` draws them."""
    grid = crossed(LABELLERS, (False, True), PREVALENCES, ("random", "by_flag"), (60, 200, 500))
    for labellers, are_shared, prevalence, design, budget in grid:
        rows, labels = _drawn(world(prevalence, labellers, are_shared), design, 1000, draws, rng)
        good, failing = labels.sum(axis=4).transpose(2, 0, 1, 3)
        cells = good + failing
        behind = (cells * (rows / cells.sum(axis=2))[..., None]).reshape(draws, -1)
        quotas = np.reshape(
            [
                whole_quotas(np.sqrt(own.clip(1)), np.minimum(n, 2), n, budget)
                for own, n in zip(behind, cells.reshape(draws, -1), strict=True)
            ],
            cells.shape,
        )
        found = rng.hypergeometric(failing, good, quotas)
        kinds = [(cells - quotas, None), (quotas - found, 0), (found, 1)]
        parts = [
            (
                n[..., first],
                {
                    "label": first if own is None else own,
                    FIRST_LABEL: first,
                    IS_CHECKED: own is not None,
                },
            )
            for (n, own), first in product(kinds, (0, 1))
        ]
        settings = {"design": design, "annotator": {"column": "who", "experts": "ana"}}
        metrics = figures(_entries(rows, *parts), load_settings(settings | _VOTES))
        about = {"audit": labellers, "shared": are_shared, "design": design, "checks": budget}
        for rate, truth in _truths(prevalence).items():
            yield {
                "rate": rate,
                "prevalence": prevalence,
                **about,
                **scored(Interval.of(metrics, rate), truth),
            }


def noisy_labels(draws: int, rng: Generator) -> Iterator[Result]:
    """A fifth of the labelled rows have a second vote, and nobody checks any."""
    grid = crossed(LABELLERS, (False, True), PREVALENCES, ("random", "by_flag"), (300, 1000, 3000))
    for labellers, are_shared, prevalence, design, n in grid:
        rows, labels = _drawn(world(prevalence, labellers, are_shared), design, n, draws, rng)
        votes = labels.sum(axis=2)
        twice = rng.binomial(votes, 1 / 5)
        parts = [((votes - twice)[:, :, own].sum(axis=2), {"label": own}) for own in (0, 1)]
        parts += [(twice[:, :, own, own], {"label": own, N_VOTES: 2}) for own in (0, 1)]
        parts.append(
            (twice[:, :, 0, 1] + twice[:, :, 1, 0], {"doubt": TIED, N_VOTES: 2, IS_SPLIT: 1})
        )
        metrics = figures(_entries(rows, *parts), load_settings({"design": design} | _VOTES))
        about = {"audit": labellers, "shared": are_shared, "design": design, "labels": n}
        for rate, truth in _truths(prevalence).items():
            found, status = Interval.of(metrics, rate), metrics[f"{_RATES[rate]}_status"]
            silent = ((found.low > truth) | (found.high < truth)) & (status == "ok")
            shares = {"noisy": (status == "noisy_labels").mean(), "missed under ok": silent.mean()}
            shares["with a tie"] = (silent & (metrics["n_tied"] > 0)).mean()
            yield {
                "rate": rate,
                "prevalence": prevalence,
                **about,
                **shares,
                **scored(found, truth),
            }
