"""`spec-metrics run`."""

from typing import Annotated

import spec_metrics as sm
from spec_metrics.cli.formats import Format, print_records
from spec_metrics.cli.options import (
    AuditOption,
    ConfigFile,
    FormatOption,
    OutputOption,
    SourceOption,
    day_option,
    settings_from,
)
from spec_metrics.cli.summary import print_summary
from spec_metrics.cli.terminal import clean_exit, print_warnings, progress
from spec_metrics.session.brief_jvm import reading_only


def run(
    config: ConfigFile,
    start: Annotated[str | None, day_option("The first day to compute.")] = None,
    end: Annotated[str | None, day_option("The last day to compute.")] = None,
    date: Annotated[str | None, day_option("This day and the late_label_days before it.")] = None,
    source: SourceOption = None,
    audit: AuditOption = None,
    output: OutputOption = None,
    format_: FormatOption = Format.TABLE,
) -> None:
    """Measure the judges, and write the metrics, counts and runs tables."""
    with clean_exit(), progress():
        settings = settings_from(config, source=source, audit=audit, output=output)
        with reading_only(settings.source, settings.audit):
            result = sm.run(settings, date=date, start=start, end=end)
    if format_ is Format.TABLE:
        print_summary(result)
    else:
        print_records(result.metrics, format_)
    print_warnings(result.warnings)
