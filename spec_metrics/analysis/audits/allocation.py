"""Spreading a budget of labels over sampling cells."""

import numpy as np
import pandas as pd

from spec_metrics.errors import SettingsError, counted
from spec_metrics.settings.goals import DrawGoal
from spec_metrics.stats.grouping import Grouping, codes_of
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.stats.sample_size import UNINFORMED_FLAGGED_SHARE, flagged_share
from spec_metrics.tables.audit_queue import DRAWN_ON

# With fewer earlier labels on either verdict, their failure rates say too little to plan by.
_ENOUGH_EARLIER_LABELS = 20
_BISECTIONS = 100
# Nothing foretells a row without a verdict, so it gets this many times the others' mean chance.
_WITHOUT_VERDICT = 2


def allocate(cells: pd.DataFrame, draw: DrawGoal, by_cluster: bool = False) -> np.ndarray:
    """How many rows to draw in each cell. Each model and failure type gets an equal part.

    Cells have `is_flagged`, `n_rows`, `n_available`, and the earlier `n_labelled` and `n_failures`.
    """
    assert draw.budget
    available = cells["n_available"].to_numpy(dtype=float)
    least = np.minimum(draw.min_per_cell, available)
    if least.sum() > draw.budget:
        raise SettingsError(
            f"`budget` is {draw.budget:,}, but giving each of {counted(len(cells), 'cell')} up to "
            f"{counted(draw.min_per_cell, 'label')} takes {least.sum():,.0f}. Raise `budget`, "
            "lower `min_per_cell`, or split by fewer strata."
        )
    return whole_quotas(importance_of(cells, draw, by_cluster), least, available, draw.budget)


def importance_of(cells: pd.DataFrame, draw: DrawGoal, by_cluster: bool) -> Floats:
    """Within a verdict, in proportion to traffic, which keeps the weights of its strata equal."""
    series = Grouping.by(codes_of(cells["model"]), codes_of(cells["failure_type"]))
    is_flagged, is_passed = (cells["is_flagged"].eq(flag).to_numpy() for flag in (True, False))

    def by_verdict(column: str) -> tuple[Floats, Floats]:
        values = cells[column].to_numpy(dtype=float)
        return series.sum_beside(values * is_flagged), series.sum_beside(values * is_passed)

    (flagged, passed), labels = by_verdict("n_rows"), by_verdict("n_labelled")
    q = np.nan_to_num(ratio(flagged, flagged + passed))
    if draw.flagged_share is None and by_cluster:
        # Most clusters may have a flag, so the others get half of their due and no fixed share.
        share = (1 + q) / 2
    elif draw.flagged_share is None:
        a, b = (ratio(*pair) for pair in zip(by_verdict("n_failures"), labels, strict=True))
        each = (draw.budget or 0) / len(series.members)
        informed = flagged_share(q, a, b, np.full(len(q), each))
        uninformed = np.maximum(q, UNINFORMED_FLAGGED_SHARE)
        share = np.where(np.minimum(*labels) >= _ENOUGH_EARLIER_LABELS, informed, uninformed)
    else:
        share = np.full(len(q), draw.flagged_share)
    share = np.where((q == 0) | (q == 1), q, share)
    per_row = np.where(is_flagged, ratio(share, flagged), ratio(1 - share, passed))
    if DRAWN_ON.name in cells:
        # By the root of a verdict's traffic, which serves both the mean and the rare classes.
        rows = cells["n_rows"].to_numpy(float) * is_passed
        per_row = np.nan_to_num(
            ratio(1, series.split(codes_of(cells[DRAWN_ON.name])).sum_beside(rows) ** 0.5)
        )
        per_row = ratio(per_row, series.sum_beside(per_row * rows))
    per_row = np.where(
        is_flagged | is_passed, per_row, _WITHOUT_VERDICT / np.maximum(flagged + passed, 1)
    )
    importance = per_row * cells["n_rows"].to_numpy(dtype=float)
    return importance / series.sum_beside(importance)


def whole_quotas(importance: Floats, least: Floats, most: Floats, budget: int) -> np.ndarray:
    """In proportion to importance, but within the bounds: what a full cell leaves goes on."""
    if most.sum() <= budget:
        return most.astype("int64")
    low, high = 0.0, float((most / importance).max())
    for _ in range(_BISECTIONS):
        scale = (low + high) / 2
        fits = np.clip(scale * importance, least, most).sum() <= budget
        low, high = (scale, high) if fits else (low, scale)
    exact = np.clip(low * importance, least, most)
    quotas = np.floor(exact).astype("int64")
    remainders = np.where(quotas < most, np.round(exact - quotas, 9), -1)
    quotas[np.argsort(-remainders, kind="stable")[: budget - quotas.sum()]] += 1
    return quotas
