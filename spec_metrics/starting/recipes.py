"""The shipped settings files for tools' exports, each in the same four sections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any, Self

import yaml

_HEADINGS = ("# The judge's verdicts", "# People's labels", "# The measurement")
_KNOWN_BY = r"# Known by the (audit's )?columns: (.*)"


@dataclass(frozen=True)
class Draft:
    """The lines of a settings file."""

    title: list[str]
    verdicts: list[str]
    labels: list[str]
    measurement: list[str]

    def __str__(self) -> str:
        bodies = (self.verdicts, self.labels, self.measurement)
        sections = [self.title, *([h, *body] for h, body in zip(_HEADINGS, bodies, strict=True))]
        return "\n\n".join("\n".join(lines) for lines in sections) + "\n"

    def settings(self) -> dict[str, Any]:
        return yaml.safe_load(str(self))


@dataclass(frozen=True)
class Recipe(Draft):
    """`known_by` are columns of the export, which may hold nothing but labels."""

    known_by: list[str]
    has_verdicts: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        sections = re.split("|".join(_HEADINGS), text)
        (*title, last), verdicts, labels, rest = (part.strip().splitlines() for part in sections)
        [(of_audit, columns)] = re.findall(_KNOWN_BY, last)
        return cls(title, verdicts, labels, rest, columns.split(", "), not of_audit)

    @property
    def has_labels(self) -> bool:
        return not self.has_verdicts or "audit_query" in self.settings()

    def labels_beside(self, verdicts: list[str]) -> list[str]:
        """Its section on labels, for verdicts from anywhere."""
        if any("&metric" in line for line in verdicts):
            return self.labels
        return [line.replace("*metric", self.settings().get("where", "")) for line in self.labels]


@cache
def shipped() -> dict[str, Recipe]:
    found = sorted((files("spec_metrics") / "recipes").iterdir(), key=lambda file: file.name)
    return {f.name.removesuffix(".yaml"): Recipe.parse(f.read_text("utf-8")) for f in found}


def recipes_for(columns: Sequence[str]) -> list[Recipe]:
    """One without labels comes first."""
    fitting = [
        recipe
        for recipe in shipped().values()
        if all(any(fnmatchcase(name, known) for name in columns) for known in recipe.known_by)
    ]
    return sorted(fitting, key=lambda recipe: recipe.has_labels)
