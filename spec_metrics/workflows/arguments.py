"""A call's arguments, checked before Spark is imported."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.analysis.paired.items import WHOSE_FLAGS
from spec_metrics.engine.choice import get_session
from spec_metrics.errors import InputError, SettingsError, listed, shown, suggestion
from spec_metrics.formatting import folded, name_key
from spec_metrics.settings.arguments import CompareGoal, refuse_beyond_span
from spec_metrics.settings.job import NO_OUTCOME, Settings
from spec_metrics.settings.loading import Config, load_settings
from spec_metrics.stats.interval import Floats
from spec_metrics.storage.locations import FORMAT_OF_ENDING, ending_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


Data: TypeAlias = "DataFrame | pd.DataFrame | str | os.PathLike[str]"


def job_of(
    first: Any, keywords: dict[str, Any], source: Data | None = None, audit: Data | None = None
) -> tuple[Settings, dict[str, Any]]:
    """`first` is a job's settings, which `keywords` override, or else its source."""
    if source is not None or _holds_settings(first, keywords):
        return settings_and_frames(load_settings(first, **keywords), source=source, audit=audit)
    return settings_and_frames(keywords, source=first, audit=audit)


def file_of(first: Any, keywords: dict[str, Any]) -> str | None:
    """The settings file, if that is what came first."""
    is_file = isinstance(first, str | os.PathLike) and _holds_settings(first, keywords)
    return os.fspath(first) if is_file else None


def _holds_settings(first: Any, keywords: dict[str, Any]) -> bool:
    if not isinstance(first, str | os.PathLike):
        return isinstance(first, Mapping | Settings)
    path = Path(first).expanduser()
    if path.suffix.lower() in (".yaml", ".yml"):
        return True
    # Data comes with its design. A settings file may have any name, and JSON is YAML too.
    if ending_of(str(path)) in FORMAT_OF_ENDING.keys() - {".json", ".txt"}:
        return False
    return os.path.isfile(path) and "design" not in keywords  # noqa: PTH113


def settings_and_frames(config: Config, **data: Data | None) -> tuple[Settings, dict[str, Any]]:
    """The settings with each location in `data`, and the DataFrames in it by their setting."""
    locations: dict[str, Any] = {}
    frames: dict[str, Any] = {}
    for setting, given in data.items():
        if isinstance(given, str | os.PathLike):
            locations[setting] = given
        elif isinstance(given, pd.DataFrame) or _is_spark_frame(given):
            locations[setting], frames[setting] = None, given
        elif given is not None:
            raise SettingsError(
                f"`{setting}` is a {type(given).__name__}. "
                "Give a Spark or pandas DataFrame, a table's name or a path."
            )
    settings = load_settings(config, **locations)
    if settings.source is None and "source" not in frames:
        raise SettingsError("`source` is missing. Set it to the table or path of the verdicts.")
    return settings, frames


def session_for(
    frames: dict[str, Any], given: SparkSession | None, output: str | None = None
) -> SparkSession:
    owners = (frame.sparkSession for frame in frames.values() if _is_spark_frame(frame))
    return get_session(next(owners, given), output)


def _is_spark_frame(given: object) -> bool:
    return hasattr(type(given), "sparkSession")


# Checking numbers that users pass as scalars or arrays.


def as_arrays(given: dict[str, ArrayLike]) -> tuple[tuple[int, ...], dict[str, Floats]]:
    """The common shape, and each argument as a flat array of that size."""
    arrays = {}
    for name, value in given.items():
        try:
            if value is None:  # NumPy would read it as NaN.
                raise TypeError
            arrays[name] = np.asarray(value, dtype=float)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"`{name}` is {shown(value)}. Give numbers.") from None
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"`{name}` {array.shape}" for name, array in arrays.items())
        raise InputError(f"The shapes differ: {shapes}. Give arrays of one shape.") from None
    return shape, {name: np.broadcast_to(array, shape).ravel() for name, array in arrays.items()}


