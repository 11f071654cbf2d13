"""Arms of the traffic, such as two versions, by their failures."""

import logging
from itertools import combinations
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.analysis.differences.arms import Arms, with_shared_correction
from spec_metrics.analysis.differences.paired_arms import paired_arms
from spec_metrics.counting.scans.arm_pairs import collect_arm_pairs
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.settings.goals import CompareGoal
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.workflows.comparing.arm_counts import count_arms, open_arms
from spec_metrics.workflows.comparing.refusals import chosen
from spec_metrics.workflows.results.comparison import Comparison
from spec_metrics.workflows.steps.count import Counted
from spec_metrics.workflows.steps.inputs import Inputs

log = logging.getLogger(__name__)


def compare_arms(
    spark: SparkSession, job: Settings, frames: dict[str, Any], window: Window, goal: CompareGoal
) -> Comparison:
    assert goal.by
    inputs = open_arms(spark, job, frames, goal.by, goal)
    rows = count_arms(inputs, window)
    arms = Arms(rows.finest, inputs.settings, rows.window)
    what = f"arms in {shown(goal.by)}"
    names = chosen(goal, arms.names, lambda name: rows.spellings.of(arms.key, name), what)
    warnings = [*rows.warnings]
    if n_without := arms.n_without_arm:
        warnings.append(f"Left out: {counted(n_without, 'row')} with no value in {shown(goal.by)}.")

    if goal.paired_on and inputs.settings.cluster:
        warnings.append(
            "`paired_on` is not used, as no method for paired arms is known to hold with "
            "`cluster`. All rows count, as independent arms, whose intervals are wider."
        )
    if goal.paired_on and not inputs.settings.cluster:
        pairs, left_out = _paired(inputs, rows, names, goal)
        compared, notes = paired_arms(pairs, arms)
        notes += left_out
    else:
        compared, notes = arms.compared(combinations(names, 2))
    if goal.shared_correction:
        compared = with_shared_correction(compared, arms.together(names))
    differences = compared.differences(goal.margin)
    first, second = names if goal.names else (None, None)
    return Comparison(
        first=first,
        second=second,
        differences=differences,
        disagreements=pd.DataFrame(),
        all_disagreements=None,
        warnings=(*warnings, *notes),
        settings=arms.settings,
        ranking=compared.ranking(differences),
        margin=goal.margin,
        by=goal.by,
    )


def _paired(
    inputs: Inputs, rows: Counted, names: list[str], goal: CompareGoal
) -> tuple[pd.DataFrame, list[str]]:
    log.info("Pairing the rows of %s", listed(names))
    with spark_errors(f"pair the rows of {inputs.source.location}"):
        pairs = collect_arm_pairs(rows.traffic, names, list(inputs.show["source"]))
    setting = f"`paired_on` is {listed(goal.paired_on)}"
    if pairs["is_repeated"].any():
        raise InputError(
            f"{setting}, but an arm has several rows for one such item. Add the columns that tell "
            "them apart, or set `id` to these and choose a rule in `on_duplicate`."
        )
    complete = pairs[pairs["is_complete"]]
    if complete.empty:
        raise InputError(
            f"{setting}, and no such item has a verdict in each of {listed(names)}. "
            "Name columns that are equal in all arms, or leave it out."
        )
    if complete["has_other_strata"].any():
        raise InputError(
            f"{setting}, but some items lie in different strata in different arms. Keep in "
            f"`strata`, now {listed(inputs.settings.breakdown[:-1])}, only what describes the "
            "item, or leave out `paired_on`."
        )
    n_lone = pairs["n_rows"][~pairs["is_complete"]].sum()
    note = f"Left out: {counted(n_lone, 'verdict')} on items that not every arm has a verdict on."
    return complete, [note] if n_lone else []
