"""`spec-metrics compare`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from rich.text import Text

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.cli.formats import Format, print_records
from spec_metrics.cli.layout import console, facts, table
from spec_metrics.cli.summary import level_of
from spec_metrics.cli.terminal import print_warnings
from spec_metrics.errors import OutputError, counted
from spec_metrics.formatting import Row, or_missing, percent, printable
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.comparison import COMPARED_RATES, DIFFERENCES, VERDICTS
from spec_metrics.tables.metrics import METRICS, RATES_STATUSES
from spec_metrics.workflows.results.comparison import MOST_DISAGREEMENTS, Comparison, in_points

_MOST_ROWS = 40
_MOST_EXAMPLES = 5


def compare(
    config: options.ConfigFile,
    first: Annotated[str, typer.Argument(help="A model, such as the new one.")],
    second: Annotated[str, typer.Argument(help="The model to hold it against.")],
    start: Annotated[str | None, options.day_option("The first day to compare on.")] = None,
    end: Annotated[str | None, options.day_option("The last day to compare on.")] = None,
    disagreements: Annotated[
        Path | None, typer.Option(help="A new CSV file for the items on which they disagree.")
    ] = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Is the first model better than the second, on the items that both judged?"""
    with options.job(config, source=source, audit=audit) as settings:
        if disagreements and disagreements.exists():
            raise OutputError(
                f"`--disagreements` is '{disagreements}', which exists. Name a new file."
            )
        result = sm.compare(settings, first, second, start=start, end=end)
        if disagreements:
            _write(result.disagreements, disagreements)
    if format_ is Format.TABLE:
        print_comparison(result, disagreements)
    else:
        print_records(result.differences, format_)
    print_warnings(result.warnings)


def _write(items: pd.DataFrame, path: Path) -> None:
    try:
        with path.open("x", encoding="utf-8-sig", newline="") as file:
            print_records(items, Format.CSV, file)
    except OSError as error:
        raise OutputError(
            f"`--disagreements` is '{path}', which cannot be written: {error.strerror}."
        ) from None


def print_comparison(result: Comparison, file: Path | None) -> None:
    out, differences = console(), result.differences
    shown = _rows_to_show(differences)
    title = printable(f"{result.first} minus {result.second}, in points")
    headings = ["Failures", "Others", *(rate.capitalize() for rate in COMPARED_RATES)]
    grid = table(title, "", headings, ["Verdict"])
    for row in shown.sort_values("failure_type", kind="stable").to_dict("records"):
        status = "" if row["status"] == "ok" else f" ({row['status']})"
        grid.add_row(
            _name(row, result),
            f"{row['n_positives']:,}",
            f"{row['n_negatives']:,}",
            *(in_points(row, rate) for rate in COMPARED_RATES),
            row["verdict"] + status,
        )
    totals = shown[shown["stratum_by"] == TOTAL].to_dict("records")
    out.print(facts((printable(row["failure_type"]), _both(row)) for row in totals), "")
    out.print(grid, "")

    meanings = VERDICTS | {name: text for name, text in RATES_STATUSES.items() if name != "ok"}
    used = {*shown["verdict"], *shown["status"]}
    notes = [(name, meaning) for name, meaning in meanings.items() if name in used]
    notes += [("Intervals", level_of(result.settings.confidence))]
    if len(shown) < len(differences):
        notes += [("Rows", f"{len(shown):,} of {len(differences):,}; --format csv has them all")]
    out.print(facts([*notes, ("Disagree", _disagreements(result, file))]))


def _rows_to_show(differences: pd.DataFrame) -> pd.DataFrame:
    """Totals, and then the strata with a verdict."""
    if len(differences) <= _MOST_ROWS:
        return differences
    is_total = differences["stratum_by"] == TOTAL
    return differences[is_total | (differences["verdict"] != "cannot_tell")].head(_MOST_ROWS)


def _name(row: Row, result: Comparison) -> Text:
    if row["stratum_by"] == TOTAL:
        return Text(printable(row["failure_type"]), "bold")
    strata = result.settings.breakdown
    names = zip(METRICS.stratum_names(strata), DIFFERENCES.stratum_names(strata), strict=True)
    values = {name: row[own] for name, own in names if name in row["stratum_by"].split(",")}
    parts = (f"{name}={or_missing(v)[:60]}" for name, v in values.items())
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