def refuse_where(name: str, values: Floats, wrong: np.ndarray, fix: str) -> None:
    if wrong.any():
        raise InputError(f"`{name}` is {values[wrong][0]:.15g}. {fix}")


def scalar_or_array(values: np.ndarray) -> Any:
    return values if values.ndim else values.item()


# What cannot be compared.

MOST_RANKED = 30


def refuse_incomparable(job: Settings, goal: CompareGoal) -> None:
    """What the settings alone show."""
    if goal.names and len(set(map(name_key, goal.names))) == 1:
        raise SettingsError(
            f"`first` and `second` are both {shown(goal.first)}. "
            f"Name two {'arms' if goal.by else 'models'}."
        )
    method = job.method
    refuse_beyond_span("margin", goal.margin, method.label_scale.span if goal.by else 1)
    if goal.by:
        _refuse_for_arms(job, goal, goal.by)
        return
    if method.is_graded and not method.scale.is_like(method.label_scale):
        raise SettingsError(
            "Judges on a `scale` are compared by kappa, and `prediction` and `label` have other "
            "classes. Give both the same `scale`, or leave it out to compare their flags."
        )
    if not job.id:
        raise SettingsError(
            "`id` is missing, and the judges' verdicts cannot be paired without it. Set it to the "
            "columns that name an item. To compare versions of a system, give their column as `by`."
        )
    if method.lacks_driver and not job.output:
        raise SettingsError(WHOSE_FLAGS)


def _refuse_for_arms(job: Settings, goal: CompareGoal, by: str) -> None:
    if not job.method.outcome:
        raise SettingsError(
            f"`by` is {shown(by)}, but {NO_OUTCOME}. As a stratum, it shows shares."
        )
    if goal.shared_correction and job.method.is_graded:
        raise SettingsError(
            "`shared_correction` is set, but the job has a `scale`, and a judge's errors on "
            "several classes cannot be carried between arms. Label each arm, and leave it out."
        )
    roles = {
        "prediction": job.prediction.names,
        "label": job.label.names,
        "failure_type": [job.failure_type or ""],
        "failure_tags": [job.failure_tags or ""],
    }
    for setting, names in roles.items():
        if folded(by) in map(folded, names):
            raise SettingsError(
                f"`by` is {shown(by)}, which is also `{setting}`. Name the column that says which "
                "version, generator or group a row is from."
            )
    if job.driver and folded(by) == folded(job.model_column or "model"):
        raise SettingsError(
            f"`flagged_by` is {shown(job.driver)}, but with `by` {shown(by)} that is an arm "
            "and no judge. Remove it. If its flags picked the items of both arms, give `paired_on`."
        )
    if goal.paired_on and goal.shared_correction and job.audit_design.samples_traffic:
        raise SettingsError(
            "`paired_on` and `shared_correction` go together only under `by_class`, and `design` "
            f"is {job.design!r}: labels on the same items cannot be pooled. Leave out one of them."
        )


def chosen(
    goal: CompareGoal, found: list[str], spelled: Callable[[str], str], what: str
) -> list[str]:
    """The two that were named, as the data spell them, or else all that were `found`."""
    names = [spelled(name) for name in goal.names]
    for argument, name in zip(("first", "second"), names, strict=False):
        if name not in found:
            raise SettingsError(
                f"`{argument}` is {shown(name)}, but the {what} are {listed(found)}."
                f"{suggestion(name, found)}"
            )
    if not names and len(found) < 2:
        column = "`by`" if goal.by else "`model`, or `by` for versions of a system"
        raise InputError(
            f"A ranking needs two {what}, and there is only {listed(found) or 'a blank'}. "
            f"Give the column that names them as {column}. Rows without a name take no part."
        )
    if not names and len(found) > MOST_RANKED:
        raise InputError(
            f"There are {len(found):,} {what}, and a ranking takes at most {MOST_RANKED}. "
            "Pick some with `where`, or name two."
        )
    return names or found
