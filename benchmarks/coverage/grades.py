"""Judges on a scale: the mean, the shares, kappa, and the differences of arms and of judges.

A world is a table of the chances of each verdict and label. Each draw is one failure type.
"""

import datetime as dt
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import Result
from spec_metrics.analysis.differences.arms import Arms
from spec_metrics.analysis.differences.paired_arms import paired_arms
from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.analysis.paired.differences import build_differences
from spec_metrics.days import Span
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings
from spec_metrics.stats.agreement import alpha_of_classes
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval
from spec_metrics.tables.daily import BUCKETS, CLUSTER_KEY, NO_CLUSTER
from spec_metrics.tally.scale import MISSING, NO_DOUBT

ROWS = 100_000
LABELS = (50, 200, 2000)
SHARES = {
    "even": (0.2, 0.2, 0.2, 0.2, 0.2),
    "skewed": (0.03, 0.07, 0.15, 0.35, 0.4),
    "90% top": (0.02, 0.01, 0.02, 0.05, 0.9),
    "98% top": (0.005, 0.005, 0.005, 0.005, 0.98),
    "preferences": (0.3, 0.15, 0.55),
    "98% ties": (0.005, 0.98, 0.015),
    "0 to 10": (0.01, 0.01, 0.02, 0.03, 0.05, 0.08, 0.1, 0.2, 0.25, 0.15, 0.1),
}
# How far a verdict strays, and to which side, in parts of the scale; and how often it is a guess.
JUDGES = {"strong": (0.08, 0, 0.005), "lenient": (0.15, 0.1, 0.02), "weak": (0.35, 0, 0.1)}
_DAYS = [dt.date(2026, 3, day) for day in (2, 3, 4)]


def world(shares: Any, judge: str) -> Floats:
    spread, bias, guesses = JUDGES[judge]
    at = np.linspace(0, 1, len(shares))
    edges = np.array([-np.inf, *(at[1:] + at[:-1]) / 2, np.inf])
    given = np.diff(ndtr((edges[:, None] - at - bias) / spread), axis=0)
    return ((1 - guesses) * given + guesses / len(at)) * np.asarray(shares) / np.sum(shares)


def truths(table: Floats) -> dict[str, float]:
    at, shares, given = np.arange(len(table)), table.sum(axis=0), table.sum(axis=1)
    found = {"corrected_mean": shares @ at, "accuracy": np.trace(table)}
    gaps = np.subtract.outer(at, at)
    for name, distance in (("kappa", gaps != 0), ("weighted_kappa", gaps**2)):
        found[name] = 1 - (table * distance).sum() / (given @ distance @ shares)
    for k in at:
        found[f"corrected_share {k}"] = shares[k]
        found[f"sensitivity {k}"] = table[k, k] / shares[k]
        found[f"specificity {k}"] = 1 - (given[k] - table[k, k]) / (1 - shares[k])
        found[f"precision {k}"] = table[k, k] / given[k]
    return found


def job(table: Floats, design: str, **settings: Any) -> Settings:
    scale = {"scale": list(range(len(table)))}
    given = {"design": design, "strata": [], "prediction": scale, "label": scale}
    return load_settings(given | settings)


def as_entries(counts: np.ndarray, **sums: np.ndarray) -> pd.DataFrame:
    """`counts` are by draw, verdict and label, and after the last label come rows without one."""
    draw, verdict, label = at = np.nonzero(counts)
    is_labelled = label < counts.shape[1]
    keys = {"day": None, "model": "judge", "failure_type": draw, "verdict": verdict}
    keys |= {"label": np.where(is_labelled, label, MISSING), "drawn_on": MISSING, "doubt": NO_DOUBT}
    own = {name: x[at] * is_labelled for name, x in ({"n_labels": counts} | sums).items()}
    return pd.DataFrame(keys | {"n_rows": counts[at]} | own)


