"""For error messages: a query that reaches a value inside an array, a map or JSON text."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import yaml
from pyspark.sql import types as T

from spec_metrics.errors import shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import setting_for
from spec_metrics.spark_names import quoted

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
    """Of a path as people write one, such as `choices[0].message` or `votes[].value`."""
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
