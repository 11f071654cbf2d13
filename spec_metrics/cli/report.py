"""`spec-metrics report`."""

from typing import Annotated

import typer

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.formatting import printable
from spec_metrics.workflows.steps.page_file import report_file


def report(
    config: options.ConfigFile,
    html: Annotated[str, typer.Option(help="The file to write.", metavar="FILE")] = "report.html",
    date: Annotated[str | None, options.day_option("Report on this day, not the latest.")] = None,
    period: Annotated[
        str | None, typer.Option(help="The kind of period for the headline, such as week.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Show only this model.")] = None,
    failure_type: Annotated[str | None, typer.Option(help="Show only this failure type.")] = None,
    output: options.OutputOption = None,
) -> None:
    """Write the stored results as one self-contained HTML page, and print its path."""
    # Imported here, so that the other commands start without the report's modules.
    from spec_metrics.workflows.results.reporting import selection

    with options.job(config, reads_inputs=False, output=output) as settings:
        file = report_file(html)
        chosen = {"model": model, "failure_type": failure_type, "period": period, "date": date}
        # What can be refused is refused before Spark starts.
        selection(**chosen)
        written = sm.load(settings).report(file, **chosen)
    print(printable(written))
