"""The annotators' agreement, in the summary of a run."""

import pandas as pd
from rich.console import Console
from rich.text import Text

from spec_metrics.cli.layout import facts, legend, table
from spec_metrics.errors import counted
from spec_metrics.formatting import Row, or_missing, percent, printable, with_limits
from spec_metrics.settings.spans import Span
from spec_metrics.tables.agreement import AGREEMENT_STATUSES

_MOST_ROWS = 20
_LONGEST_NAME = 40


def print_agreement(out: Console, agreement: pd.DataFrame) -> None:
    """Of the period with the most items that have several votes; the latest, if several have."""
    if agreement.empty:
        out.print(facts([("Agreement", "no item has votes from two annotators")]), "")
        return
    fullest = agreement.sort_values(["n_items", "period_end"]).iloc[-1]
    rows, title = (
        agreement[agreement["period"] == fullest["period"]],
        "How well the annotators agree",
    )
    if pd.notna(fullest["period_end"]):
        rows = rows[rows["period_end"] == fullest["period_end"]]
        title += f", {Span(fullest['period_start'], fullest['period_end'])}"
    grid = table(title, "", ["items", "agreement"], ["sensitivity", "specificity"])
    notes = []
    for row in rows.head(_MOST_ROWS).to_dict("records"):
        counts = (f"{row['n_items']:,}", percent(row["agreement"]))
        if pd.isna(row["annotator"]):
            name = printable(or_missing(row["failure_type"]))[:_LONGEST_NAME]
            grid.add_row(Text(name, "bold"), *counts, "", "")
            notes.append(
                ("Alpha", f"{name}: {_figure(row, 'alpha')}, with {counted(row['n_ties'], 'tie')}")
            )
        else:
            name = printable(row["annotator"])[:_LONGEST_NAME] + " (judge)" * row["is_judge"]
            rates = (_figure(row, rate) for rate in ("sensitivity", "specificity"))
            grid.add_row(Text(f"  {name}"), *counts, *rates)
    notes.append(("Voters", "each is held against the other annotators of the same items"))
    notes += legend(AGREEMENT_STATUSES, rows["status"])
    out.print(grid, facts(notes), "")


def _figure(row: Row, rate: str) -> str:
    if rate != "alpha":
        return with_limits(row, rate)
    if pd.isna(row["alpha_low"]) and pd.notna(row["alpha"]):
        return f"{row['alpha']:.2f}"
    return with_limits(row, "alpha", "kappa")
