"""The sections of a settings file for an unknown table. What only the user knows is left open."""

from spec_metrics.errors import listed, shown
from spec_metrics.starting.roles import Roles
from spec_metrics.starting.text import comment, scalar, sequence
from spec_metrics.tables.column_profile import ColumnProfile

TITLE = comment(
    "Proposed from the names and values of the columns. Read it through and fill in what is open: "
    "`spec-metrics check` names what is still missing."
)
MEASUREMENT = [
    "# How rows came to be labelled:",
    "#   random    every row had the same chance",
    "#   by_flag   so many flagged rows and so many passed ones",
    "#   by_class  a collection of known failures and known good rows",
    "#   weighted  each row by its own chance, whose inverse is in the column `weight`",
    "design:",
    "output: ./results",
]


def verdict_section(roles: Roles) -> list[str]:
    lines = _outcome("prediction", roles.verdicts, roles.source, "the judge flags a failure")
    if others := [column.name for column in roles.other_outcomes]:
        lines += comment(f"With values like the label's too: {listed(others)}")
    for key, meaning in (("model", "The judges"), ("failure_type", "The kinds of failure")):
        if column := getattr(roles, key):
            lines += [*comment(f"{meaning}: {_found(column)}"), f"{key}: {scalar(column.name)}"]
    if roles.ids:
        lines += [f"id: {sequence(column.name for column in roles.ids)}  # what names an item"]
    else:
        lines += ["# id: []  # the columns that name an item, to find repeats and to join labels"]
    if roles.date:
        lines += [f"date: {scalar(roles.date.name)}", "periods: [week, all]  # or day, month, 28d"]
    for column in roles.strata:
        lines += comment(f"{shown(column.name)}: {_found(column)}")
    if roles.other_strata:
        lines += comment(f"Possible strata too: {listed(c.name for c in roles.other_strata)}")
    return [*lines, f"strata: {sequence(c.name for c in roles.strata)}  # to break results down by"]


def label_section(roles: Roles) -> list[str]:
    table = roles.source if roles.audit is None else roles.audit
    lines = _outcome("label", [roles.label] if roles.label else [], table, "people found a failure")
    if roles.label is None and roles.audit is None:
        return ["# If the labels are in another table, run `init` again with --audit.", *lines]
    return lines


def _outcome(
    key: str, columns: list[ColumnProfile], table: list[ColumnProfile], meaning: str
) -> list[str]:
    lines = [f"{key}:"]
    if not columns:
        lines += comment(f"No column stands out among {listed(c.name for c in table)}.", "  ")
        lines += comment("If it is inside a list or JSON, name that: `check` shows how.", "  ")
        lines += ['  column: "?"']
    elif columns[1:]:
        lines += [f"  columns: {sequence(c.name for c in columns)}  # each is a judge"]
    else:
        lines += [f"  column: {scalar(columns[0].name)}"]
    for column in columns[:1]:
        lines += comment(f"Found: {_found(column)}", "  ")
        if column.is_numeric and column.n_distinct > 3:
            return [
                *lines,
                f"""  positive_when: "?"  # the scores by which {meaning}, such as ">= 0.5\"""",
                "  missing: []  # codes that mean no answer, such as -1",
            ]
    return [
        *lines,
        f"  positive: []  # the values by which {meaning}",
        "  negative: []  # the values that mean no failure",
        "  missing: []  # the values that mean no answer, besides an empty cell",
    ]


def _found(column: ColumnProfile) -> str:
    found = ", ".join(f"{shown(value)} ({n:,})" for value, n in column.values.items())
    found = found or f"numbers from {column.span[0]} to {column.span[1]}"
    n_empty = column.n_rows - column.n_filled
    return f"{found}; {n_empty:,} empty" if n_empty else found
