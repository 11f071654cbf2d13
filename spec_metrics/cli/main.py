"""The `spec-metrics` command."""

import atexit
import gc
from typing import Annotated

import typer

import spec_metrics as sm
from spec_metrics.cli.compare import compare
from spec_metrics.cli.first_steps import check, demo, init
from spec_metrics.cli.labelling import plan, sample
from spec_metrics.cli.measuring import gate, misjudged, rates, report, run

app = typer.Typer(
    help="How good is your judge, and how many failures are there really?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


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


for command in (demo, init, check, run, gate, report, misjudged, compare, plan, sample, rates):
    app.command()(command)


def main() -> None:
    # The modules live as long as the process, so no time goes into searching them for garbage.
    gc.freeze()
    atexit.register(gc.freeze)
    app()
