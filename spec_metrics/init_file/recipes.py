"""The settings files that are shipped for tools' exports, and how lines of such a file are made."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any, Self

import yaml

from spec_metrics.errors import counted, listed, shown
from spec_metrics.formatting import printable
from spec_metrics.init_file.columns import ProfiledInput
from spec_metrics.settings.outcome import NUMBER, TIE, Outcome, is_numeric
from spec_metrics.tables.columns import ColumnProfile
from spec_metrics.tally.scale import MOST_CLASSES

_MEANINGS = {"prediction": "the judge flags a failure", "label": "people found a failure"}
_MOST_CODES = 5
_NO_ANSWER = r"|-+|\?|n/?a|nan|null|skip(ped)?|error|unsure|unclear|unknown|timeout"


def scalar(value: str) -> str:
    if re.fullmatch(r"[A-Za-z_./~][\w./-]*", value, re.ASCII) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()


def sequence(values: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, values))}]"


def comment(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(printable(text), 96, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]


def replaced(lines: list[str], key: str, new: list[str]) -> list[str]:
    return [part for line in lines for part in (new if line.startswith(f"{key}:") else [line])]


def with_setting(section: list[str], key: str, value: str) -> list[str]:
    """Returns the section with this setting in place of the key's line, or else as its first."""
    new, is_set = [f"{key}: {scalar(value)}"], any(old.startswith(f"{key}:") for old in section)
    return replaced(section, key, new) if is_set else new + section


def reading(
    key: str,
    columns: list[ColumnProfile],
    table: ProfiledInput,
    name: str = "",
    scale: Sequence[str] = (),
) -> list[str]:
    """How columns of verdicts or labels are read, with their meaning left open.

    `name` is that of one column into which a query has stacked them.
    """
    lines, meaning = [f"{key}:"], _MEANINGS[key]
    if not columns:
        among = listed(column.name for column in table.columns)
        lines += comment(f"No column stands out among {among}.", "  ")
        lines += comment("If it is inside a list or JSON, name that: `check` shows how.", "  ")
    if columns[1:] and not name:
        lines += [f"  columns: {sequence(c.name for c in columns)}  # each is a judge"]
    else:
        lines += [f"  column: {scalar(name or (columns[0].name if columns else '?'))}"]
    for column in columns:
        where = f" in {shown(column.name)}" if columns[1:] else ""
        lines += comment(f"Found{where}: {found(column)}", "  ")

    values = {value for column in columns for value in _values(column, table)}
    numbers = sorted({float(value) for value in values if re.fullmatch(NUMBER, value)})
    codes = _codes(numbers)
    grades = [number for number in numbers if number not in codes]
    odd = [f"{code:g}" for code in codes]
    if scale:
        own = {*map(_as_class, scale)}
        odd = [scalar(word) for word in sorted(values) if _as_class(word) not in own]
        lines += _scale(scale, key)
    elif all(column.is_numeric for column in columns) and len(grades) > 3:
        odd += [scalar(word) for word in sorted(values) if not re.fullmatch(NUMBER, word)]
        lines += [f"""  positive_when: "?"  # the scores by which {meaning}, such as ">= 0.5\""""]
        if len(grades) <= MOST_CLASSES:
            each = ", ".join(str(grade).removesuffix(".0") for grade in grades)
            lines += [f"  # scale: [{each}]  # instead, if these are grades"]
    else:
        lines += [f"  positive: []  # the values by which {meaning}"]
        lines += ["  negative: []  # the values that mean no failure"]
    note = "if these mean no answer" if odd else "values that mean no answer, besides an empty cell"
    return [*lines, f"  # missing: [{', '.join(odd[:_MOST_CODES])}]  # {note}"]


