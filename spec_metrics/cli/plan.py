"""`spec-metrics plan`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from rich.console import Console

import spec_metrics as sm
from spec_metrics.analysis.audits.planning import PLANNED_RATES, RECHECK, STATUSES
from spec_metrics.cli.layout import Format, console, facts, legend, print_records, status, table
from spec_metrics.cli.options import FormatOption, OutputOption
from spec_metrics.cli.terminal import clean_exit, progress
from spec_metrics.formatting import Row, digits, percent, printable
from spec_metrics.settings.loading import load_settings


def plan(
    config: Annotated[
        Path | None, typer.Argument(help="A job whose stored results give the rates.")
    ] = None,
    half_width: Annotated[
        float | None, typer.Option(help="The margin wanted: 0.01 is one point either way.")
    ] = None,
    budget: Annotated[int | None, typer.Option(help="The labels that you can afford.")] = None,
    difference: Annotated[
        float | None, typer.Option(help="The fall in prevalence that two arms should show.")
    ] = None,
    power: Annotated[
        float | None, typer.Option(help="The chance of showing it; 0.8 if not given.")
    ] = None,
    metric: Annotated[
        str, typer.Option(help="What to narrow: prevalence, sensitivity or specificity.")
    ] = "prevalence",
    prevalence: Annotated[float | None, typer.Option(help="A guess, such as 0.05.")] = None,
    sensitivity: Annotated[float | None, typer.Option(help="A guess, such as 0.8.")] = None,
    specificity: Annotated[float | None, typer.Option(help="A guess, such as 0.94.")] = None,
    n_rows: Annotated[int | None, typer.Option(help="Rows of traffic, if they are few.")] = None,
    cluster_size: Annotated[
        float | None, typer.Option(help="Rows labelled together, such as an answer's claims.")
    ] = None,
    icc: Annotated[
        float | None, typer.Option(help="How alike a cluster's rows are, from 0 to 1.")
    ] = None,
    confidence: Annotated[float | None, typer.Option(help="The level of the intervals.")] = None,
    output: OutputOption = None,
    format_: FormatOption = Format.TABLE,
) -> None:
    """The labels needed for a margin of error or a difference, or what a budget buys."""
    with clean_exit(), progress():
        overrides = {"output": output} if output else {}
        plans = sm.plan(
            load_settings(config, **overrides) if config else None,
            prevalence=prevalence,
            sensitivity=sensitivity,
            specificity=specificity,
            half_width=half_width,
            budget=budget,
            difference=difference,
            power=power,
            metric=metric,
            n_rows=n_rows,
            cluster_size=cluster_size,
            icc=icc,
            confidence=confidence,
        )
    if format_ is not Format.TABLE:
        print_records(plans, format_)
        return
    if "half_width" in plans:
        _print_graded(plans)
        return
    if difference:
        change = f"{digits(abs(difference))} points {'fewer' if difference > 0 else 'more'}"
        goal = f"labels for each arm, to show {change} failures"
    else:
        goal = (
            f"{metric} within {digits(half_width)} points" if half_width else f"{budget:,} labels"
        )
    out, rows = console(), plans.to_dict("records")
    each = plans["design"].nunique()
    for first in range(0, len(rows), each):
        _print_plan(out, rows[first : first + each], goal)
    margins = ("Margins", "expected half-widths, in points, if the rates hold")
    out.print(facts([*legend(STATUSES, plans["status"]), margins]))


def _print_graded(plans: pd.DataFrame) -> None:
    has_power = "power" in plans
    headings = ["Labels for each arm" if has_power else "Labels", "Margin", *["Power"] * has_power]
    grid = table("What the labels buy", "", headings, ["Spend them on"])
    for row in plans.to_dict("records"):
        name = printable(f"{row['model']} / {row['failure_type']}, {row['design']}")
        if row["status"] != "ok":
            grid.add_row(name, *[""] * len(headings), status(row["status"]))
            continue
        power = [f"{row['power']:.0%}"] if has_power else []
        rows = (
            "each verdict, by the root of its rows" if row["design"] == "by_flag" else "random rows"
        )
        grid.add_row(name, f"{row['n_labels']:,}", f"±{row['half_width']:.3g}", *power, rows)
    margins = ("Margins", "expected half-widths of the mean or, without one, of the widest share")
    console().print(grid, "", facts([*legend(STATUSES, plans["status"]), margins]))


def _print_plan(out: Console, rows: list[Row], goal: str) -> None:
    first = rows[0]
    judge = printable(f"{first['model']} / {first['failure_type']}: ") if "model" in first else ""
    rates = ", ".join(f"{rate} {percent(first[rate])}" for rate in PLANNED_RATES)
    if pd.notna(first.get("icc")):
        rates += f",\nin clusters of {first['cluster_size']:.3g} rows with ICC {first['icc']:.2f}"
    has_power = "power" in first
    headings = ["Labels", *["Power"] * has_power, *(rate.capitalize() for rate in PLANNED_RATES)]
    grid = table(f"{judge}{goal}\nat {rates}", "Design", headings, ["Spend them on"])
    for row in rows:
        if row["status"] != "ok":
            grid.add_row(row["design"], *[""] * len(headings), status(row["status"]))
            continue
        widths = (row[f"{rate}_half_width"] for rate in PLANNED_RATES)
        margins = ("" if pd.isna(width) else f"±{digits(width)}" for width in widths)
        power = [f"{row['power']:.0%}"] if has_power else []
        grid.add_row(row["design"], f"{row['n_labels']:,}", *power, *margins, _spending(row))
    out.print(grid, "")


def _spending(row: Row) -> str:
    if row["design"] == RECHECK:
        return "experts' checks of labelled rows"
    if pd.notna(row["n_flagged"]):
        share = percent(row["flagged_share"])
        return f"{row['n_flagged']:,} flagged ({share}), {row['n_passed']:,} passed"
    if pd.notna(row["n_positives"]):
        return f"{row['n_positives']:,} known failures, {row['n_negatives']:,} others"
    return f"{row['n_clusters']:,} random clusters" if pd.notna(row.get("icc")) else "random rows"
