"""Plans for an audit on a `scale`, from the `confusion` table of earlier labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from spec_metrics.designs.design import Method
from spec_metrics.settings.goals import USUAL_POWER, PlanGoal
from spec_metrics.stats.bounded import Bands
from spec_metrics.stats.interval import Floats, z_score
from spec_metrics.stats.sample_size import least_labels
from spec_metrics.stats.weighting import Weights
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.metrics import UNTRUSTED

GRADED_PLANS = ("no_judge", "random", "by_flag")
_SERIES = ["model", "failure_type"]
_ENDLESS_TRAFFIC = 1e12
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
        """From one total's rows of `confusion`. None if they have no labels to go by."""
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
        """Of the mean or, without values, of the share that is least sure."""
        share, within = self.rows / self.rows.sum(), self.within
        if design == "no_judge":
            share, within = np.ones(1), (share @ within)[None]
        drawn = np.sqrt(share) if design == "by_flag" else share
        n_labels = n * (drawn / drawn.sum())[:, None]
        counts, may_join = (
            (n_labels * within)[..., None],
            np.full(n_labels.shape, design != "by_flag"),
        )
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
    """For each model and failure type, of its latest total with a fair share of the labels."""
    totals = metrics[metrics["stratum_by"] == TOTAL].reset_index(drop=True)
    most = totals.groupby(_SERIES, dropna=False)["n_labelled"].transform("max")
    totals = totals[totals["n_labelled"] >= most / 2].sort_values(["period_end", "n_labelled"])
    totals = totals.drop_duplicates(_SERIES, keep="last").sort_values(_SERIES)
    keys = ["period", "period_start", "period_end", *_SERIES]
    tables = confusion.merge(totals[keys].reset_index(), on=keys).sort_values("position")
    return [
        (total, GradedForecast.of(tables[tables["index"] == place], total, method))
        for place, total in totals.iterrows()
    ]


def plan_for_grades(
    metrics: pd.DataFrame, confusion: pd.DataFrame, goal: PlanGoal, method: Method
) -> pd.DataFrame:
    keys, rows = [*_SERIES, "period_start", "period_end"], []
    for total, forecast in forecasts(metrics, confusion, method):
        for design in GRADED_PLANS:
            found = forecast.plan(design, goal) if forecast else {"status": "no_rates"}
            rows.append({**total[keys], "design": design, **found})
    figures = ["design", "n_labels", "half_width", *["power"] * bool(goal.difference), "status"]
    return pd.DataFrame(rows, columns=[*keys, *figures]).astype({"n_labels": "Int64"})