def shared_scale(verdicts: list[ColumnProfile], labels: list[ColumnProfile]) -> list[str]:
    """The few whole numbers, or words, that both have. Empty unless there are three or more."""
    sides = [{value for own in side for value in own.values} for side in (verdicts, labels)]
    if all(column.is_numeric for column in (*verdicts, *labels)):
        numbers = [sorted({float(v) for v in side if re.fullmatch(NUMBER, v)}) for side in sides]
        codes = _codes(sorted({*numbers[0], *numbers[1]}))
        grades = [[number for number in own if number not in codes] for own in numbers]
        both = [*grades[0], *grades[1]]
        if (
            min(map(len, grades)) < 3
            or any(n % 1 for n in both)
            or max(both) - min(both) >= MOST_CLASSES
        ):
            return []
        return [str(grade) for grade in range(int(min(both)), int(max(both)) + 1)]
    judges = {word.strip().lower() for word in sides[0]}
    words = {word.strip().lower(): word.strip() for word in sorted(sides[1], reverse=True)}
    classes = sorted(own for key, own in words.items() if not re.fullmatch(_NO_ANSWER, key))
    return classes if len(judges & {*map(str.lower, classes)}) >= 3 else []


def _as_class(word: str) -> str | float:
    return float(word) if re.fullmatch(NUMBER, word) else word.lower()


def _scale(classes: Sequence[str], key: str) -> list[str]:
    ties = [word for word in classes if re.fullmatch(TIE, word, re.IGNORECASE)]
    if is_numeric(classes):
        lines = [f"  scale: [{', '.join(classes)}]  # every grade, also one that nobody gave"]
        lines += ["  # higher_is: worse  # if a low grade is the good one"] * (key == "label")
        return [*lines, """  # positive_when: "?"  # to count failures too, such as "<= 2\""""]
    if len(ties) == 1 and len(classes) == 3:
        sides = sorted({*classes} - {*ties}, key=lambda word: (word.lower()[:3] != "win", word))
        values = f"{scalar(sides[0])}: 1, {scalar(ties[0])}: 0.5, {scalar(sides[1])}: 0"
        hint = (
            "  # If these name positions, and not systems, first turn them into names in `query`."
        )
        return [f"  scale: {{{values}}}  # the mean is the win rate of the class with 1", hint]
    lines = [f"  scale: {sequence(classes)}  # for a mean, give each a value: {{low: 0, high: 1}}"]
    return [*lines, "  # positive: []  # to count failures too, the classes that are"]


def found(column: ColumnProfile) -> str:
    text = ", ".join(f"{shown(value)} ({n:,})" for value, n in column.values.items())
    low, high = column.span if column.is_numeric else map(shown, column.span)
    text = text or f"{'numbers' if column.is_numeric else 'text'} from {low} to {high}"
    if column.values and (n_others := column.n_filled - sum(column.values.values())):
        text += f", others ({n_others:,})"
    n_empty = column.n_rows - column.n_filled
    return f"{text}; {n_empty:,} empty" if n_empty else text


def _values(column: ColumnProfile, table: ProfiledInput) -> set[str]:
    return set(column.values) or {*column.span, *table.rows(None)[column.name].dropna()}


def _codes(numbers: list[float]) -> list[float]:
    """The usual error codes, where they stand outside the scale of the other numbers."""
    rest = [n for n in numbers if not re.fullmatch(r"-1|-?9+|-?98", f"{n:g}")]
    if not rest[1:]:
        return []
    low, high = rest[0], rest[-1]
    if rest in ([0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5, 6, 7]):
        low = 1
    return [n for n in numbers if n < low >= 0 or not 2 * low - high <= n <= 2 * high - low]


# The shipped settings files for tools' exports, each in the same four sections.
# A line that the export at hand contradicts is left open.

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

    def reads(self, key: str, table: ProfiledInput) -> bool:
        """Whether the table has the recipe's column for that outcome, with the recipe's values."""
        outcome, rows = Outcome(**self.settings()[key]), table.rows(None)
        if outcome.column not in rows or rows[outcome.column].isna().all():
            return False
        words, values = outcome.vocabulary, rows[outcome.column].dropna().str.lower()
        values = values[~values.isin(outcome.skip_words)]
        stray = values[~values.isin(words.positive | words.negative)]
        has_scores = any(re.fullmatch(NUMBER, value) for value in stray)
        return not (values.empty or has_scores) and len(stray) <= _MOST_STRAY * len(values)

    def with_reading(self, lines: list[str], key: str, table: ProfiledInput) -> list[str]:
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

    def with_id(self, lines: list[str], table: ProfiledInput) -> list[str]:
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
