"""The commands that measure the judges: `run`, `gate`, `report`, `misjudged` and `rates`."""

import warnings
from dataclasses import replace
from typing import Annotated

import pandas as pd
import typer
from rich.table import Table
from rich.text import Text

import spec_metrics as sm
from spec_metrics.analysis.findings.answers import Answers
from spec_metrics.analysis.findings.finding import Finding, as_frame
from spec_metrics.cli import options
from spec_metrics.cli.printing import (
    Format,
    clean_exit,
    console,
    cut,
    facts,
    level_of,
    print_findings,
    print_legend,
    print_records,
    print_warnings,
    table,
)
from spec_metrics.cli.summary import print_summary
from spec_metrics.designs import DESIGNS
from spec_metrics.errors import counted
from spec_metrics.formatting import or_missing, printable, with_limits
from spec_metrics.rates import RATES
from spec_metrics.storage.files_for_people import report_file, write_page
from spec_metrics.tables.daily import CONFUSION
from spec_metrics.tables.items import FALSE_ALARM, MISS
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.records import FAIL, INCONCLUSIVE, PASS
from spec_metrics.workflows.gate import GateResult, gate_job


def run(
    config: options.ConfigFile,
    start: options.StartOption = None,
    end: options.EndOption = None,
    date: Annotated[
        str | None, options.day_option("This day and the late_label_days before it.")
    ] = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    output: options.OutputOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Measure the judges, and write the Delta tables."""
    with options.job(config, source=source, audit=audit, output=output) as settings:
        result = replace(sm.run(settings, date=date, start=start, end=end), _file=str(config))
        findings = result._answers.findings if format_ is Format.TABLE else []
    if format_ is Format.TABLE:
        print_summary(result, findings)
    else:
        print_records(result.metrics, format_)
    print_warnings(result.warnings)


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


def report(
    config: options.ConfigFile,
    html: Annotated[
        str | None, typer.Option(help="The file to write; report.html by default.", metavar="FILE")
    ] = None,
    date: Annotated[str | None, options.day_option("Report on this day, not the latest.")] = None,
    period: Annotated[
        str | None, typer.Option(help="The kind of period for the headline, such as week.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Show only this judge.")] = None,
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


_MOST_ROWS = 20
_LONGEST_TEXT = 600
_MEANINGS = {MISS: "miss: a failure that was passed", FALSE_ALARM: "false alarm: no failure"}
_TOTALS = {MISS: "missed", FALSE_ALARM: "falsely flagged"}


def misjudged(
    config: options.ConfigFile,
    show: options.ShowOption = None,
    start: options.StartOption = None,
    end: options.EndOption = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """List the labelled rows that a judge got wrong, the most confident or furthest off first."""
    with (
        options.job(config, source=source, audit=audit) as settings,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", sm.SpecMetricsWarning)
        rows = sm.misjudged(settings, show=show or (), start=start, end=end)
    if format_ is Format.TABLE:
        print_mistakes(rows)
    else:
        print_records(rows, format_)
    print_warnings(str(warning.message) for warning in caught)


def print_mistakes(rows: pd.DataFrame) -> None:
    out = console()
    if rows.empty:
        out.print("No labelled row was misjudged.")
    if rows["failure_type"].nunique() == 1:
        rows = rows.drop(columns="failure_type")
    for model, of_model in rows.groupby("model", sort=False, dropna=False):
        name = printable(or_missing(model))
        for row in of_model.drop(columns="model").head(_MOST_ROWS).to_dict("records"):
            heading = Text(f"{name}, {_in_words(row.pop('mistake'), _MEANINGS)}", "bold")
            out.print(heading, facts((printable(key), _cut(row[key])) for key in row), "")
        counts = of_model["mistake"].value_counts().sort_index()
        kinds = _TOTALS if counts.index[0] in _TOTALS else counts.index
        told = (f"{counts.get(kind, 0):,} {_in_words(kind, _TOTALS)}" for kind in kinds)
        tally = f"{name}: {', '.join(told)}."
        if len(of_model) > _MOST_ROWS:
            tally += f" These are the first {_MOST_ROWS}; `--format csv` has them all."
        out.print(tally, "")


def _in_words(mistake: str, words: dict[str, str]) -> str:
    return words.get(mistake, mistake.replace("_", " "))


def _cut(value: object) -> str:
    return "" if pd.isna(value) else cut(str(value), _LONGEST_TEXT)


def rates(
    tp: Annotated[int, typer.Option(help="Labelled failures that were flagged.")],
    fn: Annotated[int, typer.Option(help="Labelled failures that were passed.")],
    fp: Annotated[int, typer.Option(help="Labelled non-failures that were flagged.")],
    tn: Annotated[int, typer.Option(help="Labelled non-failures that were passed.")],
    n_rows: Annotated[int | None, typer.Option(help="Rows of traffic with a verdict.")] = None,
    n_flagged: Annotated[int | None, typer.Option(help="How many of them are flagged.")] = None,
    design: Annotated[str | None, typer.Option(help="random, by_flag or by_class.")] = None,
    confidence: Annotated[float, typer.Option(help="The level of the intervals.")] = 0.95,
    interval: Annotated[str, typer.Option(help="guarded, wilson, midp or exact.")] = "guarded",
    prevalence_interval: Annotated[str, typer.Option(help="mover or lang_reiczigel.")] = "mover",
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Give a judge's rates from four counts and, with the traffic's, the corrected prevalence."""
    with clean_exit():
        result = sm.from_counts(
            tp=tp,
            fn=fn,
            fp=fp,
            tn=tn,
            n_rows=n_rows,
            n_flagged=n_flagged,
            design=design,
            confidence=confidence,
            interval=interval,
            prevalence_interval=prevalence_interval,
        )
    row: dict[str, object] = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    row |= {"n_rows": n_rows, "n_flagged": n_flagged}
    for name, value in vars(result).items():
        row |= (
            dict(zip(RATES[name].columns, value, strict=True)) if name in RATES else {name: value}
        )
    frame = pd.DataFrame([row | {"confidence": confidence}])
    # Programs may read the columns by position.
    later = [column.name for column in METRICS.added if column.name in frame]
    frame = frame.drop(columns=later).join(frame[later])
    if format_ is Format.TABLE:
        _print_rates(frame, design)
    else:
        print_records(frame, format_)


def _print_rates(frame: pd.DataFrame, design: str | None) -> None:
    out = console()
    row = frame.iloc[0].to_dict()
    has_traffic = row["n_rows"] is not None
    given = [("Audit", ", ".join(f"{cell} {row[cell]:,}" for cell in CONFUSION))]
    if has_traffic:
        given.append(("Traffic", f"{row['n_rows']:,} rows, of which {row['n_flagged']:,} flagged"))
    how = str(DESIGNS[design]) if design else "taken to be random; see --design"
    out.print(facts([*given, ("Design", how), level_of(row["confidence"])]))
    grid = table("", "rate", [], ["estimate"])
    left_out = {"auc"} if has_traffic else {"auc", "flag_rate", "corrected_prevalence"}
    for rate in RATES:
        if rate not in left_out:
            grid.add_row(rate, with_limits(row, rate))
    out.print("", grid, "")
    print_legend(out, frame if has_traffic else frame.assign(prevalence_status="ok"))
    if not has_traffic:
        out.print("For the corrected prevalence, add --n-rows, --n-flagged and --design.")
