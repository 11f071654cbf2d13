"""Drawing the next audit, and writing its queue and its file."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spec_metrics.analysis.audits import queue
from spec_metrics.analysis.audits.earlier_draws import (
    AT_RANDOM,
    with_raised_weights,
    with_traffic_seen,
)
from spec_metrics.analysis.audits.queue import allocate
from spec_metrics.analysis.audits.rechecks import drawn_for_experts
from spec_metrics.analysis.audits.top_up import quotas_for_grades, quotas_for_margin
from spec_metrics.analysis.estimation.grades import confusion_of
from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.counting.checks.guesses import may_name_generators, refuse_other_answers
from spec_metrics.counting.rows.draws import queue_keys, with_draws
from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.reading import unknown_driver
from spec_metrics.counting.rows.standard import Rows, is_reference_set
from spec_metrics.counting.scans.sampling import Pool, labelled_items
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.settings.arguments import MOST_DRAWN, DrawGoal, Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import Outcome
from spec_metrics.settings.voters import Latest
from spec_metrics.storage.files_for_people import (
    is_tasks,
    labelling_csv,
    labelling_path,
    labelling_tasks,
    written,
)
from spec_metrics.storage.locations import Location
from spec_metrics.storage.sources.opening import exists
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import FIRST_LABEL, IS_SPLIT, QUEUE_WEIGHT
from spec_metrics.tables.items import AUDIT_QUEUE, with_ids
from spec_metrics.tables.metrics import CONFUSION_TABLE, METRICS
from spec_metrics.tally.scale import AWAITED
from spec_metrics.workflows.count import Counted, count
from spec_metrics.workflows.inputs import Inputs, open_inputs, with_clusters, with_its_queue
from spec_metrics.workflows.results.sample import Sample
from spec_metrics.workflows.stored import output_of

log = logging.getLogger(__name__)

_NO_LABEL = "spec_metrics_no_label"


def draw_sample(
    spark: SparkSession,
    asked: Settings,
    frames: dict[str, Any],
    window: Window,
    draw: DrawGoal,
    file: Location | None,
) -> Sample:
    inputs, warnings = _opened(spark, asked, frames)
    settings = inputs.settings
    queue.refuse_telling_columns(settings, draw.show)
    if settings.cluster:
        draw = draw.model_copy(update={"show": tuple(dict.fromkeys(settings.cluster + draw.show))})
    for name in draw.show:
        inputs.source_reader.schema.find("cluster" if name in settings.cluster else "show", name)
    # Clusters that were only found widen the margin so far. The draw is still of single rows.
    earlier = _earlier_draws(inputs, file)
    if _has_earlier_labels(inputs):
        labelled = replace(with_clusters(inputs), queue=earlier)
    else:
        labelled = _unlabelled(inputs)
    traffic = count(labelled, window, awaits_experts=True)
    models = sorted(traffic.daily["model"].unique(), key=str)
    if settings.driver and settings.driver not in models:
        raise unknown_driver(settings.driver, [model for model in models if model])

    log.info("Drawing the rows to label")
    with spark_errors(f"draw from {inputs.source.location}"):
        source = replace(inputs.source_reader, spellings=traffic.spellings)
        shares_labels = "model" not in settings.unit_keys
        if (
            "model" in inputs.unset
            and shares_labels
            and may_name_generators(traffic.daily, settings)
        ):
            refuse_other_answers(traffic.daily, source, window, draw.show)
        rows, seeds = replace(traffic.traffic, settings=settings), {}
        if earlier is not None:
            seeds = _other_seeds(earlier, window, draw.seed)
            if not draw.reissue:
                rows = _with_rows_out(rows, earlier)
        if draw.reissue:
            rows = replace(rows, each=rows.each.drop("doubt"))
        pool = Pool(rows.each, settings, draw.seed, seeds)
        cells, n_without_id = pool.cells()
        cells = _available(queue.with_series(cells, models, settings), draw, settings)
        cells = cells.assign(n_drawn=_quotas(spark, cells, traffic, draw, settings))
        reached = pool.drawn(cells)
        drawn = reached[reached["is_free"]].reset_index(drop=True)
        context = pd.DataFrame(index=drawn.index)
        if draw.show and len(drawn):
            context = pool.shown(source, window, drawn, draw.show)
    passed = _in_earlier_draws(reached, earlier, settings)
    cells = queue.with_weights(cells, reached, is_top_up=len(passed) > 0)
    weights, tally = cells.set_index("cell")["weight"], traffic.tally
    drawn = queue.with_series(drawn, models, settings).assign(weight=drawn["cell"].map(weights))
    drawn = with_raised_weights(drawn, passed.assign(weight=passed["cell"].map(weights)))
    is_drawn_from = queue.in_stratum(tally.frame, draw, settings).to_numpy()
    drawn = with_traffic_seen(drawn, tally, is_drawn_from, traffic.traffic.settings)

    keys = _join_keys(drawn, inputs, models)
    warnings += [*labelled.notes, *_left_out(traffic, n_without_id)]
    warnings += queue.draw_cautions(cells, drawn, traffic.daily, draw, settings)
    if drawn.empty:
        file = None
        warnings.append("Nothing was drawn: the labels, with those still out, give that margin.")
    result = Sample(
        queue=queue.queue_frame(
            drawn, id_keys(settings.id), draw.seed, file.resolved if file else None, settings
        ),
        cells=queue.cells_frame(cells, settings),
        sheet=queue.sheet_frame(keys, context, drawn["weight"], settings),
        file=file.plain if file else None,
        warnings=tuple(warnings),
        settings=settings.model_copy(update={"audit": asked.audit}),
    )
    if len(drawn):
        write_draw(spark, result, list(keys), list(context))
    return result


def _opened(
    spark: SparkSession, settings: Settings, frames: dict[str, Any]
) -> tuple[Inputs, list[str]]:
    """Before the first audit, `audit` names the place where its labels will go."""
    warnings = []
    if settings.audit and not exists(spark, "audit", settings.audit):
        warnings.append(
            f"`audit`, {settings.audit!r}, holds nothing yet: no row counts as labelled."
        )
        settings = settings.model_copy(update={"audit": None, "audit_query": None})
    if not (settings.audit or settings.audit_query or "audit" in frames):
        settings = settings.model_copy(update={"audit_where": None})
    return open_inputs(spark, settings, **frames), warnings


def _has_earlier_labels(inputs: Inputs) -> bool:
    """Labels that the new ones will join. Given weights hold for one draw, so it starts afresh."""
    if inputs.settings.weight_column:
        return False
    if inputs.audit_reader:
        return not is_reference_set(inputs.audit_reader)
    return all(inputs.source_reader.schema.has(name) for name in inputs.settings.label.names)


def _unlabelled(inputs: Inputs) -> Inputs:
    """The source with an empty label, so that its verdicts are checked as in a run."""
    frame = inputs.source.frame.withColumn(_NO_LABEL, F.lit(None).cast("boolean"))
    unread = dict.fromkeys(("audit", "failure_tags", "annotator"))
    unread |= {} if inputs.settings.drawing_rule else {"flagged_by": None}
    label = Outcome(column=_NO_LABEL, scale=inputs.settings.label.scale)
    plain = {"label": label, "design": "random"}
    rule = inputs.settings.on_duplicate
    if isinstance(rule, Latest) and not inputs.source_reader.schema.has(rule.latest):
        frame = frame.withColumn(rule.latest, F.lit(None).cast("double"))
    settings = inputs.settings.model_copy(update=unread | plain)
    return replace(
        inputs, source=replace(inputs.source, frame=frame), audit=None, settings=settings
    )


def _earlier_draws(inputs: Inputs, file: Location | None) -> pd.DataFrame | None:
    """Returns the queue's earlier draws. Under `weighted` there are none: each stands alone."""
    earlier = None if inputs.settings.weight_column else with_its_queue(inputs).queue
    if earlier is not None and file and file.exists():
        # A task that is tried again should get the same draw.
        earlier = earlier[earlier["labelling_file"] != file.resolved].reset_index(drop=True)
    return None if earlier is None or earlier.empty else earlier


