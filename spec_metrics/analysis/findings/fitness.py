"""What a judge gets wrong, and whether it is fit to count failures or to filter them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.curves.points import best_thresholds
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.judges import Judge, Standing, standing_out, why_undefined
from spec_metrics.analysis.findings.view import View, once_a_view
from spec_metrics.analysis.ranks import is_above
from spec_metrics.formatting import Row, decimals_for, name_key
from spec_metrics.settings.arguments import ThresholdGoal
from spec_metrics.stats.corrections import bayes_precision
from spec_metrics.stats.interval import Floats, Interval, difference
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.strata import stratum_parts
from spec_metrics.words import rough, segment

Floors = dict[str, float]

# A correction magnifies any drift by 1 / J, and by more as false flags swamp the real ones.
TO_COUNT: Floors = {"youden_j": 0.3, "precision": 0.1}
TO_FILTER: Floors = {"sensitivity": 0.8, "specificity": 0.9}
# Labels cannot vouch for a judge with more of the traffic out of their sight, or if they are fewer.
_MOST_UNSEEN, _FEWEST_OF_A_CLASS = 0.2, 10
# The rates on which a gate sets the bar for filtering.
_OF_A_FILTER = ("sensitivity", "specificity", "precision", "npv")
_BARS = {
    "youden_j": "it flags failures at least {} points more often than good rows",
    "precision": "at least {}% of its flags are real",
    "sensitivity": "it catches at least {}% of failures",
    "specificity": "it passes at least {}% of good rows",
    "npv": "at least {}% of what it passes is good",
}


class IsFit(Enum):
    YES, OPEN, NO = range(3)


@dataclass(frozen=True)
class Fitness:
    """`errors` is what the judge gets wrong, as a sentence.

    A judge `is_patchy` if it may be fit to filter, but clearly misses too much in some stratum.
    """

    to_count: IsFit
    to_filter: IsFit
    errors: str
    is_patchy: bool = False
    is_by_gates: bool = False

    @property
    def fits(self) -> tuple[IsFit, IsFit]:
        return self.to_count, self.to_filter

    @property
    def verdict(self) -> str:
        text = _VERDICTS[self.fits]
        if self.is_by_gates:
            text = f"{text[:-1]}, by the job's own gates."
        is_said = self.is_patchy and self.to_filter is IsFit.YES
        return f"{text} Not in every segment, though." if is_said else text


_VERDICTS = {
    (IsFit.YES, IsFit.YES): "Fit to count failures and to filter them.",
    (IsFit.YES, IsFit.OPEN): "Fit to count failures; not yet shown fit to filter them.",
    (IsFit.YES, IsFit.NO): "Fit to count failures, not to filter them.",
    (IsFit.OPEN, IsFit.YES): "Fit to filter failures; not yet shown fit to count them.",
    (IsFit.OPEN, IsFit.OPEN): "Not yet shown fit to count failures or to filter them.",
    (IsFit.OPEN, IsFit.NO): "Not fit to filter failures; not yet shown fit to count them.",
    (IsFit.NO, IsFit.YES): "Fit to filter failures, not to count them.",
    (IsFit.NO, IsFit.OPEN): "Not fit to count failures; not yet shown fit to filter them.",
    (IsFit.NO, IsFit.NO): "Fit neither to count failures nor to filter them.",
}


def fitness(view: View, judge: Judge) -> Fitness:
    if judge.standing is Standing.MISFIT:
        return Fitness(IsFit.OPEN, IsFit.OPEN, "Its labels do not fit the traffic.")
    to_count, to_filter = bars(view, judge)
    row, filters = judge.row, _held(judge.row, to_filter)
    worst = standing_out(
        judge.rows_of(view.strata), row, "sensitivity", False, view.settings.method
    )
    falls_short = worst is not None and worst["sensitivity_high"] < to_filter["sensitivity"]
    errors = _errors(row, worst, view.is_tag(judge.failure_type))
    is_by_gates = bool(gated_floors(view, judge).keys() & _BARS)
    is_patchy = falls_short and filters is not IsFit.NO
    return Fitness(_held(row, to_count), filters, errors, is_patchy, is_by_gates)


def unfit_judges(view: View, of_each: dict[Judge, Fitness]) -> Iterator[Finding]:
    """The worst first. Nobody asked whether a judge could filter, so that is only a note."""
    judges = [judge for judge in view.judges if judge.standing is Standing.INFORMATIVE]
    judges = [judge for judge in judges if not view.is_tag(judge.failure_type)] or judges
    leads = {type_.lead for type_ in view.types}
    for judge in sorted(judges, key=lambda judge: judge.row["youden_j"]):
        own = of_each[judge]
        if own.to_count is not IsFit.YES and (judge in leads or own.to_count is IsFit.NO):
            urgency = Urgency.CHECK if judge in leads else Urgency.NOTE
            advice = "Improve the judge." if own.to_count is IsFit.NO else f"{view.how_to_narrow}."
        elif own.to_filter is IsFit.NO or own.is_patchy:
            urgency, advice = Urgency.NOTE, ""
        else:
            continue
        found = Finding("judge_unfit", urgency, own.verdict, own.errors, advice, section="judges")
        yield view.about(found, judge.model, judge.failure_type)


def bars(view: View, judge: Judge) -> tuple[Floors, Floors]:
    """What counting and filtering ask for. A gate on the same rate replaces a default."""
    gated = gated_floors(view, judge)
    to_count = TO_COUNT | {rate: floor for rate, floor in gated.items() if rate == "youden_j"}
    to_filter = TO_FILTER | {rate: floor for rate, floor in gated.items() if rate in _OF_A_FILTER}
    if view.is_tag(judge.failure_type):
        # A flag names no tag, so it cannot be right or wrong about one.
        return {"youden_j": to_count["youden_j"]}, {rate: to_filter[rate] for rate in TO_FILTER}
    return to_count, to_filter


def gated_floors(view: View, judge: Judge) -> Floors:
    floors: Floors = {}
    for gate in view.settings.gates:
        names = ((gate.model, judge.model), (gate.failure_type, judge.failure_type))
        if any(wanted and name_key(wanted) != name_key(own) for wanted, own in names):
            continue
        rate, floor = gate.metric, gate.at_least
        if rate == "false_positive_rate":
            rate, floor = "specificity", None if gate.at_most is None else 1 - gate.at_most
        if floor is not None and (gate.stratum_by or TOTAL).casefold() == TOTAL:
            floors[rate] = max(floor, floors.get(rate, floor))
    return floors


def _held(row: Row, floors: Floors) -> IsFit:
    known = {rate: floor for rate, floor in floors.items() if pd.notna(row[rate])}
    if any(row[f"{rate}_high"] < floor for rate, floor in known.items()):
        return IsFit.NO
    is_shown = known == floors and all(row[f"{rate}_low"] >= known[rate] for rate in known)
    is_sound = row["rates_status"] in ("ok", "partly_audited")
    is_sound &= row["unaudited_share"] <= _MOST_UNSEEN
    is_sound &= min(row["tp"] + row["fn"], row["fp"] + row["tn"]) >= _FEWEST_OF_A_CLASS
    return IsFit.YES if is_shown and is_sound else IsFit.OPEN


def _errors(row: Row, worst: Row | None, is_tag: bool) -> str:
    for rate in ("sensitivity", "specificity"):
        if pd.isna(row[rate]):
            return f"Not measured: {why_undefined(row, rate)}."
    misses = f"Misses {rough(1 - row['sensitivity'])} of failures"
    if worst:
        misses += f" ({rough(1 - worst['sensitivity'])} in {segment(stratum_parts(worst))})"
    flags = f"{misses} and flags {rough(1 - row['specificity'])} of good rows"
    if pd.isna(row["precision"]) or is_tag:
        return f"{flags}."
    return f"{flags}; {rough(1 - row['precision'])} of its flags are false."


def worth_of_a_flag(judge: Judge, prevalence: Floats) -> list[Floats]:
    """The judge's precision at each prevalence, and its two limits."""
    row, ends = judge.row, ("", "_low", "_high")
    return [
        bayes_precision(prevalence, row[f"sensitivity{e}"], 1 - row[f"specificity{e}"])
        for e in ends
    ]


