"""`spec-metrics run`."""

from dataclasses import replace
from typing import Annotated

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.cli.layout import Format, print_records
from spec_metrics.cli.summary import print_summary
from spec_metrics.cli.terminal import print_warnings


def run(
    config: options.ConfigFile,
    start: Annotated[str | None, options.day_option("The first day to compute.")] = None,
    end: Annotated[str | None, options.day_option("The last day to compute.")] = None,
    date: Annotated[
        str | None, options.day_option("This day and the late_label_days before it.")
    ] = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    output: options.OutputOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Measure the judges, and write the metrics, counts and runs tables."""
    with options.job(config, source=source, audit=audit, output=output) as settings:
        result = replace(sm.run(settings, date=date, start=start, end=end), _file=str(config))
        findings = result._answers.findings if format_ is Format.TABLE else []
    if format_ is Format.TABLE:
        print_summary(result, findings)
    else:
        print_records(result.metrics, format_)
    print_warnings(result.warnings)
