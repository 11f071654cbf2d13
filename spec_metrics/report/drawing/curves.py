"""The panels of a judge that gives scores: its ROC curve, and the trade-off by threshold."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from spec_metrics.formatting import decimals_for
from spec_metrics.report.answers.thresholds import better_threshold
from spec_metrics.report.drawing.figures import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    mark,
    percent_axis,
    say_instead,
)
from spec_metrics.report.judges import Judge
from spec_metrics.report.text import axis_percent
from spec_metrics.report.view import View

# With so many points a band's steps are too small to see, and would double a page's size.
_SMOOTH = 100


def with_curves(view: View) -> list[Judge]:
    if view.roc.empty:
        return []
    scored = set(zip(view.roc["model"], view.roc["failure_type"], strict=True))
    return [judge for judge in view.judges if (judge.model, judge.failure_type) in scored]


def roc(axes: Axes, view: View, judge: Judge) -> None:
    line, in_use = _line_and_use(view, judge)
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle=":", label="guessing")
    axes.plot(line["false_positive_rate"], line["sensitivity"], color=BLUE, label="every threshold")
    mark(axes, in_use["false_positive_rate"], in_use["sensitivity"], "in use")
    if better := better_threshold(view, judge):
        mark(axes, better.point["false_positive_rate"], better.point["sensitivity"], "better", "*")
    axes.set(xlim=(-0.01, 1), xlabel="good rows flagged", xticks=np.linspace(0, 1, 5))
    axes.set_ylabel("failures caught")
    axes.xaxis.set_major_formatter(FuncFormatter(axis_percent))
    percent_axis(axes, 1)


def thresholds(axes: Axes, view: View, judge: Judge) -> None:
    line, in_use = _line_and_use(view, judge)
    line = line[np.isfinite(line["threshold"])]
    if len(line) < 2:
        say_instead(axes, "There is only one threshold")
        return
    # A cut-off between two scores flags the same rows as the next one on the flagged side.
    for rate, colour, dashes in (("sensitivity", BLUE, "-"), ("specificity", ORANGE, "--")):
        band = (line["threshold"], line[f"{rate}_low"], line[f"{rate}_high"])
        axes.fill_between(
            *band,
            step="post" if len(line) < _SMOOTH else None,
            color=colour,
            alpha=0.15,
            linewidth=0,
        )
        axes.step(line["threshold"], line[rate], dashes, where="post", color=colour, label=rate)
    if np.isfinite(in_use["threshold"]):
        axes.axvline(in_use["threshold"], color=INK, linewidth=0.8, linestyle=":")
        for rate in ("sensitivity", "specificity"):
            mark(axes, in_use["threshold"], in_use[rate], "in use")
    if better := better_threshold(view, judge):
        for rate in ("sensitivity", "specificity"):
            mark(axes, better.point["threshold"], better.point[rate], "better", "*")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.6g}"))
    axes.set_xlabel(f"flag when score {line['positive_when'].iloc[0].split()[0]} threshold")
    percent_axis(axes, 1)


def roc_caption(view: View, judge: Judge) -> str:
    row = judge.row
    binned = ", scores binned" if judge.rows_of(view.roc)["is_binned"].any() else ""
    n = decimals_for([row["auc"], row["auc_low"]], 3)
    return f"AUC {row['auc']:.{n}f} ({row['auc_low']:.{n}f} to {row['auc_high']:.{n}f}){binned}"


def thresholds_caption(view: View, judge: Judge) -> str:
    rule = _line_and_use(view, judge)[1]["positive_when"]
    now = "The verdicts in use name no threshold" if pd.isna(rule) else f"In use: score {rule}"
    better = better_threshold(view, judge)
    return f"{now}; better: {better.rule}" if better else now


def _line_and_use(view: View, judge: Judge) -> tuple[pd.DataFrame, pd.Series]:
    points = judge.rows_of(view.roc).sort_values("point")
    in_use = points["in_use"].astype(bool)
    # A verdict stored beside the score need not lie on the score's curve.
    is_apart = in_use & points["threshold"].isna() & (points["point"] > 0)
    return points[~is_apart], points[in_use].iloc[0]
