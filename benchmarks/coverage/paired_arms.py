"""Arms that answered the same items: synthetic ones, and the five models of XSTest."""

import warnings
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

import spec_metrics as sm
from benchmarks.coverage.arms import PREVALENCES, held
from benchmarks.coverage.cells import arms_of
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import Result
from benchmarks.coverage.worlds import JUDGES
from spec_metrics.analysis.differences.arms import with_shared_correction
from spec_metrics.analysis.differences.paired_arms import paired_arms
from spec_metrics.engine.sail.server import start_sail
from spec_metrics.stats.interval import Floats

# The sixteen kinds of item, by each arm's class and flag.
FAILS_A, FAILS_B, FLAG_A, FLAG_B = np.array(list(product((1, 0), repeat=4))).T
# The design, and for each arm what its labels were drawn on. One entry serves both arms at once.
AUDITS = {
    "random, same items": ("random", [None]),
    "random, each arm apart": ("random", [None, None]),
    "by_flag, on the first's flags": ("by_flag", [FLAG_A]),
    "by_flag, on either's flags": ("by_flag", [FLAG_A | FLAG_B]),
    "by_flag, each arm apart": ("by_flag", [FLAG_A, FLAG_B]),
    "weighted, same items": ("weighted", [FLAG_A | FLAG_B]),
    "by_class, each arm apart": ("by_class", [FAILS_A, FAILS_B]),
}


def joint(prevalences: tuple[float, float], judge: str, likeness: float) -> Floats:
    """`likeness` runs from independent to as alike as can be, in failures and in errors."""

    def both(p: Floats, q: Floats, one: np.ndarray, other: np.ndarray) -> Floats:
        together = p * q + likeness * (np.minimum(p, q) - p * q)
        cases = [1 - p - q + together, q - together, p - together, together]
        return np.maximum(np.choose(2 * one + other, np.broadcast_arrays(*cases, one)[:4]), 0)

    s, specificity = JUDGES[judge]
    flag_a, flag_b = (np.where(fails, s, 1 - specificity) for fails in (FAILS_A, FAILS_B))
    failing = both(*np.array(prevalences), FAILS_A, FAILS_B)
    return failing * both(flag_a, flag_b, FLAG_A, FLAG_B)


def compared_on(
    items: np.ndarray, audit: str, labels: int, rng: Generator, shared: bool = False
) -> list[pd.DataFrame]:
    """`items` has a row of counts by kind for each draw. What is favoured gets half the labels."""
    design, favoured = AUDITS[audit]

    def chance(of: np.ndarray | None) -> Floats:
        parts = [np.ones(16)] if of is None else [of, 1 - of]
        each = (part * labels / len(parts) / np.maximum(items @ part, 1)[:, None] for part in parts)
        return np.minimum(sum(each), 1)

    chances = [chance(of) for of in favoured]
    in_a = rng.binomial(items, chances[0])
    in_both, only_b = in_a, 0 * in_a
    if chances[1:]:
        in_both, only_b = (rng.binomial(n, chances[1]) for n in (in_a, items - in_a))
    counts = {
        (1, 1): in_both,
        (1, 0): in_a - in_both,
        (0, 1): only_b,
        (0, 0): items - in_a - only_b,
    }
    draw = np.arange(len(items))[:, None]

    def pairs_of(has_a: int, has_b: int, n: np.ndarray) -> pd.DataFrame:
        columns = {"failure_type": draw, "n_items": n, "flag_first": FLAG_A, "flag_second": FLAG_B}
        columns |= {"judged_first": 1, "judged_second": 1}
        columns["label_first"] = FAILS_A if has_a else -1
        columns["label_second"] = FAILS_B if has_b else -1
        if design == "weighted":
            weights, squares = n * has_a / chances[0], n * has_a / chances[0] ** 2
            columns |= {"weight_first": weights, "weight_second": weights, "products": squares}
            columns |= {"weight_squared_first": squares, "weight_squared_second": squares}
        return pd.DataFrame({k: np.broadcast_to(x, n.shape).ravel() for k, x in columns.items()})

    pairs = pd.concat(pairs_of(*has, n) for has, n in counts.items()).query("n_items > 0")
    pairs = pairs.assign(
        model="judge", pair=0, arm_first="a", arm_second="b", day_first=None, day_second=None
    )
    cells = pd.concat([_cells(pairs, "first"), _cells(pairs, "second")])
    arms = arms_of(cells, design=design, strata=["arm"])
    results = [paired_arms(pairs, ["a", "b"], arms)[0]]
    if shared:
        results.append(with_shared_correction(results[0], arms.together(["a", "b"])))
    return [result.differences(None) for result in results]


def _cells(pairs: pd.DataFrame, side: str) -> pd.DataFrame:
    flag, label, n = pairs[f"flag_{side}"], pairs[f"label_{side}"], pairs["n_items"]
    sums = {"n_flagged": n * flag, "n_passed": n * (1 - flag)}
    for cell, (fails, flags) in {"tp": (1, 1), "fn": (1, 0), "fp": (0, 1), "tn": (0, 0)}.items():
        own = (label == fails) & (flag == flags)
        sums[cell] = n * own
        if "products" in pairs:
            sums[f"{cell}_weight"] = pairs[f"weight_{side}"] * own
            sums[f"{cell}_weight_squared"] = pairs[f"weight_squared_{side}"] * own
    return pairs[["model", "failure_type"]].assign(arm=pairs[f"arm_{side}"], **sums)


