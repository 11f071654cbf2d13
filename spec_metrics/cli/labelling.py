"""The commands that say what to label: `plan` and `sample`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from rich.console import Console

import spec_metrics as sm
from spec_metrics.analysis.audits.planning import PLANNED_RATES, RECHECK, STATUSES
from spec_metrics.cli import options
from spec_metrics.cli.printing import (
    MOST_ROWS,
    Format,
    clean_exit,
    console,
    facts,
    legend,
    print_records,
    print_warnings,
    progress,
    split_by,
    status,
    table,
)
from spec_metrics.errors import SettingsError, counted, listed
from spec_metrics.formatting import Row, digits, percent, printable
from spec_metrics.settings.loading import load_settings
from spec_metrics.storage.files_for_people import is_tasks
from spec_metrics.tables.items import CELLS, DRAWN_ON
from spec_metrics.workflows.results.sample import Sample


def plan(
    config: Annotated[
        Path | None, typer.Argument(help="A job whose stored results give the rates.")
    ] = None,
    half_width: options.HalfWidthOption = None,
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
    output: options.OutputOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Say how many labels a margin or a difference takes, or what a budget buys."""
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


def sample(
    config: options.ConfigFile,
    budget: Annotated[
        int | None, typer.Option(help="How many rows to draw, up to a million.")
    ] = None,
    half_width: options.HalfWidthOption = None,
    stratum: Annotated[
        list[str] | None, typer.Option(help="Draw only from this one, as language=de. Repeatable.")
    ] = None,
    reissue: Annotated[
        bool, typer.Option("--reissue", help="Also draw rows that are still out for labelling.")
    ] = False,
    recheck: Annotated[
        bool, typer.Option("--recheck", help="Draw labelled rows, for experts to check.")
    ] = False,
    file: Annotated[
        str | None,
        typer.Option(help="A new file for the labellers: .csv, or .json for Label Studio."),
    ] = None,
    show: options.ShowOption = None,
    seed: Annotated[int, typer.Option(help="The same seed draws the same rows.")] = 0,
    flagged_share: Annotated[
        float | None, typer.Option(help="The budget's share for flagged rows, as `plan` gives it.")
    ] = None,
    min_per_cell: Annotated[int, typer.Option(help="The fewest rows in a quota.")] = 5,
    start: options.StartOption = None,
    end: options.EndOption = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    output: options.OutputOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """Draw the next rows to label, into audit_queue and a file for the labellers."""
    with options.job(config, source=source, audit=audit, output=output) as settings:
        if format_ is Format.TABLE and not (file or (settings.output and not recheck)):
            fix = "Give `--file`" + ", or set `output`" * (not recheck)
            raise SettingsError(f"The draw would go nowhere. {fix}.")
        result = sm.sample(
            settings,
            budget,
            half_width=half_width,
            stratum=_as_mapping(stratum or []),
            reissue=reissue,
            recheck=recheck,
            seed=seed,
            flagged_share=flagged_share,
            min_per_cell=min_per_cell,
            file=file,
            show=show or (),
            start=start,
            end=end,
        )
    if format_ is Format.TABLE:
        (print_recheck if recheck else print_sample)(result)
        if result.file and not show:
            console().print("The file has only the rows' ids. `--show COLUMN` adds text to read.")
    else:
        print_records(result.queue, format_)
    print_warnings(result.warnings)


def _as_mapping(strata: list[str]) -> dict[str, str]:
    parts = [text.partition("=") for text in strata]
    values = {name.strip(): value for name, sign, value in parts if sign}
    if len(values) < len(strata):
        raise SettingsError(
            f"`--stratum` is {listed(strata)}. Give one value for each column, as language=de."
        )
    return values


def print_sample(result: Sample) -> None:
    out, settings, cells = console(), result.settings, result.cells
    title = f"Drew {counted(len(result.queue), 'row')} under design {settings.design}"
    grid = table(title, "", ["Rows", "Labelled", "Out", "Drawn", "Weight"], ["Verdict"])
    strata = [name for name in CELLS.stratum_names(settings.breakdown) if name in cells]
    verdicts: dict[bool | None, str] = {True: "flagged", False: "passed"}
    verdicts[None] = "none" if settings.audit_design.favours_a_verdict else "any"
    for row in cells.head(MOST_ROWS).to_dict("records"):
        counts = (f"{row[name]:,}" for name in ("n_rows", "n_labelled", "n_out", "n_drawn"))
        weight = "" if pd.isna(row["weight"]) else f"{row['weight']:,.1f}"
        verdict = printable(row.get(DRAWN_ON.name) or verdicts[row["is_flagged"]])
        grid.add_row(_name(row, strata), *counts, weight, verdict)
    notes = [("Quotas", f"{MOST_ROWS} of {len(cells):,} shown")] if len(cells) > MOST_ROWS else []
    if settings.output and len(result.queue):
        notes += [("Queue", f"the Delta table `audit_queue` in {settings.output}")]
    if result.file:
        notes += [("File", str(result.file))]
        fill = f"fill in {listed(settings.label.names)} from the top, as far as time allows"
        use = f"run with --audit {result.file}"
        if is_tasks(result.file):
            fill = "import it into Label Studio, label in order, and export as JSON"
            use = "run with the export as --audit, read as `spec-metrics init EXPORT` shows"
        if settings.audit_query:
            use = f"run, with the labels in {settings.audit or settings.source}"
        elif settings.audit:
            use = f"run, with the labels in `audit`, {settings.audit}"
        notes += [("Next", f"{fill}; then {use}")]
    out.print(grid, "")
    out.print(facts(notes))


def print_recheck(result: Sample) -> None:
    title = f"Drew {counted(len(result.queue), 'labelled row')} for experts to check"
    grid = table(title, "", ["Labelled", "Checked", "Drawn"], ["Verdict", "First label"])
    for row in result.cells.head(MOST_ROWS).to_dict("records"):
        name = " / ".join(filter(None, [row.get("model"), row.get("failure_type")])) or "all"
        counts = (f"{row[key]:,}" for key in ("n_labelled", "n_checked", "n_drawn"))
        first = (row["first_label"] or "none") + ", contested" * row["is_contested"]
        grid.add_row(printable(name), *counts, printable(row["verdict"] or "any"), printable(first))
    then = f"fill in {listed(result.settings.label.names)}, and run with it beside the other labels"
    console().print(grid, "", facts([("File", str(result.file)), ("Next", then)]))


def _name(row: Row, strata: list[str]) -> str:
    series = " / ".join(row[key] for key in ("model", "failure_type") if not pd.isna(row[key]))
    split = split_by([(name, row[name]) for name in strata])
    return printable(", ".join(filter(None, [series, split])) or "all")