def audits(
    table: Floats, design: str, n: int, draws: int, rng: Generator, n_rows: int = ROWS
) -> pd.DataFrame:
    """`by_flag` draws as `sample` does. `weighted` gives half of the rows five times the chance."""
    given = table.sum(axis=1)
    rows, within = rng.multinomial(n_rows, given, draws), table / given[:, None]
    share = np.sqrt(given) / np.sqrt(given).sum() if design != "random" else given
    chance = np.minimum(n * share / (n_rows * given), 1)
    if design == "by_flag":
        kinds = [(np.minimum(np.maximum(np.rint(n * share), 1), rows).astype(int), chance)]
    elif design == "random":
        kinds = [(rng.binomial(rows, chance), chance)]
    else:
        half = rng.binomial(rows, 1 / 2)
        chances = np.minimum(chance * np.array([[1 / 3], [5 / 3]]), 1)
        kinds = [(rng.binomial(r, c), c) for r, c in zip((half, rows - half), chances, strict=True)]
    labels = [rng.multinomial(size, within) for size, _ in kinds]
    bare = rows - sum(labels).sum(axis=2)
    sums = {
        name: np.dstack(
            [sum(x / c[:, None] ** p for x, (_, c) in zip(labels, kinds, strict=True)), bare]
        )
        for name, p in (("weight", 1), ("weight_squared", 2))
        if design == "weighted"
    }
    return as_entries(np.dstack([sum(labels), bare]), **sums)


def _uneven_days(shares: Any, judge: str, design: str, n: int, draws: int, rng: Generator) -> Any:
    """The worst of three days has most of the labels, and the best has most of the traffic."""
    tilts = np.exp(np.outer([-1, 0, 1], np.linspace(-1, 1, len(shares))))
    tables, rows = [world(shares * tilt, judge) for tilt in tilts], np.array([2, 3, 5]) * ROWS // 10
    days = zip(_DAYS, tables, (0.6, 0.25, 0.15), rows, strict=True)
    entries = [audits(t, design, round(n * s), draws, rng, r).assign(day=d) for d, t, s, r in days]
    return pd.concat(entries), np.tensordot(rows / ROWS, tables, 1)


def _clustered(table: Floats, size: int, alike: float, n: int, draws: int, rng: Generator) -> Any:
    """Whole clusters are labelled, of 1,500. A row is a copy of its cluster's first, or not."""
    shape, k = (draws, 1500, size), len(table)
    kinds = np.searchsorted(table.cumsum()[:-1], rng.random(shape))
    verdict, label = np.divmod(np.where(rng.random(shape) < alike**0.5, kinds[..., :1], kinds), k)
    draw, cluster, place = np.indices(shape)
    is_labelled = cluster < n // size
    rows = {"failure_type": draw, "verdict": verdict, "label": np.where(is_labelled, label, k)}
    rows |= {CLUSTER_KEY: np.where(is_labelled, cluster + 1, 0), "bucket": cluster % BUCKETS}
    groups = Grouping.by(*(x.ravel() for x in rows.values()))
    entries = pd.DataFrame({name: x.ravel()[groups.members] for name, x in rows.items()})
    is_first, n_rows = groups.sum(place.ravel() == 0), groups.sum(np.ones(verdict.size))
    pieces = dict.fromkeys(("flagged_squared", "flagged_by_passed", "n_pieces_flagged"), 0)
    return entries.assign(
        day=None,
        model="judge",
        label=entries["label"].replace(k, MISSING),
        drawn_on=MISSING,
        doubt=NO_DOUBT,
        is_beside_flags=False,
        n_rows=n_rows,
        n_labels=n_rows * (entries["label"] < k),
        passed_squared=is_first * size**2,
        n_pieces_passed=is_first,
        n_buckets=~entries.duplicated(["failure_type", "bucket"]) * 1,
        **pieces,
        **{CLUSTER_KEY: entries[CLUSTER_KEY] + NO_CLUSTER},
    )