def _other_seeds(earlier: pd.DataFrame, window: Window, seed: int) -> dict[str, int]:
    """A day keeps the seed of its first draw: only so is a row's chance in them all known."""
    if window.span:
        earlier = earlier[earlier["day"].isin(window.span.days())]
    seeds = earlier.groupby(earlier["day"].astype(str))["seed"].min()
    return {str(day): int(own) for day, own in seeds.items() if own != seed}


def _with_rows_out(rows: Rows, earlier: pd.DataFrame) -> Rows:
    keys = queue_keys(earlier, rows.settings)
    out = earlier.drop_duplicates(keys).assign(doubt=AWAITED, drawn_as=AT_RANDOM)
    each = rows.each.drop("doubt", "drawn_as", QUEUE_WEIGHT)
    return with_draws(replace(rows, each=each), out.assign(**{QUEUE_WEIGHT: 0.0}), keys)


def _in_earlier_draws(
    reached: pd.DataFrame, earlier: pd.DataFrame | None, settings: Settings
) -> pd.DataFrame:
    """Returns the queue's rows among `reached`, each with the `cell` and `day` that it has now."""
    if earlier is None:
        return reached[:0].assign(draw_id=None, position=0)
    keys = queue_keys(earlier, settings)
    places = earlier[[*keys, "draw_id", "position"]]
    return reached[[*keys, "cell", "day"]].merge(places, on=keys)


