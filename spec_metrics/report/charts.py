"""Every chart by name: as a Matplotlib figure, and as a picture for the page."""

import base64
import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from spec_metrics.analysis.findings.judges import Judge, Standing, why_undefined, worst_strata
from spec_metrics.analysis.findings.periods import kind_name
from spec_metrics.analysis.findings.view import View, require_among
from spec_metrics.errors import InputError, SettingsError, shown
from spec_metrics.formatting import Row, with_limits
from spec_metrics.report import panels
from spec_metrics.report.figures import BLUE, INK, MUTED, ORANGE, RULE, Chart, house_style, literal
from spec_metrics.tables.metrics import UNTRUSTED
from spec_metrics.words import axis_percent, name, prevalence_scale, stratum_name

MOST_LINES = 60
PANEL_HEIGHT = 2.3
_LABEL_LENGTH = 36
_PREVALENCE, _RATES = ("corrected_prevalence",), ("sensitivity", "specificity")


class Line(NamedTuple):
    """A line without a row is a heading."""

    label: str
    row: Row | None = None


@dataclass(frozen=True)
class Panel:
    """A chart that is drawn once for each of its `judges`. `needs` is said when there are none."""

    title: str
    draw: Callable[[Axes, View, Judge], None]
    judges: Callable[[View], list[Judge]]
    needs: str = ""
    caption: Callable[[View, Judge], str] = lambda view, judge: ""
    over_time: bool = False
    # Whether its axes bear users' names, whose length no fixed margin can foresee.
    has_names: bool = False


def _with_trend(view: View) -> list[Judge]:
    return view.judges if len(view.trend) else []


def _with_own_flags(view: View) -> list[Judge]:
    return [judge for judge in view.judges if not view.is_tag(judge.failure_type)]


_NEEDS_PERIODS = "two or more days, weeks or months. Set `date`, and list one in `periods`"
_NEEDS_SCORES = "scores, and labels of both classes. Set `score`, or `prediction.positive_when`"
_NEEDS_OWN_FLAGS = "the failure type 'any', since one flag stands for every type"

PANELS = {
    "confusion": Panel("Labelled rows, unweighted", panels.confusion, lambda view: view.judges),
    "trend": Panel(
        "Failures", panels.trend, _with_trend, _NEEDS_PERIODS, panels.trend_caption, over_time=True
    ),
    "rates_trend": Panel(
        "Sensitivity and specificity",
        panels.rates_trend,
        _with_trend,
        _NEEDS_PERIODS,
        panels.rates_caption,
        over_time=True,
    ),
    "precision": Panel(
        "What a flag is worth",
        panels.precision,
        _with_own_flags,
        _NEEDS_OWN_FLAGS,
        panels.precision_caption,
    ),
    "roc": Panel(
        "The ROC curve", panels.roc, panels.with_curves, _NEEDS_SCORES, panels.roc_caption
    ),
    "thresholds": Panel(
        "The trade-off by threshold",
        panels.thresholds,
        panels.with_curves,
        _NEEDS_SCORES,
        panels.thresholds_caption,
    ),
}
CHARTS = ["prevalence", "rates", "strata", *PANELS]
_GRADED_PANELS = {
    "classes": Panel(
        "The share of each class", panels.distributions, lambda view: view.judges, has_names=True
    ),
    "confusion": Panel(
        "Percent of all rows", panels.class_confusion, lambda view: view.judges, has_names=True
    ),
    "trend": Panel(
        "The corrected figure",
        panels.outcome_trend,
        lambda view: _with_trend(view) if view.settings.method.outcome else [],
        f"classes with values, and {_NEEDS_PERIODS}",
        over_time=True,
    ),
}


def panels_of(view: View) -> dict[str, Panel]:
    return PANELS | _GRADED_PANELS if view.settings.method.is_graded else PANELS


def chart(view: View, which: str | None, stratum_by: str | None = None, top: int = 8) -> Chart:
    method = view.settings.method
    charts = [*CHARTS * method.is_binary, *_GRADED_PANELS] if method.is_graded else CHARTS
    which = which or ("classes" if method.is_graded else "prevalence")
    require_among("chart", which, [*dict.fromkeys(charts)])
    with house_style():
        if which in panels_of(view):
            return _grid(view, which)
        if which == "strata":
            return _strata(view, stratum_by, top)
        return _totals(view, which)


