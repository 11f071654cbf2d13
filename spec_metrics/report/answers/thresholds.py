"""A threshold that is better than the one in use by more than noise."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import NamedTuple

import pandas as pd

from spec_metrics.formatting import Row, decimals_for
from spec_metrics.report.answers.fitness import gated_floors
from spec_metrics.report.judges import Judge, Standing, as_share, is_above
from spec_metrics.report.text import name, rough
from spec_metrics.report.view import View, once_a_view
from spec_metrics.stats.interval import Interval, difference

PICKED = "It was picked on these labels, so it will do a little less well on new rows."
# Neighbouring thresholds flag nearly the same rows, so a curve is worth about so many tries.
_TRIES = 10


class Threshold(NamedTuple):
    judge: Judge
    point: Row
    in_use: Row
    caution: str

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
            f"(now {rough(old['false_positive_rate'])}).{self.caution}"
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
    if len(view.versions_of(judge)) > 1:  # Each version's scores have a scale of their own.
        return None
    best = others.iloc[[_skill(others).value.round(12).argmax()]]
    if not is_above(_skill(best), _skill(in_use), _TRIES, view.settings.confidence)[0]:
        return None
    point, now = (rows.to_dict("records")[0] for rows in (best, in_use))
    return Threshold(judge, point, now, _owed_to_strata(view, judge))


def _owed_to_strata(view: View, judge: Judge) -> str:
    """A score may look good overall only because it tells strata with unlike failures apart."""
    for level, rows in judge.rows_of(view.strata).groupby("stratum_by"):
        if "," not in level and (rows["auc_high"] < judge.row["auc_low"]).all():
            return f" Within any one {name(level, 30).replace('_', ' ')} it does clearly worse."
    return ""


def _youden_j(point: Row) -> float:
    return point["sensitivity"] - point["false_positive_rate"]


def _skill(points: pd.DataFrame) -> Interval:
    caught, flagged = (Interval.of(points, rate) for rate in ("sensitivity", "false_positive_rate"))
    return as_share(difference(caught, flagged))
