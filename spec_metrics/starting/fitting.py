"""A recipe's lines, with those left open that the export at hand contradicts."""

import re
from typing import Any

from spec_metrics.errors import counted, listed
from spec_metrics.settings.outcome import NUMBER, Outcome
from spec_metrics.starting.readings import reading
from spec_metrics.starting.table import Table
from spec_metrics.starting.text import comment

# Stray words, up to the share that a run lets pass by default.
_MOST_STRAY = 0.01


def reads(settings: dict[str, Any], key: str, table: Table) -> bool:
    """Whether the table has the recipe's column for that outcome, with the recipe's values."""
    rows, name = table.rows(None), settings[key]["column"]
    if name not in rows or rows[name].isna().all():
        return False
    words = Outcome(**settings[key]).vocabulary
    values = rows[name].dropna().str.lower()
    stray = values[~values.isin(words.positive | words.negative)]
    has_scores = any(re.fullmatch(NUMBER, value) for value in stray)
    return not has_scores and len(stray) <= _MOST_STRAY * len(values)


def with_reading(lines: list[str], settings: dict[str, Any], key: str, table: Table) -> list[str]:
    if reads(settings, key, table):
        return lines
    name = settings[key]["column"]
    columns = [column] if (column := table.find(name)) else []
    known = listed([*settings[key]["positive"], *settings[key]["negative"]])
    if columns:
        new = [*comment(f"The values here are not just {known}."), *reading(key, columns, table)]
    elif name in table.names:
        new = [f"{key}: {{column: {name}, positive: [], negative: []}}  # no row has a value yet"]
    else:
        new = reading(key, [], table)
    return _replaced(lines, key, new)


def with_id(lines: list[str], settings: dict[str, Any], table: Table) -> list[str]:
    key = (*settings["id"], *(settings[k] for k in ("model", "failure_type") if k in settings))
    if not (set(key) <= set(table.rows(None)) and (n_repeats := table.n_repeats(key))):
        return lines
    rows = table.rows(key[0])
    differing = rows.groupby(list(key), dropna=False).nunique().gt(1).any()
    text = (
        f"{listed(settings['id'])} repeats on {counted(n_repeats, 'row')}, which differ in "
        f"{listed(differing.index[differing], 12) or 'nothing'}. Add what tells the items apart, "
        "for the labels too. If the judge ran again on one item, keep it and set `on_duplicate`."
    )
    old = next(line for line in lines if line.startswith("id:"))
    return _replaced(lines, "id", [*comment(text), f"# {old}", 'id: ["?"]'])


def _replaced(lines: list[str], key: str, new: list[str]) -> list[str]:
    return [part for line in lines for part in (new if line.startswith(f"{key}:") else [line])]
