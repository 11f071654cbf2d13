"""`plan`: how many labels are needed, or what a budget buys."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from spec_metrics.analysis.audits.planning import (
    plan_for_grades,
    plan_from_guesses,
    plan_from_metrics,
)
from spec_metrics.errors import SettingsError, listed, shown
from spec_metrics.settings.arguments import PlanGoal
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import Config, load_settings, validated
from spec_metrics.workflows.api import load
from spec_metrics.workflows.results.evaluation import Evaluation

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def plan(
    results: Evaluation | pd.DataFrame | Config | None = None,
    *,
    prevalence: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    half_width: float | None = None,
    budget: int | None = None,
    difference: float | None = None,
    power: float | None = None,
    metric: str = "prevalence",
    n_rows: int | None = None,
    cluster_size: float | None = None,
    icc: float | None = None,
    confidence: float | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """Returns a frame with a row for each design: the labels needed, or what a budget buys.

    The judge's rates are your guesses, or come from `results`: an evaluation, rows of `metrics`,
    or the settings of a job that has stored some. A job with a `scale` is planned for its mean.
    """
    given = {"prevalence": prevalence, "sensitivity": sensitivity, "specificity": specificity}
    asked = {"half_width": half_width, "budget": budget, "metric": metric, "n_rows": n_rows}
    asked |= {"difference": difference, "power": power, "confidence": confidence}
    given |= {"cluster_size": cluster_size, "icc": icc}
    goal = validated(PlanGoal, given | asked)
    if results is None:
        return plan_from_guesses(goal)
    if isinstance(results, pd.DataFrame):
        return plan_from_metrics(results, goal)
    if isinstance(results, Evaluation):
        settings = results.settings
    elif isinstance(results, str | os.PathLike | Mapping | Settings):
        settings = load_settings(results)
        results = load(settings, spark=spark)
    else:
        raise SettingsError(
            f"`results` is {shown(results)}. Give an evaluation, a pandas frame of metrics or a "
            "job's settings, and guesses by name, as in `prevalence=0.05`."
        )
    as_the_job = {"confidence": confidence or settings.confidence, "interval": settings.interval}
    goal, method = goal.model_copy(update=as_the_job), results.settings.method
    of_failures = [name for name, guess in given.items() if guess is not None]
    of_failures += ["metric"] * (goal.metric != "prevalence")
    if not method.is_graded or (of_failures and method.is_binary):
        has_votes = results.settings.has_votes and method.design.samples_traffic
        return plan_from_metrics(results.totals, goal, has_votes)
    if of_failures:
        raise SettingsError(
            f"{listed(of_failures)} is given, but a job with a `scale` is planned from its labels "
            "so far, for the mean or the shares. Leave it out."
        )
    goal.refuse_beyond(method.label_scale.span)
    return plan_for_grades(results.totals, results.confusion, goal, method)
