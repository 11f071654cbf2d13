"""The AUC and the curve of some rows of `metrics`, from their labelled rows in order of score."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spec_metrics.designs.design import Method
from spec_metrics.settings.arguments import ThresholdGoal
from spec_metrics.settings.scoring import Scoring
from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.grouping import Codes
from spec_metrics.stats.interval import Floats, Interval, Mask
from spec_metrics.stats.roc import (
    Ranking,
    auc_interval,
    auc_interval_by_verdict,
    rate_by_verdict,
    split,
    thinned,
)
from spec_metrics.tables.daily import CONFUSION
from spec_metrics.tables.metrics import CURVE_RATES, METRICS
from spec_metrics.tally.scale import POSITIVE
from spec_metrics.tally.tally import Tally

_LIMITS = ("", "_low", "_high")
_CERTAIN = {rate: Interval(*np.full(3, rate)) for rate in (0.0, 1.0)}


@dataclass(frozen=True)
class Ranked:
    """Each group of the rankings is a row of `rows`. `counts` has the steps unweighted."""

    rows: pd.DataFrame
    weights: Ranking
    counts: Ranking
    scores: Floats
    is_binned: Mask
    scorings: list[Scoring]
    method: Method

    def auc(self) -> Interval:
        confidence = self.method.limits.confidence
        if not self._needs_limits_in_use:
            return auc_interval(self._ranking, confidence)
        s, f = self._in_use("sensitivity"), self._in_use("false_positive_rate")
        auc = auc_interval_by_verdict(self._ranking, s, f, confidence)
        if self.method.design.samples_traffic:
            return auc
        # Pooled AUC turns on each stratum's share of the failures, which is only a guess. What
        # remains certain is that a curve through (f, s) encloses one rectangle and avoids another.
        corners = Interval(auc.value, s.low * (1 - f.high), 1 - (1 - s.high) * f.low)
        return auc.unless(self._pools_sampling_strata, auc.covering(corners))

    def points(self, most: int | None) -> pd.DataFrame:
        """The value columns of `roc`, and in `row` the index of each point's row of metrics."""
        group = self.counts.group
        keep = np.ones(len(group), dtype=bool) if most is None else thinned(self._ranking, most - 2)
        inclusive = [r.number if r and "=" in r.operator else np.nan for _, r in self.scorings]
        keep = keep & (self.scores != np.array(inclusive)[group])
        parts = (self._origins(), self._steps(np.flatnonzero(keep)), self._points_in_use())
        points = pd.concat(parts, ignore_index=True).sort_values(["group", "order"])
        of_point = points.pop("group").to_numpy()
        return points.drop(columns="order").assign(
            row=self.rows.index[of_point],
            point=pd.Series(of_point).groupby(of_point).cumcount().to_numpy(),
            is_binned=self.is_binned[of_point],
        )

    @property
    def _needs_limits_in_use(self) -> bool:
        """Whether the limits in `metrics` allow for errors that the labelled rows do not show."""
        design = self.method.design
        pools_guesses = not design.samples_traffic and bool(self.method.stratified_by)
        return design.favours_a_verdict or pools_guesses

    @property
    def _pools_sampling_strata(self) -> Mask:
        stored = self.method.strata.names_in(METRICS)
        sampled_by = {stored[name] for name in self.method.stratified_by}
        return np.array([not sampled_by <= {*by.split(",")} for by in self.rows["stratum_by"]])

    @cached_property
    def _ranking(self) -> Ranking:
        """`metrics` knows the traffic's flags too, so its rates fix the weight of each verdict."""
        s, f = self._in_use("sensitivity"), self._in_use("false_positive_rate")
        return self.weights.through(s.value, f.value)

    @cached_property
    def _has_rule(self) -> Mask:
        return np.array([scoring.rule is not None for scoring in self.scorings])

    @cached_property
    def _is_flagged(self) -> Mask:
        return (self.counts.tp + self.counts.fp).total > 0

    def _in_use(self, rate: str) -> Interval:
        return Interval.of(self.rows, rate)

    def _origins(self) -> pd.DataFrame:
        counts = self.counts
        nothing = np.zeros(counts.n_groups)
        positives, negatives = counts.positives.total, counts.negatives.total
        cells = (nothing, counts.sum(positives), nothing, counts.sum(negatives))
        return _points(
            {"group": np.arange(counts.n_groups), "order": -1.0, "in_use": False},
            {"threshold": np.nan, "positive_when": None},
            dict(zip(CONFUSION, cells, strict=True)),
            _CERTAIN[0.0],
            _CERTAIN[0.0],
        )

    def _steps(self, steps: Codes) -> pd.DataFrame:
        counts, ranking = self.counts, self._ranking
        group = counts.group[steps]
        cells = (*split(counts, counts.positives, steps), *split(counts, counts.negatives, steps))
        # Adding 0 turns -0.0 into 0.0.
        scores = np.where(np.isfinite(self.scores[steps]), self.scores[steps] + 0.0, np.nan)
        operators = np.array([">=" if sign > 0 else "<=" for sign, _ in self.scorings])[group]
        rules = [_rule(*pair) for pair in zip(operators.tolist(), scores.tolist(), strict=True)]
        return _points(
            {"group": group, "order": steps.astype(float), "in_use": False},
            {"threshold": scores, "positive_when": np.array(rules, dtype=object)},
            {name: cell.total for name, cell in zip(CONFUSION, cells, strict=True)},
            self._rate("sensitivity", ranking.tp, ranking.fn, steps),
            self._rate("false_positive_rate", ranking.fp, ranking.tn, steps),
        )

    def _rate(self, name: str, flagged: Weights, passed: Weights, steps: Codes) -> Interval:
        def among(rows: Weights) -> Interval:
            rows_split = split(self._ranking, rows, steps)
            return rows_split.rate(self.method.limits.interval, self.method.limits.confidence)

        if not self._needs_limits_in_use:
            return among(flagged + passed)
        # A stricter threshold than the one in use flags no passed row, and a looser one every
        # flagged row: that much needs no labels.
        group = self.counts.group[steps]
        has_rule, is_stricter = self._has_rule[group], self._is_flagged[steps]
        return rate_by_verdict(
            self._in_use(name).at(group),
            among(flagged).unless(has_rule & ~is_stricter, _CERTAIN[1.0]),
            among(passed).unless(has_rule & is_stricter, _CERTAIN[0.0]),
        )

    def _points_in_use(self) -> pd.DataFrame:
        groups = np.arange(self.counts.n_groups)
        first_passed = np.searchsorted(self.counts.group, groups) + self.counts.sum(
            self._is_flagged
        )
        rules = [scoring.rule for scoring in self.scorings]
        order = np.where(self._has_rule, first_passed - 0.5, np.inf)
        copied = (*CONFUSION, *(rate + end for rate in CURVE_RATES for end in _LIMITS))
        return self.rows[list(copied)].assign(
            group=groups,
            order=order,
            in_use=True,
            threshold=[rule.number if rule else np.nan for rule in rules],
            positive_when=np.array([rule and _rule(*rule) for rule in rules], dtype=object),
        )


