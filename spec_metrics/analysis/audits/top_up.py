"""The further labels that a margin takes, cell by cell."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.analysis.audits.allocation import importance_of
from spec_metrics.analysis.audits.graded_plans import forecasts
from spec_metrics.analysis.audits.planning import PLANS, best_totals, forecast_of, rates_of
from spec_metrics.designs.design import Design
from spec_metrics.errors import InputError
from spec_metrics.formatting import or_missing
from spec_metrics.settings.fields import name_key
from spec_metrics.settings.goals import DrawGoal, PlanGoal
from spec_metrics.settings.job import Settings
from spec_metrics.stats.interval import Floats, Mask, z_score
from spec_metrics.stats.sample_size import Forecast, Plan, least_labels

# Most of the margin is due to missed failures. With fewer of them, a wider source is asked.
_TELLING_MISSES = 5
_SERIES = ["model", "failure_type"]
_SPLITS = np.linspace(0, 1, 51)


def quotas_for_margin(
    cells: pd.DataFrame, known: Sequence[pd.DataFrame], draw: DrawGoal, settings: Settings
) -> np.ndarray:
    """`cells` are as for `allocate`. `known` has rows of `metrics`, the most telling first.

    Rows that are still out count as labels to come.
    """
    design = settings.audit_design
    # Favouring flags does at least as well as this.
    plan = design.plan or PLANS["random"]
    quotas = pd.Series(0, index=cells.index)
    for _, every in cells.groupby(["model", "failure_type"], dropna=False):
        own, without = every[every["is_flagged"].notna()], every[every["is_flagged"].isna()]
        if len(without):
            quotas[without.index] = _without_verdict(without, every["n_rows"].sum(), draw, settings)
        if own.empty:
            continue
        rows, taken = (
            own["n_rows"].to_numpy(float),
            (own["n_rows"] - own["n_available"]).to_numpy(float),
        )
        is_first = _is_first(own, design)
        sizes = np.array([rows[is_first].sum(), rows[~is_first].sum()])
        worth = worth_by_kind(own, taken, design)
        needed = np.max(
            [
                _needed(plan, judge, worth, sizes, draw)
                for judge in _forecasts(own, known, draw, settings)
            ],
            axis=0,
        )
        kind = np.where(is_first, 0, 1)
        # Labels that are spread evenly are each worth one, so every cell gets at least its share.
        wanted = np.where((needed > worth)[kind], np.ceil(needed[kind] * rows / sizes[kind]), 0)
        wanted = np.clip(wanted, np.minimum(draw.min_per_cell, rows), rows)
        quotas[own.index] = np.maximum(wanted - taken, 0).astype("int64")
    return quotas.to_numpy()


def quotas_for_grades(
    cells: pd.DataFrame,
    known: Iterable[tuple[pd.DataFrame, pd.DataFrame]],
    draw: DrawGoal,
    settings: Settings,
) -> np.ndarray:
    """The same on a `scale`, from rows of `metrics` and of `confusion`."""
    measured = [own for frames in known for own in forecasts(*frames, settings.method) if own[1]]
    design, wanted = "by_flag" if settings.drawn_classes else "random", pd.Series(0.0, cells.index)
    for _, own in cells.groupby(_SERIES, dropna=False):
        names, n_rows = own[_SERIES].iloc[0].dropna(), max(int(own["n_rows"].sum()), 2)
        goal = PlanGoal(half_width=draw.half_width, n_rows=n_rows, confidence=settings.confidence)
        # The first forecast of each series is the most telling.
        judges = {
            tuple(total[_SERIES]): judge
            for total, judge in reversed(measured)
            if judge and all(name_key(total[key] or "") == name_key(n) for key, n in names.items())
        }
        if not judges:
            raise _no_labels_yet(names, draw)
        plans = [judge.plan(design, goal) for judge in judges.values()]
        wanted[own.index] = max(cast(int, plan.get("n_labels", n_rows)) for plan in plans)
    rows, shares = cells["n_rows"], importance_of(cells, draw, settings.draws_clusters)
    wanted = np.ceil(wanted * shares).clip(np.minimum(draw.min_per_cell, rows), rows)
    return (wanted - rows + cells["n_available"]).clip(lower=0).to_numpy("int64")


def _without_verdict(
    cells: pd.DataFrame, n_rows: int, draw: DrawGoal, settings: Settings
) -> np.ndarray:
    """Enough that these rows, of all `n_rows`, do not widen the margin that the others have."""
    assert draw.half_width
    rows, share = cells["n_rows"].to_numpy(float), cells["n_rows"].sum() / n_rows
    rate = (cells["n_failures"].sum() + 1) / (cells["n_labelled"].sum() + 2)
    n_plain = rate * (1 - rate) * (z_score(settings.confidence) / draw.half_width) ** 2
    wanted = np.ceil(n_plain * share / (2 - share) * rows / rows.sum())
    wanted = np.clip(wanted, np.minimum(draw.min_per_cell, rows), rows)
    return np.maximum(wanted - rows + cells["n_available"].to_numpy(), 0).astype("int64")


def worth_by_kind(cells: pd.DataFrame, labels: ArrayLike, design: Design) -> Floats:
    """What the cells' labels are worth, for each of the two kinds of row that a plan has."""
    rows, n, is_first = (
        cells["n_rows"].to_numpy(float),
        np.asarray(labels, float),
        _is_first(cells, design),
    )
    return np.array([_worth(rows[kind], n[kind]) for kind in (is_first, ~is_first)])


