"""`spec-metrics demo`."""

from pathlib import Path
from typing import Annotated

import typer

from spec_metrics.cli.formats import Format, print_records
from spec_metrics.cli.options import (
    FormatOption,
)
from spec_metrics.cli.summary import print_demo
from spec_metrics.cli.terminal import clean_exit, print_warnings, progress
from spec_metrics.workflows.demo import run_demo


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
