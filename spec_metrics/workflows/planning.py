"""`plan`: how many labels are needed, or what a budget buys."""

import pandas as pd

from spec_metrics.analysis.planning import plan_from_guesses, plan_from_metrics
from spec_metrics.settings.decisions import PlanGoal
from spec_metrics.settings.loading import validated
from spec_metrics.workflows.evaluation import Evaluation


def plan(
    results: Evaluation | pd.DataFrame | None = None,
    *,
    prevalence: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    half_width: float | None = None,
    budget: int | None = None,
    metric: str = "prevalence",
    n_rows: int | None = None,
    confidence: float | None = None,
) -> pd.DataFrame:
    """A row for each design: the labels that give `metric` a `half_width`, or a `budget`'s worth.

    The judge's rates are guessed, or taken from `results`: an evaluation, or rows of `metrics`.
    """
    given = {"prevalence": prevalence, "sensitivity": sensitivity, "specificity": specificity}
    asked = {"half_width": half_width, "budget": budget, "metric": metric, "n_rows": n_rows}
    goal = validated(PlanGoal, given | asked | {"confidence": confidence})
    if results is None:
        return plan_from_guesses(goal)
    return plan_from_metrics(results.metrics if isinstance(results, Evaluation) else results, goal)