def _is_first(cells: pd.DataFrame, design: Design) -> Mask:
    return cells["is_flagged"].to_numpy(bool) | (not design.has_quota_by_verdict)


def _worth(rows: Floats, labels: Floats) -> float:
    """Kish's number of evenly spread labels that would say as much."""
    return rows.sum() ** 2 / np.sum(rows**2 / labels) if labels.all() and len(rows) else 0.0


def _needed(plan: Plan, judge: Forecast, worth: Floats, sizes: Floats, draw: DrawGoal) -> Floats:
    """The labels of each kind, old and new, with the fewest new ones that give the margin."""

    def best(n_more: int) -> tuple[float, Floats]:
        spread = worth[:, None] + n_more * np.array([_SPLITS, 1 - _SPLITS])
        labels = np.minimum(spread, sizes[:, None])
        rate = plan.intervals(judge, *labels)["prevalence"]
        widths = (rate.high - rate.low) / 2
        return widths.min(), labels[:, widths.argmin()]

    assert draw.half_width
    margin = draw.half_width
    if best(0)[0] <= margin:
        return worth
    # With a split in steps, it takes more than all rows to be sure of reaching them all.
    plenty = int(sizes.sum() / _SPLITS[1])
    n_more = least_labels(lambda n: best(n)[0] <= margin, plenty)
    if n_more is None:
        raise InputError(
            f"`half_width` is {margin:g}, but labelling all {sizes.sum():,.0f} rows would only "
            f"give {best(plenty)[0]:.2g}. Ask for a wider margin, or more days."
        )
    return best(n_more)[1]


def _forecasts(
    cells: pd.DataFrame, known: Sequence[pd.DataFrame], draw: DrawGoal, settings: Settings
) -> list[Forecast]:
    """One for each model and failure type that these cells' labels serve."""
    series = cells[["model", "failure_type"]].iloc[0]
    goal = PlanGoal(
        half_width=draw.half_width,
        n_rows=max(int(cells["n_rows"].sum()), 2),
        confidence=settings.confidence,
    )
    judges: list[Forecast] = []
    for metrics in (frame for frame in known if len(frame)):
        totals = best_totals(metrics)
        for key, name in series.dropna().items():
            totals = totals[totals[key].fillna("").map(name_key) == name_key(name)]
        found = [forecast_of(rates_of(row, goal), goal, row) for row in totals.to_dict("records")]
        judges = [forecast for forecast in found if forecast] or judges
        if any(found) and totals["fn"].min() >= _TELLING_MISSES:
            break
    if judges:
        return judges
    raise _no_labels_yet(series.dropna(), draw)


def _no_labels_yet(names: Iterable[str], draw: DrawGoal) -> InputError:
    return InputError(
        f"`half_width` is {draw.half_width:g}, but there are no labels yet to plan "
        f"{' / '.join(map(or_missing, names)) or 'the draw'} from, in these days or in "
        "stored results. Draw a first `budget`, such as 200."
    )
