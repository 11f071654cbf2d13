"""The summary of a job with a `scale`: its figures, the two distributions and their confusion."""

from collections.abc import Iterable

import pandas as pd
from rich.console import Console
from rich.text import Text

from spec_metrics.analysis.findings.periods import Period
from spec_metrics.cli.layout import WIDTH, cut, short_name, status, table
from spec_metrics.formatting import Row, percent, printable, series_name, with_limits
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.metrics import UNTRUSTED
from spec_metrics.words.outcomes import Outcomes
from spec_metrics.workflows.results.evaluation import Evaluation

_MOST_JUDGES, _MOST_COLUMNS, _BAR = 2, 11, 16


def print_grades(
    out: Console, result: Evaluation, period: Period, lines: Iterable[tuple[Text, Row]]
) -> None:
    method, words = result.settings.method, Outcomes(result.settings.method)
    totals = period.rows_of(result.totals).sort_values(words.kappa, ascending=False)
    # A night's summary must fit one screen, so it leaves the classes to the report.
    for row in totals.head(0 if period.start else _MOST_JUDGES).to_dict("records"):
        classes, confusion = (
            period.rows_of(rows).merge(pd.DataFrame([row])[["model", "failure_type"]])
            for rows in (result.classes[result.classes["stratum_by"] == TOTAL], result.confusion)
        )
        out.print(Text(printable(f"{series_name(row)}, {period}"), "bold"))
        if row["prevalence_status"] in UNTRUSTED:
            out.print("The labels do not fit the traffic, so the figures are not to be used.", "")
            continue
        _print_classes(out, classes, words.is_alike)
        _print_confusion(out, confusion)

    rates = {words.noun: method.outcome} if method.outcome else {}
    if words.is_alike:
        rates |= {words.kappa.replace("_", " "): words.kappa}
        # On a narrow terminal, a third figure would leave the names no room.
        rates |= {"accuracy": "accuracy"} if out.width >= WIDTH or not method.outcome else {}
    own = [method.uncorrected] * (method.uncorrected in method.rates)
    grid = table("Every group", "", ["labels", *["judge"] * len(own)], [*rates, "status"])
    for name, group in lines:
        cells = [f"{group['n_labelled']:,}", *(words.plain(group[n], n) for n in own)]
        cells += [words.figure(group, rate) for rate in rates.values()]
        grid.add_row(name, *cells, status(group["prevalence_status"]))
    out.print(grid, "")


def _print_classes(out: Console, classes: pd.DataFrame, has_rates: bool) -> None:
    most = classes[["verdict_share", "corrected_share"]].max(axis=None)
    block = "#" if out.options.ascii_only else "█"
    longest = _BAR if out.width >= WIDTH else _BAR // 3

    def bar(share: float) -> str:
        return "" if pd.isna(share) else block * round(share / most * longest)

    headings = ["the judge's share", "corrected share", *["sensitivity"] * has_rates]
    grid = table("The two distributions", "class", [], headings)
    for row in classes.to_dict("records"):
        shares = (
            f"{bar(row['verdict_share']):{longest}} {percent(row['verdict_share'])}",
            f"{bar(row['corrected_share']):{longest}} {with_limits(row, 'corrected_share')}",
        )
        rates = [with_limits(row, "sensitivity")] * has_rates
        grid.add_row(Text(short_name(row["class"])), *shares, *rates)
    out.print(grid, "")


def _print_confusion(out: Console, confusion: pd.DataFrame) -> None:
    labels = confusion["label"].unique()
    if len(labels) <= _MOST_COLUMNS:
        headings = [
            cut(short_name(label), max((out.width - 24) // len(labels), 4)) for label in labels
        ]
        grid = table("Percent of all rows", "verdict \\ label", headings, [])
        for verdict, rows in confusion.fillna({"verdict": "(none)"}).groupby("verdict", sort=False):
            shares = ("?" if pd.isna(share) else f"{share * 100:.1f}" for share in rows["share"])
            grid.add_row(Text(short_name(verdict)), *shares)
        out.print(grid, "")
