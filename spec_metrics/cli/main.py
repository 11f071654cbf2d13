"""The `spec-metrics` command."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import spec_metrics as sm
from spec_metrics.cli.formats import Format, print_records
from spec_metrics.cli.summary import print_demo, print_rates, print_summary
from spec_metrics.cli.terminal import clean_exit, print_warnings, progress
from spec_metrics.session.local import refuse_vanishing_output
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables import RATES
from spec_metrics.workflows.demo import run_demo

app = typer.Typer(
    help="How good is your judge, and how many failures are there really?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ConfigFile = Annotated[Path, typer.Argument(help="The YAML settings file.", metavar="CONFIG")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]


def _day(help_: str) -> object:
    return typer.Option(help=help_, metavar="YYYY-MM-DD")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spec-metrics {sm.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Options that come before the command."""


@app.command()
def run(
    config: ConfigFile,
    start: Annotated[str | None, _day("The first day to compute.")] = None,
    end: Annotated[str | None, _day("The last day to compute.")] = None,
    date: Annotated[str | None, _day("This day and the late_label_days before it.")] = None,
    source: Annotated[str | None, typer.Option(help="Overrides the file's source.")] = None,
    output: Annotated[str | None, typer.Option(help="Overrides the file's output.")] = None,
    format_: FormatOption = Format.TABLE,
) -> None:
    """Measure the judges, and write the metrics, counts and runs tables."""
    given = {"source": source, "output": output}
    with clean_exit(), progress():
        settings = load_settings(config, **{k: v for k, v in given.items() if v is not None})
        refuse_vanishing_output(settings.output)
        result = sm.run(settings, date=date, start=start, end=end)
    if format_ is Format.TABLE:
        print_summary(result)
    else:
        print_records(result.metrics, format_)
    print_warnings(result.warnings)


@app.command()
def demo(
    output: Annotated[Path, typer.Option(help="A new folder to work in.")] = Path("demo-output"),
    format_: FormatOption = Format.TABLE,
) -> None:
    """Run the job on synthetic traffic, and show its estimates beside the known truth."""
    with clean_exit(), progress():
        result, beside_truth = run_demo(output)
    if format_ is Format.TABLE:
        print_demo(result, beside_truth)
    else:
        print_records(beside_truth, format_)
    print_warnings(result.warnings)


@app.command()
def rates(
    tp: Annotated[int, typer.Option(help="Labelled failures that were flagged.")],
    fn: Annotated[int, typer.Option(help="Labelled failures that were passed.")],
    fp: Annotated[int, typer.Option(help="Labelled non-failures that were flagged.")],
    tn: Annotated[int, typer.Option(help="Labelled non-failures that were passed.")],
    n_rows: Annotated[int | None, typer.Option(help="Rows of traffic with a verdict.")] = None,
    n_flagged: Annotated[int | None, typer.Option(help="How many of them are flagged.")] = None,
    design: Annotated[str | None, typer.Option(help="random, by_flag or by_class.")] = None,
    confidence: Annotated[float, typer.Option(help="The level of the intervals.")] = 0.95,
    interval: Annotated[str, typer.Option(help="wilson, midp or exact.")] = "wilson",
    prevalence_interval: Annotated[str, typer.Option(help="mover or lang_reiczigel.")] = "mover",
    format_: FormatOption = Format.TABLE,
) -> None:
    """A judge's rates from four counts, and with the traffic's, its corrected prevalence."""
    with clean_exit():
        result = sm.from_counts(
            tp,
            fn,
            fp,
            tn,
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
        names = (name, f"{name}_low", f"{name}_high")
        row |= dict(zip(names, value, strict=True)) if name in RATES else {name: value}
    frame = pd.DataFrame([row | {"confidence": confidence}])
    if format_ is Format.TABLE:
        print_rates(frame, design)
    else:
        print_records(frame, format_)


def main() -> None:
    app()