def bars_in_words(view: View) -> str:
    """Words the first judge's bars, and says so if gates give other judges other ones."""
    own = [bars(view, judge) for judge in view.judges]
    count, filter_ = (
        " and ".join(_BARS[rate].format(f"{floor * 100:.10g}") for rate, floor in floors.items())
        for floors in own[0]
    )
    is_default = not any(gated_floors(view, judge).keys() & _BARS for judge in view.judges)
    origin = "These are defaults" if is_default else "The job's gates set some of these bars"
    if not is_default and any(other != own[0] for other in own):
        origin += ", which differ by judge"
    return (
        f"Fit to count, after correction: {count}. Fit to filter: {filter_}. {origin}, and the "
        "whole range must clear them."
    )


# A threshold that is better than the one in use by more than noise.

_PICKED = "It was picked on these labels, so it will do a little less well on new rows."
# Neighbouring thresholds flag nearly the same rows, so a curve is worth about so many tries.
_TRIES = 10


class BetterThreshold(NamedTuple):
    judge: Judge
    point: Row
    in_use: Row

    @property
    def rule(self) -> str:
        return rule_in_words(self.point)

    @property
    def as_setting(self) -> str:
        return self.rule.replace("≥", ">=").replace("≤", "<=")

    @property
    def gain(self) -> float:
        return _youden_j(self.point) - _youden_j(self.in_use)

    @property
    def sentence(self) -> str:
        new, old = self.point, self.in_use
        instead = f", not {rule_in_words(old)}" if pd.notna(old["positive_when"]) else ""
        return (
            f"Flag at a score {self.rule}{instead}. It would catch {rough(new['sensitivity'])} of "
            f"failures (now {rough(old['sensitivity'])}) and flag "
            f"{rough(new['false_positive_rate'])} of good rows "
            f"(now {rough(old['false_positive_rate'])})."
        )


