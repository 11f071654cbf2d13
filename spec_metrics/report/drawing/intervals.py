"""The charts that give each judge or stratum a line, with a dot and an interval for each rate."""

from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from spec_metrics.formatting import Row, with_limits
from spec_metrics.report.drawing.figures import BLUE, INK, MUTED, ORANGE, RULE, Chart, literal
from spec_metrics.report.judges import prevalence_scale
from spec_metrics.report.strata import why_undefined
from spec_metrics.report.text import axis_percent
from spec_metrics.report.view import View
from spec_metrics.tables.metrics import UNTRUSTED


class Line(NamedTuple):
    """A line without a row is a heading."""

    label: str
    row: Row | None = None


def interval_chart(view: View, lines: list[Line], rates: tuple[str, ...]) -> Chart:
    labels = [literal(line.label) for line in lines]
    label_width = 0.085 * max(len(text) for text, _ in labels)
    size = (max(label_width, 2) + 2.5 + 3.2 * len(rates), 1.5 + 0.4 * len(lines))
    figure = Chart(figsize=size, layout="constrained")
    columns = figure.subplots(1, len(rates), squeeze=False)[0]
    for axes, rate in zip(columns, rates, strict=True):
        _column(axes, view, lines, rate)
    columns[0].set_yticks(range(len(lines)), [text for text, _ in labels])
    for tick, line, (_, look) in zip(columns[0].get_yticklabels(), lines, labels, strict=True):
        tick.set(**look, color=INK, fontweight="normal" if line.row else "bold")
    return figure


def _column(axes: Axes, view: View, lines: list[Line], rate: str) -> None:
    is_prevalence = rate == "corrected_prevalence"
    end = prevalence_scale([line.row for line in lines if line.row]) if is_prevalence else 1.0
    beside = axes.get_yaxis_transform()
    for y, (_, row) in enumerate(lines):
        if row is None:
            continue
        axes.axhline(y, color=RULE, linewidth=0.8, zorder=0)
        if is_prevalence and pd.notna(row["flag_rate"]):
            axes.plot(row["flag_rate"], y, "D", color=ORANGE, mfc="white", ms=6, label="flagged")
        if pd.notna(row[rate]):
            label = "corrected prevalence" if is_prevalence else None
            axes.hlines(y, row[f"{rate}_low"], row[f"{rate}_high"], color=BLUE, alpha=0.4, lw=4)
            axes.plot(row[rate], y, "o", color=BLUE, ms=6, clip_on=False, label=label)
        figure, note = _words(view, row, rate)
        axes.text(1.04, y, figure, transform=beside, va="bottom" if note else "center", size=9)
        axes.text(1.04, y + 0.06, note, transform=beside, va="top", size=8, color=MUTED)
    axes.set(xlim=(0, end), ylim=(len(lines) - 0.4, -0.6), yticks=[])
    axes.set_title(rate.replace("_", " ").capitalize())
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(axis_percent))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _words(view: View, row: Row, rate: str) -> tuple[str, str]:
    if pd.isna(row[rate]):
        return "undefined", why_undefined(row, rate)
    if rate == "corrected_prevalence":
        status = row["prevalence_status"]
        return with_limits(row, rate), "" if status == "ok" else status.replace("_", " ")
    warning = ", design mismatch" if row["rates_status"] in UNTRUSTED else ""
    return with_limits(row, rate), view.counts_behind(row, rate) + warning
