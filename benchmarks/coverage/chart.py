"""The coverage of each tool's prevalence interval, by design and prevalence."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

_TOOLS = {
    "spec-metrics": ("#0072b2", "o"),
    "judgy": ("#d55e00", "s"),
    "ppi-python": ("#009e73", "^"),
}
_TITLES = {
    "random": "Random audit",
    "by_flag": "Half the labels on flagged rows",
    "by_class": "Reference set, half failures",
}


def draw_chart(peers: pd.DataFrame, path: Path) -> None:
    results = peers.dropna(subset="prevalence")
    prevalences = sorted(set(results["prevalence"]))
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey="row", height_ratios=[3, 2])
    for (design, title), (above, below) in zip(_TITLES.items(), grid.T, strict=True):
        above.set_title(title, fontsize=11)
        above.axhline(0.95, color="0.4", linewidth=1, linestyle="--")
        for tool, own in results[results["design"] == design].groupby("tool", sort=False):
            colour, marker = _TOOLS[tool]
            means = own.groupby("prevalence")[["coverage", "width"]].mean()
            style = {"color": colour, "marker": marker, "zorder": 3 if marker == "o" else 2}
            above.plot(means.index, means["coverage"], label=tool, **style)
            below.plot(means.index, means["width"], **style)
        below.set_yscale("symlog", linthresh=0.01, linscale=0.5)
        below.set(xscale="log", xlabel="True prevalence", ylim=(-0.001, 0.6))
        below.set_yticks([0, 0.01, 0.03, 0.1, 0.3], ["0", "1", "3", "10", "30"])
        below.set_xticks(prevalences, [f"{100 * p:g}%" for p in prevalences])
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.minorticks_off()
        axes.grid(axis="y", color="0.92")
    grid[0, 0].set(ylim=(-0.03, 1.04), ylabel="Intervals that hold the truth")
    grid[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    grid[0, 0].legend(loc="lower right", frameon=False)
    grid[0, 1].text(0.002, 0.1, "judgy is not made\nfor this design", color=_TOOLS["judgy"][0])
    grid[1, 0].set_ylabel("Mean width (points)")
    figure.suptitle("95% intervals for the share of failures, on the same synthetic audits")
    figure.savefig(path, dpi=130)