def rule_in_words(point: Row) -> str:
    operator = point["positive_when"].split()[0]
    sign = {">=": "≥", "<=": "≤"}.get(operator, operator)
    exact = Decimal(repr(float(point["threshold"])))
    places = decimals_for([point["threshold"]], 2) + 2
    if not point["in_use"] and -int(exact.as_tuple().exponent) > places:
        # Rounded so that the row at the threshold is still flagged.
        exact = exact.quantize(
            Decimal(10) ** -places, ROUND_CEILING if "<" in operator else ROUND_FLOOR
        )
    return f"{sign} {exact.normalize():f}"


def better_thresholds(view: View) -> list[BetterThreshold]:
    """The largest gain first. One flag serves every tag, so only all of them together have one."""
    found = [t for judge, t in _of_each_judge(view).items() if not view.is_tag(judge.failure_type)]
    return sorted(filter(None, found), key=lambda threshold: -threshold.gain)


def thresholds_to_move(view: View) -> Iterator[Finding]:
    for own in better_thresholds(view):
        found = Finding("threshold", Urgency.NEXT, "Move its threshold.", own.sentence, _PICKED)
        yield view.about(replace(found, section="flags"), own.judge.model, own.judge.failure_type)


def better_threshold(view: View, judge: Judge) -> BetterThreshold | None:
    return _of_each_judge(view).get(judge)


@once_a_view
def _of_each_judge(view: View) -> dict[Judge, BetterThreshold | None]:
    return {} if view.roc.empty else {judge: _searched(view, judge) for judge in view.judges}


def _searched(view: View, judge: Judge) -> BetterThreshold | None:
    """The best by Youden's J, among those that keep to the judge's gates."""
    points = judge.rows_of(view.roc)
    in_use = points[points["in_use"].astype(bool)]
    others = points[points["positive_when"].notna()].sort_values("point")
    for rate, floor in gated_floors(view, judge).items():
        if rate in others:
            others = others[others[rate] >= floor]
    if in_use.empty or others.empty or judge.standing is Standing.MISFIT:
        return None
    if _tells_strata_apart(view, judge):
        return None
    if len(view.versions_of(judge)) > 1:  # Each version's scores have a scale of their own.
        return None
    chosen = best_thresholds(pd.DataFrame([judge.row]), others.assign(row=0), ThresholdGoal())
    best = others[others["positive_when"] == chosen["positive_when"][0]].head(1)
    if (
        best.empty
        or not is_above(_skill(best), _skill(in_use), _TRIES, view.settings.confidence)[0]
    ):
        return None
    point, now = (rows.to_dict("records")[0] for rows in (best, in_use))
    return BetterThreshold(judge, point, now)


def _tells_strata_apart(view: View, judge: Judge) -> bool:
    """Whether the score owes most of its lead over guessing to strata with unlike failures."""
    total = judge.row
    for level, rows in judge.rows_of(view.strata).dropna(subset="auc").groupby("stratum_by"):
        lead = np.average(rows["auc"], weights=rows["n_labelled"]) - 1 / 2
        is_lower = (rows["auc_high"] < total["auc_low"]).all()
        if "," not in level and is_lower and lead < (total["auc"] - 1 / 2) / 2:
            return True
    return False


def _youden_j(point: Row) -> float:
    return point["sensitivity"] - point["false_positive_rate"]


def _skill(points: pd.DataFrame) -> Interval:
    caught, flagged = (Interval.of(points, rate) for rate in ("sensitivity", "false_positive_rate"))
    return difference(caught, flagged).stretched(1 / 2, 1 / 2)
