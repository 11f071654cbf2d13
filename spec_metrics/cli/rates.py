"""`spec-metrics rates`."""

from typing import Annotated

import pandas as pd
import typer

import spec_metrics as sm
from spec_metrics.cli.formats import Format, print_records
from spec_metrics.cli.options import FormatOption
from spec_metrics.cli.summary import print_rates
from spec_metrics.cli.terminal import clean_exit
from spec_metrics.tables.metrics import RATES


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
