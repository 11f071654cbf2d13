"""`spec-metrics check`."""

from typing import Annotated

import pandas as pd
import typer
from rich.table import Table
from rich.text import Text

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.cli.layout import Format, console, print_records
from spec_metrics.cli.terminal import EXIT_BAD_INPUT
from spec_metrics.errors import counted
from spec_metrics.formatting import printable

# Any other topic is its own heading.
_HEADINGS = {
    "values": "Values, and how each is read",
    "verdicts": "Verdicts of each model",
    "join": "Labels joined to verdicts",
    "make-up": "The audit beside the traffic",
    "labels": "Labels in each group, over the whole window (largest groups first)",
    "run": "What a run would say",
}
_MARKS = {"ok": Text(" "), "warning": Text("!", "bold yellow"), "error": Text("X", "bold red")}
_SUBJECT_WIDTH = 36


def check(
    config: options.ConfigFile,
    start: Annotated[str | None, options.day_option("The first day to look at.")] = None,
    end: Annotated[str | None, options.day_option("The last day to look at.")] = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Show how the inputs are read and what is wrong with them. Writes nothing."""
    with options.job(config, source=source, audit=audit) as settings:
        findings = sm.check(settings, start=start, end=end)
    if format_ is Format.TABLE:
        print_findings(findings)
    else:
        print_records(findings, format_)
    if (findings["level"] == "error").any():
        raise typer.Exit(EXIT_BAD_INPUT)


def print_findings(findings: pd.DataFrame) -> None:
    out = console()
    for topic, of_topic in findings.groupby("topic", sort=False):
        grid = Table.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(max_width=_SUBJECT_WIDTH, overflow="fold")
        grid.add_column(overflow="fold")
        previous = None
        for row in of_topic.itertuples():
            found = Text(printable(row.found))
            if pd.notna(row.advice) and row.advice != previous:
                found.append(f"\n{row.advice}", "italic")
            previous = row.advice
            grid.add_row(_MARKS[row.level], printable(row.subject) + " ", found)
        out.print(Text(_HEADINGS.get(topic, topic.capitalize()), "bold"), grid, "")
    n_errors, n_warnings = ((findings["level"] == level).sum() for level in ("error", "warning"))
    verdict = f"stop at {counted(n_errors, 'error')} (X)" if n_errors else "go through"
    out.print(f"A run would {verdict}. {counted(n_warnings, 'warning')} (!). Nothing was written.")
