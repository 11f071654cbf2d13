"""`spec-metrics compare`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.cli.comparison import print_comparison
from spec_metrics.cli.formats import Format, print_records
from spec_metrics.cli.gate import EXIT_GATE_FAILED
from spec_metrics.cli.terminal import print_warnings
from spec_metrics.errors import OutputError, SettingsError
from spec_metrics.formatting import printable
from spec_metrics.settings.goals import CompareGoal
from spec_metrics.settings.loading import validated
from spec_metrics.workflows.steps.page_file import report_file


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
    start: Annotated[str | None, options.day_option("The first day to compare on.")] = None,
    end: Annotated[str | None, options.day_option("The last day to compare on.")] = None,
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
    """Is the first judge, or with --by the first arm, the better one? Without names, rank all."""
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
            result.report(page)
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
