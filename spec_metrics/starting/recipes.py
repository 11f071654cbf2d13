"""The shipped settings files for tools' exports, each in the same four sections.

A line that the export at hand contradicts is left open.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any, Self

import yaml

from spec_metrics.errors import counted, listed
from spec_metrics.settings.outcome import NUMBER, Outcome
from spec_metrics.starting.lines import comment, reading, replaced, sequence
from spec_metrics.starting.table import Table

_HEADINGS = ("# The judge's verdicts", "# People's labels", "# The measurement")
_KNOWN_BY = r"# Known by the (audit's )?columns: (.*)"
# Stray words, up to the share that a run lets pass by default.
_MOST_STRAY = 0.01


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

    def reads(self, key: str, table: Table) -> bool:
        """Whether the table has the recipe's column for that outcome, with the recipe's values."""
        outcome, rows = Outcome(**self.settings()[key]), table.rows(None)
        if outcome.column not in rows or rows[outcome.column].isna().all():
            return False
        words, values = outcome.vocabulary, rows[outcome.column].dropna().str.lower()
        values = values[~values.isin(outcome.skip_words)]
        stray = values[~values.isin(words.positive | words.negative)]
        has_scores = any(re.fullmatch(NUMBER, value) for value in stray)
        return not (values.empty or has_scores) and len(stray) <= _MOST_STRAY * len(values)

    def with_reading(self, lines: list[str], key: str, table: Table) -> list[str]:
        if self.reads(key, table):
            return lines
        outcome = self.settings()[key]
        name, known = outcome["column"], listed([*outcome["positive"], *outcome["negative"]])
        skips = [f"skipped: {sequence(outcome['skipped'])}"] if "skipped" in outcome else []
        if column := table.find(name):
            new = comment(f"The values here are not just {known}.") + reading(key, [column], table)
            new += [f"  {line}" for line in skips]
        elif name in table.names:
            left_open = ", ".join([f"column: {name}, positive: [], negative: []", *skips])
            new = [f"{key}: {{{left_open}}}  # no row has a value yet"]
        else:
            new = reading(key, [], table)
        return replaced(lines, key, new)

    def with_id(self, lines: list[str], table: Table) -> list[str]:
        settings = self.settings()
        key = (*settings["id"], *(settings[k] for k in ("model", "failure_type") if k in settings))
        if not (set(key) <= set(table.rows(None)) and (n_repeats := table.n_repeats(key))):
            return lines
        rows = table.rows(key[0])
        differing = rows.groupby(list(key), dropna=False).nunique().gt(1).any()
        text = (
            f"{listed(settings['id'])} repeats on {counted(n_repeats, 'row')}, which differ in "
            f"{listed(differing.index[differing], 12) or 'nothing'}. Add what tells the items "
            "apart, for the labels too. If the judge ran again on one item, keep it and set "
            "`on_duplicate`."
        )
        old = next(line for line in lines if line.startswith("id:"))
        return replaced(lines, "id", [*comment(text), f"# {old}", 'id: ["?"]'])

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
