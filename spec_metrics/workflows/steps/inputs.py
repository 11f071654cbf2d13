"""Opening a job's inputs, and settling the settings that depend on their columns."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.counting.rows.audit_kind import kind_of
from spec_metrics.counting.rows.filters import filtered, queried
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.schema import Schema, with_default_columns
from spec_metrics.errors import SettingsError
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.spark_errors import spark_errors
from spec_metrics.storage.sources.input import Input
from spec_metrics.storage.sources.opening import open_input
from spec_metrics.storage.sources.pandas_input import from_pandas

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """Each Delta input is pinned at one version. `settings` has its defaults spelled out."""

    source: Input
    audit: Input | None
    settings: Settings
    # For the source and the audit, the columns to carry along: see `Reader.show`.
    show: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The rows that were drawn for labelling, if `with_queue` has found any.
    queue: pd.DataFrame | None = field(default=None, compare=False)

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
    with spark_errors(f"read {traffic.location}"):
        audit_schema = Schema("audit", labels.frame.schema) if labels else None
        settings = with_default_columns(
            settings, Schema("source", traffic.frame.schema), audit_schema
        )
        if labels and settings.audit_kind is None:
            is_one_table = source is audit and (
                settings.sheet == settings.audit_sheet or not settings.audit
            )
            readers = (
                Reader("audit", labels.frame, settings),
                Reader("source", traffic.frame, settings),
            )
            kind = kind_of(*readers, is_one_table and labels.location == traffic.location)
            settings = settings.model_copy(update={"audit_kind": kind})
    return Inputs(traffic, labels, settings)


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
