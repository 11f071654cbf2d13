"""Arms of the traffic, such as two versions, by their failures.

The arm is counted as one more stratum, and is part of an item's name.
"""

import logging
from dataclasses import replace
from itertools import combinations
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spec_metrics.analysis.differences.arms import Arms, with_shared_correction
from spec_metrics.analysis.differences.paired_arms import paired_arms
from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.repeats import SHOWN, has_id
from spec_metrics.counting.scans.pairs import collect_pairs, paired_items
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.arguments import CompareGoal, Window
from spec_metrics.settings.job import Settings
from spec_metrics.tables.daily import HEAVIEST, REFERENCE_SET
from spec_metrics.workflows.arguments import chosen
from spec_metrics.workflows.count import Counted, count
from spec_metrics.workflows.inputs import Inputs, open_inputs, with_clusters, with_its_queue
from spec_metrics.workflows.results.comparison import Comparison

log = logging.getLogger(__name__)


def compare_arms(
    spark: SparkSession, job: Settings, frames: dict[str, Any], window: Window, goal: CompareGoal
) -> Comparison:
    assert goal.by
    inputs = open_arms(spark, job, frames, goal.by, goal)
    rows = count_arms(inputs, window)
    settings = inputs.settings
    arms = Arms(rows.tally, settings.method, rows.window.span, settings.audit_kind == "reference")
    what = f"arms in {shown(goal.by)}"
    names = chosen(goal, arms.names, lambda name: rows.spellings.of(arms.key, name), what)
    warnings = [*rows.warnings]
    if n_without := arms.n_without_arm:
        warnings.append(f"Left out: {counted(n_without, 'row')} with no value in {shown(goal.by)}.")

    if goal.shared_correction and (key := settings.version_key):
        _refuse_several_versions(rows.daily, key)
    has_changed = HEAVIEST in rows.tally or "n_late" in rows.tally
    if goal.paired_on and has_changed:
        warnings.append(
            "`paired_on` is not used, as rows or verdicts have changed since `sample` drew from "
            "them. All rows count, as independent arms, whose intervals are wider."
        )
    if goal.paired_on and not has_changed:
        pairs, left_out = _paired(inputs, rows, names, goal)
        compared, notes = paired_arms(pairs, names, arms)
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
        settings=settings.model_copy(update={"strata": settings.breakdown[:-1]}),
        ranking=compared.ranking(differences),
        margin=goal.margin,
        by=goal.by,
        days=rows.window.span,
    )


def _paired(
    inputs: Inputs, rows: Counted, names: list[str], goal: CompareGoal
) -> tuple[pd.DataFrame, list[str]]:
    log.info("Pairing the rows of %s", listed(names))
    with spark_errors(f"pair the rows of {inputs.source.location}"):
        keys, settings = inputs.paired_on, inputs.settings
        arm = settings.breakdown.stratum_keys[-1]
        pairs = collect_pairs(
            paired_items(rows.traffic, arm, names, keys, bool(settings.date)), keys
        )
    setting = f"`paired_on` is {listed(goal.paired_on)}"
    if pairs.filter(like="is_repeated")[pairs["has_key"]].eq(True).any(axis=None):
        raise InputError(
            f"{setting}, but an arm has several rows for one such item. Add the columns that tell "
            "them apart, or set `id` to these and choose a rule in `on_duplicate`."
        )
    complete = pairs[pairs["is_complete"]]
    if complete.empty:
        raise InputError(
            f"{setting}, and no such item has a row in each of {listed(names)}. "
            "Name columns that are equal in all arms, or leave it out."
        )
    if complete["has_other_strata"].any():
        raise InputError(
            f"{setting}, but some items lie in different strata in different arms. Keep in "
            f"`strata`, now {listed(inputs.settings.breakdown[:-1])}, only what describes the "
            "item, or leave out `paired_on`."
        )
    # Each row lies in a pair with every other arm.
    n_lone = pairs["n_rows"][~pairs["is_complete"]].sum() // (len(names) - 1)
    note = f"Left out: {counted(n_lone, 'verdict')} on items that not every arm has answered."
    return complete, [note] if n_lone and not settings.cluster else []


def open_arms(
    spark: SparkSession, job: Settings, frames: dict[str, Any], by: str, goal: CompareGoal
) -> Inputs:
    """The inputs, with `by` as their last stratum and the columns of `paired_on` carried along."""

    def others(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if folded(name) != folded(by))

    update: dict[str, Any] = {
        "strata": (*others(job.breakdown), by),
        "stratified_by": others(job.stratified_by),
    }
    model, version = (
        None if folded(n or "") == folded(by) else n for n in (job.model_column, job.version)
    )
    inputs = open_inputs(spark, job.with_model(model, version).model_copy(update=update), **frames)
    source, audit, settings = inputs.source_reader, inputs.audit_reader, inputs.settings
    for setting, name in (("by", by), *(("paired_on", name) for name in goal.paired_on)):
        source.schema.find(setting, name)

    update = {}
    if job.strata is None and source.schema.has("stratum"):
        update["strata"] = (*settings.breakdown[:-1], *others(("stratum",)), by)
    is_named = audit is None or audit.schema.has(by)
    if inputs.audit and not is_named and settings.audit_kind == "reference":
        _refuse_one_reference(settings, by, goal)
        frame = inputs.audit.frame.withColumn(by, F.lit(REFERENCE_SET))
        inputs, is_named = replace(inputs, audit=replace(inputs.audit, frame=frame)), True
    if is_named and settings.id:
        update["id"] = (*others(settings.id), by)
    carried = {f"{SHOWN}{place}": name for place, name in enumerate(goal.paired_on)}
    settings = settings.model_copy(update=update)
    inputs = replace(inputs, settings=settings, show={"source": carried}, paired_on=[*carried])
    inputs = with_its_queue(inputs, job.id)
    queue, ids = inputs.queue, id_keys(inputs.settings.id)
    is_model = folded(by) == folded(job.model_column or "model")
    if queue is not None and is_model and ids[-1] not in queue and queue["model"].notna().all():
        inputs = replace(inputs, queue=queue.assign(**{ids[-1]: queue["model"]}))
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


def _refuse_several_versions(daily: pd.DataFrame, key: str) -> None:
    of_traffic = daily[daily["n_rows"] > 0]
    if (of_traffic.groupby("model", dropna=False)[key].nunique(dropna=False) > 1).any():
        raise InputError(
            "`shared_correction` is set, but the judge has the versions "
            f"{listed(sorted(set(of_traffic[key]), key=str))}, which cannot share one correction. "
            "Pick one with `where`."
        )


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