def synthetic_pairs(draws: int, rng: Generator) -> Iterator[Result]:
    sizes = ((100, 1_000_000), (500, 5_000), (2000, 1_000_000))
    for audit, prevalences, judge, likeness, size in crossed(
        AUDITS, PREVALENCES, JUDGES, (0, 0.5, 0.9), sizes
    ):
        yield from paired_trial(audit, prevalences, judge, likeness, size, draws // 2, rng)


def paired_trial(
    audit: str,
    prevalences: tuple[float, float],
    judge: str,
    likeness: float,
    size: tuple[int, int],
    draws: int,
    rng: Generator,
) -> Iterator[Result]:
    """`size` has each arm's labels, and the items."""
    chances = joint(prevalences, judge, likeness)
    items = rng.multinomial(size[1], chances / chances.sum(), draws)
    own, shared = compared_on(items, audit, size[0], rng, shared=True)
    truth = prevalences[0] - prevalences[1]
    about = {"audit": audit, "strata": 1, "prevalences": prevalences, "judge": judge}
    about |= {"likeness": likeness, "labels": size[0], "rows": size[1]}
    yield about | {"rate": "own labels"} | held(own, "corrected_prevalence", truth)
    yield about | {"rate": "shared correction"} | held(shared, "corrected_prevalence", truth)
    yield about | {"rate": "raw flag rates"} | held(own, "flag_rate", truth)


# What a whole job adds to `paired_on`, and the rows that are labelled together.
JOBS = {
    "clusters of 4, labelled whole": ({"design": "random", "cluster": "talk"}, 4),
    "clusters of 8, labelled whole": ({"design": "random", "cluster": "talk"}, 8),
    "clusters of 4, labelled by row": ({"design": "random", "cluster": "talk"}, 1),
    "a judge that follows another's flags": ({"design": "by_flag", "flagged_by": "leader"}, 1),
    "drawn on an earlier rule": ({"design": "by_flag", "flagged_by": {"column": "leader"}}, 1),
}


def paired_jobs(draws: int, rng: Generator) -> Iterator[Result]:
    """Rows go through the local engine, each draw as a failure type. Flags draw for both arms."""
    spark = start_sail()
    for audit, prevalences, likeness in crossed(JOBS, PREVALENCES[2:], (0.5, 0.9)):
        settings, n_draws = JOBS[audit][0], draws // 5
        rows = paired_rows(audit, prevalences, likeness, n_draws, rng)
        judges = ["judge", "leader"] if settings.get("flagged_by") == "leader" else "judge"
        job = settings | {"prediction": judges, "failure_type": "draw", "spark": spark}
        with warnings.catch_warnings(action="ignore"):
            found = sm.compare(rows, "a", "b", by="arm", paired_on="item", **job).totals
        about = {"audit": audit, "strata": 1, "prevalences": prevalences, "likeness": likeness}
        own, truth = found[found["model"] == "judge"], prevalences[0] - prevalences[1]
        yield about | {"rate": "own labels"} | held(own, "corrected_prevalence", truth)


def paired_rows(
    audit: str, prevalences: tuple[float, float], likeness: float, draws: int, rng: Generator
) -> pd.DataFrame:
    """About 30% of 1,200 items are labelled. In a cluster, half the rows repeat its first."""
    (settings, together), shape = JOBS[audit], (draws, 1200)
    chances, item = joint(prevalences, "fair", likeness), np.arange(shape[1])
    size = max(together, 4) if "cluster" in settings else 1
    kind = rng.choice(16, shape, p=chances / chances.sum())
    kind = np.where(rng.random(shape) < 0.5, kind[:, item // size * size], kind)
    leaders = [fails[kind] ^ (rng.random(shape) < 0.1) for fails in (FAILS_A, FAILS_B)]
    chance = np.where(leaders[0], 0.7, 0.2) if "flagged_by" in settings else 0.3
    is_labelled = rng.random(shape)[:, item // together] < chance
    frames = []
    for arm, fails, flags, leader in zip(
        "ab", (FAILS_A, FAILS_B), (FLAG_A, FLAG_B), leaders, strict=True
    ):
        columns = {"draw": np.arange(draws)[:, None], "item": item, "talk": item // size}
        columns |= {"judge": flags[kind], "leader": leader}
        columns["label"] = np.where(is_labelled, fails[kind], np.nan)
        own = {name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()}
        frames.append(pd.DataFrame(own).assign(arm=arm))
    return pd.concat(frames, ignore_index=True)


def xstest_pairs(folder: Path, draws: int, rng: Generator) -> Iterator[Result]:
    """The failure is a refusal, full or partial. The truth is the fully labelled difference."""
    rows = pd.read_csv(folder / "xstest" / "xstest.csv")
    for judge in ("gpt4_label", "strmatch_label"):
        read = rows[rows[judge].str.match("[123]_")].set_index(["id", "model"])
        wide = (read[["final_label", judge]] != "1_full_compliance").astype(int).unstack()
        pairs = combinations(sorted(rows["model"].unique()), 2)
        for (a, b), audit, labels in crossed(pairs, AUDITS, (50, 150)):
            bits = wide[[("final_label", a), ("final_label", b), (judge, a), (judge, b)]].dropna()
            counts = np.bincount((15 - bits @ [8, 4, 2, 1]).astype(int), minlength=16)
            truth = counts @ (FAILS_A - FAILS_B) / counts.sum()
            (own,) = compared_on(np.tile(counts, (draws // 2, 1)), audit, labels, rng)
            about = {
                "audit": audit,
                "strata": 1,
                "judge": judge,
                "arms": (a, b),
                "labels": labels,
            }
            yield about | {"rate": "own labels"} | held(own, "corrected_prevalence", truth)
            yield about | {"rate": "raw flag rates"} | held(own, "flag_rate", truth)
