"""Plans for an audit: a row for each design, from guessed rates or from measured ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from spec_metrics.analysis.audits.rechecks import RecheckForecast
from spec_metrics.designs import DESIGNS
from spec_metrics.designs.design import Method
from spec_metrics.errors import InputError, SettingsError, listed
from spec_metrics.formatting import Row
from spec_metrics.settings.arguments import USUAL_POWER, PlanGoal
from spec_metrics.stats.bounded import Bands
from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.interval import Floats, z_score
from spec_metrics.stats.sample_size import Forecast, Plan, least_labels
from spec_metrics.tables.columns import SERIES_KEYS, TOTAL
from spec_metrics.tables.metrics import UNTRUSTED

_NO_JUDGE = Plan()
PLANS = {"no_judge": _NO_JUDGE} | {name: d.plan for name, d in DESIGNS.items() if d.plan}
RECHECK = "recheck"
STATUSES = {
    "unreachable": "no audit of this design and traffic gets that narrow",
    "no_room": "the prevalence cannot move by that `difference`",
    "needs_judge": "there is no sensitivity or specificity without a judge",
    "no_rates": "the results give no rates to plan from, so give guesses",
}
# Each rate that a plan rests on, and its column in `metrics`.
PLANNED_RATES = {
    "prevalence": "corrected_prevalence",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
}
_COUNTS = ("n_labels", "n_flagged", "n_passed", "n_positives", "n_negatives")
_COLUMNS = (
    "design",
    *_COUNTS,
    "flagged_share",
    *(f"{r}_half_width" for r in PLANNED_RATES),
    "status",
)
_ENDLESS_TRAFFIC = 1e12
_ICCS = np.linspace(0, 1, 21)


def plan_from_guesses(goal: PlanGoal) -> pd.DataFrame:
    goal.refuse_beyond(1)
    rates = {name: getattr(goal, name) for name in PLANNED_RATES}
    if missing := [name for name, rate in rates.items() if rate is None]:
        raise SettingsError(
            f"A plan needs a guess of {listed(missing)}. Give each as a rate from 0 to 1, "
            "or give earlier results."
        )
    if {rates["sensitivity"], rates["specificity"]} == {0, 1}:
        raise SettingsError(
            f"`sensitivity` is {goal.sensitivity:g} and `specificity` is {goal.specificity:g}: "
            "such a judge gives every row one verdict. Give the rates of a judge that does not."
        )
    return _as_frame(_plan(rates, goal, {}), (), goal)


def plan_from_metrics(
    metrics: pd.DataFrame, goal: PlanGoal, has_votes: bool = False
) -> pd.DataFrame:
    """Returns plans for each judge and failure type. Guesses override what was measured.

    If the job `has_votes`, a last row says how many of its labelled rows experts should check.
    """
    goal.refuse_beyond(1)
    rows = []
    for total in best_totals(metrics).to_dict("records"):
        rates = rates_of(total, goal)
        keys = {key: total[key] for key in ("model", "failure_type", "period_start", "period_end")}
        rows += [keys | row for row in _plan(rates, goal, total)]
        if has_votes and goal.metric == "prevalence" and not goal.difference:
            recheck = RecheckForecast(total, goal.confidence).plan(goal)
            rows.append(keys | rates | {"design": RECHECK, **recheck})
    return _as_frame(rows, ("model", "failure_type", "period_start", "period_end"), goal)


def rates_of(total: Row, goal: PlanGoal) -> dict[str, float]:
    return {
        name: _measured(total, column) if getattr(goal, name) is None else getattr(goal, name)
        for name, column in PLANNED_RATES.items()
    }


def best_totals(metrics: pd.DataFrame) -> pd.DataFrame:
    """The latest period among those with all three rates and a fair share of the labels."""
    needed = [*SERIES_KEYS, "stratum_by", "period_end", "n_labelled", "prevalence_status"]
    needed += PLANNED_RATES.values()
    if missing := [name for name in needed if name not in metrics]:
        raise InputError(f"`results` has no column {listed(missing)}. Give the metrics table.")
    totals = metrics[metrics["stratum_by"] == TOTAL].reset_index(drop=True)
    if totals.empty:
        raise InputError("`results` has no row whose `stratum_by` is 'total'. Give those rows.")
    is_complete = totals[list(PLANNED_RATES.values())].notna().all(axis=1)
    is_complete &= ~totals["prevalence_status"].isin(UNTRUSTED)
    return _latest(totals, totals["n_labelled"].where(is_complete, 0))


def _latest(totals: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    most = labels.groupby([totals[key].fillna("") for key in SERIES_KEYS]).transform("max")
    ranked = totals.assign(is_fair=labels >= most / 2)
    ranked = ranked.sort_values(["is_fair", "period_end", "n_labelled"])
    return ranked.drop_duplicates(SERIES_KEYS, keep="last").sort_values(SERIES_KEYS)


def _measured(total: Row, column: str) -> float:
    rate = total[column]
    if pd.isna(rate) or total["prevalence_status"] in UNTRUSTED:
        return np.nan
    if 0 < rate < 1:
        return rate
    # An audit that saw no miss does not show that there are none, and would plan too few labels.
    return (2 * rate + total[f"{column}_low"] + total[f"{column}_high"]) / 4


def forecast_of(rates: dict[str, float], goal: PlanGoal, measured: Row) -> Forecast | None:
    """Returns the forecast for these rates, or None if they say too little."""
    forecast = Forecast(
        **rates,
        n_rows=goal.n_rows or _ENDLESS_TRAFFIC,
        method=goal.interval,
        confidence=goal.confidence,
        luck=None,
    )
    if not 0 < forecast.flag_rate < 1:
        return None
    size, icc = _clusters(forecast, goal, measured)
    return replace(forecast, cluster_size=size, icc=icc)


def _plan(rates: dict[str, float], goal: PlanGoal, measured: Row) -> list[dict[str, object]]:
    forecast = forecast_of(rates, goal, measured)
    if forecast is None:
        return [{"design": design, "status": "no_rates", **rates} for design in PLANS]
    if forecast.cluster_size > 1:
        rates = rates | {"cluster_size": forecast.cluster_size, "icc": forecast.icc}
    return [{"design": name, **_row(forecast, plan, goal), **rates} for name, plan in PLANS.items()]


def _clusters(forecast: Forecast, goal: PlanGoal, measured: Row) -> tuple[float, float]:
    """Their size and ICC: as guessed, or those that give the measured design effect."""
    size, icc = 1.0, None
    if pd.notna(measured.get("design_effect")) and measured["n_labelled_clusters"]:
        n = measured["n_labelled"]
        size = n / measured["n_labelled_clusters"]

        def width(cluster_size: float, icc: float) -> float:
            own = replace(forecast, cluster_size=cluster_size, icc=icc, n_rows=measured["n_rows"])
            return PLANS["random"].spend(own, n, "prevalence")[1]["prevalence"]

        effects = [(width(size, icc) / width(1, 0)) ** 2 for icc in _ICCS]
        icc = float(np.interp(measured["design_effect"], effects, _ICCS)) if size > 1 else None
    size, icc = goal.cluster_size or size, icc if goal.icc is None else goal.icc
    if size > 1 and icc is None:
        raise SettingsError(
            f"`cluster_size` is {size:g}, and `icc` is missing. Guess how alike a cluster's rows "
            "are, from 0 to 1, such as 0.3, or give the results of a job with `cluster`."
        )
    if size == 1 and goal.icc and not goal.cluster_size:
        raise SettingsError(
            f"`icc` is {goal.icc:g}, and `cluster_size` is missing. Give the rows that a labelled "
            "cluster has."
        )
    return size, icc or 0


def _row(forecast: Forecast, plan: Plan, goal: PlanGoal) -> dict[str, object]:
    n, metric, half_width, fall = goal.budget, goal.metric, goal.half_width, goal.difference
    if half_width is not None:
        if plan is _NO_JUDGE and metric != "prevalence":
            return {"status": "needs_judge"}
        n = least_labels(
            lambda n: plan.spend(forecast, n, metric)[1][metric] <= half_width, forecast.n_rows
        )
    elif fall and not 0 < forecast.prevalence - fall < 1:
        return {"status": "no_room"}
    elif fall and n is None:
        power = goal.power or USUAL_POWER
        n = least_labels(lambda n: plan.power(forecast, n, fall) >= power, forecast.n_rows)
    if n is None:
        return {"status": "unreachable"}
    n_first, widths = plan.spend(forecast, n, goal.metric)
    margins = {f"{rate}_half_width": width for rate, width in widths.items()}
    if fall:
        margins["power"] = plan.power(forecast, n, fall)
    return {**margins, **plan.spending(n_first, n), "n_labels": n, "status": "ok"}


def _as_frame(rows: list[dict[str, object]], keys: tuple[str, ...], goal: PlanGoal) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=[*keys, *_COLUMNS, *PLANNED_RATES])
    for name in _COUNTS:
        frame[name] = frame[name].astype(float).round().astype("Int64")
    if any("icc" in row for row in rows):
        frame["cluster_size"] = [row.get("cluster_size", 1.0) for row in rows]
        frame["icc"] = [row.get("icc", np.nan) for row in rows]
        frame["n_clusters"] = np.ceil(frame["n_labels"] / frame["cluster_size"]).astype("Int64")
    if goal.difference:
        frame["other_prevalence"] = frame["prevalence"] - goal.difference
        frame["power"] = [row.get("power", np.nan) for row in rows]
    return frame


# Plans for an audit on a `scale`, from the `confusion` table of earlier labels.

GRADED_PLANS = ("no_judge", "random", "by_flag")
# Each verdict is taken to have so many more labels, which are like those of all the traffic.
_IMAGINED = 1


@dataclass(frozen=True)
class GradedForecast:
    """Each verdict's `rows`, and the shares of the labels `within` it."""

    rows: Floats
    within: Floats
    method: Method
    design_effect: float = 1

    @classmethod
    def of(cls, table: pd.DataFrame, total: pd.Series, method: Method) -> Self | None:
        """Returns the forecast from one total's rows of `confusion`, or None without labels."""
        shape, classes = (-1, len(method.label_scale)), method.label_scale.classes
        if tuple(table["label"].unique()) != classes:  # It was stored under another scale.
            return None
        share, n, rows = (
            table[name].fillna(0).to_numpy(float).reshape(shape)
            for name in ("share", "n_labels", "n_verdicts")
        )
        if not share.any() or total["prevalence_status"] in UNTRUSTED:
            return None
        n = n.sum(axis=1, keepdims=True)
        own = share / np.where(share.any(axis=1), share.sum(axis=1), 1)[:, None]
        within = n * own + _IMAGINED * share.sum(axis=0) / share.sum()
        within /= within.sum(axis=1, keepdims=True)
        return cls(rows[:, 0], within, method, np.fmax(total["design_effect"], 1))

    def half_width(self, design: str, n: float, n_rows: float, confidence: float) -> float:
        """Returns the margin of the mean or, without values, of the least certain share."""
        share, within = self.rows / self.rows.sum(), self.within
        if design == "no_judge":
            share, within = np.ones(1), (share @ within)[None]
        drawn = np.sqrt(share) if design == "by_flag" else share
        n_labels = n * (drawn / drawn.sum())[:, None]
        counts = (n_labels * within)[..., None]
        may_join = np.full(n_labels.shape, design != "by_flag")
        rows = n_rows * share[:, None]
        bands = Bands.of(rows, Weights(counts, counts), n_labels, may_join, confidence)
        scale = self.method.label_scale
        traits = [scale.unit_values] if scale.values else np.eye(len(scale))
        limits = (bands.mean(own[None, :, None], self.design_effect) for own in traits)
        return scale.span * max(float(own.high[0] - own.low[0]) / 2 for own in limits)

    def plan(self, design: str, goal: PlanGoal) -> dict[str, object]:
        n_rows, z, n = goal.n_rows or _ENDLESS_TRAFFIC, z_score(goal.confidence), goal.budget

        def margin(n: int) -> float:
            return self.half_width(design, n, n_rows, goal.confidence)

        def power(n: int) -> float:
            return float(ndtr(z * abs(goal.difference or 0) / (np.sqrt(2) * margin(n)) - z))

        if wanted := goal.half_width:
            n = least_labels(lambda n: margin(n) <= wanted, n_rows)
        elif n is None:
            n = least_labels(lambda n: power(n) >= (goal.power or USUAL_POWER), n_rows)
        if n is None:
            return {"status": "unreachable"}
        return {"n_labels": n, "half_width": margin(n), "power": power(n), "status": "ok"}


