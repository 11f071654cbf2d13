"""How often the intervals of AUC and of ROC points hold the truth, on synthetic audits.

Run as `python benchmarks/roc_coverage.py`. Scores are normal in each class, so the truth is known.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.stats import norm

from spec_metrics.stats.auc import auc_interval, auc_interval_by_verdict, delong
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.interval import Floats, Interval, z_score
from spec_metrics.stats.ranking import Ranking
from spec_metrics.stats.roc import rate_by_verdict, split
from spec_metrics.stats.verification import begg_greenes
from spec_metrics.stats.weighting import Weights

CONFIDENCE = 0.95
N_ROWS = 1e6
# Scores fall in 60 ranges, the highest first, which lets whole audits be drawn at once.
EDGES = np.array([np.inf, *np.linspace(7, -3, 59), -np.inf])
N_STEPS = len(EDGES) - 1
Trial = tuple[str, Interval, float]


def class_chances(auc: float, spread: float) -> tuple[Floats, Floats]:
    shift = norm.ppf(auc) * np.hypot(1, spread)
    return -np.diff(norm.cdf(EDGES, shift, spread)), -np.diff(norm.cdf(EDGES))


def true_auc(positives: Floats, negatives: Floats) -> float:
    return float(positives @ (1 - np.cumsum(negatives) + negatives / 2))


def ranking_of(*cells: Weights) -> Ranking:
    n_audits = len(cells[0].total) // N_STEPS
    return Ranking(np.repeat(np.arange(n_audits), N_STEPS), n_audits, *cells)


def draw(rng: np.random.Generator, n: int, chances: Floats, audits: int) -> list[Weights]:
    """The failures and the non-failures at each step, with weights that restore `chances`."""
    counts = rng.multinomial(n, chances.ravel() / chances.sum(), size=audits).astype(float)
    halves = np.hsplit(counts, 2)
    return [Weights.of_plain(half.ravel()).scaled(chances.sum() / n) for half in halves]


def wald(ranking: Ranking) -> Interval:
    positives, negatives = delong(ranking)
    margin = z_score(CONFIDENCE) * np.sqrt(positives.variance + negatives.variance)
    return Interval(positives.value, positives.value - margin, positives.value + margin)


def in_strata(rng: np.random.Generator, joint: Floats, n: int, audits: int) -> Iterator[Trial]:
    """Random labels, and equal quotas for two strata with 90% and 10% of the traffic."""
    classes = joint / joint.sum(axis=1, keepdims=True)
    small = np.array([0.3 * class_chances(0.7, 1)[0], 0.7 * classes[1]])
    for name, strata in (("random", [joint]), ("stratified", [0.9 * joint, 0.1 * small])):
        parts = [draw(rng, n // len(strata), stratum, audits) for stratum in strata]
        positives, negatives = (sum(rows[1:], rows[0]) for rows in zip(*parts, strict=True))
        none = positives.scaled(0.0)
        ranking = ranking_of(positives, none, none, negatives)
        whole = sum(strata)
        truth = true_auc(*(whole / whole.sum(axis=1, keepdims=True)))
        yield f"AUC, {name}: DeLong", wald(ranking), truth
        yield f"AUC, {name}: envelope (used)", auc_interval(ranking, CONFIDENCE), truth


def by_flag(
    rng: np.random.Generator, joint: Floats, n: int, flagged_share: float, audits: int
) -> Iterator[Trial]:
    classes = joint / joint.sum(axis=1, keepdims=True)
    cut = int(np.searchsorted(np.cumsum(classes[1]), 0.06))
    flagged = np.arange(N_STEPS) <= cut
    n_flagged = round(n * flagged_share)
    tp, fp = draw(rng, n_flagged, joint * flagged, audits)
    fn, tn = draw(rng, n - n_flagged, joint * ~flagged, audits)
    ranking = ranking_of(tp, fn, fp, tn)

    def midp(rate: Floats, size: float) -> Interval:
        sizes = np.full(audits, float(size))
        return binomial_interval(Proportion(np.rint(rate * sizes), sizes), "midp", CONFIDENCE)

    flag_rate = (joint * flagged).sum()
    q = midp(flag_rate, N_ROWS)
    a = midp(ranking.sum(tp.total) / flag_rate, n_flagged)
    b = midp(ranking.sum(fn.total) / (1 - flag_rate), n - n_flagged)
    s, f = begg_greenes(q, a, b), begg_greenes(q, a.complement(), b.complement())
    truth = true_auc(*classes)
    yield "AUC, by_flag: DeLong", wald(ranking), truth
    yield "AUC, by_flag: envelope", auc_interval(ranking, CONFIDENCE), truth
    by_verdict = auc_interval_by_verdict(ranking, s, f, CONFIDENCE)
    yield "AUC, by_flag: by verdict (used)", by_verdict, truth

    for step in (cut - 4, cut + 4, cut + 8):
        steps = np.arange(audits) * N_STEPS + step
        all_of, none_of = (Interval(*np.full((3, audits), x)) for x in (1.0, 0.0))
        for name, in_use, hit, missed, chances in (
            ("sensitivity", s, tp, fn, classes[0]),
            ("specificity", f, fp, tn, classes[1]),
        ):
            pooled, among_hit, among_missed = (
                split(ranking, rows, steps).rate("wilson", CONFIDENCE)
                for rows in (hit + missed, hit, missed)
            )
            parts = (among_hit, none_of) if step < cut else (all_of, among_missed)
            truth = chances[: step + 1].sum()
            yield f"ROC {name}, by_flag: Wilson", pooled, truth
            yield f"ROC {name}, by_flag: by verdict (used)", rate_by_verdict(in_use, *parts), truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000, help="audits for each scenario")
    audits = parser.parse_args().audits
    rng = np.random.default_rng(1)
    results = defaultdict(list)
    grid = itertools.product((0.01, 0.05, 0.2), (0.7, 0.85, 0.95), (1, 1.5), (200, 600, 2000))
    for prevalence, auc, spread, n in grid:
        positives, negatives = class_chances(auc, spread)
        joint = np.array([prevalence * positives, (1 - prevalence) * negatives])
        for name, interval, truth in itertools.chain(
            in_strata(rng, joint, n, audits),
            *(by_flag(rng, joint, n, share, audits) for share in (0.25, 0.5)),
        ):
            known = ~interval.undefined
            holds = (interval.low <= truth) & (truth <= interval.high)
            results[name].append(
                (holds[known].mean(), (interval.high - interval.low)[known].mean())
            )
    print("| Interval | Mean coverage | Least | Mean width |\n|---|--:|--:|--:|")
    for name, scenarios in results.items():
        coverage, width = np.transpose(scenarios)
        print(f"| {name} | {coverage.mean():.1%} | {coverage.min():.1%} | {width.mean():.3f} |")


if __name__ == "__main__":
    main()
