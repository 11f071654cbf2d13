"""The public entry points that need Spark. They import it only once the settings are valid."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from spec_metrics.errors import SettingsError, SpecMetricsWarning
from spec_metrics.session.local import get_session
from spec_metrics.settings.loading import Config, load_settings
from spec_metrics.settings.window import Day, Window
from spec_metrics.workflows.arguments import Data, session_for, settings_and_frames
from spec_metrics.workflows.evaluation import Evaluation

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def evaluate(
    source: Data,
    *,
    audit: Data | None = None,
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    **settings: Any,
) -> Evaluation:
    """Measures the judges in a DataFrame, a catalog table or files, and writes nothing.

    The keywords are those of the settings file; `design` is required.
    """
    job, frames = settings_and_frames(settings, source=source, audit=audit)
    window = Window.of(job, start=start, end=end)
    spark = session_for(frames, spark)

    from spec_metrics.workflows.inputs import open_inputs
    from spec_metrics.workflows.measure import measure

    return _warned(measure(open_inputs(spark, job, **frames), window))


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
