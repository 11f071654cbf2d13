"""Opening a job's inputs, and settling the settings that depend on their columns."""

import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.counting.rows.audit import WHICH_KIND, AuditKind, kind_of
from spec_metrics.counting.rows.filters import filtered, queried
from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.schema import Schema, with_default_columns
from spec_metrics.counting.rows.versions import with_leading_version
from spec_metrics.counting.scans.entries import collect_bunches, n_values_of
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import OutputError, SettingsError, counted, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.stats.effective_sizes import FEWEST_CLUSTERS, evidence_of_clusters
from spec_metrics.storage.delta.output import Output
from spec_metrics.storage.sources.files import Input
from spec_metrics.storage.sources.opening import open_input
from spec_metrics.storage.sources.pandas_input import from_pandas
from spec_metrics.tables.items import AUDIT_QUEUE, id_names, with_ids
from spec_metrics.workflows.stored import output_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """Each Delta input is pinned at one version. `settings` has its defaults spelled out."""

    source: Input
    audit: Input | None
    settings: Settings
    # For the source and the audit, the columns to carry along: see `Reader.show`.
    show: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The source's carried columns on which the values of the last stratum are paired.
    paired_on: list[str] = field(default_factory=list)
    # The rows that were drawn for labelling, if `with_queue` has found any.
    queue: pd.DataFrame | None = field(default=None, compare=False)
    # The settings that the user left out. What was guessed for them is held against the rows.
    unset: frozenset[str] = frozenset()
    # What was found while guessing: warnings, and a refusal that `count` raises.
    notes: tuple[str, ...] = ()
    doubt: str | None = None

    @cached_property
    def source_reader(self) -> Reader:
        return self._reader("source", self.source)

    @cached_property
    def audit_reader(self) -> Reader | None:
        return self._reader("audit", self.audit) if self.audit else None

    def _reader(self, role: str, given: Input) -> Reader:
        return Reader(role, given.frame, self.settings, show=self.show.get(role, {}))


def open_inputs(
    spark: SparkSession, settings: Settings, source: Any = None, audit: Any = None
) -> Inputs:
    """A DataFrame given as `source` or `audit` stands in for the location in the settings.

    Without an audit, `audit_query` reads the source.
    """
    opened = as_given(spark, settings, "source", source)
    traffic, labels = reshaped(opened, "source", settings), None
    if audit is not None or settings.audit is not None:
        labels = reshaped(as_given(spark, settings, "audit", audit), "audit", settings)
    elif settings.audit_query:
        audit, labels = source, reshaped(opened, "audit", settings)
    elif settings.audit_where:
        raise SettingsError("`audit_where` is set, but there is no `audit`. Use `where`.")
    unset = {key for key in ("model", "failure_type", "audit_kind") if not settings.column_for(key)}
    unset |= {"cluster"} - settings.model_fields_set
    with spark_errors(f"read {traffic.location}"):
        audit_schema = Schema("audit", labels.frame.schema) if labels else None
        settings = with_default_columns(
            settings, Schema("source", traffic.frame.schema), audit_schema
        )
        settings = with_leading_version(Reader("source", traffic.frame, settings))
        inputs = Inputs(traffic, labels, settings, unset=frozenset(unset))
        if labels is None:
            return inputs
        is_one_table = source is audit and labels.location == traffic.location
        is_one_table &= settings.sheet == settings.audit_sheet or not settings.audit
        return _with_audit_kind(inputs, labels, opened, is_one_table)


def _with_audit_kind(inputs: Inputs, audit: Input, whole: Input, is_one_table: bool) -> Inputs:
    """`whole` is the source before `query` and `where`."""
    settings = inputs.settings

    def kind_by(ids: tuple[str, ...]) -> AuditKind:
        under = settings.model_copy(update={"id": ids})
        theirs, unfiltered = (Reader("source", one.frame, under) for one in (inputs.source, whole))
        return kind_of(Reader("audit", audit.frame, under), theirs, unfiltered, is_one_table)

    kind, doubt = AuditKind(settings.audit_kind) if settings.audit_kind else kind_by(settings.id)
    inputs = replace(inputs, settings=settings.model_copy(update={"audit_kind": kind}), doubt=doubt)
    if kind == "labels" or doubt:
        return inputs
    if (narrowed := _narrowed(inputs, audit)) and not settings.query:
        return narrowed
    if (settings.where or settings.query) and not (settings.id or settings.audit_kind):
        own = Reader("audit", audit.frame, settings)
        for name in filter(inputs.source_reader.schema.has, own.id_like_columns):
            if kind_by((name,)) == AuditKind("labels"):
                doubt = (
                    f"`id` is not set, but by {shown(name)} the audit's rows are the source's, so "
                    f"what narrows the source must narrow them too. Set `id: [{name}]`."
                )
                return replace(inputs, doubt=doubt)
    return narrowed or inputs


