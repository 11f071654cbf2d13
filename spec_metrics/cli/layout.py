"""The pieces that terminal summaries are made of."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from rich import box
from rich.console import Console, ConsoleOptions, ConsoleRenderable, RenderHook, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from spec_metrics.formatting import printable
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES, UNTRUSTED

WIDTH = 100
_SEVERE = {*UNTRUSTED, "uninformative_judge"}


@dataclass
class _Unpadded:
    renderable: ConsoleRenderable

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in Segment.split_lines(console.render(self.renderable, options)):
            line = Text.assemble(*((text, style or "") for text, style, _ in segments))
            line.rstrip()
            yield from line.render(console, end="\n")


class _NoTrailingSpaces(RenderHook):
    """Rich pads every line of a table, which wraps when pasted somewhere narrower."""

    def process_renderables(self, renderables: list[ConsoleRenderable]) -> list[ConsoleRenderable]:
        return [_Unpadded(renderable) for renderable in renderables]


def console() -> Console:
    width = shutil.get_terminal_size((WIDTH, 0)).columns
    out = Console(width=width, markup=False, highlight=False, emoji=False)
    out.push_render_hook(_NoTrailingSpaces())
    return out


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
