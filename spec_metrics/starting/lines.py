"""Lines of a settings file, in which users' names and values stay text."""

import math
import re
import textwrap
from collections.abc import Iterable

import yaml

from spec_metrics.errors import listed, shown
from spec_metrics.formatting import printable
from spec_metrics.settings.outcome import NUMBER
from spec_metrics.starting.table import Table
from spec_metrics.tables.column_profile import ColumnProfile

_MEANINGS = {"prediction": "the judge flags a failure", "label": "people found a failure"}
_MOST_CODES = 5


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
    """In place of the key's line, or else first."""
    new, is_set = [f"{key}: {scalar(value)}"], any(old.startswith(f"{key}:") for old in section)
    return replaced(section, key, new) if is_set else new + section


def reading(key: str, columns: list[ColumnProfile], table: Table, name: str = "") -> list[str]:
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
    if all(column.is_numeric for column in columns) and len(grades) > 3:
        odd += [scalar(word) for word in sorted(values) if not re.fullmatch(NUMBER, word)]
        lines += [f"""  positive_when: "?"  # the scores by which {meaning}, such as ">= 0.5\""""]
    else:
        lines += [f"  positive: []  # the values by which {meaning}"]
        lines += ["  negative: []  # the values that mean no failure"]
    note = "if these mean no answer" if odd else "values that mean no answer, besides an empty cell"
    return [*lines, f"  # missing: [{', '.join(odd[:_MOST_CODES])}]  # {note}"]


def found(column: ColumnProfile) -> str:
    text = ", ".join(f"{shown(value)} ({n:,})" for value, n in column.values.items())
    low, high = column.span if column.is_numeric else map(shown, column.span)
    text = text or f"{'numbers' if column.is_numeric else 'text'} from {low} to {high}"
    if column.values and (n_others := column.n_filled - sum(column.values.values())):
        text += f", others ({n_others:,})"
    n_empty = column.n_rows - column.n_filled
    return f"{text}; {n_empty:,} empty" if n_empty else text


def _values(column: ColumnProfile, table: Table) -> set[str]:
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