def _rule(operator: str, number: float) -> str | None:
    return None if number != number else f"{operator} {repr(number).removesuffix('.0')}"


def _points(
    place: dict[str, object],
    rule: dict[str, object],
    counts: dict[str, Floats],
    s: Interval,
    f: Interval,
) -> pd.DataFrame:
    columns = place | rule | {name: count.astype("int64") for name, count in counts.items()}
    for name, rate in zip(CURVE_RATES, (s, f.complement(), f), strict=True):
        columns |= rate.columns(name)
    return pd.DataFrame(columns)


def ranked(
    rows: pd.DataFrame,
    tallies: Tally,
    group: Codes,
    scorings: Mapping[str, Scoring],
    method: Method,
) -> Ranked | None:
    """Ranks the labels of those `rows` that have a curve. `group` gives each entry's row."""
    if not len(tallies):
        return None
    sign = np.array([scorings[model].sign for model in rows["model"]])[group]
    has_rule = np.array([scorings[model].rule is not None for model in rows["model"]])[group]
    suspicion = sign * tallies["score"]
    # `no_verdict` flags, or passes, a row without a score at every threshold.
    always = np.where(tallies.is_flagged, np.inf, -np.inf)
    suspicion = np.where(np.isnan(suspicion) & has_rule, always, suspicion)

    has_curve = _has_curve(rows, tallies, group, ~np.isnan(suspicion))
    if not has_curve.any():
        return None
    used = np.flatnonzero(has_curve[group] & ~np.isnan(suspicion))
    used = used[np.lexsort((-suspicion[used], group[used]))]
    group, suspicion = (np.cumsum(has_curve) - 1)[group[used]], suspicion[used]
    starts = np.append(True, (group[1:] != group[:-1]) | (suspicion[1:] != suspicion[:-1]))
    step, outcome = np.cumsum(starts) - 1, _outcome(tallies)[used]

    def by_step(column: str) -> Floats:
        return _by_outcome(tallies[column][used], step, outcome, step[-1] + 1)

    def ranking(totals: Floats, squares: Floats) -> Ranking:
        tp, fn, fp, tn = map(Weights, totals, squares)
        return Ranking(tp, fn, fp, tn, group[starts], int(has_curve.sum()))

    counts = by_step("n_labels")
    return Ranked(
        rows=rows[has_curve],
        weights=ranking(by_step("weight"), by_step("weight_squared")),
        counts=ranking(counts, counts),
        scores=(sign[used] * suspicion)[starts],
        is_binned=np.bincount(group, tallies["is_binned"][used]) > 0,
        scorings=[scorings[model] for model in rows["model"][has_curve]],
        method=method,
    )


def _outcome(tallies: Tally) -> Codes:
    """Each entry's position in `CONFUSION`."""
    return 2 * (tallies["label"] != POSITIVE) + ~tallies.is_flagged


