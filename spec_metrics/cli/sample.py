"""`spec-metrics sample`."""

from typing import Annotated

import pandas as pd
import typer

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.cli.layout import (
    MOST_ROWS,
    Format,
    console,
    facts,
    print_records,
    split_by,
    table,
)
from spec_metrics.cli.terminal import print_warnings
from spec_metrics.errors import SettingsError, counted, listed
from spec_metrics.formatting import Row, printable
from spec_metrics.storage.labelling_file import is_tasks
from spec_metrics.tables.audit_queue import CELLS, DRAWN_ON
from spec_metrics.workflows.results.sample import Sample


def sample(
    config: options.ConfigFile,
    budget: Annotated[int | None, typer.Option(help="How many rows to draw.")] = None,
    half_width: Annotated[
        float | None, typer.Option(help="Or the margin wanted: 0.01 is one point either way.")
    ] = None,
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
    show: Annotated[
        list[str] | None, typer.Option(help="A column that labellers need to read. Repeatable.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed draws the same rows.")] = 0,
    flagged_share: Annotated[
        float | None, typer.Option(help="The budget's share for flagged rows, as `plan` gives it.")
    ] = None,
    min_per_cell: Annotated[int, typer.Option(help="The least for a stratum and verdict.")] = 5,
    start: Annotated[str | None, options.day_option("The first day to draw from.")] = None,
    end: Annotated[str | None, options.day_option("The last day to draw from.")] = None,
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
    notes = [("Cells", f"{MOST_ROWS} of {len(cells):,} shown")] if len(cells) > MOST_ROWS else []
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
