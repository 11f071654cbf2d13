"""`spec-metrics misjudged`."""

import warnings
from typing import Annotated

import pandas as pd
import typer
from rich.text import Text

import spec_metrics as sm
from spec_metrics.cli import options
from spec_metrics.cli.layout import Format, console, cut, facts, print_records
from spec_metrics.cli.terminal import print_warnings
from spec_metrics.formatting import or_missing, printable
from spec_metrics.tables.misjudged import FALSE_ALARM, MISS

_MOST_ROWS = 20
_LONGEST_TEXT = 600
_MEANINGS = {MISS: "miss: a failure that was passed", FALSE_ALARM: "false alarm: no failure"}
_TOTALS = {MISS: "missed", FALSE_ALARM: "falsely flagged"}


def misjudged(
    config: options.ConfigFile,
    show: Annotated[
        list[str] | None, typer.Option(help="A column to read beside each row. Repeatable.")
    ] = None,
    start: Annotated[str | None, options.day_option("The first day to look at.")] = None,
    end: Annotated[str | None, options.day_option("The last day to look at.")] = None,
    source: options.SourceOption = None,
    audit: options.AuditOption = None,
    format_: options.FormatOption = Format.TABLE,
) -> None:
    """List the labelled rows that a model got wrong, the most confident or furthest off first."""
    with (
        options.job(config, source=source, audit=audit) as settings,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", sm.SpecMetricsWarning)
        rows = sm.misjudged(settings, show=show or (), start=start, end=end)
    if format_ is Format.TABLE:
        print_mistakes(rows)
    else:
        print_records(rows, format_)
    print_warnings(str(warning.message) for warning in caught)


def print_mistakes(rows: pd.DataFrame) -> None:
    out = console()
    if rows.empty:
        out.print("No labelled row was misjudged.")
    if rows["failure_type"].nunique() == 1:
        rows = rows.drop(columns="failure_type")
    for model, of_model in rows.groupby("model", sort=False, dropna=False):
        name = printable(or_missing(model))
        for row in of_model.drop(columns="model").head(_MOST_ROWS).to_dict("records"):
            heading = Text(f"{name}, {_in_words(row.pop('mistake'), _MEANINGS)}", "bold")
            out.print(heading, facts((printable(key), _cut(row[key])) for key in row), "")
        counts = of_model["mistake"].value_counts().sort_index()
        kinds = _TOTALS if counts.index[0] in _TOTALS else counts.index
        told = (f"{counts.get(kind, 0):,} {_in_words(kind, _TOTALS)}" for kind in kinds)
        tally = f"{name}: {', '.join(told)}."
        if len(of_model) > _MOST_ROWS:
            tally += f" These are the first {_MOST_ROWS}; `--format csv` has them all."
        out.print(tally, "")


def _in_words(mistake: str, words: dict[str, str]) -> str:
    return words.get(mistake, mistake.replace("_", " "))


def _cut(value: object) -> str:
    return "" if pd.isna(value) else cut(str(value), _LONGEST_TEXT)
