"""Putting a settings file together from what the inputs hold."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from spec_metrics.counting.checks import columns
from spec_metrics.counting.checks.faults import values_by
from spec_metrics.engine.errors import spark_errors
from spec_metrics.engine.quoting import quoted
from spec_metrics.errors import InputError, SettingsError, listed, shown
from spec_metrics.init_file import proposal
from spec_metrics.init_file.columns import ProfiledInput
from spec_metrics.init_file.recipes import (
    Draft,
    Recipe,
    comment,
    recipes_for,
    replaced,
    with_setting,
)
from spec_metrics.init_file.roles import Roles
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.loading import load_settings
from spec_metrics.storage.sources.files import Input
from spec_metrics.workflows.inputs import as_given, reshaped

log = logging.getLogger(__name__)


class _Input:
    """One input of `init`."""

    def __init__(self, spark: SparkSession, job: Settings, role: str, frame: Any) -> None:
        self.spark, self.job, self.role, self.frame = spark, job, role, frame
        self.location: str | None = getattr(job, role)
        self.given = as_given(spark, job, role, frame)
        self.recipes = recipes_for(self.given.frame.columns)
        if self.recipes[1:]:
            self.recipes.sort(key=lambda recipe: self.through(recipe, "source") is None)

    def through(self, recipe: Recipe, side: str, is_narrowed: bool = False) -> DataFrame | None:
        """What the recipe's query for that side makes of it. None if the query does not fit."""
        keys, settings = ("query", "where") if is_narrowed else ("query",), recipe.settings()
        own = {setting_for(self.role, key): settings.get(setting_for(side, key)) for key in keys}
        job = load_settings(self.job, failure_type=settings.get("failure_type"), **own)
        try:
            return reshaped(self._opened_for(job), self.role, job).frame
        except SettingsError:
            return None

    def holds_labels_for(self, recipe: Recipe) -> bool:
        labels = self.through(recipe, "audit") if recipe.has_labels else None
        return labels is not None and not labels.isEmpty()

    def table(self, recipe: Recipe | None, side: str) -> ProfiledInput:
        """Returns one side as the recipe reads it, or else as it is."""
        frame = None
        if recipe and setting_for(side, "query") in recipe.settings():
            frame = self.through(recipe, side, is_narrowed=True)
        if frame is None:
            # Once a query names them, a pandas frame's lists and dictionaries arrive as such.
            query = f"SELECT {', '.join(map(quoted, self.given.frame.columns))} FROM input"
            job = self.job.model_copy(update={setting_for(self.role, "query"): query})
            frame = self._opened_for(job).frame
        return _table(frame)

    def _opened_for(self, job: Settings) -> Input:
        # How a pandas frame's lists reach Spark depends on the query.
        is_pandas = isinstance(self.frame, pd.DataFrame)
        return as_given(self.spark, job, self.role, self.frame) if is_pandas else self.given


def _table(frame: DataFrame) -> ProfiledInput:
    profiles = cache(lambda: columns.column_profiles(frame))
    whole, n_rows = cache(lambda: columns.all_rows(frame)), cache(frame.count)

    @cache
    def rows(by: str | None) -> pd.DataFrame:
        return columns.some_rows(frame, n_rows(), by) if (found := whole()) is None else found

    @cache
    def n_repeats(names: tuple[str, ...]) -> int:
        if (found := whole()) is None:
            return columns.n_repeats(frame, names)
        return int(found.dropna(subset=names[0]).duplicated(list(names)).sum())

    arrays = cache(lambda: columns.array_queries(frame, profiles()))
    return ProfiledInput(frame.columns, profiles, arrays, rows, n_repeats)


def starting_settings(
    spark: SparkSession,
    job: Settings,
    frames: dict[str, Any],
    design: str | None,
    file_settings: Mapping[str, str],
) -> str:
    source = _Input(spark, job, "source", frames.get("source"))
    audit = None
    if job.audit or "audit" in frames:
        audit = _Input(spark, job, "audit", frames.get("audit"))
    log.info("Looking at the columns")
    with spark_errors("look at the inputs", "Check their files."):
        draft = _for_two(source, audit) if audit else _for_one(source)
    if design:
        draft = replace(draft, measurement=with_setting(draft.measurement, "design", job.design))
    for key, value in file_settings.items():
        draft = replace(draft, measurement=with_setting(draft.measurement, key, value))
    return str(draft)


