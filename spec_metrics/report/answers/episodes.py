"""The changes that hold up on a page of many periods, each told once.

`changes` is made for one look a night. Over a month of several judges, some of its rows would
be alarms by chance alone, and one lasting change would fill a row for each day.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from spec_metrics.formatting import Row
from spec_metrics.report.contrasts import interval_of
from spec_metrics.report.view import View, once_a_view
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.interval import Mask
from spec_metrics.tables.columns import TOTAL

# The first of these that moved is the one that an episode is followed by.
_RATES = ("flag_rate", "corrected_prevalence", "specificity", "sensitivity")
_SERIES = ["model", "failure_type"]
# Heavy traffic shows every wobble of the flags, so a move must be this many times the usual one.
_STANDS_OUT = 5
_FEWEST_STEPS = 5
# The median distance between two draws from a normal curve, in standard deviations.
_MEDIAN_STEP = 0.954


@dataclass(eq=False)
class Episode:
    """Periods of one judge in which `rate` stood at a new level. `later` are all after its first."""

    rate: str
    later: list[Row]
    rows: list[Row] = field(default_factory=list)

    @property
    def first(self) -> Row:
        return self.rows[0]

    def holds_in(self, row: Row, side: str = "first") -> bool:
        """Whether the row is near the new level or, with `second`, the old one."""
        distance = abs(row[f"{self.rate}_first"] - self.first[f"{self.rate}_{side}"])
        return bool(distance < abs(self.first[f"{self.rate}_difference"]) / 2)

    @property
    def has_passed(self) -> bool:
        """The latest period may be a new change, so most of the others can settle it too."""
        is_back = [self.holds_in(row, "second") for row in self.later]
        return bool(is_back) and (is_back[-1] or sum(is_back) > len(is_back) / 2)

    @property
    def has_lasted(self) -> bool:
        return bool(self.later) and not self.has_passed and self.holds_in(self.later[-1])

    @property
    def of_failures(self) -> Row | None:
        """The first period whose labels show that the failures changed."""
        return self._showing("corrected_prevalence", 1)

    @property
    def of_judge(self) -> dict[str, Row]:
        """The same for each of the judge's two rates that changed."""
        rates = ("sensitivity", "specificity")
        found = {rate: self._showing(rate, len(rates)) for rate in rates}
        return {rate: row for rate, row in found.items() if row}

    def concerns(self, rates: tuple[str, ...]) -> bool:
        shown = {self.rate, *self.of_judge, *["corrected_prevalence"] * bool(self.of_failures)}
        return bool(shown & set(rates))

    def _showing(self, rate: str, n_rates: int) -> Row | None:
        rows = pd.DataFrame(self.rows)
        shows = rows[f"{rate} may move"] & _is_clear(rows, rate, n_rates * len(rows))
        return self.rows[int(shows.argmax())] if shows.any() else None


@once_a_view
def episodes(view: View) -> list[Episode]:
    """The latest first. A stratum has one only where its total has had none of late."""
    changes = view.changes
    if changes.empty:
        return []
    is_total = changes["stratum_by"] == TOTAL
    found = [
        episode
        for _, own in _with_moves(view, changes[is_total]).groupby(_SERIES)
        for episode in _of_series(own.to_dict("records"))
    ]
    since = changes["baseline_start"].max()
    recent = (episode.rows[-1] for episode in found if episode.rows[-1]["period_end"] >= since)
    told = {(row["model"], row["failure_type"]) for row in recent}
    found += [
        Episode(row["moved rate"], [], [row])
        for row in _with_moves(view, changes[~is_total]).to_dict("records")
        if row["moved rate"] and (row["model"], row["failure_type"]) not in told
    ]
    places = {(judge.model, judge.failure_type): place for place, judge in enumerate(view.judges)}
    found.sort(key=lambda e: places.get((e.first["model"], e.first["failure_type"]), len(places)))
    return sorted(found, key=lambda episode: episode.first["period_end"], reverse=True)


