"""`spec-metrics gate`."""

from typing import Annotated

import pandas as pd
import typer
from rich.table import Table
from rich.text import Text

from spec_metrics.analysis.findings.finding import Finding
from spec_metrics.cli import options
from spec_metrics.cli.layout import Format, console, print_findings, print_records, table
from spec_metrics.cli.terminal import print_warnings
from spec_metrics.errors import counted
from spec_metrics.formatting import printable
from spec_metrics.tables.alerts import FAIL, INCONCLUSIVE, PASS
from spec_metrics.workflows.gate import GateResult, gate_job

EXIT_GATE_FAILED = 3
_MOST_FAILURES, _MOST_WARNINGS = 12, 5


def gate(
    config: options.ConfigFile,
    date: Annotated[
        str | None, options.day_option("The day to judge; the latest by default.")
    ] = None,
    output: options.OutputOption = None,
    format_: options.FormatOption = Format.TABLE,
    notify: Annotated[
        bool, typer.Option("--notify", help="Send a failure to the URLs in SPEC_METRICS_NOTIFY.")
    ] = False,
) -> None:
    """Hold the stored metrics to the gates, and write the alerts table. Exits with 3 on failure."""
    with options.job(config, reads_inputs=False, output=output) as settings:
        result = gate_job(settings, str(config), None, date, notify)
        found = result._found() if format_ is Format.TABLE else []
    if format_ is Format.TABLE:
        print_outcome(result, found)
    else:
        print_records(result.alerts, format_)
    print_warnings(result.warnings)
    if not result.passed:
        raise typer.Exit(EXIT_GATE_FAILED)


def print_outcome(result: GateResult, findings: list[Finding]) -> None:
    out, alerts = console(), result.alerts
    tally = table("", "gate", [FAIL, INCONCLUSIVE, PASS], [])
    for name, outcomes in alerts.groupby("gate", sort=False)["outcome"]:
        numbers = (f"{(outcomes == outcome).sum():,}" for outcome in (FAIL, INCONCLUSIVE, PASS))
        tally.add_row(printable(name), *numbers)
    out.print(tally, "")
    failures = alerts[alerts["fails_gate"]]
    doubts = alerts[~alerts["fails_gate"] & (alerts["outcome"] == INCONCLUSIVE)]
    print_findings(out, findings, _MOST_FAILURES)
    if len(doubts):
        out.print(_sentences(doubts, _MOST_WARNINGS, "yellow"), "")
    day = alerts["gate_date"].iloc[0]
    of_all = f"of {counted(len(alerts), 'check')}" + (f" for {day}" if day else "")
    if not result.passed:
        out.print(Text(f"Failed: {len(failures):,} {of_all}.", "bold red"))
    elif len(doubts):
        out.print(Text(f"No gate failed; inconclusive: {len(doubts):,} {of_all}.", "bold yellow"))
    else:
        out.print(Text(f"Passed: {len(alerts):,} {of_all}.", "bold green"))


def _sentences(alerts: pd.DataFrame, most: int, style: str) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=style, no_wrap=True)
    grid.add_column(overflow="fold")
    distinct = alerts[["outcome", "message"]].drop_duplicates()
    for outcome, message in distinct.head(most).itertuples(index=False):
        grid.add_row(outcome, message)
    if len(distinct) > most:
        grid.add_row("", f"and {len(distinct) - most:,} more in the table `alerts`")
    return grid