def _by_outcome(values: Floats, position: Codes, outcome: Codes, size: int) -> Floats:
    """Sums with a row for each of `CONFUSION` and a column for each position."""
    sums = np.bincount(outcome * size + position, values, minlength=len(CONFUSION) * size)
    return sums.astype(float).reshape(len(CONFUSION), size)


def _has_curve(rows: pd.DataFrame, tallies: Tally, group: Codes, is_scored: Mask) -> Mask:
    """The tallies must be the row's very labels, with a score for each outcome that it has."""

    def sums(values: Floats) -> Floats:
        return _by_outcome(values, group, _outcome(tallies), len(rows))

    is_whole = sums(tallies["n_labels"]) == rows[list(CONFUSION)].to_numpy(dtype=float).T
    s, f = (rows[rate].to_numpy(dtype=float) for rate in ("sensitivity", "false_positive_rate"))
    is_needed = np.array([s, 1 - s, f, 1 - f]) > 1e-12
    return (is_whole & (~is_needed | (sums(tallies["weight"] * is_scored) > 0))).all(axis=0)


# Choosing one point on each curve.

_RATES = ("sensitivity", "specificity")
_FROM_CURVE = (
    "threshold",
    "positive_when",
    *(f"{rate}{end}" for rate in _RATES for end in ("", "_low", "_high")),
    "youden_j",
    "expected_cost",
    *CONFUSION,
)
_NOTES = {
    "ok": "Optimistic: chosen on this audit, it looks better here than it is. Check on new labels.",
    "no_curve": "There is no curve: it needs labelled failures and non-failures with scores.",
    "no_prevalence": "There is no corrected prevalence to weigh the costs by. Give `prevalence`.",
}
# Differences smaller than this are rounding error.
_DIGITS = 12


def best_thresholds(
    groups: pd.DataFrame, points: pd.DataFrame, goal: ThresholdGoal
) -> pd.DataFrame:
    """A row for each row of metrics in `groups`. `points["row"]` is an index of `groups`."""
    prevalence = groups["corrected_prevalence"]
    if goal.prevalence is not None:
        prevalence = pd.Series(goal.prevalence, index=groups.index)
    points = _scored(points, prevalence, goal)
    # On a tie the rule in use wins, and then the one that flags least.
    ranked = points[_qualifies(points, goal)].sort_values(
        ["merit", "youden_j", "in_use", "point"], ascending=[False, False, False, True]
    )
    best = ranked.drop_duplicates("row").set_index("row").reindex(groups.index)
    best = best[list(_FROM_CURVE)].astype(dict.fromkeys(CONFUSION, "Int64"))
    status = np.select(
        [
            groups["auc"].isna(),
            prevalence.isna() & (goal.miss_cost is not None),
            best["threshold"].isna(),
        ],
        ["no_curve", "no_prevalence", "none_qualifies"],
        "ok",
    )
    notes = _NOTES | {"none_qualifies": _why_none(goal)}
    return best.assign(status=status.astype(object), note=[notes[name] for name in status])


def _scored(points: pd.DataFrame, prevalence: pd.Series, goal: ThresholdGoal) -> pd.DataFrame:
    """`merit` is what the goal maximises. It is above 0 if the point beats using no judge."""
    sensitivity, specificity = points["sensitivity"], points["specificity"]
    youden_j = (sensitivity + specificity - 1).round(_DIGITS)
    merit, cost = youden_j, np.nan
    if goal.miss_cost is not None and goal.false_flag_cost is not None:
        failures = prevalence.reindex(points["row"]).to_numpy()
        of_none, of_all = failures * goal.miss_cost, (1 - failures) * goal.false_flag_cost
        cost = of_none * (1 - sensitivity) + of_all * (1 - specificity)
        merit = (np.minimum(of_none, of_all) - cost) / (of_none + of_all)
    elif len(goal.floors) == 1:
        merit = specificity if "sensitivity" in goal.floors else sensitivity
    return points.assign(youden_j=youden_j, expected_cost=cost, merit=merit.round(_DIGITS))


def _qualifies(points: pd.DataFrame, goal: ThresholdGoal) -> pd.Series:
    qualifies = points["threshold"].notna() & points["merit"].notna()
    # A floor may force a cost above that of flagging nothing, and is still to be met.
    if not (goal.floors and goal.miss_cost):
        qualifies &= points["merit"] > 0
    for rate, floor in goal.floors.items():
        held = points[f"{rate}_low" if goal.on == "lower_bound" else rate]
        qualifies &= held >= floor - 10.0**-_DIGITS
    return qualifies


def _why_none(goal: ThresholdGoal) -> str:
    if goal.floors:
        floors = " and ".join(f"{rate} {floor:g}" for rate, floor in goal.floors.items())
        if goal.on == "lower_bound":
            return f"No useful threshold has a lower bound of {floors}. More labels may find one."
        return f"No useful threshold reaches {floors}."
    if goal.miss_cost:
        return "No threshold costs less than flagging nothing, or flagging everything."
    return "No threshold is better than chance. Check the direction of the score."
