"""The further labels that a margin takes, and the draw that a report proposes."""

import math
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.analysis.audits.planning import (
    PLANS,
    best_totals,
    forecast_of,
    forecasts,
    rates_of,
)
from spec_metrics.analysis.audits.queue import allocate, importance_of
from spec_metrics.analysis.audits.rechecks import checks_advised
from spec_metrics.designs.design import Design
from spec_metrics.errors import InputError
from spec_metrics.formatting import Row, name_key, or_missing
from spec_metrics.settings.arguments import MOST_DRAWN, DrawGoal, PlanGoal
from spec_metrics.settings.job import Settings
from spec_metrics.stats.interval import Floats, Mask, z_score
from spec_metrics.stats.sample_size import Forecast, Plan, least_labels
from spec_metrics.tables.columns import SERIES_KEYS, TOTAL
from spec_metrics.tables.daily import CONFUSION
from spec_metrics.tables.metrics import METRICS

# Most of the margin is due to missed failures. With fewer of them, a wider source is asked.
_TELLING_MISSES = 5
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
        rows = own["n_rows"].to_numpy(float)
        taken = (own["n_rows"] - own["n_available"]).to_numpy(float)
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
    """Returns each quota's further labels on a `scale`, from `metrics` and `confusion`."""
    measured = [own for frames in known for own in forecasts(*frames, settings.method) if own[1]]
    design, wanted = "by_flag" if settings.drawn_classes else "random", pd.Series(0.0, cells.index)
    for _, own in cells.groupby(SERIES_KEYS, dropna=False):
        names, n_rows = own[SERIES_KEYS].iloc[0].dropna(), max(int(own["n_rows"].sum()), 2)
        goal = PlanGoal(half_width=draw.half_width, n_rows=n_rows, confidence=settings.confidence)
        # The first forecast of each series is the most telling.
        judges = {
            tuple(total[SERIES_KEYS]): judge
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
    """One for each judge and failure type that these cells' labels serve."""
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


# The draw that a report proposes: as many labels again, and the margin that they should give.

_FIRST_DRAW = 200
_LEAST_IN_A_CELL = DrawGoal(budget=1).min_per_cell


def next_draw(metrics: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Returns a row for each series to which `sample` would give a part of the budget.

    `n_labels` is that part, and `least` the smallest that it may be. The design's kinds of row
    have the columns of a plan.
    """
    metrics = metrics.fillna(dict.fromkeys(SERIES_KEYS, ""))
    totals = _labelled_apart(metrics[metrics["stratum_by"] == TOTAL], settings)
    cells = _cells(metrics.merge(totals[SERIES_KEYS]), settings)
    each = max(totals[list(CONFUSION)].sum(axis=1).mean(), _FIRST_DRAW)
    if settings.weight_column:
        each, cells = 2 * each, cells.assign(n_available=cells["n_rows"])
    cells["least"] = cells["n_available"].clip(upper=_LEAST_IN_A_CELL)
    budget = max(int(float(f"{each * len(totals):.1g}")), cells["least"].sum())
    cells["n_drawn"] = 0
    if budget <= MOST_DRAWN and (cells["n_rows"] > cells["n_labelled"]).any():
        cells["n_drawn"] = allocate(cells, DrawGoal(budget=budget), settings.draws_clusters)
    own = dict(list(cells.groupby(SERIES_KEYS)))
    return pd.DataFrame(
        _of_series(total, own.get((total["model"], total["failure_type"]), cells[:0]), settings)
        for total in totals.to_dict("records")
    )


def _labelled_apart(totals: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Returns one of the series that share their labels: that of `flagged_by`, or else the best."""
    totals = settings.method.once_each(totals)
    if (is_driver := totals["model"] == settings.driver).any():
        totals = totals[is_driver]
    best_first = totals.sort_values(["youden_j_low", *SERIES_KEYS], ascending=[False, True, True])
    keys = settings.unit_keys
    return best_first.drop_duplicates(keys) if keys else best_first.head(1)


def _cells(metrics: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Returns the quotas' rows and labels, in the form that `allocate` takes."""
    strata = settings.breakdown
    quotas = [strata.names_in(METRICS)[name] for name in settings.stratified_by]
    rows = metrics[metrics["stratum_by"] == strata.stratum_by(tuple(strata) if quotas else ())]
    without = rows["n_no_verdict"] * (settings.no_verdict == "exclude")
    rows = rows.assign(**{"n passed": rows["n_rows"] - without - rows["n_flagged"]})
    counts = ["n_flagged", "n passed", *CONFUSION]
    sums = rows.groupby([*SERIES_KEYS, *quotas], dropna=False)[counts].sum().droplevel(quotas)
    kinds = {True: ("n_flagged", "tp", "fp"), False: ("n passed", "fn", "tn")}
    parts = {
        is_flagged: pd.DataFrame(
            {"n_rows": sums[n], "n_failures": sums[bad], "n_labelled": sums[bad] + sums[good]}
        )
        for is_flagged, (n, bad, good) in kinds.items()
    }
    if not settings.audit_design.has_quota_by_verdict:
        parts = {False: parts[True] + parts[False].to_numpy()}
    cells = pd.concat(part.assign(is_flagged=flag) for flag, part in parts.items()).reset_index()
    cells["n_available"] = (cells["n_rows"] - cells["n_labelled"]).clip(lower=0)
    return cells[cells["n_rows"] > 0].reset_index(drop=True)


def _of_series(total: Row, cells: pd.DataFrame, settings: Settings) -> Row:
    design, n = settings.audit_design, int(cells["n_drawn"].sum())
    now = (total["corrected_prevalence_high"] - total["corrected_prevalence_low"]) / 2
    row = {key: total[key] for key in (*SERIES_KEYS, "corrected_prevalence")}
    row |= {"n_labels": n, "least": cells["least"].sum()}
    for doubt in ("n_awaited", "n_tied"):
        row[doubt] = total.get(METRICS.name_of(doubt, settings.breakdown), 0)
    if "noisy_labels" in (total["prevalence_status"], total["rates_status"]):
        row |= checks_advised(total)
    n_rows = max(int(cells["n_rows"].sum()), 2)
    goal = PlanGoal(budget=2, n_rows=n_rows, confidence=settings.confidence)
    judge, plan = forecast_of(rates_of(total, goal), goal, total), design.plan or PLANS["random"]
    before = worth_by_kind(cells, cells["n_labelled"], design)
    after = worth_by_kind(cells, cells["n_labelled"] + cells["n_drawn"], design)
    n_first = cells["n_drawn"][cells["is_flagged"]].sum()
    if not design.samples_traffic:
        n_first = plan.spend(judge, n, "prevalence")[0] if judge and n > 1 else n // 2
        before = np.array([total["tp"] + total["fn"], total["fp"] + total["tn"]], float)
        after = before + np.array([n_first, n - n_first])
    if n:
        row |= plan.spending(n_first, n)
    if judge is None or not n:
        then = np.nan
    elif settings.weight_column:
        then = now * math.sqrt(cells["n_labelled"].sum() / n)
    else:
        then = _margin(plan, judge, after)
        if total["prevalence_status"] == "ok" and before.any():
            # The forecast knows nothing of days or strata, so it is taken as a proportion.
            then *= now / _margin(plan, judge, before)
    return row | {"half_width": now, "half_width_after": min(then, now)}


def _margin(plan: Plan, judge: Forecast, labels: Floats) -> float:
    rate = plan.intervals(judge, labels[:1], labels[1:])["prevalence"]
    return float((rate.high - rate.low)[0] / 2)
