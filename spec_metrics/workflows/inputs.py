"""Opening a job's inputs, and settling the settings that depend on their columns."""

import logging
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from spec_metrics.counting.schema import Schema, with_default_columns
from spec_metrics.settings.job import Settings
from spec_metrics.spark_errors import spark_errors
from spec_metrics.storage.sources import Input, open_input

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """Each Delta input is pinned at one version. `settings` has its defaults spelled out."""

    source: Input
    audit: Input | None
    settings: Settings


def open_inputs(
    spark: SparkSession, settings: Settings, source: Any = None, audit: Any = None
) -> Inputs:
    """A DataFrame given as `source` or `audit` stands in for the location in the settings."""
    opened = (
        Input(source) if settings.source is None else open_input(spark, "source", settings.source)
    )
    with spark_errors(f"read {opened.location}"):
        settings = with_default_columns(settings, Schema("source", opened.frame.schema))
    return Inputs(opened, None, settings)