def panel_image(view: View, which: str, judge: Judge, width: float) -> str:
    """One judge's panel as a data URI. Its title and key are left to the page."""
    panel, picture = panels_of(view)[which], io.BytesIO()
    with house_style(for_page=True):
        figure = Chart(figsize=(width, PANEL_HEIGHT))
        axes = figure.add_subplot()
        panel.draw(axes, view, judge)
        # Fixed margins, since a layout engine would double the time that a page takes.
        left, bottom = 0.8 if axes.get_ylabel() else 0.6, 0.21 if axes.get_xlabel() else 0.13
        figure.subplots_adjust(left / width, bottom, 1 - 0.32 / width, 0.96)
        if panel.has_names:
            figure.tight_layout(pad=0.4)
        figure.savefig(
            picture, format="svg", transparent=True, metadata={"Date": None, "Creator": None}
        )
    return f"data:image/svg+xml;base64,{base64.b64encode(_slimmed(picture.getvalue())).decode()}"


def _slimmed(svg: bytes) -> bytes:
    """Returns the SVG without indentation or names of parts, exact to a tenth of a point."""
    svg = re.sub(rb'(?<=<g) id="[^"]*"', b"", svg[svg.index(b"<svg") :])
    svg = re.sub(rb"<[^>]*>", lambda tag: re.sub(rb"(\d\d\.\d)\d+", rb"\1", tag[0]), svg)
    return re.sub(rb"\s+", b" ", svg).replace(b"> <", b"><")


def _totals(view: View, which: str) -> Chart:
    judges = view.judges[:MOST_LINES]
    lines = [Line(view.title(judge.row, _LABEL_LENGTH), judge.row) for judge in judges]
    if which == "prevalence":
        title, figure = "How many failures there are", _interval_chart(view, lines, _PREVALENCE)
    else:
        title, figure = "How good each judge is", _interval_chart(view, lines, _RATES)
    return _finished(figure, view, f"{title}, {view.period}", len(judges), len(view.judges))


def _strata(view: View, stratum_by: str | None, top: int) -> Chart:
    strata = view.strata
    if strata.empty:
        raise InputError("The chart 'strata' needs strata. Name their columns in `strata`.")
    if not isinstance(top, int) or not 1 <= top <= MOST_LINES:
        raise SettingsError(f"`top` is {shown(top)}. Give a whole number from 1 to {MOST_LINES}.")
    if stratum_by is not None:
        require_among("stratum_by", stratum_by, list(strata["stratum_by"].unique()))
        strata = strata[strata["stratum_by"] == stratum_by]
    judges, lines = view.detailed(), []
    for judge in judges:
        worst = worst_strata(judge.rows_of(strata), top)
        more = f" ({worst.n_more:,} more)" if worst.n_more else ""
        lines.append(Line(view.title(judge.row, _LABEL_LENGTH) + more))
        lines += [Line(name(stratum_name(row, 24), 72), row) for row in worst.rows]
    title = f"Strata, worst first, {view.period}"
    return _finished(
        _interval_chart(view, lines, _RATES), view, title, len(judges), len(view.judges)
    )


def _grid(view: View, which: str) -> Chart:
    panel = panels_of(view)[which]
    able = panel.judges(view)
    if not able:
        raise InputError(f"The chart {which!r} needs {panel.needs}.")
    judges = view.detailed(able)
    across = 2 if len(judges) == 4 else min(len(judges), 3)
    down = math.ceil(len(judges) / across)
    figure = Chart(figsize=(max(3.8 * across, 7.6), 2.7 * down + 1), layout="constrained")
    for position, judge in enumerate(judges, start=1):
        axes = figure.add_subplot(down, across, position)
        panel.draw(axes, view, judge)
        heading, look = literal(view.title(judge.row, 40 if len(view.types) == 1 else 22))
        misfit = judge.standing is Standing.MISFIT and not panel.over_time
        caption = judge.standing.value if misfit else panel.caption(view, judge)
        axes.set_title(f"{name(heading, 48)}\n{caption}".strip("\n"), **look)
    when = f" by {kind_name(view.trend['period'].iloc[0])}" if panel.over_time else None
    title = panel.title + (when or f", {view.period}")
    return _finished(figure, view, title, len(judges), len(able))


def _finished(figure: Chart, view: View, title: str, n_shown: int, n_judges: int) -> Chart:
    if len(view.types) == 1:
        title += f" ({view.type_name(view.types[0].name, 24)})"
    title, look = literal(title)
    if n_shown < n_judges:
        title += f"\n{view.some_of(n_shown, n_judges)}; choose others with model= or failure_type="
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=11, **look)
    keys = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if keys:
        abreast = int(figure.get_figwidth() // 2.1)
        figure.legend(
            keys.values(), keys, loc="outside lower center", ncols=abreast, labelcolor=MUTED
        )
    return figure


def _interval_chart(view: View, lines: list[Line], rates: tuple[str, ...]) -> Chart:
    """A line for each judge or stratum, with a dot and an interval for each rate."""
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