def _available(cells: pd.DataFrame, draw: DrawGoal, settings: Settings) -> pd.DataFrame:
    cells = cells.assign(n_available=cells["n_rows"] - cells["n_labelled"] - cells["n_out"])
    if cells["is_flagged"].isna().all():
        raise InputError(
            f"No row has both a verdict in {listed(settings.prediction.names, 3)} and an id in "
            f"{listed(settings.id)}, so none can be drawn. Check `prediction` and `id`."
        )
    cells = cells[queue.in_stratum(cells, draw, settings)].reset_index(drop=True)
    if draw.budget and not cells["n_available"].any():
        out = " or out with the labellers (see `reissue`)" if cells["n_out"].any() else ""
        raise InputError(f"Every row is labelled already{out}, so none can be drawn.")
    if cells["crosses_cells"].any() and not settings.weight_column:
        raise InputError(
            f"`stratified_by` is {listed(settings.stratified_by)}, but some clusters of "
            f"{listed(settings.cluster)} lie in several such strata, and so fit no one quota. "
            "Remove `stratified_by`, or set `design: weighted`."
        )
    return cells


def _quotas(
    spark: SparkSession, cells: pd.DataFrame, traffic: Counted, draw: DrawGoal, settings: Settings
) -> np.ndarray:
    if draw.budget:
        return allocate(cells, draw, settings.draws_clusters)
    tally, span = traffic.tally, traffic.window.span
    own = tally.where(queue.in_stratum(tally.frame, draw, settings).to_numpy())
    parts = [own, tally] if draw.stratum else [own]
    known = [pooled(part, traffic.rows.settings.method, span, [()])[0] for part in parts]
    method = traffic.rows.settings.method
    tables = [confusion_of(own, method) for own in known if settings.method.is_graded]
    if settings.output:
        output = output_of(spark, settings)
        known.append(output.read(METRICS, f"stratum_by = '{TOTAL}'"))
        tables += [output.read(CONFUSION_TABLE)] if settings.method.is_graded else []
    if settings.method.is_graded:
        quotas = quotas_for_grades(cells, zip(known, tables, strict=True), draw, settings)
    else:
        quotas = quotas_for_margin(cells, known, draw, settings)
    if quotas.sum() > MOST_DRAWN:
        raise InputError(
            f"`half_width` is {draw.half_width:g}, which takes {quotas.sum():,} more labels. The "
            f"limit for one draw is {MOST_DRAWN:,}: ask for a wider margin."
        )
    return quotas


def _join_keys(drawn: pd.DataFrame, inputs: Inputs, models: list[str]) -> pd.DataFrame:
    """Returns the sheet's key columns. A lone judge is named only if earlier labels name it too."""
    settings, audit = inputs.settings, inputs.audit_reader
    names = dict(zip(settings.id, id_keys(settings.id), strict=True))
    for key in settings.unit_keys:
        if key != "model" or models[1:] or (audit and audit.optional("model")):
            names.setdefault(settings.column_for(key) or key, key)
    return pd.DataFrame({name: drawn[key] for name, key in names.items()})


def _left_out(traffic: Counted, n_without_id: int) -> list[str]:
    counts = {"id": n_without_id, "readable date": traffic.n_undated}
    return [f"Left out: {counted(n, 'row')} with no {what}." for what, n in counts.items() if n]


def write_draw(
    spark: SparkSession, result: Sample, keys: list[str], shown: list[str], is_queued: bool = True
) -> None:
    settings = result.settings
    file = labelling_path(str(result.file)) if result.file else None
    if file and is_tasks(file):
        content = labelling_tasks(result.sheet, shown)
    else:
        content = labelling_csv(result.sheet, keys) if file else b""
    with written(file, content) if file else nullcontext():
        if settings.output and is_queued:
            log.info("Writing audit_queue")
            table, output = with_ids(AUDIT_QUEUE, settings.id), output_of(spark, settings)
            output.claim([table], inputs=[at for at in (settings.source, settings.audit) if at])
            same_draw = f"draw_id = '{result.queue['draw_id'].iloc[0]}'"
            output.write(table, result.queue, settings.breakdown, same_draw)


# Drawing labelled rows for the experts to check.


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
    # One row of the sheet has all of an item's label columns, for all the judges that share them.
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
    """Signs the sheet with the one expert's name, or warns how the rows will be known."""
    column = settings.annotator.column if settings.annotator else "annotator"
    experts = settings.experts
    if experts[1:]:
        return sheet, [f"Each of {listed(experts)} must write their name in {shown(column)}."]
    note = (
        f"The rows are signed 'expert'. Once they are labelled, set `annotator: {{column: "
        f"{column}, experts: [expert]}}`, or they will count as ordinary votes."
    )
    return sheet.assign(**{column: experts[0] if experts else "expert"}), [] if experts else [note]
