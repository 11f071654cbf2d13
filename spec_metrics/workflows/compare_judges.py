"""Judges on the items that they share."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.analysis.paired.differences import build_differences, pair_cautions, ranking
from spec_metrics.analysis.paired.items import (
    WHOSE_FLAGS,
    has_conflict,
    judged_by_both,
    n_unshared_labels,
)
from spec_metrics.counting.checks.guesses import exceeds_slips
from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.versions import has_value, names_of_judges
from spec_metrics.counting.scans.pairs import collect_pairs, disagreeing, paired_items
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import InputError, SettingsError, counted, listed, shown
from spec_metrics.formatting import name_key
from spec_metrics.settings.arguments import CompareGoal, Window
from spec_metrics.settings.job import Settings
from spec_metrics.tables.differences import DISAGREEMENTS
from spec_metrics.tables.items import item_names
from spec_metrics.workflows.arguments import chosen
from spec_metrics.workflows.count import Counted, count
from spec_metrics.workflows.inputs import Inputs, open_inputs, with_clusters, with_its_queue
from spec_metrics.workflows.results.comparison import MOST_DISAGREEMENTS, Comparison

log = logging.getLogger(__name__)


def compare_judges(
    spark: SparkSession, job: Settings, frames: dict[str, Any], window: Window, goal: CompareGoal
) -> Comparison:
    inputs = with_its_queue(open_inputs(spark, job, **frames))
    if judges := _judges_of_versions(inputs, goal):
        inputs = _with_versions_as_models(inputs, judges, job, frames)
    _refuse_unknown_draws(inputs)
    inputs = with_clusters(inputs)
    settings, rows = inputs.settings, count(inputs, window)
    models = sorted(rows.daily["model"].dropna().unique())
    what = "versions" if judges else "models"
    names = chosen(goal, models, lambda name: rows.spellings.of("model", name), what)
    _refuse_unpairable(rows, settings)
    metrics, mismatches = pooled(rows.tally, settings.method, rows.window.span)

    log.info("Pairing the verdicts of %s", listed(names))
    listing, differing = pd.DataFrame(), None
    with spark_errors(f"pair the rows of {inputs.source.location}"):
        ids, is_dated = id_keys(settings.id), bool(settings.date) and not rows.is_timeless
        items = paired_items(rows.rows, "model", names, ids, is_dated)
        pairs = collect_pairs(items, ids)
        _refuse_other_answers(pairs, names, settings)
        if goal.names:
            columns = item_names(DISAGREEMENTS, settings.id, settings.breakdown)
            differing = disagreeing(items, settings, columns)
            listing = differing.limit(MOST_DISAGREEMENTS + 1).toPandas()
    differences = build_differences(pairs, metrics, names, settings.method, goal.margin, rows.tally)
    has_misfit = "design_mismatch" in set(metrics["rates_status"])
    if goal.names and has_misfit and "design_mismatch" not in set(differences["status"]):
        mismatches = []  # They are of a judge's own figures, which two judges' pairs do not use.
    elif goal.names and has_misfit and (n_unshared := n_unshared_labels(pairs)):
        mismatches = [
            f"Of {listed(names)}, one lacks {counted(n_unshared, 'labelled item')} of the days "
            "that they share. Have both judge every labelled item, and compare again.",
            *mismatches,
        ]
    warnings = [*mismatches, *rows.warnings, *pair_cautions(pairs)]
    if len(listing) > MOST_DISAGREEMENTS:
        warnings.append(
            f"`disagreements` holds the first {counted(MOST_DISAGREEMENTS, 'item')}, labelled ones "
            "first. In Python, `all_disagreements` has them all, as a Spark DataFrame."
        )
    first, second = names if goal.names else (None, None)
    return Comparison(
        first=first,
        second=second,
        differences=differences,
        disagreements=listing.head(MOST_DISAGREEMENTS),
        all_disagreements=differing,
        warnings=tuple(warnings),
        settings=settings,
        ranking=ranking(differences, metrics, names, settings.method),
        margin=goal.margin,
        days=rows.window.span,
    )


def _judges_of_versions(inputs: Inputs, goal: CompareGoal) -> list[str]:
    """The judges that have the versions which are to be compared. Empty if judges are."""
    source = inputs.source_reader
    if not inputs.settings.version:
        return []
    with spark_errors(f"read {inputs.source.location}"):
        judges = names_of_judges(source, goal.names)
        if goal.names:
            is_model = any(has_value(source, "model", name) for name in goal.names)
            return [] if is_model or goal.names[0] in inputs.settings.prediction.columns else judges
    return [] if judges[1:] else judges


def _with_versions_as_models(
    inputs: Inputs, judges: list[str], job: Settings, frames: dict[str, Any]
) -> Inputs:
    settings, queue = inputs.settings, inputs.queue
    if judges[1:] or settings.driver not in (None, *judges):
        raise SettingsError(
            f"Versions are compared within one judge, on its own flags, but the job has "
            f"{listed(dict.fromkeys(filter(None, [*judges, settings.driver])))}. Pick one with "
            "`where`, and set `flagged_by` to a version, or leave it out."
        )
    update: dict[str, Any] = {"flagged_by": settings.drawing_rule or settings.leading_version}
    update |= {"stratified_by": tuple(n for n in job.stratified_by if n != settings.version)}
    if job.strata:
        update["strata"] = tuple(name for name in job.strata if name != settings.version)
    as_models = job.with_model(settings.version, None).model_copy(update=update)
    if queue is not None and queue["model"].nunique() > 1:
        queue = queue[queue["model"].fillna("").map(name_key) == name_key(judges[0])]
        queue = queue.reset_index(drop=True) if len(queue) else None
    return replace(open_inputs(inputs.source.frame.sparkSession, as_models, **frames), queue=queue)


def _refuse_unknown_draws(inputs: Inputs) -> None:
    """Draws for several judges gave each item several chances."""
    queue = inputs.queue
    if inputs.settings.method.lacks_driver and (queue is None or queue["model"].nunique() > 1):
        raise SettingsError(WHOSE_FLAGS)


def _refuse_other_answers(pairs: pd.DataFrame, names: list[str], settings: Settings) -> None:
    """Judges share their items, and so the labels. Versions of a system do not."""
    pointer = (
        "If they are versions of a system, each with answers of its own, compare them with "
        f"`by` {shown(settings.model_column or 'COLUMN')}."
    )
    both = pairs[judged_by_both(pairs)]
    if both.empty:
        whom = f"both {shown(names[0])} and {shown(names[1])}" if len(names) == 2 else "two models"
        raise InputError(
            f"`id` is {listed(settings.id)}, and no item has a verdict from {whom}. "
            f"Have both judge the labelled rows, or name columns that are equal for both. {pointer}"
        )
    for _, own in both.groupby("pair"):
        is_twice = has_conflict(own) | (own["label_first"] >= 0) & (own["label_second"] >= 0)
        n_twice, n_unlike = own["n_items"][is_twice].sum(), own["n_items"][has_conflict(own)].sum()
        if exceeds_slips(n_unlike, n_twice):
            raise InputError(
                f"{listed(names)} have different labels on {n_unlike:,} of "
                f"{counted(n_twice, 'item')} labelled for two of them, so they did not judge the "
                f"same answers. {pointer} If they are judges, give each item one label."
            )


def _refuse_unpairable(both: Counted, settings: Settings) -> None:
    if both.rows.role != "audit":
        return
    if id_keys(settings.id)[0] not in both.rows.each.columns:
        raise InputError(
            f"`id` is {listed(settings.id)}, but the audit, which has verdicts of its own, lacks "
            "such a column. Add it, so that the two judges' verdicts can be paired."
        )
    if settings.audit_design.has_quota_by_verdict or settings.stratified_by:
        raise InputError(
            "The audit has verdicts of its own, so its items cannot be weighted back to the "
            "traffic that both judges judged. Set `audit_kind: labels`, so that it joins on `id`."
        )
