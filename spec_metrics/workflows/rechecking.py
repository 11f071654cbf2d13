"""Drawing labelled rows for the experts to check."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.analysis.audits import queue
from spec_metrics.analysis.audits.rechecks import drawn_for_experts
from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.scans.drawing import Pool, labelled_items
from spec_metrics.errors import InputError, listed, shown
from spec_metrics.settings.goals import DrawGoal
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.storage.locations import Location
from spec_metrics.tables.tally import FIRST_LABEL, IS_SPLIT
from spec_metrics.workflows.results.sample import Sample
from spec_metrics.workflows.sampling import write_draw
from spec_metrics.workflows.steps.count import count
from spec_metrics.workflows.steps.inputs import open_inputs

log = logging.getLogger(__name__)


def draw_recheck(
    spark: SparkSession,
    asked: Settings,
    frames: dict[str, Any],
    window: Window,
    draw: DrawGoal,
    file: Location | None,
) -> Sample:
    """Nothing goes into `audit_queue`: a run tells from the labels which rows were checked."""
    inputs = open_inputs(spark, asked, **frames)
    settings, source = inputs.settings, inputs.source_reader
    if settings.audit_kind == "reference":
        raise InputError(
            "`recheck` is set, but the audit is a reference set, whose rows are not the source's. "
            "Have experts label a random part of it, for each verdict and first label."
        )
    queue.refuse_telling_columns(settings, draw.show)
    counted = count(inputs, window, awaits_experts=True)
    # One row of the sheet has all of an item's label columns, for all the models that share them.
    table = counted.rows.label_table
    series = [key for key in settings.unit_keys if not table or key in table.keys]
    ids = id_keys(settings.id)

    log.info("Drawing the rows to check")
    with spark_errors(f"draw from {inputs.source.location}"):
        labels = labelled_items(counted.rows, [*ids, *series], draw.seed)
        labels, sizes = counted.keyed(labels), counted.tally.frame
        labels["differs"] = labels["verdict"] != labels[FIRST_LABEL]
        keys = ["model", "failure_type", "verdict"]
        traffic = labels.join(sizes.groupby(keys, dropna=False)["n_rows"].sum(), on=keys)["n_rows"]
        drawn, cells = drawn_for_experts(labels, traffic, [*ids, *series], series, draw.budget or 0)
        context = pd.DataFrame(index=drawn.index)
        if draw.show:
            pool = Pool(counted.rows.each, settings, draw.seed)
            source = replace(source, spellings=counted.spellings)
            context = pool.shown(source, window, drawn, draw.show)

    names = dict(zip(settings.id, ids, strict=True))
    names |= {settings.column_for(key) or key: key for key in series}
    items = pd.DataFrame({name: drawn[key] for name, key in names.items()})
    weight = drawn.reindex(columns=["weight"])["weight"]
    sheet, warnings = _signed(queue.sheet_frame(items, context, weight, settings), settings)
    for key, scale in (("verdict", settings.method.scale), (FIRST_LABEL, settings.label.classes)):
        cells[key] = cells[key].map(dict(enumerate(scale.classes)).get)
    cells = cells.rename(columns={IS_SPLIT: "is_contested"})
    result = Sample(items, cells, sheet, file.plain if file else None, tuple(warnings), settings)
    write_draw(spark, result, list(items), list(context), is_queued=False)
    return result


def _signed(sheet: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """With the name of the one expert, or a warning that says how the rows will be known."""
    column, experts = (
        settings.annotator.column if settings.annotator else "annotator",
        settings.experts,
    )
    if experts[1:]:
        return sheet, [f"Each of {listed(experts)} must write their name in {shown(column)}."]
    note = (
        f"The rows are signed 'expert'. Once they are labelled, set `annotator: {{column: "
        f"{column}, experts: [expert]}}`, or they will count as ordinary votes."
    )
    return sheet.assign(**{column: experts[0] if experts else "expert"}), [] if experts else [note]
