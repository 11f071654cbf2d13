"""The public entry points that need Spark. They import it only once the settings are valid."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from spec_metrics.analysis.audits.queue import refuse_unfit
from spec_metrics.errors import SettingsError, SpecMetricsWarning, listed
from spec_metrics.settings.arguments import CompareGoal, Day, DrawGoal, Shown, Window
from spec_metrics.settings.loading import Config, load_settings, validated
from spec_metrics.storage.files_for_people import labelling_path
from spec_metrics.workflows.arguments import (
    Data,
    file_of,
    job_of,
    refuse_incomparable,
    session_for,
    settings_and_frames,
)
from spec_metrics.workflows.results.comparison import Comparison
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.results.sample import Sample

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import SparkSession

_FILE_SETTINGS = [f"{of}{key}" for key in ("encoding", "quoting", "sheet") for of in ("", "audit_")]

Result = TypeVar("Result", Evaluation, Comparison, Sample)


def evaluate(
    source: Data | None = None,
    *,
    audit: Data | None = None,
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    **settings: Any,
) -> Evaluation:
    """Measures the judges and returns an `Evaluation`. It writes nothing.

    The keywords are those of the settings file; `design` is required. Without a source,
    `label` and `prediction` are lists of values, and no engine is started.
    """
    if source is None:
        from spec_metrics.workflows.from_lists import evaluate_lists

        return _warned(evaluate_lists(settings | {"audit": audit, "start": start, "end": end}))
    job, frames = settings_and_frames(settings, source=source, audit=audit)
    window = Window.of(job, start=start, end=end)
    spark = session_for(frames, spark)

    from spec_metrics.workflows.inputs import open_inputs
    from spec_metrics.workflows.run import measure

    return _warned(measure(open_inputs(spark, job, **frames), window))


def run(
    config: Config | Data,
    *,
    spark: SparkSession | None = None,
    date: Day = None,
    start: Day = None,
    end: Day = None,
    source: Data | None = None,
    audit: Data | None = None,
    **overrides: Any,
) -> Evaluation:
    """Measures the judges as `evaluate` does, and replaces its window in the Delta tables.

    The first argument may also be the data, with the settings as keywords.
    """
    job, frames = job_of(config, overrides, source=source, audit=audit)
    if job.output is None:
        raise SettingsError("`output` is missing. Set it to a folder, such as './results'.")
    window = Window.of(job, date, start, end)
    spark = session_for(frames, spark, job.output)

    from spec_metrics.workflows.run import run_job

    return _warned(replace(run_job(spark, job, window, **frames), _file=file_of(config, overrides)))


def load(
    config: Config,
    *,
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    **overrides: Any,
) -> Evaluation:
    """Returns a job's stored results, or those periods that hold a day from `start` to `end`.

    Only `output` and `gates` are taken from `config`; the last run's record gives the rest.
    """
    job = load_settings(config, **overrides)
    window = Window.of(job, start=start, end=end)

    from spec_metrics.workflows.results.tables import InOutput
    from spec_metrics.workflows.stored import output_of

    tables, window = InOutput.open(output_of(spark, job)).during(window)
    return replace(Evaluation._stored(tables, job, window, spark), _file=file_of(config, {}))


def init(
    source: Data,
    *,
    audit: Data | None = None,
    design: str | None = None,
    spark: SparkSession | None = None,
    **file_settings: str,
) -> str:
    """Returns the text of a settings file to start from: a tool's recipe, or a proposal.

    Further keywords are what it takes to open the files, such as `encoding` or `sheet`.
    """
    if others := [key for key in file_settings if key not in _FILE_SETTINGS]:
        raise SettingsError(
            f"`init` was given {listed(others)}, but takes only {listed(_FILE_SETTINGS)}. "
            "Write other settings into the file that it prints."
        )
    # Any design opens the inputs alike.
    given = {"design": design or "random", **file_settings}
    job, frames = settings_and_frames(given, source=source, audit=audit)
    spark = session_for(frames, spark)

    from spec_metrics.workflows.init import starting_settings

    return starting_settings(spark, job, frames, design, file_settings)


def check(
    config: Config | Data,
    *,
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    source: Data | None = None,
    audit: Data | None = None,
    **overrides: Any,
) -> pd.DataFrame:
    """Returns a frame of how the inputs are read and what is wrong with them.

    Its columns are `topic`, `subject`, `found`, `level`, `advice`, `rows` and `share`.
    """
    job, frames = job_of(config, overrides, source=source, audit=audit)
    window = Window.of(job, start=start, end=end)
    spark = session_for(frames, spark)

    from spec_metrics.workflows.check import check_inputs
    from spec_metrics.workflows.inputs import open_inputs

    return check_inputs(open_inputs(spark, job, **frames), window)


def misjudged(
    config: Config | Data,
    *,
    show: str | Sequence[str] = (),
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    source: Data | None = None,
    audit: Data | None = None,
    **overrides: Any,
) -> pd.DataFrame:
    """Returns up to 10,000 labelled rows that a judge got wrong, the most confident first."""
    job, frames = job_of(config, overrides, source=source, audit=audit)
    columns = validated(Shown, {"show": show}).show
    window = Window.of(job, start=start, end=end)
    spark = session_for(frames, spark)

    from spec_metrics.workflows.inputs import open_inputs
    from spec_metrics.workflows.misjudged import misjudged_rows

    return misjudged_rows(open_inputs(spark, job, **frames), window, columns)


def compare(
    source: Data | Config,
    first: str | None = None,
    second: str | None = None,
    *,
    by: str | None = None,
    paired_on: str | Sequence[str] = (),
    margin: float | None = None,
    shared_correction: bool = False,
    audit: Data | None = None,
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    **settings: Any,
) -> Comparison:
    """Returns a `Comparison` of two judges or, with `by`, of two arms by their failures.

    Without names, it ranks them all. `source` is as for `evaluate`, or a job's settings.
    """
    job, frames = job_of(source, settings, audit=audit)
    names = {k: str(name) for k, name in (("first", first), ("second", second)) if name is not None}
    asked = {"by": by, "paired_on": paired_on, "shared_correction": shared_correction}
    goal = validated(CompareGoal, names | asked | {"margin": margin})
    refuse_incomparable(job, goal)
    window = Window.of(job, start=start, end=end)
    spark = session_for(frames, spark, job.output)

    from spec_metrics.workflows.compare_arms import compare_arms
    from spec_metrics.workflows.compare_judges import compare_judges

    return _warned((compare_arms if by else compare_judges)(spark, job, frames, window, goal))


def sample(
    source: Data | Config,
    budget: int | None = None,
    *,
    half_width: float | None = None,
    stratum: Mapping[str, object] | None = None,
    reissue: bool = False,
    recheck: bool = False,
    seed: int = 0,
    flagged_share: float | None = None,
    min_per_cell: int = 5,
    file: str | os.PathLike[str] | None = None,
    show: str | Sequence[str] = (),
    audit: Data | None = None,
    spark: SparkSession | None = None,
    start: Day = None,
    end: Day = None,
    **settings: Any,
) -> Sample:
    """Draws the next rows to label as `design` says, and returns them as a `Sample`.

    `source` is as for `evaluate`, or a job's settings. `stratum` maps columns to their values.
    With an `output` the draw is added to `audit_queue`.
    """
    job, frames = job_of(source, settings, audit=audit)
    shares = {"flagged_share": flagged_share, "min_per_cell": min_per_cell}
    rows = {"budget": budget, "half_width": half_width, "stratum": stratum or {}}
    draw = validated(
        DrawGoal,
        rows | shares | {"seed": seed, "show": show, "reissue": reissue, "recheck": recheck},
    )
    refuse_unfit(job, draw)
    path = None if file is None else labelling_path(os.fspath(file))
    window = Window.of(job, start=start, end=end)
    spark = session_for(frames, spark, job.output)

    from spec_metrics.workflows.sample import draw_recheck, draw_sample

    return _warned(
        (draw_recheck if recheck else draw_sample)(spark, job, frames, window, draw, path)
    )


def _warned(result: Result) -> Result:
    for warning in result.warnings:
        warnings.warn(warning, SpecMetricsWarning, stacklevel=3)
    return result
