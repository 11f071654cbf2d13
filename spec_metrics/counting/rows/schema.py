"""Finding the columns that the settings name, before anything is scanned."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

import yaml
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.engine.quoting import quoted
from spec_metrics.engine.sail.expressions import float_text, value_at
from spec_metrics.errors import InputError, listed, shown, suggestion
from spec_metrics.formatting import folded
from spec_metrics.settings.job import Settings, setting_for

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


# For error messages: a query that reaches a value inside an array, a map or JSON text.

_LIKELY_FIELDS = ("value", "label", "verdict", "choices", "result", "feedback", "score")


@dataclass(frozen=True)
class Reach:
    """A value as SQL, with the arrays that were spread over rows on the way to it."""

    sql: str
    type: T.DataType
    views: tuple[str, ...] = ()

    def along(self, steps: list[str]) -> Self | None:
        """Each step is a field, a key or a position. None if the type has no such thing."""
        if not steps:
            return self
        step, type_ = steps[0], self.type
        if isinstance(type_, T.StringType):
            return self.inside_text(steps)
        if isinstance(type_, T.ArrayType):
            if not step.isdecimal():
                return self._spread(type_).along(steps)
            inner = replace(self, sql=f"get({self.sql}, {step})", type=type_.elementType)
        elif isinstance(type_, T.MapType):
            inner = replace(self, sql=f"{self.sql}[{_text(step)}]", type=type_.valueType)
        elif isinstance(type_, T.StructType) and (
            field := next((f for f in type_.fields if folded(f.name) == folded(step)), None)
        ):
            inner = replace(self, sql=f"{self.sql}.{sql_name(field.name)}", type=field.dataType)
        else:
            return None
        return inner.along(steps[1:])

    def inside_text(self, steps: list[str], is_fenced: bool = False) -> Self:
        path = "".join(f"[{step}]" if step.isdecimal() else f".{step}" for step in steps)
        text = f"regexp_extract({self.sql}, '(?s)[{{].*[}}]', 0)" if is_fenced else self.sql
        return replace(self, sql=f"get_json_object({text}, {_text('$' + path)})")

    def to_plain_value(self) -> Self:
        type_ = self.type
        if isinstance(type_, T.ArrayType):
            return self._spread(type_).to_plain_value()
        if isinstance(type_, T.MapType):
            return (self.along(["KEY"]) or self).to_plain_value()
        if isinstance(type_, T.StructType) and type_.names:
            name = next((n for n in _LIKELY_FIELDS if n in type_.names), type_.names[0])
            return (self.along([name]) or self).to_plain_value()
        return self

    def advice(self, role: str, setting: str, name: str, is_taken: bool) -> str:
        """`is_taken` says that the input has a column `name` already."""
        alias = f"{name.replace('.', '_')}_value" if is_taken else name
        parts = [f"SELECT *, {self.sql} AS {sql_name(alias)} FROM input", *self.views]
        text = f"Set `{setting_for(role, 'query')}` to reach inside it"
        text += f", and name {shown(alias)} in `{setting}`" if is_taken else ""
        text += "; for KEY, put the key that you need" if "['KEY']" in self.sql else ""
        if self.views:
            text += "; it gives a row for each element, so set `id` and `on_duplicate` too"
        return f"{text}: {' '.join(parts)}"

    def _spread(self, array: T.ArrayType) -> Self:
        element = f"element_{len(self.views) + 1}"
        view = f"LATERAL VIEW OUTER explode({self.sql}) AS {element}"
        return replace(self, sql=element, type=array.elementType, views=(*self.views, view))


def sql_name(*path: str) -> str:
    return ".".join(
        part if re.fullmatch(r"[A-Za-z_]\w*", part, re.A) else quoted(part) for part in path
    )


def steps_of(path: str) -> list[str]:
    """Splits a path as people write one, such as `choices[0].message` or `votes[].value`."""
    return re.findall(r"[^.\[\]'\"]+", path)


def reach_into_json(column: str, value: str, words: Collection[str]) -> Reach | None:
    """If `value` is JSON, the part of it that is one of `words`, or else its shortest part."""
    if not (
        found := re.fullmatch(r"\s*(```\w*)?\s*([\[{].*[\]}])\s*(?:```)?\s*", value, re.DOTALL)
    ):
        return None
    # As YAML, so that the single quotes of a dictionary that pandas saved are read too.
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        leaves = _leaves(yaml.load(found[2], yaml.BaseLoader), [])
        steps, _ = min(leaves, key=lambda leaf: (leaf[1].lower() not in words, len(leaf[1])))
        return Reach(column, T.StringType()).inside_text(steps, is_fenced=bool(found[1]))
    return None


def _leaves(value: object, steps: list[str]) -> Iterator[tuple[list[str], str]]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, [*steps, str(step)])
    else:
        yield steps, str(value)


def _text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
