"""`spec-metrics demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from rich.table import Table

from spec_metrics.cli.layout import Format, console, print_legend, print_records, table
from spec_metrics.cli.options import FormatOption
from spec_metrics.cli.summary import named_rows, print_job, print_output
from spec_metrics.cli.terminal import clean_exit, print_warnings, progress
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
    format_: FormatOption = Format.TABLE,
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
