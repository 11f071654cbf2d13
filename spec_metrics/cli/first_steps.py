"""The commands that a new user starts with: `demo`, `init` and `check`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from rich.table import Table
from rich.text import Text

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.cli.printing import (
    EXIT_BAD_INPUT,
    Format,
    clean_exit,
    console,
    print_legend,
    print_records,
    print_warnings,
    progress,
    table,
)
from spec_metrics.cli.summary import named_rows, print_job, print_output
from spec_metrics.designs import DESIGNS
from spec_metrics.engine.choice import reading_only
from spec_metrics.errors import counted
from spec_metrics.formatting import Row, percent, printable, with_limits
from spec_metrics.tables.columns import TOTAL
from spec_metrics.workflows.demo import (
    DRIFT_DAY,
    N_REDRAWS,
    RELEASE_DAY,
    SEED,
    coverage_over_audits,
    run_demo,
)
from spec_metrics.workflows.results.evaluation import Evaluation


def demo(
    output: Annotated[Path, typer.Option(help="A new folder to work in.")] = Path("demo-output"),
    seed: Annotated[int, typer.Option(min=0, help="Draws other traffic and labels.")] = SEED,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Run the job on synthetic traffic, and show its estimates beside the known truth."""
    with clean_exit(), progress():
        result, beside_truth = run_demo(output, seed)
        folder = output.expanduser().resolve()
        page = replace(result, _file=str(folder / "demo.yaml")).report(folder / "report.html")
    if format_ is Format.TABLE:
        _print_demo(result, beside_truth, coverage_over_audits(beside_truth, seed))
    else:
        print_records(beside_truth, format_)
    print_warnings(result.warnings)
    typer.echo(f"Report: {printable(page)}", err=format_ is not Format.TABLE)


def _print_demo(result: Evaluation, beside_truth: pd.DataFrame, coverage: float) -> None:
    out = console()
    out.print("Synthetic traffic with known truth. Flagged rows and small languages got more than")
    out.print("their share of the labels, as they do in real audits. A release cuts the refusals")
    out.print(f"from {RELEASE_DAY}, and on {DRIFT_DAY} a judge drifts: see the report.\n")
    print_job(out, result)
    corrected, flagged = (
        _holds(beside_truth, rate).sum() for rate in ("corrected_prevalence", "flag_rate")
    )
    out.print(_failures(result, beside_truth), "")
    out.print(
        f"The corrected interval holds the truth in {corrected} of {len(beside_truth)} groups; "
        f"the flag rate's own interval does in {flagged}.\n"
        f"A 95% interval should miss one time in twenty. With the audit drawn again "
        f"{N_REDRAWS:,} times,\nthe languages' intervals held the truth {percent(coverage)} of "
        "the time.\n"
    )
    out.print(_judges(result, beside_truth), "")
    out.print('"Plain counts" is tp / (tp + fn), which ignores how the labels were drawn.\n')
    print_legend(out, beside_truth)
    print_output(out, result, len(beside_truth))


def _failures(result: Evaluation, beside_truth: pd.DataFrame) -> Table:
    headings = (["rows", "flagged", "truth"], ["corrected prevalence", "holds the truth"])
    grid = table("How many failures there are", "", *headings)
    for name, row in named_rows(beside_truth, result):
        grid.add_row(
            name,
            f"{row['n_rows']:,}",
            percent(row["flag_rate"]),
            percent(row["true_prevalence"]),
            with_limits(row, "corrected_prevalence"),
            "yes" if _holds(row, "corrected_prevalence") else "no",
        )
    return grid


def _judges(result: Evaluation, beside_truth: pd.DataFrame) -> Table:
    headings = ["sensitivity", "truth", "plain counts", "specificity", "truth"]
    grid = table("How good the judge is", "", [], headings)
    for name, row in named_rows(beside_truth[beside_truth["stratum_by"] == TOTAL], result):
        grid.add_row(
            name,
            with_limits(row, "sensitivity"),
            percent(row["true_sensitivity"]),
            percent(row["tp"] / (row["tp"] + row["fn"])),
            with_limits(row, "specificity"),
            percent(row["true_specificity"]),
        )
    return grid


def _holds(rows: Row | pd.DataFrame, rate: str) -> pd.Series:
    truth = rows["true_prevalence"]
    return (rows[f"{rate}_low"] <= truth) & (truth <= rows[f"{rate}_high"])


def init(
    source: Annotated[str, typer.Argument(help="A tool's export, or any table of verdicts.")],
    audit: Annotated[str | None, typer.Option(help="The labels, if they are apart.")] = None,
    design: Annotated[
        str | None, typer.Option(help=f"How rows came to be labelled: {', '.join(DESIGNS)}.")
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="What opens the files: sheet=Labels. Repeatable."
        ),
    ] = None,
) -> None:
    """Print a settings file to start from. Save it with > job.yaml."""
    given: dict[str, Any] = {"audit": audit, "design": design}
    given |= dict(pair.partition("=")[::2] for pair in set_ or ())
    with clean_exit(), progress(), reading_only(source, audit):
        text = sm.init(given.pop("source", source), **given)
    # The file must be UTF-8, whatever the terminal's encoding.
    typer.echo(text.encode(), nl=False)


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
    start: options.StartOption = None,
    end: options.EndOption = None,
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
