"""A threshold that is better than the one in use by more than noise."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.curves.thresholds import best_thresholds
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.fitness import gated_floors
from spec_metrics.analysis.findings.judges import Judge, Standing
from spec_metrics.analysis.findings.view import View, once_a_view
from spec_metrics.analysis.ranks import is_above
from spec_metrics.formatting import Row, decimals_for
from spec_metrics.settings.goals import ThresholdGoal
from spec_metrics.stats.interval import Interval, difference
from spec_metrics.words.text import rough

_PICKED = "It was picked on these labels, so it will do a little less well on new rows."
# Neighbouring thresholds flag nearly the same rows, so a curve is worth about so many tries.
_TRIES = 10


class Threshold(NamedTuple):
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


def better_thresholds(view: View) -> list[Threshold]:
    """The largest gain first. One flag serves every tag, so only all of them together have one."""
    found = [t for judge, t in _of_each_judge(view).items() if not view.is_tag(judge.failure_type)]
    return sorted(filter(None, found), key=lambda threshold: -threshold.gain)


def thresholds_to_move(view: View) -> Iterator[Finding]:
    for own in better_thresholds(view):
        found = Finding("threshold", Urgency.NEXT, "Move its threshold.", own.sentence, _PICKED)
        yield view.about(replace(found, section="flags"), own.judge.model, own.judge.failure_type)


def better_threshold(view: View, judge: Judge) -> Threshold | None:
    return _of_each_judge(view).get(judge)


@once_a_view
def _of_each_judge(view: View) -> dict[Judge, Threshold | None]:
    return {} if view.roc.empty else {judge: _searched(view, judge) for judge in view.judges}


def _searched(view: View, judge: Judge) -> Threshold | None:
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
    return Threshold(judge, point, now)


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