def _is_clear(rows: pd.DataFrame, rate: str, n_tests: int) -> Mask:
    gap = Gap.stretching(interval_of(rows, f"{rate}_difference"), rows["confidence"].iloc[0])
    return gap.is_clear(1 / n_tests) & ~gap.plain.undefined


def _with_moves(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the rates that may have moved, and the first that did. No stratum's name has a space."""
    if rows.empty:
        return rows.assign(**{"moved rate": ""})
    is_total = (rows["stratum_by"] == TOTAL).all()
    is_tag = rows["failure_type"].map(view.is_tag)
    of_failures, of_judge = (rows["cause"].isin([c, "both"]) for c in ("failures", "judge"))
    # Tags share their flags, and a stratum has no history here to show its usual wobble.
    may_move = {
        "flag_rate": (rows["cause"] != "none") & ~is_tag & is_total,
        "corrected_prevalence": of_failures,
        "specificity": of_judge & ~is_tag,
        "sensitivity": of_judge,
    }
    if is_total:
        may_move = {rate: may & ~_is_usual(view, rows, rate) for rate, may in may_move.items()}
    moved = [may_move[rate] & _is_clear(rows, rate, len(_RATES) * len(rows)) for rate in _RATES]
    added = {f"{rate} may move": may for rate, may in may_move.items()}
    return rows.assign(**added, **{"moved rate": np.select(moved, _RATES, "")})


def _is_usual(view: View, rows: pd.DataFrame, rate: str) -> pd.Series:
    """Near the median of the periods before. One odd day moves a baseline, but not that."""
    is_usual = pd.Series(False, rows.index)
    histories = dict(list(view.trend.groupby(_SERIES)))
    for key, own in rows.groupby(_SERIES):
        if key not in histories:
            continue
        past = histories[key]
        values = pd.Series(past[rate].to_numpy(float), pd.to_datetime(past["period_start"]))
        days = f"{max(view.settings.baseline_days, 1)}D"
        usual = values.rolling(days, closed="left").median()
        near = own[f"{rate}_difference"].abs() / 2
        steps = values.diff().abs().dropna()
        if rate == "flag_rate" and len(steps) >= _FEWEST_STEPS:
            near = near.clip(lower=_STANDS_OUT * steps.median() / _MEDIAN_STEP)
        before = usual.reindex(pd.to_datetime(own["period_start"])).to_numpy()
        is_usual[own.index] = (own[f"{rate}_first"] - before).abs() <= near
    return is_usual


def _of_series(rows: list[Row]) -> list[Episode]:
    begun: list[tuple[int, Episode]] = []
    for place, row in enumerate(rows):
        if not row["moved rate"]:
            continue
        for start, episode in reversed(begun):
            holds = [episode.holds_in(since) for since in rows[start + 1 : place + 1]]
            if holds[-1] and np.mean(holds) > 0.5:
                episode.rows.append(row)
                break
        else:
            own = _without_echoes(row, [episode for _, episode in begun])
            if own[f"{own['moved rate']} may move"]:
                begun.append((place, Episode(own["moved rate"], rows[place + 1 :], [own])))
    return [episode for _, episode in begun]


def _without_echoes(row: Row, earlier: list[Episode]) -> Row:
    """A baseline that reaches back before an earlier change shows that change again."""
    echoes = {}
    for episode in earlier:
        if episode.first["period_start"] < row["baseline_start"] or episode.has_passed:
            continue
        for rate in filter(lambda rate: episode.concerns((rate,)), _RATES[1:]):
            level = pd.DataFrame(episode.rows)[f"{rate}_first"].median()
            gap, old_gap = (own[f"{rate}_difference"] for own in (row, episode.first))
            if gap * old_gap > 0 and (row[f"{rate}_first"] - level) / gap < 0.5:
                echoes[f"{rate} may move"] = False
    return {**row, **echoes}
