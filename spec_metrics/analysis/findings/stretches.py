"""One judge's days: where its figures shift, and how any two sets of those days compare."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.sides import Side, Sides
from spec_metrics.analysis.estimation.rollup import roll_up
from spec_metrics.days import Span
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.stats.breaks import Move, moves
from spec_metrics.stats.interval import Mask
from spec_metrics.tables.daily import IS_RERUN
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.strata import Level, Parts
from spec_metrics.tally.tally import Tally

# The squared z of a break in the verdicts, and of one that only the labels suggest. The second
# kind has yet to pass a strict test of its two stretches.
_PRICE, _PRICE_BY_LABELS = 18, 8
# A move in the verdicts is worth telling from this share of their level, or of `_COMMON`.
_NOTABLE, _COMMON = 0.1, 0.2
# A level is back where it was if it is within this share of the move.
_BACK = 1 / 3
# Of the rows, this share must have gone to another version of the judge.
_NOTABLE_SHARE = 0.05
_SATURDAY = 5


@dataclass(frozen=True, eq=False)
class DailyTally:
    """A job's tally, to be added up over any days."""

    tally: Tally
    method: Method

    @cached_property
    def _days(self) -> Sampled:
        days = self.method.by_day(self.tally)
        return days.assign(lacks_labels=self.method.design.lacks_labels(days))

    @cached_property
    def before_checks(self) -> DailyTally:
        return replace(self, tally=self.tally.before_checks())

    def of_judge(self, model: str, failure_type: str) -> DailyTally:
        """Narrows the tally to one judge, and to that of `flagged_by`, which sets its weights."""
        is_own = self.tally.has("model", model or None, self.method.driver or model or None)
        is_own &= self.tally.has("failure_type", failure_type or None)
        return replace(self, tally=self.tally.where(is_own))

    def rows(self, sets: Sequence[Collection[dt.date]], levels: list[Level]) -> pd.DataFrame:
        """Rows of `metrics` for each set of days, whose place is their `period`."""
        days = self._days
        entries = [np.flatnonzero(days.has("day", None, *own)) for own in sets]
        names = [dt.date.fromordinal(place + 1) for place in range(len(sets))]
        rows = roll_up(days.in_periods([Span(n, n) for n in names], entries), self.method, levels)
        places = [name.toordinal() - 1 for name in rows["period_start"]]
        rows = rows.fillna({"model": "", "failure_type": ""})
        return rows.assign(period=places, confidence=self.method.limits.confidence)


class Shift(NamedTuple):
    """Places in a series: the level moves from `first` to `last`, and is back from `until`.

    One that `is_notable` shows plainly in the verdicts, so that something has surely changed.
    """

    first: int
    last: int
    until: int
    size: float
    is_notable: bool
    is_slow: bool


