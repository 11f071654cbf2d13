"""`spec-metrics report`."""

from dataclasses import replace
from typing import Annotated

import typer

import spec_metrics as sm
from spec_metrics.analysis.findings.answers import Answers
from spec_metrics.analysis.findings.finding import as_frame
from spec_metrics.cli import options
from spec_metrics.cli.layout import Format, console, print_findings, print_records
from spec_metrics.formatting import printable
from spec_metrics.workflows.steps.page_file import report_file, write_page


def report(
    config: options.ConfigFile,
    html: Annotated[
        str | None, typer.Option(help="The file to write; report.html by default.", metavar="FILE")
    ] = None,
    date: Annotated[str | None, options.day_option("Report on this day, not the latest.")] = None,
    period: Annotated[
        str | None, typer.Option(help="The kind of period for the headline, such as week.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Show only this model.")] = None,
    failure_type: Annotated[str | None, typer.Option(help="Show only this failure type.")] = None,
    output: options.OutputOption = None,
    format_: Annotated[
        Format | None, typer.Option("--format", help="Print the findings, in place of a page.")
    ] = None,
) -> None:
    """Write the stored results as one self-contained HTML page, and print its path."""
    # Imported here, so that the other commands start without the report's modules.
    from spec_metrics.report.page import page
    from spec_metrics.workflows.results.reporting import selection

    with options.job(config, reads_inputs=False, output=output) as settings:
        file = (
            None
            if format_ and html is None
            else report_file("report.html" if html is None else html)
        )
        # What can be refused is refused before Spark starts.
        chosen = selection(model=model, failure_type=failure_type, period=period, date=date)
        answers = Answers(replace(sm.load(settings), _file=str(config))._view(chosen))
        findings = answers.findings
        written = file and write_page(page(answers), file)
    if format_ is Format.TABLE:
        print_findings(console(), findings, len(findings))
    elif format_:
        print_records(as_frame(findings), format_)
    if written:
        typer.echo(printable(written), err=bool(format_))
