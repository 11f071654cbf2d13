"""The charts that take one small panel for each judge."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from spec_metrics.analysis.findings.events import EventKind
from spec_metrics.analysis.findings.fitness import better_threshold, worth_of_a_flag
from spec_metrics.analysis.findings.judges import Judge, Standing, is_misfit, why_undefined
from spec_metrics.analysis.findings.view import View, once_a_view
from spec_metrics.formatting import decimals_for, percent
from spec_metrics.report.figures import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    literal,
    mark,
    percent_axis,
    say_instead,
)
from spec_metrics.words import axis_percent, name, prevalence_scale, scale_end

_FLATTENS = 4
_MOST_MARKERS = 45
_FIRST: dict[str, Any] = {"color": BLUE, "marker": "o", "linestyle": "-"}
_SECOND: dict[str, Any] = {"color": ORANGE, "marker": "D", "linestyle": (0, (3, 1.5))}
# With so many points a band's steps are too small to see, and would double a page's size.
_SMOOTH = 100


def trend(axes: Axes, view: View, judge: Judge) -> None:
    rows = _timeline(axes, view, judge)
    _plot(axes, rows, "flag_rate", _SECOND, "flagged")
    _line(axes, rows, "corrected_prevalence", _FIRST, "corrected prevalence")
    provisional = rows[rows["prevalence_status"] == "provisional"]
    if len(provisional):
        at = (provisional.index.to_numpy(), provisional["corrected_prevalence"])
        axes.plot(*at, "o", color=BLUE, mfc="white", ms=6, clip_on=False, label="provisional")
    _mark_changes(axes, view, judge, rows, *EventKind)
    percent_axis(axes, trend_scale(view))


def outcome_trend(axes: Axes, view: View, judge: Judge) -> None:
    """Draws the outcome of a job with a `scale` over time."""
    rows, method = _timeline(axes, view, judge), view.settings.method
    assert method.outcome
    if view.outcomes.is_alike:
        _plot(axes, rows, method.uncorrected, _SECOND, "the judge")
    _line(axes, rows, method.outcome, _FIRST, "corrected")
    _mark_changes(axes, view, judge, rows, *EventKind)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if view.outcomes.noun.endswith("rate"):
        axes.yaxis.set_major_formatter(FuncFormatter(axis_percent))
    axes.grid(axis="y")


@once_a_view
def trend_scale(view: View) -> float:
    """One for all judges. The flags of one that would flatten the others run off it."""
    own = [prevalence_scale(judge.rows_of(view.trend)) for judge in view.judges]
    failures = view.trend.assign(flag_rate=view.trend["corrected_prevalence"])
    least = prevalence_scale(failures) if failures["flag_rate"].notna().any() else 0
    return max(least, *(end for end in own if end <= _FLATTENS * max(least, min(own))))


def trend_caption(view: View, judge: Judge) -> str:
    rows = judge.rows_of(view.trend)
    if rows.empty:
        return ""
    last = rows.to_dict("records")[-1]
    nouns = {"corrected_prevalence": "fail", "flag_rate": "flagged"}
    shares = [
        f"{percent(last[rate])} {noun}" for rate, noun in nouns.items() if pd.notna(last[rate])
    ]
    is_off = last["flag_rate"] > trend_scale(view)
    return f"Latest: {', '.join(shares) or 'unknown'}{' (off the scale)' * is_off}"


def rates_caption(view: View, judge: Judge) -> str:
    rows = judge.rows_of(view.trend).to_dict("records")
    if not rows or pd.isna(rows[-1]["youden_j"]):
        return ""
    caught, passed = (percent(rows[-1][rate]) for rate in ("sensitivity", "specificity"))
    return f"Latest: {caught} caught, {passed} passed"


def _mark_changes(
    axes: Axes, view: View, judge: Judge, rows: pd.DataFrame, *kinds: EventKind
) -> None:
    """Where each change of those kinds began, in the judge or in the traffic."""
    ends, top = rows["period_end"].dropna(), axes.get_xaxis_transform()
    for event in view.events:
        is_own = event.model == judge.model or event.kind is EventKind.FAILURES
        is_own &= event.failure_type == judge.failure_type and not event.where
        for day in ends.index[ends >= event.start][:1] if is_own and event.kind in kinds else ():
            axes.axvline(day, color=INK, linewidth=1, label="a change began")
            axes.plot(day, 1, "v", color=INK, ms=7, clip_on=False, transform=top)


def rates_trend(axes: Axes, view: View, judge: Judge) -> None:
    rows = _timeline(axes, view, judge)
    _line(axes, rows, "specificity", _SECOND, "specificity")
    _line(axes, rows, "sensitivity", _FIRST, "sensitivity")
    _mark_changes(axes, view, judge, rows, EventKind.JUDGE, EventKind.VERSION)
    percent_axis(axes, 1)


def precision(axes: Axes, view: View, judge: Judge) -> None:
    row = judge.row
    if judge.standing is Standing.MISFIT:
        return say_instead(axes, "Not drawn: the rates are in doubt")
    for rate in ("sensitivity", "specificity"):
        if pd.isna(row[rate]):
            return say_instead(axes, f"Undefined: {why_undefined(row, rate)}")
    if row["sensitivity"] == 0 and row["specificity"] == 1:
        return say_instead(axes, "Undefined: no labelled row is flagged")
    now = row["corrected_prevalence"]
    rarest = view.totals["corrected_prevalence"][view.totals["corrected_prevalence"] > 0].min()
    first_power = int(np.floor(np.log10(np.fmin(rarest, 1e-3))))
    prevalence = np.logspace(first_power, -1e-6, 100)
    worth, low, high = worth_of_a_flag(judge, prevalence)
    axes.fill_between(prevalence, low, high, color=BLUE, alpha=0.15, lw=0)
    axes.plot(prevalence, worth, color=BLUE, label="share of flags that are failures")
    if now > 0 and pd.notna(row["precision"]):
        axes.plot([now, now], [0, row["precision"]], color=INK, linewidth=0.8, linestyle=":")
        mark(axes, now, row["precision"], "this period")
    axes.set_xscale("log")
    axes.set_xlim(10.0**first_power, 1)
    ticks = 10.0 ** np.arange(0, first_power - 1, -1 if first_power > -5 else -2)
    axes.set_xticks(ticks, [axis_percent(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("share of rows that fail")
    return percent_axis(axes, 1)


def confusion(axes: Axes, view: View, judge: Judge) -> None:
    counts = np.array([[judge.row[cell] for cell in pair] for pair in (("tp", "fn"), ("fp", "tn"))])
    axes.imshow(np.eye(2), cmap="Blues", vmin=0, vmax=5, aspect=0.55)
    words = (("caught", "missed"), ("false flags", "rightly passed"))
    for (down, across), count in np.ndenumerate(counts):
        axes.text(across, down, f"{count:,}\n{words[down][across]}", ha="center", va="center")
    axes.set_xticks([0, 1], ["flagged", "passed"])
    axes.set_yticks([0, 1], ["failure", "not a\nfailure"])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def precision_caption(view: View, judge: Judge) -> str:
    row = judge.row
    if pd.isna(row["precision"]) or pd.isna(row["youden_j"]):
        return ""
    at = f" when {percent(row['corrected_prevalence'])} fail" * judge.gives_prevalence
    return f"{percent(row['precision'])} of flags are real{at}"


def _alone(known: pd.Series) -> pd.Series:
    return known & ~known.shift(1, fill_value=False) & ~known.shift(-1, fill_value=False)


def _plot(axes: Axes, rows: pd.DataFrame, rate: str, look: dict[str, Any], label: str) -> None:
    """A long line has markers only where it would not show without them."""
    marked = _alone(rows[rate].notna()) | (len(rows) <= _MOST_MARKERS)
    size = float(np.clip(70 / len(rows), 2, 4))
    axes.plot(
        rows.index.to_numpy(), rows[rate], **look, ms=size, markevery=list(marked), label=label
    )


def _line(axes: Axes, rows: pd.DataFrame, rate: str, look: dict[str, Any], label: str) -> None:
    days, known = rows.index.to_numpy(), rows[rate].notna()
    low, high = (rows[f"{rate}_{end}"].where(known).to_numpy(float) for end in ("low", "high"))
    axes.fill_between(days, low, high, color=look["color"], alpha=0.15, linewidth=0)
    # A band needs two neighbours, so a lone period gets a bar.
    alone = _alone(known)
    axes.vlines(days[alone], low[alone], high[alone], color=look["color"], alpha=0.3, linewidth=4)
    _plot(axes, rows, rate, look, label)
    misfit = known & is_misfit(rows)
    if misfit.any():
        axes.plot(
            days[misfit], rows[rate][misfit], "x", color=INK, ms=7, label="audit does not fit"
        )


def _timeline(axes: Axes, view: View, judge: Judge) -> pd.DataFrame:
    """Sets up the axis of time, and gives the judge's rows by day number, with gaps left empty."""
    kind = view.trend["period"].iloc[0]
    # A calendar period is known by its first day, and a trailing window by its last.
    anchor = "period_start" if kind in ("week", "month") else "period_end"
    step = {"week": 7, "month": 31}.get(kind, 1)
    days = np.array(sorted(day.toordinal() for day in view.trend[anchor].unique()))
    rows = judge.rows_of(view.trend)
    rows = rows.set_index(np.array([day.toordinal() for day in rows[anchor]], dtype=int))
    for position, day in enumerate(rows.index[~rows["is_final"].astype(bool)]):
        label = None if position else "labels may still arrive"
        axes.axvspan(day - step / 2, day + step / 2, color="#eceef1", zorder=0, label=label)

    axes.set_xlim(days[0] - step / 2, days[-1] + step / 2)
    every = int(np.ceil((days[-1] - days[0] + step) / step / 4))
    ticks = [days[-1]]
    for day in days[::-1]:
        if ticks[-1] - day >= every * min(step, 28):
            ticks.append(day)
    long_ago = kind == "month" or days[-1] - days[0] > 365
    dates = [dt.date.fromordinal(tick) for tick in ticks]
    axes.set_xticks(ticks, [f"{d:%b %Y}" if long_ago else f"{d.day} {d:%b}" for d in dates])
    gaps = days[:-1][np.diff(days) > step] + 1
    return rows.reindex(np.union1d(days, gaps))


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


# The panels of a job with a `scale`: the two distributions, and the confusion table.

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


def class_confusion(axes: Axes, view: View, judge: Judge) -> None:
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
