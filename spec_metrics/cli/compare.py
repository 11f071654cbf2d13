"""`spec-metrics compare`: two judges, two arms, or a ranking."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from rich.table import Table
from rich.text import Text

import spec_metrics as sm
from spec_metrics.analysis.findings.comparison import ranks_of
from spec_metrics.cli import options
from spec_metrics.cli.measuring import EXIT_GATE_FAILED
from spec_metrics.cli.printing import (
    MOST_ROWS,
    Format,
    console,
    facts,
    legend,
    level_of,
    print_records,
    print_warnings,
    row_name,
    status,
    table,
)
from spec_metrics.errors import OutputError, SettingsError, counted
from spec_metrics.formatting import Row, in_points, printable
from spec_metrics.settings.arguments import CompareGoal
from spec_metrics.settings.loading import validated
from spec_metrics.storage.files_for_people import report_file
from spec_metrics.tables.differences import (
    ARM_VERDICTS,
    CAUSES,
    COMPARED_RATES,
    DIFFERENCE_STATUSES,
    VERDICTS,
    of_outcomes,
)
from spec_metrics.tables.metrics import RATES_STATUSES
from spec_metrics.words import capital
from spec_metrics.workflows.results.comparison import MOST_DISAGREEMENTS, Comparison

_MOST_EXAMPLES = 5

Notes = list[tuple[str, str]]


def compare(
    config: options.ConfigFile,
    first: Annotated[
        str | None, typer.Argument(help="A judge or an arm, such as the new one.")
    ] = None,
    second: Annotated[str | None, typer.Argument(help="The one to hold it against.")] = None,
    by: Annotated[str | None, typer.Option(help="The column that names the arms.")] = None,
    paired_on: Annotated[
        list[str] | None, typer.Option(help="A column that names an item across arms.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(help="A difference too small to matter: 0.01 is one point.")
    ] = None,
    require: Annotated[
        str | None,
        typer.Option(help="Exit with 3 unless the first is shown to be `better`, or `no_worse`."),
    ] = None,
    shared_correction: Annotated[
        bool,
        typer.Option("--shared-correction", help="Assume that the judge treats all arms alike."),
    ] = False,
    start: options.StartOption = None,
    end: options.EndOption = None,
    disagreements: Annotated[
        Path | None, typer.Option(help="A new CSV file for the items on which two judges disagree.")
    ] = None,
    html: Annotated[
        str | None, typer.Option(help="Also write the comparison as a page.", metavar="FILE")
    ] = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Compare two judges or, with --by, two arms. Without names, rank them all."""
    with options.job(config, source=source, audit=audit) as settings:
        if require is not None:
            goal = validated(CompareGoal, {"first": first, "second": second, "margin": margin})
            goal.refuse_unfit(require)
        if disagreements and (by or first is None):
            raise SettingsError("`--disagreements` needs two judges, named and without `--by`.")
        if disagreements and disagreements.exists():
            raise OutputError(
                f"`--disagreements` is '{disagreements}', which exists. Name a new file."
            )
        page = None if html is None else report_file(html)
        result = sm.compare(
            settings,
            first,
            second,
            by=by,
            paired_on=paired_on or (),
            margin=margin,
            shared_correction=shared_correction,
            start=start,
            end=end,
        )
        if disagreements:
            _write(result.disagreements, disagreements)
        if page:
            result.report(page.path)
    if format_ is Format.TABLE:
        print_comparison(result, disagreements)
    else:
        print_records(result.ranking if first is None else result.differences, format_)
    print_warnings(result.warnings)
    if page:
        typer.echo(f"Report: {printable(page)}", err=True)
    if require is not None:
        is_met = result.meets(require)
        typer.echo(f"Required {require}: {'shown' if is_met else 'not shown'}.", err=True)
        raise typer.Exit(0 if is_met else EXIT_GATE_FAILED)


def _write(items: pd.DataFrame, path: Path) -> None:
    try:
        with path.open("x", encoding="utf-8-sig", newline="") as file:
            print_records(items, Format.CSV, file)
    except OSError as error:
        raise OutputError(
            f"`--disagreements` is '{path}', which cannot be written: {error.strerror}."
        ) from None


