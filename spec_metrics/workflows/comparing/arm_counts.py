"""Counting the rows of each arm. The arm is one more stratum, and part of an item's name."""

from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.repeats import SHOWN, has_id
from spec_metrics.errors import InputError, listed, shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.goals import CompareGoal
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.counts import REFERENCE_SET
from spec_metrics.workflows.steps.clusters import with_clusters
from spec_metrics.workflows.steps.count import Counted, count
from spec_metrics.workflows.steps.inputs import Inputs, open_inputs


def open_arms(
    spark: SparkSession, job: Settings, frames: dict[str, Any], by: str, goal: CompareGoal
) -> Inputs:
    """The inputs, with `by` as their last stratum and the columns of `paired_on` carried along."""

    def others(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if folded(name) != folded(by))

    update: dict[str, Any] = {
        "strata": (*others(job.breakdown), by),
        "stratified_by": others(job.stratified_by),
        "model": None if folded(job.model or "") == folded(by) else job.model,
    }
    inputs = open_inputs(spark, job.model_copy(update=update), **frames)
    source, audit, settings = inputs.source_reader, inputs.audit_reader, inputs.settings
    for setting, name in (("by", by), *(("paired_on", name) for name in goal.paired_on)):
        source.schema.find(setting, name)

    update = {}
    if job.strata is None and source.schema.has("stratum"):
        update["strata"] = (*others(("stratum",)), by)
    is_named = audit is None or audit.schema.has(by)
    if inputs.audit and not is_named and settings.audit_kind == "reference":
        _refuse_one_reference(settings, by, goal)
        frame = inputs.audit.frame.withColumn(by, F.lit(REFERENCE_SET))
        inputs, is_named = replace(inputs, audit=replace(inputs.audit, frame=frame)), True
    if is_named and settings.id:
        update["id"] = (*others(settings.id), by)
    carried = {f"{SHOWN}{place}": name for place, name in enumerate(goal.paired_on)}
    inputs = replace(inputs, settings=settings.model_copy(update=update), show={"source": carried})
    return with_clusters(inputs, arm=by)


def count_arms(inputs: Inputs, window: Window) -> Counted:
    try:
        counted = count(inputs, window)
    except InputError:
        _refuse_ids_across_arms(inputs, window)
        raise
    if counted.n_duplicated:
        _refuse_ids_across_arms(inputs, window)
    return counted


def _refuse_one_reference(settings: Settings, by: str, goal: CompareGoal) -> None:
    if not goal.shared_correction:
        raise InputError(
            f"`by` is {shown(by)}, but the audit, which has verdicts of its own, has no such "
            "column. Add it, so that each arm is corrected with its own labels. If you know that "
            "the judge treats the arms alike, ask for `shared_correction`."
        )
    if settings.audit_design.samples_traffic:
        raise InputError(
            f"`design` is {settings.design!r}, but the audit has no column {shown(by)}, so its "
            "labels are a sample of no arm. Add the column, or set `design: by_class` if they "
            "were not picked by their verdict."
        )


def _refuse_ids_across_arms(inputs: Inputs, window: Window) -> None:
    """Joined on the id alone, one arm's label would be taken for the other's too."""
    settings, source = inputs.settings, inputs.source_reader
    by, arm = settings.breakdown[-1], settings.breakdown.stratum_keys[-1]
    if not settings.id or by in settings.id:
        return
    with spark_errors(f"count the rows of {inputs.source.location}"):
        rows = source.select(window, [source.ids() | source.strata()]).filter(has_id(settings))
        name = F.lower(trimmed(F.col(arm)))
        ids = rows.groupBy(*id_keys(settings.id)).agg((F.min(name) != F.max(name)).alias("spans"))
        is_ambiguous = not ids.filter("spans").isEmpty()
    if is_ambiguous:
        raise InputError(
            f"`id` is {listed(settings.id)}, and several arms have the same ids, but the audit has "
            f"no column {shown(by)}. Add it, to say which arm's answer each label is for."
        ) from None
