"""`spec-metrics rates`."""

from typing import Annotated

import pandas as pd
import typer

import spec_metrics as sm
from spec_metrics.cli.layout import (
    Format,
    console,
    facts,
    level_of,
    print_legend,
    print_records,
    table,
)
from spec_metrics.cli.options import FormatOption
from spec_metrics.cli.terminal import clean_exit
from spec_metrics.designs import DESIGNS
from spec_metrics.formatting import with_limits
from spec_metrics.rates import RATES
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.metrics import METRICS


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
    format_: FormatOption = Format.TABLE,
) -> None:
    """A judge's rates from four counts, and with the traffic's, its corrected prevalence."""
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
