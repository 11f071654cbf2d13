"""Finding the columns that the settings name, before anything is scanned."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.nested import Reach, sql_name, steps_of
from spec_metrics.engine.sail.expressions import float_text, value_at
from spec_metrics.errors import InputError, listed, shown, suggestion
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.spark_names import quoted

_NESTED = T.ArrayType | T.MapType | T.StructType


@dataclass(frozen=True)
class Field:
    role: str
    setting: str
    path: tuple[str, ...]
    type: T.DataType

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def column(self) -> Column:
        return F.expr(value_at(*self.path)) if self.path[1:] else F.col(quoted(*self.path))

    def wrong_type(self, wanted: str) -> InputError:
        fix = f"Name a column of {wanted}."
        if isinstance(self.type, _NESTED):
            reach = Reach(sql_name(*self.path), self.type).to_plain_value()
            fix += f" {reach.advice(self.role, self.setting, self.name, is_taken=True)}"
        return InputError(
            f"`{self.setting}` is {shown(self.name)}, a column of type "
            f"{self.type.simpleString()[:60]}. {fix}"
        )

    def for_people(self) -> Column:
        return F.to_json(self.column) if isinstance(self.type, _NESTED) else self.as_text()

    def as_text(self) -> Column:
        if not isinstance(self.type, T.AtomicType | T.NullType):
            raise self.wrong_type("plain values, such as text")
        if isinstance(self.type, T.FloatType | T.DoubleType):
            return F.expr(float_text(value_at(*self.path)))
        return self.column.cast("string")


@dataclass(frozen=True)
class Schema:
    """The columns of one input. A field of a struct is named `outer.inner`."""

    role: str
    struct: T.StructType

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    @cached_property
    def fields(self) -> list[Field]:
        return [Field(self.role, "", path, type_) for path, type_ in _paths(self.struct)]

    def find(self, setting: str, name: str) -> Field:
        matches = self._matches(name)
        if not matches:
            raise InputError(
                f"`{setting}` is {shown(name)}, but the {self.role} has no such column."
                + (self._way_inside(setting, name) or self._choices(name))
            )
        if len(matches) > 1:
            raise InputError(
                f"`{setting}` is {shown(name)}, which fits {len(matches)} columns of the "
                f"{self.role}: {listed(field.name for field in matches)}. Rename all but one."
            )
        return replace(matches[0], setting=setting)

    def lacks_id(self, name: str, owner: str) -> InputError:
        """`owner` is the other input, which has the column: so the setting is not misspelled."""
        plain = {f.name: f for f in self.fields if not isinstance(f.type, _NESTED)}
        nearest = plain.get(next(iter(get_close_matches(name, plain, 1, cutoff=0.3)), ""))
        renaming = (
            f" Its columns are {listed(plain)}. If it has the id under another name, rename that "
            f"in `{setting_for(self.role, 'query')}`: SELECT *, "
            f"{sql_name(*nearest.path) if nearest else 'COLUMN'} AS {sql_name(name)} FROM input"
        )
        return InputError(
            f"`id` is {shown(name)}, which the {owner} has, but the {self.role} has no such column."
            + (self._way_inside("id", name) or renaming)
        )

    def _choices(self, name: str) -> str:
        names = [field.name for field in self.fields]
        return f"{suggestion(name, names)} Its columns are {listed(names, 100)}."

    def _way_inside(self, setting: str, name: str) -> str:
        """Advice, if `name` goes on into an array, a map or text."""
        for field in reversed(self.fields):
            outer, rest = name[: len(field.name)], name[len(field.name) :]
            if folded(outer) != folded(field.name) or not re.match(r"[.\[]", rest):
                continue
            if reach := Reach(sql_name(*field.path), field.type).along(steps_of(rest)):
                advice = reach.to_plain_value().advice(self.role, setting, name, is_taken=False)
                return f" It has {shown(field.name)}, of type {field.type.typeName()}. {advice}"
        return ""

    def _matches(self, name: str) -> list[Field]:
        return [field for field in self.fields if folded(field.name) == folded(name)]


def with_default_columns(settings: Settings, source: Schema, audit: Schema | None) -> Settings:
    """The settings, with the columns that are used if present spelled out."""
    taken = {
        folded(name or "")
        for name in (*settings.breakdown, settings.failure_tags, settings.version)
    }
    update: dict[str, Any] = {}
    has_quotas = bool(set(settings.stratified_by) - {settings.version})
    if not (settings.model_column or settings.prediction.columns or "model" in taken):
        settings = settings.with_model("model" if source.has("model") else None, settings.version)
    if settings.strata is None:
        update["strata"] = ("stratum",) if source.has("stratum") or has_quotas else ()
    if version := settings.version:
        source.find("model.version", version)
        for key in ("strata", "stratified_by"):
            names = update.get(key, getattr(settings, key))
            update[key] = (version, *(name for name in names if folded(name) != folded(version)))
    kind = settings.failure_type or "failure_type"
    is_present = source.has(kind) or bool(audit and audit.has(kind))
    if settings.failure_type and not is_present:
        source.find("failure_type", kind)
    if is_present and (settings.failure_type or kind not in taken):
        update["failure_type"] = kind
        beside_labels = (audit or source).has(kind)
        if settings.failure_tags or (settings.label.columns and beside_labels):
            other = "failure_tags" if settings.failure_tags else "label.columns"
            raise InputError(
                f"`{other}` gives the failure types, but so does the column {shown(kind)}. "
                f"Remove `{other}`, or drop that column."
            )
    return settings.model_copy(update=update)


def _paths(struct: T.StructType) -> list[tuple[tuple[str, ...], T.DataType]]:
    paths: list[tuple[tuple[str, ...], T.DataType]] = []
    for field in struct.fields:
        paths.append(((field.name,), field.dataType))
        if isinstance(field.dataType, T.StructType):
            paths += [((field.name, *path), type_) for path, type_ in _paths(field.dataType)]
    return paths