def _narrowed(inputs: Inputs, audit: Input) -> Inputs | None:
    """A reference set that is a sample of the traffic has no rows that `where` leaves out.

    None if `where` is not for it, or needs columns that it lacks.
    """
    settings = inputs.settings
    if not (settings.where and settings.audit_design.samples_traffic):
        return None
    try:
        kept = filtered(audit.frame, "source", settings, audit.is_text)
    except SettingsError:
        return None
    n_kept, n_rows = kept.count(), audit.frame.count()
    is_set_apart = settings.audit_where or "audit_kind" not in inputs.unset
    if n_kept == n_rows or (is_set_apart and not n_kept):
        return inputs
    found = f"`design` is {settings.design!r}, so the audit is a sample of the traffic"
    if not n_kept:
        return replace(inputs, doubt=f"{found}, but none of its rows passes `where`. {WHICH_KIND}")
    note = f"{found}, and `where` narrows it too: to {n_kept:,} of its {counted(n_rows, 'row')}."
    return replace(inputs, audit=replace(audit, frame=kept), notes=(note,))


def as_given(spark: SparkSession, settings: Settings, role: str, frame: Any) -> Input:
    if frame is None:
        log.info("Opening %s", getattr(settings, role))
        return open_input(spark, role, settings)
    if isinstance(frame, pd.DataFrame):
        frame = from_pandas(spark, role, frame, settings)
    return Input(frame)


def reshaped(given: Input, role: str, settings: Settings) -> Input:
    frame = given.frame
    if query := settings.query_on(role):
        frame = queried(frame, role, query, given.is_text)
    if getattr(settings, setting_for(role, "where")):
        frame = filtered(frame, role, settings, given.is_text)
    return replace(given, frame=frame)


# Clusters that the settings do not declare, but that the labelled rows show.

_CLEAR_EVIDENCE = math.log(1000)
# This design effect takes a 95% interval down to 94%.
_NOTABLE_EFFECT = 1.1
_MOST_VALUES = 0.75


def with_clusters(inputs: Inputs, arm: str | None = None) -> Inputs:
    """Sets `cluster` to the column of `id`, if any, whose labelled rows clearly fail together.

    It goes by the labels of all days, so that a night and a run over all of them decide alike.
    """
    settings = inputs.settings
    # No figure pools the values of these.
    series = {folded(name or "") for name in (settings.model_column, settings.failure_type, arm)}
    apart = [name for name in settings.id if folded(name) in series]
    others = series | {folded(name or "") for name in (settings.date, *settings.breakdown)}
    columns = [name for name in settings.id if folded(name) not in others]
    if len(settings.id) - len(apart) < 2 or not columns or "cluster" not in inputs.unset:
        return inputs
    labels = inputs.audit_reader or inputs.source_reader
    if not all(map(labels.schema.has, (*settings.id, *settings.label.names))):
        return inputs
    with spark_errors(
        f"count the rows of {inputs.source.location}", "Check its files and `where`."
    ):
        bunches = collect_bunches(labels, columns, apart)
        totals = bunches.assign(n=bunches["n"] * bunches["count"]).groupby(["place", "series"])
        n_labels, n_values = (totals[name].sum().groupby("place").max() for name in ("n", "count"))
        most_shared = n_values[n_values < n_labels].max()
        effects = {place: _clear_effect(own) for place, own in bunches.groupby("place")}
        for place in sorted(effects, key=effects.__getitem__, reverse=True):
            if effects[place] < _NOTABLE_EFFECT:
                break
            name, n_own = columns[place], n_values[place]
            # A turn's number has few values, and the labels have them all. No draw lies in that.
            has_many = n_own >= FEWEST_CLUSTERS or most_shared == n_own >= n_labels[place] / n_own
            if has_many or n_own <= _MOST_VALUES * n_values_of(inputs.source_reader, name):
                note = (
                    f"Labelled rows of one {shown(name)} fail together, so the intervals allow for "
                    f"that, as under `cluster: [{name}]`. Set that, or decline with `cluster: []`."
                )
                clustered = settings.model_copy(update={"cluster": (name,)})
                return replace(inputs, settings=clustered, notes=(*inputs.notes, note))
    return inputs


def _clear_effect(bunches: pd.DataFrame) -> float:
    """The greatest design effect among the series in which it is no accident, or else 1."""
    found = [
        evidence_of_clusters(*(own[name].to_numpy(float) for name in ("n", "n_failures", "count")))
        for _, own in bunches.groupby("series")
    ]
    least = _CLEAR_EVIDENCE + math.log(len(found))
    return max((effect for evidence, effect in found if evidence > least), default=1.0)


# The draws that an output's `audit_queue` holds.


def with_its_queue(inputs: Inputs, ids: tuple[str, ...] = ()) -> Inputs:
    if not inputs.settings.output:
        return inputs
    return with_queue(inputs, output_of(inputs.source.frame.sparkSession, inputs.settings), ids)


def with_queue(inputs: Inputs, output: Output, ids: tuple[str, ...] = ()) -> Inputs:
    """The queue's id columns are under `id_keys`. Draws by another `id` are left out.

    `ids` are the job's own, if the settings have further ones.
    """
    settings, ids = inputs.settings, ids or inputs.settings.id
    if not ids or settings.audit_kind == "reference":
        return inputs
    # A table of that name that is somebody else's holds no draw.
    with suppress(OutputError):
        queue = output.read(with_ids(AUDIT_QUEUE, ids))
        key_of = dict(zip(map(folded, settings.id), id_keys(settings.id), strict=True))
        keys = [key_of[folded(name)] for name in ids]
        queue = queue.rename(columns=dict(zip(id_names(AUDIT_QUEUE, ids), keys, strict=True)))
        if len(queue := queue.dropna(subset=keys).reset_index(drop=True)):
            return replace(inputs, queue=queue)
    return inputs