def figures(entries: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    span = Span(_DAYS[0], _DAYS[-1]) if settings.date else None
    return pooled(tally_of(entries, settings.method), settings.method, span)[0]


def scored(found: Interval, truth: float) -> Result:
    holds = (found.low - 1e-12 <= truth) & (truth <= found.high + 1e-12)
    return {
        "truth": truth,
        "draws": len(holds),
        "coverage": holds.mean(),
        "width": np.mean(found.high - found.low),
        "no_estimate": found.undefined.mean(),
        "zero_width": np.mean(found.high <= found.low),
        "strata": 1,
    }


def grades(draws: int, rng: Generator) -> Iterator[Result]:
    kinds = ["random", "by_flag", "weighted", "random, uneven days", "by_flag, uneven days"]
    kinds += ["all labelled", "clusters of 3", "clusters of 8"]
    for name, judge, n, audit in crossed(SHARES, JUDGES, LABELS, kinds):
        table, design = world(SHARES[name], judge), audit.partition(",")[0]
        if "days" in audit:
            entries, table = _uneven_days(SHARES[name], judge, design, n, draws, rng)
            settings = job(table, design, date="day")
        elif "clusters" in audit:
            size = int(audit[-1])
            entries = _clustered(table, size, 0.3 if size > 3 else 0.8, n, draws // 4, rng)
            settings = job(table, "random", cluster="c")
        else:
            design, n_rows = ("random", n) if audit == "all labelled" else (design, ROWS)
            entries, settings = audits(table, design, n, draws, rng, n_rows), job(table, design)
        rows, about = figures(entries, settings), {"world": name, "judge": judge, "labels": n}
        for rate, truth in truths(table).items():
            own = {"rate": rate.partition(" ")[0], "class": rate.partition(" ")[2], "audit": audit}
            yield own | about | scored(Interval.of(rows, rate), truth)


def _pairs(chances: Floats, drawn: Floats, n: int, draws: int, rng: Generator) -> pd.DataFrame:
    """`chances` is by two verdicts and then by labels. `drawn` favours some pairs of verdicts."""
    kinds = chances.reshape(len(chances) ** 2, -1)
    rows = rng.multinomial(ROWS, kinds.sum(axis=1), draws)
    drawn = np.broadcast_to(drawn, chances.shape[:2]).ravel()
    sizes = rng.binomial(rows, np.minimum(n * drawn / (ROWS * kinds.sum(axis=1) @ drawn), 1))
    labels = rng.multinomial(sizes, kinds / kinds.sum(axis=1, keepdims=True))
    counts = np.dstack([labels, rows - sizes])
    draw, kind, label = at = np.nonzero(counts)
    first, second = np.divmod(kind, len(chances))
    names = {"failure_type": draw, "flag_first": first, "flag_second": second, "model": "judge"}
    names |= {"label": np.where(label < kinds.shape[1], label, -1), "n_items": counts[at]}
    names |= {f"judged_{side}": 1 for side in ("first", "second", "driver")}
    names |= {f"day_{side}": None for side in ("first", "second", "driver")}
    return pd.DataFrame(names).assign(pair=0, has_key=True, flag_driver=first)


def graded_arms(draws: int, rng: Generator) -> Iterator[Result]:
    """Paired, the second arm repeats the first's verdict and label on some share of the items."""
    kinds = ("random", "by_flag", "paired, random", "paired, by the first's verdict")
    for name, judge, n, audit, repeats in crossed(SHARES, JUDGES, LABELS, kinds, (0.5, 0.95)):
        shares, k = np.array(SHARES[name]), len(SHARES[name])
        first, other = (world(shares * np.linspace(x, 1, k), judge) for x in (1, 3))
        second = repeats * first + (1 - repeats) * other
        design = "random" if "random" in audit else "by_flag"
        settings, sizes = job(first, design, strata=["arm"]), draws // (1 + 3 * (k > 5))
        own = zip("ab", (first, second), strict=True)
        entries = pd.concat(audits(t, design, n, sizes, rng).assign(stratum_0=a) for a, t in own)
        arms = Arms(tally_of(entries, settings.method), settings.method, None)
        if "paired" in audit:
            both = (1 - repeats) * np.einsum("ac,bd->abcd", first, other)
            both += repeats * np.einsum("ac,ab,cd->abcd", first, np.eye(k), np.eye(k))
            favour = np.ones((k, 1)) if design == "random" else first.sum(axis=1)[:, None] ** -0.5
            pairs = _pairs(both, favour, n, sizes, rng)
            one, two = (np.where(pairs["label"] < 0, -1, x) for x in np.divmod(pairs["label"], k))
            compared = paired_arms(pairs.assign(label_first=one, label_second=two), "ab", arms)[0]
        else:
            compared = arms.compared([("a", "b")])[0]
        found = compared.gaps["corrected_mean"].plain.stretched(k - 1)
        truth = truths(first)["corrected_mean"] - truths(second)["corrected_mean"]
        about = {"rate": "mean's difference", "audit": audit, "world": name, "judge": judge}
        yield about | {"labels": n, "repeats": repeats} | scored(found, truth)


def graded_judges(draws: int, rng: Generator) -> Iterator[Result]:
    settings = crossed(
        SHARES, pairwise([*JUDGES, "strong"]), LABELS, ("random", "by_flag"), (0, 0.9)
    )
    for name, judges, n, design, repeats in settings:
        first, other = (world(SHARES[name], judge) for judge in judges)
        k = len(first)
        both = (1 - repeats) * np.einsum("ac,bc->abc", first, other / other.sum(axis=0))
        both += repeats * np.einsum("ac,ab->abc", first, np.eye(k))
        favour = np.ones((k, 1)) if design == "random" else first.sum(axis=1)[:, None] ** -0.5
        pairs = _pairs(both, favour, n, draws, rng)
        pairs = pairs.assign(label_first=pairs["label"], label_second=pairs["label"])
        own = job(first, design, **({} if design == "random" else {"flagged_by": "a"}))
        keys = pd.DataFrame(columns=["model", "failure_type", "stratum_by", "rates_status"])
        rows = build_differences(pairs, keys, ["a", "b"], own.method)
        for rate in ("weighted_kappa", "kappa", "accuracy"):
            truth = truths(first)[rate] - truths(both.sum(axis=0))[rate]
            about = {"rate": f"{rate}'s difference", "audit": design, "world": name, "labels": n}
            found = scored(Interval.of(rows, f"{rate}_difference"), truth)
            yield about | {"judge": judges[0], "repeats": repeats} | found


def graded_agreement(draws: int, rng: Generator) -> Iterator[Result]:
    """Two annotators, each as good as that judge. The truth is alpha of endless items."""
    for name, judge, n, is_ordinal in crossed(SHARES, JUDGES, LABELS, (True, False)):
        table = world(SHARES[name], judge)
        chances, one = (table / table.sum(axis=0) @ table.T).ravel(), np.eye(len(table))
        ballots = (one[:, None] + one).reshape(len(chances), -1)
        counts = rng.multinomial(n, chances, draws)
        draw, kind = np.nonzero(counts)
        found = alpha_of_classes(
            counts[draw, kind], ballots[kind], is_ordinal, Grouping.by(draw), 0.95
        )
        shares = table.sum(axis=1)
        ranks = shares.cumsum() - shares / 2
        distance = np.subtract.outer(ranks, ranks) ** 2 if is_ordinal else 1 - one
        truth = 1 - chances @ distance.ravel() / (shares @ distance @ shares)
        about = {"rate": "alpha", "audit": "ordinal" if is_ordinal else "nominal", "world": name}
        yield about | {"judge": judge, "labels": n} | scored(found, truth)


def beside_ppi(draws: int, rng: Generator) -> Iterator[Result]:
    """On the very same audits, of which PPI++ takes one at a time."""
    from ppi_py import ppi_mean_ci

    for name, judge, n in crossed(SHARES, JUDGES, LABELS):
        table = world(SHARES[name], judge)
        entries = audits(table, "random", n, draws // 10, rng, 10_000)
        theirs = []
        for _, own in entries.groupby("failure_type"):
            rows = own[["label", "verdict"]].to_numpy(float).repeat(own["n_rows"], axis=0)
            labelled, others = rows[rows[:, 0] < MISSING], rows[rows[:, 0] == MISSING, 1]
            theirs.append(np.ravel(ppi_mean_ci(*labelled.T, others, alpha=0.05)))
        low, high = np.transpose(theirs)
        tools = {
            "spec-metrics": Interval.of(figures(entries, job(table, "random")), "corrected_mean")
        }
        tools["ppi-python"] = Interval((low + high) / 2, low, high)
        for tool, found in tools.items():
            about = {"rate": f"mean, {n} labels", "audit": tool, "world": name, "judge": judge}
            yield about | scored(found, truths(table)["corrected_mean"])
