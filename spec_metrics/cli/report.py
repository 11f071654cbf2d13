"""`spec-metrics report`."""

from typing import Annotated

import typer

from spec_metrics.cli.options import ConfigFile, OutputOption, day_option, settings_from
from spec_metrics.cli.terminal import clean_exit, progress
from spec_metrics.formatting import printable
from spec_metrics.session.brief_jvm import reading_only
from spec_metrics.session.local import get_session


def report(
    config: ConfigFile,
    html: Annotated[str, typer.Option(help="The file to write.", metavar="FILE")] = "report.html",
    date: Annotated[str | None, day_option("Report on this day, not the latest.")] = None,
    period: Annotated[
        str | None, typer.Option(help="The kind of period for the headline, such as week.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Show only this model.")] = None,
    failure_type: Annotated[str | None, typer.Option(help="Show only this failure type.")] = None,
    output: OutputOption = None,
) -> None:
    """Write the stored results as one self-contained HTML page, and print its path."""
    # Imported here, so that the other commands do not wait for Matplotlib.
    from spec_metrics.workflows.steps.reporting import report_file, selection

    with clean_exit(), progress():
        settings = settings_from(config, output=output)
        file = report_file(html)
        chosen = selection(model=model, failure_type=failure_type, period=period, date=date)
        with reading_only():
            spark = get_session(output=settings.output)

        from spec_metrics.workflows.steps.stored_report import report_stored

        written = report_stored(spark, settings, file, chosen)
    print(printable(written))
