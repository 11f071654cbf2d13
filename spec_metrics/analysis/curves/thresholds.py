"""Choosing one point on each curve."""

import numpy as np
import pandas as pd

from spec_metrics.settings.goals import ThresholdGoal
from spec_metrics.tables.counts import CONFUSION

_RATES = ("sensitivity", "specificity")
_FROM_CURVE = (
    "threshold",
    "positive_when",
    *(f"{rate}{end}" for rate in _RATES for end in ("", "_low", "_high")),
    "youden_j",
    "expected_cost",
    *CONFUSION,
)
_NOTES = {
    "ok": "Optimistic: chosen on this audit, it looks better here than it is. Check on new labels.",
    "no_curve": "There is no curve: it needs labelled failures and non-failures with scores.",
    "no_prevalence": "There is no corrected prevalence to weigh the costs by. Give `prevalence`.",
}
# Differences smaller than this are rounding error.
_DIGITS = 12


def best_thresholds(
    groups: pd.DataFrame, points: pd.DataFrame, goal: ThresholdGoal
) -> pd.DataFrame:
    """A row for each row of metrics in `groups`. `points["row"]` is an index of `groups`."""
    prevalence = groups["corrected_prevalence"]
    if goal.prevalence is not None:
        prevalence = pd.Series(goal.prevalence, index=groups.index)
    points = _scored(points, prevalence, goal)
    # On a tie the rule in use wins, and then the one that flags least.
    ranked = points[_qualifies(points, goal)].sort_values(
        ["merit", "youden_j", "in_use", "point"], ascending=[False, False, False, True]
    )
    best = ranked.drop_duplicates("row").set_index("row").reindex(groups.index)
    best = best[list(_FROM_CURVE)].astype(dict.fromkeys(CONFUSION, "Int64"))
    status = np.select(
        [
            groups["auc"].isna(),
            prevalence.isna() & (goal.miss_cost is not None),
            best["threshold"].isna(),
        ],
        ["no_curve", "no_prevalence", "none_qualifies"],
        "ok",
    )
    notes = _NOTES | {"none_qualifies": _why_none(goal)}
    return best.assign(status=status.astype(object), note=[notes[name] for name in status])


def _scored(points: pd.DataFrame, prevalence: pd.Series, goal: ThresholdGoal) -> pd.DataFrame:
    """`merit` is what the goal maximises. It is above 0 if the point beats using no judge."""
    sensitivity, specificity = points["sensitivity"], points["specificity"]
    youden_j = (sensitivity + specificity - 1).round(_DIGITS)
    merit, cost = youden_j, np.nan
    if goal.miss_cost is not None and goal.false_flag_cost is not None:
        failures = prevalence.reindex(points["row"]).to_numpy()
        of_none, of_all = failures * goal.miss_cost, (1 - failures) * goal.false_flag_cost
        cost = of_none * (1 - sensitivity) + of_all * (1 - specificity)
        merit = (np.minimum(of_none, of_all) - cost) / (of_none + of_all)
    elif len(goal.floors) == 1:
        merit = specificity if "sensitivity" in goal.floors else sensitivity
    return points.assign(youden_j=youden_j, expected_cost=cost, merit=merit.round(_DIGITS))


def _qualifies(points: pd.DataFrame, goal: ThresholdGoal) -> pd.Series:
    qualifies = points["threshold"].notna() & points["merit"].notna()
    # A floor may force a cost above that of flagging nothing, and is still to be met.
    if not (goal.floors and goal.miss_cost):
        qualifies &= points["merit"] > 0
    for rate, floor in goal.floors.items():
        held = points[f"{rate}_low" if goal.on == "lower_bound" else rate]
        qualifies &= held >= floor - 10.0**-_DIGITS
    return qualifies


def _why_none(goal: ThresholdGoal) -> str:
    if goal.floors:
        floors = " and ".join(f"{rate} {floor:g}" for rate, floor in goal.floors.items())
        if goal.on == "lower_bound":
            return f"No useful threshold has a lower bound of {floors}. More labels may find one."
        return f"No useful threshold reaches {floors}."
    if goal.miss_cost:
        return "No threshold costs less than flagging nothing, or flagging everything."
    return "No threshold is better than chance. Check the direction of the score."