def _for_one(source: _Input) -> Draft:
    if not source.recipes:
        roles = Roles(source.table(None, "source"), None)
        return Draft(
            proposal.TITLE,
            _located(proposal.verdict_section(roles), "source", source),
            proposal.label_section(roles, [column.name for column in roles.ids]),
            proposal.MEASUREMENT,
        )
    # Of two recipes for the same columns, one is for an export that holds labels too.
    plain, *others = source.recipes
    recipe = next(filter(source.holds_labels_for, others), plain)
    labels = recipe.labels
    if recipe.has_labels:
        labels = recipe.with_reading(labels, "label", source.table(recipe, "audit"))
    if not recipe.has_verdicts:
        return replace(recipe, labels=_located(labels, "audit", source))
    verdicts = _from_recipe(source, recipe, source.table(recipe, "source"))
    return replace(recipe, verdicts=verdicts, labels=labels)


def _for_two(source: _Input, audit: _Input) -> Draft:
    """Either table may be a tool's export, and each side is read by its own tool's recipe."""
    judging = next(iter(source.recipes), None)
    labelling = next((recipe for recipe in audit.recipes if recipe.has_labels), None)
    if judging and not judging.has_verdicts:
        raise InputError(
            f"`source` is {shown(source.given.location, 200)}, an export that holds only "
            "labels. Give it as `audit`, and the judge's verdicts as `source`."
        )
    in_audit = audit.table(labelling, "audit")
    if labelling and "audit_query" not in labelling.settings():
        # The labelling tool's own numbers are no ids of items.
        kept = [column for column in in_audit.columns if column.name not in labelling.known_by]
        in_audit = replace(in_audit, profiles=lambda: kept)
    roles = Roles(source.table(judging, "source"), in_audit)

    if judging:
        title, verdicts = judging.title, _from_recipe(source, judging, roles.source)
    elif labelling and _has_only(labelling, "prediction", roles.source):
        verdicts = labelling.with_id(labelling.verdicts, roles.source)
        title, verdicts = [], _located(verdicts, "source", source)
    else:
        title = proposal.TITLE
        verdicts = _located(proposal.verdict_section(roles), "source", source)

    if labelling:
        title = list(dict.fromkeys(title + labelling.title))
        labels = labelling.with_reading(labelling.labels_beside(verdicts), "label", in_audit)
    elif judging and not judging.has_labels and _has_only(judging, "label", in_audit):
        labels = judging.labels
    else:
        ids = judging.settings()["id"] if judging else [column.name for column in roles.ids]
        labels = proposal.label_section(roles, ids, is_of_recipe=True)
    return Draft(title, verdicts, _located(labels, "audit", audit), proposal.MEASUREMENT)


def _has_only(recipe: Recipe, key: str, table: ProfiledInput) -> bool:
    """Whether it has just the recipe's id and that outcome. A source may have empty columns too."""
    settings = recipe.settings()
    names = table.names if key == "label" else [column.name for column in table.columns]
    return set(names) == {*settings["id"], settings[key]["column"]} and recipe.reads(key, table)


def _from_recipe(source: _Input, recipe: Recipe, table: ProfiledInput) -> list[str]:
    """Its section on verdicts, with the metrics that there are to choose from."""
    lines, settings = _located(recipe.verdicts, "source", source), recipe.settings()
    frame = source.through(recipe, "source")
    if frame is None:
        return [*comment("The query does not fit this export yet: `check` says why."), *lines]
    lines = recipe.with_id(recipe.with_reading(lines, "prediction", table), table)
    if "where" not in settings:
        return lines
    found = values_by(frame, settings["failure_type"], settings["prediction"]["column"])
    metrics = "; ".join(f"{shown(name)} with {listed(values, 5)}" for name, values in found.items())
    place = next(i for i, line in enumerate(lines) if line.startswith("where:"))
    return [*lines[:place], *comment(f"Found: {metrics or 'no verdicts'}."), *lines[place:]]


def _located(section: list[str], key: str, table: _Input) -> list[str]:
    if table.location:
        return with_setting(section, key, table.location)
    return [f"# Pass the DataFrame as `{key}`.", *replaced(section, key, [])]
