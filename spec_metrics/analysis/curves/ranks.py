"""Putting the tallies of some rows of `metrics` in order of score."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.curves.points import Ranked
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import scoring_of
from spec_metrics.stats.grouping import Codes
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.stats.ranking import Ranking
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.sums import CONFUSION


def ranked(
    rows: pd.DataFrame, tallies: pd.DataFrame, group: Codes, settings: Settings
) -> Ranked | None:
    """For those of `rows` that have a curve, if any. `group` gives each tally's row.

    A tally's `outcome` is its position in `CONFUSION`.
    """
    if tallies.empty:
        return None
    scorings = {model: scoring_of(settings, model) for model in set(rows["model"])}
    sign = np.array([scorings[model].sign for model in rows["model"]])[group]
    has_rule = np.array([scorings[model].rule is not None for model in rows["model"]])[group]
    suspicion = sign * tallies["score"].to_numpy(dtype=float)
    # `no_verdict` flags, or passes, a row without a score at every threshold.
    always = np.where(tallies["is_flagged"].to_numpy(dtype=bool), np.inf, -np.inf)
    suspicion = np.where(np.isnan(suspicion) & has_rule, always, suspicion)

    has_curve = _has_curve(rows, tallies, group, ~np.isnan(suspicion))
    if not has_curve.any():
        return None
    used = np.flatnonzero(has_curve[group] & ~np.isnan(suspicion))
    used = used[np.lexsort((-suspicion[used], group[used]))]
    group, suspicion = (np.cumsum(has_curve) - 1)[group[used]], suspicion[used]
    starts = np.append(True, (group[1:] != group[:-1]) | (suspicion[1:] != suspicion[:-1]))
    step, outcome = np.cumsum(starts) - 1, tallies["outcome"].to_numpy()[used]

    def by_step(column: str) -> Floats:
        return _by_outcome(tallies[column].to_numpy(dtype=float)[used], step, outcome, step[-1] + 1)

    def ranking(totals: Floats, squares: Floats) -> Ranking:
        tp, fn, fp, tn = map(Weights, totals, squares)
        return Ranking(tp, fn, fp, tn, group[starts], int(has_curve.sum()))

    counts = by_step("n_labelled")
    return Ranked(
        rows=rows[has_curve],
        weights=ranking(by_step("weight"), by_step("weight_squared")),
        counts=ranking(counts, counts),
        scores=(sign[used] * suspicion)[starts],
        is_binned=np.bincount(group, tallies["is_binned"].to_numpy(dtype=float)[used]) > 0,
        settings=settings,
    )


def _by_outcome(values: Floats, position: Codes, outcome: Codes, size: int) -> Floats:
    """Sums with a row for each of `CONFUSION` and a column for each position."""
    sums = np.bincount(outcome * size + position, values, minlength=len(CONFUSION) * size)
    return sums.astype(float).reshape(len(CONFUSION), size)


def _has_curve(rows: pd.DataFrame, tallies: pd.DataFrame, group: Codes, is_scored: Mask) -> Mask:
    """The tallies must be the row's very labels, with a score for each outcome that it has."""

    def sums(values: pd.Series) -> Floats:
        return _by_outcome(values.to_numpy(float), group, tallies["outcome"].to_numpy(), len(rows))

    is_whole = sums(tallies["n_labelled"]) == rows[list(CONFUSION)].to_numpy(dtype=float).T
    s, f = (rows[rate].to_numpy(dtype=float) for rate in ("sensitivity", "false_positive_rate"))
    is_needed = np.array([s, 1 - s, f, 1 - f]) > 1e-12
    return (is_whole & (~is_needed | (sums(tallies["weight"] * is_scored) > 0))).all(axis=0)
