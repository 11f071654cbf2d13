"""Putting a settings file together from what the inputs hold."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from spec_metrics.counting.checks.columns import column_profiles
from spec_metrics.counting.checks.profile import values_by
from spec_metrics.errors import InputError, SettingsError, listed, shown
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.loading import load_settings
from spec_metrics.spark_errors import spark_errors
from spec_metrics.starting import proposal
from spec_metrics.starting.recipes import Draft, Recipe, recipes_for
from spec_metrics.starting.roles import Roles
from spec_metrics.starting.text import comment, with_setting
from spec_metrics.tables.column_profile import ColumnProfile
from spec_metrics.workflows.steps.inputs import as_given, reshaped

log = logging.getLogger(__name__)


class _Table:
    """One input of `init`."""

    def __init__(self, spark: SparkSession, job: Settings, role: str, frame: Any) -> None:
        self.spark, self.job, self.role, self.frame = spark, job, role, frame
        self.location: str | None = getattr(job, role)
        self.given = as_given(spark, job, role, frame)
        self.recipes = recipes_for(self.given.frame.columns)

    def through(self, recipe: Recipe, side: str) -> DataFrame | None:
        """What the recipe's query for that side makes of it. None if the query does not fit."""
        query = recipe.settings().get(setting_for(side, "query"))
        job = load_settings(self.job, **{setting_for(self.role, "query"): query})
        # How a pandas frame's lists reach Spark depends on the query.
        is_pandas = isinstance(self.frame, pd.DataFrame)
        given = as_given(self.spark, job, self.role, self.frame) if is_pandas else self.given
        try:
            return reshaped(given, self.role, job).frame
        except SettingsError:
            return None

    def holds_labels_for(self, recipe: Recipe) -> bool:
        labels = self.through(recipe, "audit") if recipe.has_labels else None
        return labels is not None and not labels.isEmpty()

    def profiles(self, recipe: Recipe | None, side: str) -> list[ColumnProfile]:
        frame = self.through(recipe, side) if recipe else None
        return column_profiles(self.given.frame if frame is None else frame, self.role)


def starting_settings(
    spark: SparkSession,
    job: Settings,
    frames: dict[str, Any],
    design: str | None,
    file_settings: Mapping[str, str],
) -> str:
    source = _Table(spark, job, "source", frames.get("source"))
    audit = None
    if job.audit or "audit" in frames:
        audit = _Table(spark, job, "audit", frames.get("audit"))
    log.info("Looking at the columns")
    with spark_errors("look at the inputs", "Check their files."):
        draft = _for_two(source, audit) if audit else _for_one(source)
    if design:
        draft = replace(draft, measurement=with_setting(draft.measurement, "design", job.design))
    for key, value in file_settings.items():
        draft = replace(draft, measurement=with_setting(draft.measurement, key, value))
    return str(draft)


def _for_one(source: _Table) -> Draft:
    if not source.recipes:
        roles = Roles(source.profiles(None, "source"), None)
        return Draft(
            proposal.TITLE,
            _located(proposal.verdict_section(roles), "source", source),
            proposal.label_section(roles),
            proposal.MEASUREMENT,
        )
    # Of two recipes for the same columns, one is for an export that holds labels too.
    plain, *others = source.recipes
    recipe = next(filter(source.holds_labels_for, others), plain)
    if recipe.has_verdicts:
        return replace(recipe, verdicts=_from_recipe(source, recipe))
    return replace(recipe, labels=_located(recipe.labels, "audit", source))


def _for_two(source: _Table, audit: _Table) -> Draft:
    """Either table may be a tool's export, and each side is read by its own tool's recipe."""
    judging = next(iter(source.recipes), None)
    labelling = next((recipe for recipe in audit.recipes if recipe.has_labels), None)
    if judging and not judging.has_verdicts:
        raise InputError(
            f"`source` is {shown(source.given.location, 200)}, an export that holds only "
            "labels. Give it as `audit`, and the judge's verdicts as `source`."
        )
    in_audit = audit.profiles(labelling, "audit")
    if labelling and "audit_query" not in labelling.settings():
        # The labelling tool's own numbers are no ids of items.
        in_audit = [column for column in in_audit if column.name not in labelling.known_by]
    roles = Roles(source.profiles(judging, "source"), in_audit)

    if judging:
        title, verdicts = judging.title, _from_recipe(source, judging)
    elif labelling and _has_columns_of(labelling, roles):
        title, verdicts = [], _located(labelling.verdicts, "source", source)
    else:
        title = proposal.TITLE
        verdicts = _located(proposal.verdict_section(roles), "source", source)

    if labelling:
        title = list(dict.fromkeys(title + labelling.title))
        labels = labelling.labels_beside(verdicts)
    elif judging and not judging.has_labels and _fits(judging, "label", in_audit):
        labels = judging.labels
    else:
        labels = proposal.label_section(roles)
    return Draft(title, verdicts, _located(labels, "audit", audit), proposal.MEASUREMENT)


def _has_columns_of(recipe: Recipe, roles: Roles) -> bool:
    names = {column.name for column in roles.source}
    is_bare = names == {*recipe.settings()["id"], recipe.settings()["prediction"]["column"]}
    return is_bare and _fits(recipe, "prediction", roles.source)


def _fits(recipe: Recipe, key: str, columns: list[ColumnProfile]) -> bool:
    """Whether the table has the recipe's column for that outcome, with the recipe's values."""
    outcome = recipe.settings()[key]
    known = {*outcome["positive"], *outcome["negative"]}
    return any(
        column.name == outcome["column"] and set() < set(map(str.lower, column.values)) <= known
        for column in columns
    )


def _from_recipe(source: _Table, recipe: Recipe) -> list[str]:
    """Its section on verdicts, with the metrics that there are to choose from."""
    lines, settings = _located(recipe.verdicts, "source", source), recipe.settings()
    frame = source.through(recipe, "source") if "where" in settings else None
    if frame is None:
        return lines
    found = values_by(frame, settings["failure_type"], settings["prediction"]["column"])
    metrics = "; ".join(f"{shown(name)} with {listed(values, 5)}" for name, values in found.items())
    place = next(i for i, line in enumerate(lines) if line.startswith("where:"))
    return [*lines[:place], *comment(f"Found: {metrics or 'no verdicts'}."), *lines[place:]]


def _located(section: list[str], key: str, table: _Table) -> list[str]:
    if table.location:
        return with_setting(section, key, table.location)
    kept = [line for line in section if not line.startswith(f"{key}:")]
    return [f"# Pass the DataFrame as `{key}`.", *kept]
