"""A profile of a job's inputs, which goes on where a run would stop."""

import logging
from collections.abc import Iterator

import pandas as pd

from spec_metrics.analysis.cautions import (
    Observation,
    cluster_findings,
    label_findings,
    make_up_findings,
    verdict_findings,
)
from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.counting.checks.faults import repeated_verdicts, some_items, values_read
from spec_metrics.counting.rows.audit import has_ids
from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.standard import is_reference_set
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import counted, listed, shown
from spec_metrics.formatting import folded, percent
from spec_metrics.settings.arguments import Window
from spec_metrics.tally.scale import INVALID, MISSING, NEGATIVE, POSITIVE, SKIP_MARK
from spec_metrics.workflows.count import Counted, count
from spec_metrics.workflows.inputs import Inputs, with_clusters, with_its_queue

log = logging.getLogger(__name__)

_READ_AS = {
    "prediction": {POSITIVE: "flagged", NEGATIVE: "passed", MISSING: "missing", INVALID: "invalid"},
    "label": {
        POSITIVE: "failure",
        NEGATIVE: "no failure",
        MISSING: "unlabelled",
        INVALID: "invalid",
        SKIP_MARK: "skipped",
    },
}


def check_inputs(inputs: Inputs, window: Window) -> pd.DataFrame:
    """One row for each `Observation`. A run would refuse those of level `error`."""
    inputs = with_its_queue(with_clusters(inputs))
    settings, source, audit = inputs.settings, inputs.source_reader, inputs.audit_reader
    refusals: list[str] = []
    found = count(inputs, window, refusals=refusals)
    whole, mismatches = pooled(found.tally, settings.method, found.window.span)

    log.info("Looking at values and duplicates")
    with spark_errors(f"profile {inputs.source.location}", "Check its files and `where`."):
        outcomes = [(source, "prediction"), (audit or source, "label")]
        if audit and is_reference_set(audit):
            outcomes.insert(1, (audit, "prediction"))
        findings = [f for reader in (source, audit) if reader for f in _columns(reader, outcomes)]
        for reader, setting in outcomes:
            findings += _values(reader, setting, window if reader is source else None)
        findings += verdict_findings(found.daily, settings)
        findings += [*_duplicates(source, found, window), *_join(found, window)]
        findings += cluster_findings(whole, settings, "cluster" in inputs.unset)
    findings += [*make_up_findings(whole, settings), *label_findings(whole, settings)]
    findings += [
        Observation("run", "warning", w, "warning") for w in (*mismatches, *found.warnings)
    ]
    findings += [Observation("run", "refusal", message, "error") for message in refusals]
    return pd.DataFrame(findings).astype({"rows": "Int64", "share": float})


def _columns(reader: Reader, outcomes: list[tuple[Reader, str]]) -> Iterator[Observation]:
    settings = reader.settings
    roles = {
        setting: getattr(settings, setting).names for owner, setting in outcomes if owner is reader
    }
    has_verdicts = "prediction" in roles
    if has_verdicts:
        roles |= {"date": [settings.date], "strata": settings.breakdown}
    if "label" in roles:
        roles["weight"] = [settings.weight] if settings.weight_column else []
        roles["failure_tags"] = [settings.failure_tags]
        if annotator := settings.annotator:
            roles["annotator"] = [annotator.column, annotator.latest]
    roles |= {
        "id": settings.id,
        "model": [settings.model_column],
        "failure_type": [settings.failure_type],
    }
    roles["flagged_by"] = [rule.column] if (rule := settings.drawing_rule) else []
    roles["cluster"] = settings.cluster if has_verdicts else []
    roles["score"] = [settings.score.column] if settings.score else []
    used = set()
    for setting, names in roles.items():
        fields = [reader.schema.find(setting, n) for n in names if n and reader.schema.has(n)]
        used |= {folded(field.name) for field in fields}
        if fields:
            found = ", ".join(f"{shown(f.name)} ({f.type.simpleString()})" for f in fields)
            yield Observation("columns", f"{reader.role}: {setting}", found)
    if unused := [name for name in reader.frame.columns if folded(name) not in used]:
        yield Observation("columns", f"{reader.role}: not used", listed(unused))