def print_comparison(result: Comparison, file: Path | None) -> None:
    out = console()
    for own in result._words.findings[:MOST_ROWS]:
        out.print(printable(f"{own.text} {own.advice}".strip()), "", sep="\n")
    if result.first is None:
        grid, notes = _ranking(result)
    elif result.by:
        grid, notes = _arms(result)
    else:
        grid, notes = _judges(result)
        notes.append(("Disagree", _disagreements(result, file)))
    out.print(grid, "")
    out.print(facts([*notes, level_of(result.settings.confidence)]))


def _judges(result: Comparison) -> tuple[Table, Notes]:
    columns: dict[str, Callable[[Row], str]] = {
        "Failures": lambda row: f"{row['n_positives']:,}",
        "Others": lambda row: f"{row['n_negatives']:,}",
        "Sensitivity": lambda row: in_points(row, "sensitivity_difference"),
        "Specificity": lambda row: in_points(row, "specificity_difference"),
    }
    if (words := result._words).is_graded:
        columns = {
            words.heads[rate][0]: partial(words.outcomes.gap, rate=rate) for rate in words.rates
        }
    return _differences(result, columns, VERDICTS | RATES_STATUSES)


def _arms(result: Comparison) -> tuple[Table, Notes]:
    columns: dict[str, Callable[[Row], str]] = {
        "Flagged": lambda row: in_points(row, "flag_rate_difference").split(" ")[0],
        "Failures": lambda row: in_points(row, "corrected_prevalence_difference"),
        "Cause": lambda row: row["cause"],
    }
    if (words := result._words).is_graded:
        own = {
            words.heads[r][0]: partial(words.outcomes.gap, rate=r) for r in reversed(words.rates)
        }
        columns = {**own, "Cause": columns["Cause"]}
    meanings = ARM_VERDICTS | CAUSES | DIFFERENCE_STATUSES
    return _differences(
        result, columns, {k: of_outcomes(x, words.is_graded) for k, x in meanings.items()}
    )


def _differences(
    result: Comparison, columns: Mapping[str, Callable[[Row], str]], meanings: Mapping[str, str]
) -> tuple[Table, Notes]:
    words = result._words
    shown = words.rows_within(MOST_ROWS)
    title = printable(
        f"{result.first} minus {result.second}{'' if words.is_graded else ', in points'}"
    )
    grid = table(title, "", list(columns), ["Verdict"])
    for row in shown:
        caveat = "" if row["status"] == "ok" else f" ({row['status']})"
        cells = (cell(row) for cell in columns.values())
        grid.add_row(row_name(row, words.scope, words.parts(row)), *cells, row["verdict"] + caveat)
    used = (row.get(key, "ok") for row in shown for key in ("verdict", "status", "cause"))
    notes = legend(meanings, used)
    if len(shown) < (n_rows := len(result.differences)):
        notes.append(("Rows", f"{len(shown):,} of {n_rows:,}; --format csv has them all"))
    return grid, notes


def _ranking(result: Comparison) -> tuple[Table, Notes]:
    words = result._words
    rates = {"Failures": "corrected_prevalence", "Flagged": "flag_rate"}
    if not result.by:
        rates = {"Youden's J": "youden_j"} | {rate.capitalize(): rate for rate in COMPARED_RATES}
    if words.is_graded:
        rates = {words.heads[rate][0]: rate for rate in words.ranked_rates}
    grid = table(capital(words.order), "", [], ["Rank", *rates, "Status"])
    for ranking in words.rankings:
        grid.add_row(row_name(ranking[0], words.scope, []))
        for row in ranking:
            name = Text(f"  {printable(row[words.entry])}")
            figures = (words.outcomes.figure(row, rate) for rate in rates.values())
            grid.add_row(name, ranks_of(row), *figures, status(row["status"]))
    meanings = DIFFERENCE_STATUSES if result.by else RATES_STATUSES
    notes = legend(meanings, {*result.ranking["status"], *result.totals["status"]})
    return grid, [*notes, ("Rank", "all that the labels allow, given how many pairs there are")]


def _disagreements(result: Comparison, file: Path | None) -> str:
    ids = result.disagreements.iloc[:, : len(result.settings.id)].drop_duplicates()
    if ids.empty:
        return "on no item"
    some = ", ".join(" / ".join(map(str, key)) for key in ids.head(_MOST_EXAMPLES).to_numpy())
    where = f"they are in {file}" if file else "--disagreements FILE lists them"
    is_cut = len(result.disagreements) >= MOST_DISAGREEMENTS
    return f"on {'at least ' * is_cut}{counted(len(ids), 'item')}, such as {some}; {where}"
