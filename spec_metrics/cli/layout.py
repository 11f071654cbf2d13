"""The pieces that terminal summaries are made of."""

import math
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from spec_metrics.cli.terminal import printable
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES

Row = Mapping[str, Any]

WIDTH = 100
_SEVERE = {"design_mismatch", "inconsistent", "uninformative_judge"}


def console() -> Console:
    width = shutil.get_terminal_size((WIDTH, 0)).columns
    return Console(width=width, markup=False, highlight=False, emoji=False)


def _digits(rate: float) -> str:
    """A percentage that never rounds to 0 or 100 unless it is."""
    nearest_end = min(abs(rate), 1 - abs(rate)) * 100
    if nearest_end <= 0:
        return f"{rate * 100:.0f}"
    figures = 2 if abs(rate) < 0.5 else 1
    decimals = figures - 1 - math.floor(math.log10(nearest_end))
    return f"{rate * 100:.{min(max(decimals, 1), 6)}f}"


def percent(rate: float) -> str:
    return "n/a" if pd.isna(rate) else f"{_digits(rate)}%"


def with_limits(row: Row, rate: str) -> str:
    low, high = row[f"{rate}_low"], row[f"{rate}_high"]
    if pd.isna(row[rate]) and high - low >= 1:
        return "n/a"
    return f"{percent(row[rate])} [{_digits(low)}, {_digits(high)}]"


def status(name: str) -> Text:
    return Text(name, "" if name == "ok" else "bold red" if name in _SEVERE else "yellow")


def table(title: str, first: str, right: Sequence[str], left: Sequence[str]) -> Table:
    """Names in the first column give way; figures never wrap."""
    grid = Table(
        title=Text(title, "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    grid.add_column(first, overflow="fold")
    for heading in right:
        grid.add_column(heading, justify="right", no_wrap=True)
    for heading in left:
        grid.add_column(heading, no_wrap=True)
    return grid


def facts(pairs: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in pairs:
        grid.add_row(name, printable(value))
    return grid


def status_legend(metrics: pd.DataFrame) -> list[tuple[str, str]]:
    """Each status but `ok` in the frame, with its meaning and how many rows have it."""
    legend = []
    for name, meaning in (PREVALENCE_STATUSES | RATES_STATUSES).items():
        in_prevalence = metrics["prevalence_status"] == name
        n_rows = (in_prevalence | (metrics["rates_status"] == name)).sum()
        if n_rows and name != "ok":
            meaning = PREVALENCE_STATUSES[name] if in_prevalence.any() else meaning
            share = f" ({n_rows:,} of {len(metrics):,} rows)" if len(metrics) > 1 else ""
            legend.append((name, meaning + share))
    return legend
