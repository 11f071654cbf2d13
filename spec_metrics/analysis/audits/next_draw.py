"""The draw that a report proposes: as many labels again, and the margin that they should give."""

import math

import numpy as np
import pandas as pd

from spec_metrics.analysis.audits.allocation import allocate
from spec_metrics.analysis.audits.planning import PLANS, forecast_of, rates_of
from spec_metrics.analysis.audits.rechecks import checks_advised
from spec_metrics.analysis.audits.top_up import worth_by_kind
from spec_metrics.formatting import Row
from spec_metrics.settings.goals import MOST_DRAWN, DrawGoal, PlanGoal
from spec_metrics.settings.job import Settings
from spec_metrics.stats.interval import Floats
from spec_metrics.stats.sample_size import Forecast, Plan
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.metrics import METRICS

_FIRST_DRAW = 200
_SERIES = ["model", "failure_type"]
_LEAST_IN_A_CELL = DrawGoal(budget=1).min_per_cell


def next_draw(metrics: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """From one period's rows, a row for each series that `sample` gives a part of the budget.

    `n_labels` is that part, and `least` the smallest that it may be. The design's kinds of row
    have the columns of a plan.
    """
    metrics = metrics.fillna(dict.fromkeys(_SERIES, ""))
    totals = _labelled_apart(metrics[metrics["stratum_by"] == TOTAL], settings)
    cells = _cells(metrics.merge(totals[_SERIES]), settings)
    each = max(totals[list(CONFUSION)].sum(axis=1).mean(), _FIRST_DRAW)
    if settings.weight_column:
        each, cells = 2 * each, cells.assign(n_available=cells["n_rows"])
    cells["least"] = cells["n_available"].clip(upper=_LEAST_IN_A_CELL)
    budget = max(int(float(f"{each * len(totals):.1g}")), cells["least"].sum())
    cells["n_drawn"] = 0
    if budget <= MOST_DRAWN and (cells["n_rows"] > cells["n_labelled"]).any():
        cells["n_drawn"] = allocate(cells, DrawGoal(budget=budget), settings.draws_clusters)
    own = dict(list(cells.groupby(_SERIES)))
    return pd.DataFrame(
        _of_series(total, own.get((total["model"], total["failure_type"]), cells[:0]), settings)
        for total in totals.to_dict("records")
    )


def _labelled_apart(totals: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Of the series that share their labels, the one whose flags lead, or else the best."""
    totals = settings.once_each(totals)
    if (is_driver := totals["model"] == settings.driver).any():
        totals = totals[is_driver]
    best_first = totals.sort_values(["youden_j_low", *_SERIES], ascending=[False, True, True])
    keys = settings.unit_keys
    return best_first.drop_duplicates(keys) if keys else best_first.head(1)


def _cells(metrics: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """As `allocate` takes them."""
    strata = settings.breakdown
    quotas = [strata.names_in(METRICS)[name] for name in settings.stratified_by]
    rows = metrics[metrics["stratum_by"] == strata.stratum_by(tuple(strata) if quotas else ())]
    without = rows["n_no_verdict"] * (settings.no_verdict == "exclude")
    rows = rows.assign(**{"n passed": rows["n_rows"] - without - rows["n_flagged"]})
    counts = ["n_flagged", "n passed", *CONFUSION]
    sums = rows.groupby([*_SERIES, *quotas], dropna=False)[counts].sum().droplevel(quotas)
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
    row = {key: total[key] for key in (*_SERIES, "corrected_prevalence")}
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
    if n and (design.has_quota_by_verdict or not design.samples_traffic):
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