def forecasts(
    metrics: pd.DataFrame, confusion: pd.DataFrame, method: Method
) -> list[tuple[pd.Series, GradedForecast | None]]:
    """Returns each series' latest total that has a fair share of the labels, with its forecast."""
    totals = metrics[metrics["stratum_by"] == TOTAL].reset_index(drop=True)
    totals = _latest(totals, totals["n_labelled"])
    keys = ["period", "period_start", "period_end", *SERIES_KEYS]
    tables = confusion.merge(totals[keys].reset_index(), on=keys).sort_values("position")
    return [
        (total, GradedForecast.of(tables[tables["index"] == place], total, method))
        for place, total in totals.iterrows()
    ]


def plan_for_grades(
    metrics: pd.DataFrame, confusion: pd.DataFrame, goal: PlanGoal, method: Method
) -> pd.DataFrame:
    keys, rows = [*SERIES_KEYS, "period_start", "period_end"], []
    for total, forecast in forecasts(metrics, confusion, method):
        for design in GRADED_PLANS:
            found = forecast.plan(design, goal) if forecast else {"status": "no_rates"}
            rows.append({**total[keys], "design": design, **found})
    figures = ["design", "n_labels", "half_width", *["power"] * bool(goal.difference), "status"]
    return pd.DataFrame(rows, columns=[*keys, *figures]).astype({"n_labels": "Int64"})