@dataclass(frozen=True, eq=False)
class Series:
    """One judge's total, or one segment of it. `daily` has its rows, each `period` a day."""

    history: DailyTally
    daily: pd.DataFrame
    level: Level = ()

    @cached_property
    def days(self) -> np.ndarray:
        return self.daily["period"].to_numpy()

    @property
    def model(self) -> str:
        return self.daily["model"].iloc[0]

    @cached_property
    def parts(self) -> Parts:
        names = self.history.method.strata.names_in(METRICS)
        return [(names[name], self.daily[names[name]].iloc[0]) for name in self.level]

    @cached_property
    def is_labelled(self) -> Mask:
        """A reference set without dates says nothing of any one day."""
        is_timeless = self.history.tally.has("day", None).any()
        return (self.daily["n_labelled"] > 0).to_numpy() & ~is_timeless

    def verdicts(self, days: Mask) -> float:
        """The share flagged on those days, or the mean verdict."""
        rows = self.daily[days].dropna(subset=[name := self.history.method.uncorrected])
        return float(np.average(rows[name], weights=rows["n_rows"])) if len(rows) else np.nan

    def compared(self, pairs: Sequence[Sequence[Mask]], with_strata: bool = False) -> Sides:
        """Compares each pair's first set of days with its second, as far as they have labels."""
        method = self.history.method
        levels = [own for own in method.strata.levels if len(own) < 2] if with_strata else None
        known = [own & self.is_labelled for pair in pairs for own in pair]
        every = (own for pair in pairs for own in pair)
        sets = [
            self.days[own if own.any() else whole] for own, whole in zip(known, every, strict=True)
        ]

        def sides(history: DailyTally) -> Sides:
            rows = history.rows(sets, levels or [self.level])
            rows = rows[rows["model"] == self.model]
            for column, value in self.parts:
                rows = rows[rows[column].isna() if pd.isna(value) else rows[column] == value]
            rows = rows.assign(period=rows["period"] // 2, **{"is second": rows["period"] % 2 == 1})
            return Sides.of(rows[~rows["is second"]], rows[rows["is second"]], method, "period")

        return sides(self.history).like_with_like(lambda: sides(self.history.before_checks))

    def shifts(self, are_alike: Callable[[Mask, Mask], bool]) -> list[Shift]:
        """Every place at which something may have changed.

        A move that undoes an earlier one ends it, if the days before and after `are_alike`.
        """
        method, n = self.history.method, len(self.days)
        in_verdicts = self._moves(method.uncorrected, 0, n, _PRICE)
        found: list[Shift] = []
        for place, move in enumerate(in_verdicts):
            near = min(move.before, 1 - move.before, _COMMON)
            is_notable = abs(move.size) >= _NOTABLE * near
            undone = [
                own
                for own in found
                if own.until == n and abs(own.size + move.size) < _BACK * abs(own.size)
            ]
            if undone and not move.is_slow:
                start = max((own.last for own in found if own.last < undone[-1].first), default=0)
                end = in_verdicts[place + 1].first if in_verdicts[place + 1 :] else n
                if are_alike(self.between(move.last, end), self.between(start, undone[-1].first)):
                    found[found.index(undone[-1])] = undone[-1]._replace(until=move.first)
                    if move.first < move.last:  # A day on the way back may be an event of its own.
                        found.append(Shift(move.first, move.first, move.last, 0, False, False))
                    continue
            found.append(Shift(move.first, move.last, n, move.size, is_notable, move.is_slow))
        ends = [0, *(end for move in in_verdicts for end in move[:2]), n]
        for start, end in list(pairwise(ends))[::2]:
            for rate in (method.outcome, *method.judged_by):
                for move in self._moves(rate or "", start, end, _PRICE_BY_LABELS):
                    if all(abs(move.first - own.first) > 1 for own in found):
                        found.append(Shift(move.first, move.last, n, 0, False, move.is_slow))
        return sorted(found)

    @cached_property
    def _versions(self) -> pd.DataFrame:
        """Each day's rows, with a column for each version of the judge."""
        method, tally = self.history.method, self.history.tally
        own = tally.where(tally.has("model", self.model or None) & ~tally.marked(IS_RERUN))
        version = own.keys[method.strata.key_of[method.version]] if method.version else 0
        rows = pd.DataFrame({"day": own["day"], "version": version, "n": own["n_rows"]})
        by_day = rows.groupby(["day", "version"])["n"].sum().unstack(fill_value=0)
        return by_day.reindex(self.days, fill_value=0)

    def has_other_version(self, shift: Shift) -> bool:
        before = self._versions.iloc[max(shift.first - 2, 0) : shift.first].sum()
        after = self._versions.iloc[shift.last : min(shift.last + 2, shift.until)].sum()
        return bool((after / after.sum() - before / before.sum()).max() > _NOTABLE_SHARE)

    def new_versions(self) -> list[Shift]:
        shares = self._versions.div(self._versions.sum(axis=1), axis=0).to_numpy()
        places = sorted({*(shares > _NOTABLE_SHARE).argmax(axis=0)} - {0})
        return [Shift(place, place, len(self.days), 0, False, False) for place in places]

    def between(self, start: int, end: int) -> Mask:
        places = np.arange(len(self.days))
        return (start <= places) & (places < end)

    def stretches(self, shifts: Sequence[Shift]) -> list[tuple[Mask, Mask]]:
        """Returns for each shift the days after and before it on which no other shift differs."""
        # A slow move lends its outer thirds to its sides, which may have no other days.
        lent = [(own.last - own.first) // 3 * own.is_slow for own in shifts]
        spans = [
            (own.first + n, own.last - n, own.until) for own, n in zip(shifts, lent, strict=True)
        ]
        is_on = np.array([self.between(last, until) for _, last, until in spans])
        is_moving = np.array([self.between(first, last) for first, last, _ in spans])
        found = []
        for place, (own, n) in enumerate(zip(shifts, lent, strict=True)):
            others = np.arange(len(shifts)) != place
            is_same = (is_on[others] == is_on[others, own.last][:, None]).all(axis=0)
            is_same &= ~is_moving.any(axis=0)
            sides = (is_same & is_on[place], is_same & ~is_on[place])
            is_clean = ~self.between(own.first, own.last)
            after, before = (x & is_clean if (x & is_clean).sum() > n else x for x in sides)
            found.append((after, before))
        return found

    def _moves(self, rate: str, start: int, end: int, price: float) -> list[Move]:
        method = self.history.method
        if rate not in method.rates:
            return []
        is_known = self.between(start, end) & self.daily[rate].notna().to_numpy()
        places = np.flatnonzero(is_known & (self.is_labelled | (rate == method.uncorrected)))
        own = Side(self.daily.iloc[places], method).rate(rate)
        is_weekend = np.array([day.weekday() >= _SATURDAY for day in self.days[places]], dtype=bool)
        return [
            move._replace(first=int(places[move.first]), last=int(places[move.last]))
            for move in moves(own, method.limits.confidence, is_weekend, price)
        ]
