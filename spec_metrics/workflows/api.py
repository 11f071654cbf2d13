"""The public entry points that need Spark. They import it only once the settings are valid."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

from spec_metrics.errors import SettingsError, SpecMetricsWarning
from spec_metrics.session.local import get_session
from spec_metrics.settings.loading import Config, load_settings
from spec_metrics.settings.window import Day, Window
from spec_metrics.workflows.evaluation import Evaluation

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def evaluate(
    source: DataFrame | str | os.PathLike[str],
    *,
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    **settings: Any,
) -> Evaluation:
    """Measures the judges in a DataFrame, a catalog table or files, and writes nothing.

    The keywords are those of the settings file; `design` is required.
    """
    is_location = isinstance(source, str | os.PathLike)
    job = load_settings(settings, source=source if is_location else None)
    window = Window.of(job, start=start, end=end)
    if not is_location and not hasattr(type(source), "sparkSession"):
        raise SettingsError(
            f"`source` is a {type(source).__name__}. Give a Spark DataFrame, a table or a path."
        )
    frame: Any = None if is_location else source
    spark = get_session(spark) if frame is None else frame.sparkSession

    from spec_metrics.storage.sources import Input, open_input
    from spec_metrics.workflows.measure import measure

    opened = Input(frame) if job.source is None else open_input(spark, "source", job.source)
    return _warned(measure(opened, job, window))


def run(
    config: Config,
    *,
    spark: SparkSession | None = None,
    date: Day = None,
    start: Day = None,
    end: Day = None,
    **overrides: Any,
) -> Evaluation:
    """Runs the job of a YAML file or mapping, and replaces its window in the Delta tables.

    The window is `start` to `end`, or `date` and the `late_label_days` before it, or else every
    day in the source. Other keywords override the settings.
    """
    job = load_settings(config, **overrides)
    if job.source is None:
        raise SettingsError("`source` is missing. Set it to the table or path of the verdicts.")
    if job.output is None:
        raise SettingsError("`output` is missing. Set it to a folder, such as './results'.")
    window = Window.of(job, date, start, end)
    spark = get_session(spark)

    from spec_metrics.workflows.job import run_job

    return _warned(run_job(spark, job, job.source, job.output, window))


def _warned(result: Evaluation) -> Evaluation:
    for warning in result.warnings:
        warnings.warn(warning, SpecMetricsWarning, stacklevel=3)
    return result