def _values(reader: Reader, setting: str, window: Window | None) -> Iterator[Observation]:
    tallies = values_read(reader, setting, window)
    for column in getattr(reader.settings, setting).names:
        of_column = tallies[tallies["column"] == column]
        total = of_column.drop_duplicates("state")["n_state"].sum()
        meanings, scale = _READ_AS[setting], getattr(reader.settings, setting).scale
        classes = {place: f"of class {name}" for place, name in enumerate(scale or ())}
        for state, meaning in sorted((meanings | classes).items()) if scale else meanings.items():
            values = of_column[of_column["state"] == state]
            if values.empty:
                continue
            n_rows = int(values["n_state"].iloc[0])
            found = f"{n_rows:,} ({percent(n_rows / total)}) {meaning}: {_spelled(values)}"
            finding = Observation(
                "values", f"{reader.role}: {column}", found, rows=n_rows, share=n_rows / total
            )
            if state == INVALID:
                lists = f"`{setting}.scale`" if scale else f"`{setting}.positive` or `.negative`"
                advice = f"Correct them, or list them under {lists}."
                finding = finding._replace(level="warning", advice=advice)
            yield finding


def _spelled(values: pd.DataFrame) -> str:
    first = values.iloc[0]
    if pd.notna(first["least"]):
        return f"scores from {first['least']:g} to {first['greatest']:g}"
    texts = ", ".join("empty" if pd.isna(value) else shown(value) for value in values["value"])
    return texts + (" and others" if values["n"].sum() < first["n_state"] else "")


def _duplicates(source: Reader, found: Counted, window: Window) -> Iterator[Observation]:
    if not source.settings.id:
        advice = "Set `id` to the columns that name an item."
        yield Observation("duplicates", "traffic", "not looked for", advice=advice)
        return
    if has_ids(source):
        n_rows, n_repeats, n_without_id, examples = repeated_verdicts(source, window)
        text = f"{n_repeats:,} of {counted(n_rows, 'verdict')} repeat another's id, judge and type"
        finding = Observation(
            "duplicates", "traffic", text, rows=n_repeats, share=n_repeats / n_rows
        )
        if n_repeats:
            advice = "Each counts in the flag rate. Set `on_duplicate`, or add a column to `id`."
            if source.settings.on_duplicate != "error":
                advice = "`on_duplicate` counts each item once a day. Is `id` complete?"
            finding = finding._replace(found=f"{text}: {examples}", level="warning", advice=advice)
        yield finding
        if n_without_id:
            text = f"no id on {counted(n_without_id, 'verdict')}"
            advice = "Fill it in: they cannot be told from repeats, nor joined to an audit."
            yield Observation("duplicates", "traffic", text, "warning", advice, n_without_id)
    text = f"{counted(found.n_duplicated, 'repeat')} of an item, not counted again"
    yield Observation("duplicates", "labels", text, rows=found.n_duplicated)


def _join(found: Counted, window: Window) -> Iterator[Observation]:
    table = found.rows.label_table
    if table or found.rows.role == "audit":
        yield Observation("join", "audit_kind", found.rows.settings.describe_audit())
    if table is None or not (n_labels := table.tallies["n_labels"]):
        return
    n_matched = n_labels - found.n_unmatched
    text = f"{n_matched:,} of {counted(n_labels, 'label')} ({percent(n_matched / n_labels)})"
    finding = Observation("join", "matched", text, rows=n_matched, share=n_matched / n_labels)
    yield finding
    if found.n_unmatched:
        raw_ids = [f"raw_{key}" for key in id_keys(found.rows.settings.id)]
        examples = some_items(table.unmatched_by(found.rows.each), [*raw_ids, *table.keys])
        advice = "Compare them with the source's ids, and check `where`."
        advice += "" if window.is_everything else " Labels of other days are among them."
        text = f"{found.n_unmatched:,}, such as {examples}"
        yield Observation("join", "unmatched", text, "warning", advice, found.n_unmatched)
