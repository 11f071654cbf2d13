"""Standard error: progress, warnings and errors, and the exit code that goes with them."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import typer
from rich.console import Console
from rich.text import Text

from spec_metrics.errors import EngineError, SpecMetricsError
from spec_metrics.formatting import printable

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
