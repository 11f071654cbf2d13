"""A comparison for people: of two judges, of two arms, or a ranking."""

from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
from rich.table import Table
from rich.text import Text

from spec_metrics.cli.layout import console, facts, status, table
from spec_metrics.cli.summary import level_of
from spec_metrics.errors import counted
from spec_metrics.formatting import Row, in_points, or_missing, percent, printable, with_limits
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.comparison import COMPARED_RATES, DIFFERENCES, VERDICTS
from spec_metrics.tables.differences import (
    ARM_DIFFERENCES,
    ARM_VERDICTS,
    CAUSES,
    DIFFERENCE_STATUSES,
)
from spec_metrics.tables.metrics import RATES_STATUSES
from spec_metrics.workflows.results.comparison import MOST_DISAGREEMENTS, Comparison
from spec_metrics.workflows.results.sentences import rank_in_words

_MOST_ROWS = 40
_MOST_EXAMPLES = 5

Notes = list[tuple[str, str]]


def print_comparison(result: Comparison, file: Path | None) -> None:
    out = console()
    if result.first is None:
        grid, notes = _ranking(result)
    elif result.by:
        out.print(*map(printable, result.summary().splitlines()), "", sep="\n")
        grid, notes = _arms(result)
    else:
        totals = result.totals.to_dict("records")
        out.print(facts((printable(row["failure_type"]), _both(row)) for row in totals), "")
        grid, notes = _judges(result)
        notes.append(("Disagree", _disagreements(result, file)))
    out.print(grid, "")
    out.print(facts([*notes, ("Intervals", level_of(result.settings.confidence))]))


def _judges(result: Comparison) -> tuple[Table, Notes]:
    columns: dict[str, Callable[[Row], str]] = {
        "Failures": lambda row: f"{row['n_positives']:,}",
        "Others": lambda row: f"{row['n_negatives']:,}",
        "Sensitivity": lambda row: in_points(row, "sensitivity_difference"),
        "Specificity": lambda row: in_points(row, "specificity_difference"),
    }
    return _differences(result, columns, VERDICTS | RATES_STATUSES)


def _arms(result: Comparison) -> tuple[Table, Notes]:
    columns: dict[str, Callable[[Row], str]] = {
        "Flagged": lambda row: in_points(row, "flag_rate_difference").split(" ")[0],
        "Failures": lambda row: in_points(row, "corrected_prevalence_difference"),
        "Cause": lambda row: row["cause"],
    }
    return _differences(result, columns, ARM_VERDICTS | CAUSES | DIFFERENCE_STATUSES)


def _differences(
    result: Comparison, columns: Mapping[str, Callable[[Row], str]], meanings: Mapping[str, str]
) -> tuple[Table, Notes]:
    shown = _rows_to_show(result.differences)
    title = printable(f"{result.first} minus {result.second}, in points")
    grid = table(title, "", list(columns), ["Verdict"])
    series = ["model", "failure_type"] if result.by else ["failure_type"]
    for row in shown.sort_values(series, kind="stable").to_dict("records"):
        caveat = "" if row["status"] == "ok" else f" ({row['status']})"
        cells = (cell(row) for cell in columns.values())
        grid.add_row(_name(row, series, result), *cells, row["verdict"] + caveat)
    used = {*shown["verdict"], *shown["status"], *(shown["cause"] if result.by else ())}
    notes = _legend(meanings, used)
    if len(shown) < (n_rows := len(result.differences)):
        notes.append(("Rows", f"{len(shown):,} of {n_rows:,}; --format csv has them all"))
    return grid, notes


def _ranking(result: Comparison) -> tuple[Table, Notes]:
    if result.by:
        title, name, scope = "Fewest failures first", "arm", ["model", "failure_type"]
        rates = {"Failures": "corrected_prevalence", "Flagged": "flag_rate"}
    else:
        title, name, scope = "Highest Youden's J first", "model", ["failure_type"]
        rates = {"Youden's J": "youden_j"} | {rate.capitalize(): rate for rate in COMPARED_RATES}
    grid = table(title, "", [], ["Rank", *rates, "Status"])
    for key, own in result.ranking.groupby(scope, dropna=False):
        grid.add_row(Text(printable(" / ".join(map(or_missing, key))), "bold"))
        for row in own.to_dict("records"):
            figures = (with_limits(row, rate) for rate in rates.values())
            rank = rank_in_words(row).removeprefix("rank ")
            grid.add_row(Text(f"  {printable(row[name])}"), rank, *figures, status(row["status"]))
    meanings = DIFFERENCE_STATUSES if result.by else RATES_STATUSES
    notes = _legend(meanings, {*result.ranking["status"], *result.totals["status"]})
    return grid, [*notes, ("Rank", "all that the labels allow, given how many pairs there are")]


def _legend(meanings: Mapping[str, str], used: set[str]) -> Notes:
    return [(name, meaning) for name, meaning in meanings.items() if name in used - {"ok"}]


def _rows_to_show(differences: pd.DataFrame) -> pd.DataFrame:
    """Totals, and then the strata with a verdict."""
    if len(differences) <= _MOST_ROWS:
        return differences
    is_total = differences["stratum_by"] == TOTAL
    return differences[is_total | (differences["verdict"] != "cannot_tell")].head(_MOST_ROWS)


def _name(row: Row, series: list[str], result: Comparison) -> Text:
    if row["stratum_by"] == TOTAL:
        return Text(printable(" / ".join(or_missing(row[key]) for key in series)), "bold")
    values = result.settings.breakdown.parts_in(ARM_DIFFERENCES if result.by else DIFFERENCES, row)
    parts = (f"{name}={or_missing(value)[:60]}" for name, value in values)
    return Text("  " + printable(", ".join(parts)))


def _both(row: Row) -> str:
    rates = (
        f"{rate} {percent(row[f'{rate}_first'])} against {percent(row[f'{rate}_second'])}"
        for rate in COMPARED_RATES
    )
    return f"{', '.join(rates)}, on {counted(row['n_items'], 'item')}"


def _disagreements(result: Comparison, file: Path | None) -> str:
    ids = result.disagreements.iloc[:, : len(result.settings.id)].drop_duplicates()
    if ids.empty:
        return "on no item"
    some = ", ".join(" / ".join(map(str, key)) for key in ids.head(_MOST_EXAMPLES).to_numpy())
    where = f"they are in {file}" if file else "--disagreements FILE lists them"
    is_cut = len(result.disagreements) >= MOST_DISAGREEMENTS
    return f"on {'at least ' * is_cut}{counted(len(ids), 'item')}, such as {some}; {where}"
