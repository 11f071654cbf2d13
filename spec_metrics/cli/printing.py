"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import logging
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import TextIO

import pandas as pd
import typer
from pandas.api.types import is_numeric_dtype
from rich import box
from rich.console import Console, ConsoleOptions, ConsoleRenderable, RenderHook, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.errors import EngineError, SpecMetricsError
from spec_metrics.formatting import Row, inert, or_missing, printable
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES, UNTRUSTED
from spec_metrics.tables.strata import Parts

WIDTH = 100
MOST_ROWS = 40
_LONGEST_NAME = 60
_STYLES = {Urgency.ACT: "bold red", Urgency.CHECK: "bold yellow"}
_SEVERE = {*UNTRUSTED, "uninformative_judge"}


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def print_records(frame: pd.DataFrame, format_: Format, file: TextIO | None = None) -> None:
    if format_ is Format.JSON:
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        lines = (json.dumps(record, default=str, allow_nan=False) for record in records)
        print("[" + ",\n ".join(lines) + "]", file=file)
        return
    safe = frame.apply(lambda column: column if is_numeric_dtype(column) else column.map(inert))
    safe.rename(columns=inert).to_csv(file or sys.stdout, index=False, lineterminator="\r\n")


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


def print_findings(out: Console, findings: Sequence[Finding], most: int) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for own in findings[:most]:
        said = Text.assemble(printable(own.text), (printable(f" {own.advice}").rstrip(), "dim"))
        grid.add_row(Text(own.urgency.value, _STYLES.get(own.urgency, "bold")), said)
        if own.command:
            grid.add_row("", printable(own.command))
    if findings[most:]:
        grid.add_row("", f"and {len(findings) - most:,} more in the report")
    if findings:
        out.print(grid, "")


def cut(text: str, longest: int = _LONGEST_NAME) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."


def short_name(value: object) -> str:
    return cut(printable(or_missing(value)))


def split_by(parts: Parts) -> str:
    return ", ".join(f"{short_name(name)}={short_name(value)}" for name, value in parts)


def row_name(row: Row, series: Iterable[str], parts: Parts) -> Text:
    """A total is named after its `series`, and a stratum stands indented below it."""
    if parts:
        return Text(f"  {split_by(parts)}")
    return Text(" / ".join(short_name(row[key]) for key in series), "bold")


def level_of(confidence: float) -> tuple[str, str]:
    return "Intervals", f"{confidence * 100:g}%, in brackets"


def legend(meanings: Mapping[str, str], used: Iterable[str]) -> list[tuple[str, str]]:
    shown = set(used) - {"ok"}
    return [(name, meaning) for name, meaning in meanings.items() if name in shown]


def print_legend(out: Console, metrics: pd.DataFrame) -> None:
    """Each status but `ok` in the frame, with its meaning and how many rows have it."""
    statuses, lines = metrics[["prevalence_status", "rates_status"]], []
    for name, meaning in legend(PREVALENCE_STATUSES | RATES_STATUSES, statuses.stack()):
        share = f" ({(statuses == name).any(axis=1).sum():,} of {len(metrics):,} rows)"
        lines.append((name, meaning + share * (len(metrics) > 1)))
    if lines:
        out.print(facts(lines), "")


# Standard error: progress, warnings and errors, and the exit code that goes with them.

EXIT_FAILURE, EXIT_BAD_INPUT = 1, 2


def _say(kind: str, style: str, message: str) -> None:
    lines = "\n".join(printable(line) for line in message.split("\n"))
    # Left for the terminal to wrap, so that a log holds each message on one line.
    Console(stderr=True).print(Text.assemble((f"{kind}: ", style), lines), soft_wrap=True)


def print_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        _say("Warning", "bold yellow", message)


@contextmanager
def clean_exit() -> Iterator[None]:
    try:
        yield
    except SpecMetricsError as error:
        _say("Error", "bold red", str(error))
        code = EXIT_FAILURE if isinstance(error, EngineError) else EXIT_BAD_INPUT
        raise typer.Exit(code) from error


class _Steps(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self.show = show

    def emit(self, record: logging.LogRecord) -> None:
        self.show(printable(record.getMessage()))


@contextmanager
def progress() -> Iterator[None]:
    """Shows the library's steps: beside a spinner on a terminal, and a line each in a log."""
    logger = logging.getLogger("spec_metrics")
    with ExitStack() as stack:
        # Ours are printed from the result, and the libraries' are not the user's concern.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        handler = _Steps(lambda step: print(f"{step} ...", file=sys.stderr, flush=True))
        if sys.stderr.isatty():
            # A descriptor of its own keeps the spinner in view while Spark's start is silenced.
            stream = stack.enter_context(os.fdopen(os.dup(sys.stderr.fileno()), "w"))
            spinner = stack.enter_context(Console(file=stream).status("Starting"))
            handler = _Steps(lambda step: spinner.update(Text(step)))
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        yield
