"""The panels of a job with a `scale`: the two distributions, and the confusion table."""

import numpy as np
from matplotlib.axes import Axes

from spec_metrics.analysis.findings.judges import Judge
from spec_metrics.analysis.findings.view import View
from spec_metrics.report.drawing.figures import BLUE, INK, ORANGE, literal, percent_axis
from spec_metrics.words.text import name, scale_end

# The letters that fit side by side under a panel, those of a name that has a line to itself, and
# the classes whose figures fit into a panel in full.
_LETTERS, _ALONE, _FEW = 44, 11, 8


def distributions(axes: Axes, view: View, judge: Judge) -> None:
    rows = view.classes_of(judge)
    at, share = np.arange(len(rows)), rows["corrected_share"]
    axes.bar(at - 0.2, rows["verdict_share"], 0.38, color=ORANGE, alpha=0.75, label="the judge")
    axes.bar(at + 0.2, share, 0.38, color=BLUE, alpha=0.75, label="corrected")
    low, high = (rows[f"corrected_share_{end}"].where(share.notna()) for end in ("low", "high"))
    axes.vlines(at + 0.2, low, high, color=INK, linewidth=1.2)
    _name(axes, "x", list(rows["class"]), _LETTERS // len(rows))
    percent_axis(axes, scale_end(np.fmax(high.max(), rows["verdict_share"].max())))


def confusion(axes: Axes, view: View, judge: Judge) -> None:
    rows = judge.rows_of(view.results.confusion).sort_values("position")
    labels = list(rows["label"].unique())
    shares = rows["share"].to_numpy(float).reshape(-1, len(labels))
    most = np.nanmax(shares, initial=1e-9)
    axes.imshow(np.sqrt(shares / most), cmap="Blues", vmin=0, vmax=1.8, aspect="auto")
    for (down, across), share in np.ndenumerate(shares):
        text = "?" if np.isnan(share) else f"{share * 100:.{int(0 < share < 0.0995)}f}"
        if max(shares.shape) <= _FEW + 1:
            axes.text(across, down, text, ha="center", va="center", size=9)
        elif share > 0.005:
            axes.text(across, down, f"{share * 100:.0f}", ha="center", va="center", size=6)
    _name(axes, "x", labels, (_LETTERS - 8) // len(labels))
    _name(axes, "y", list(rows["verdict"].fillna("none")[:: len(labels)]), _ALONE)
    axes.set(xlabel="people's label", ylabel="the judge's verdict")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _name(axes: Axes, along: str, classes: list[str], longest: int) -> None:
    is_turned = longest < min(_ALONE, max(map(len, classes)))
    names = [literal(name(own, _ALONE if is_turned else longest)) for own in classes]
    axis = getattr(axes, f"{along}axis")
    axis.set_ticks(range(len(names)), [text for text, _ in names], rotation=90 * is_turned)
    for tick, (_, look) in zip(axis.get_ticklabels(), names, strict=True):
        tick.set(**look, size=9 if len(names) <= _FEW else 6.5)
