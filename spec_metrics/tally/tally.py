"""A tally: entries with keys and sums, and every way in which they are added up."""

import datetime as dt
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.grouping import Codes, Grouping, positions_in
from spec_metrics.stats.interval import Floats, Mask
from spec_metrics.tables.daily import BALLOTS, FIRST_LABEL, IS_CHECKED, OF_TRAFFIC, STATES, SUMS
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.scale import (
    BINARY,
    HALVED,
    MISSING,
    NEGATIVE,
    POSITIVE,
    SKIP_MARK,
    TIED,
    Scale,
)

# First and last days. None stands for all rows, where there are no dates.
Spans = Sequence[tuple[dt.date, dt.date] | None]

_STATES = {column.name for column in STATES}
_ENDS = ("period_start", "period_end")
_NO_DAY = 0


@dataclass(frozen=True)
class Tally:
    """Each key and each sum has an array, with a value for each entry.

    A key that has `names` holds places in them, in order and with the missing name last. Other
    keys hold states or booleans. `in_periods` replaces the `day` by the period's two ends.
    """

    keys: Mapping[str, np.ndarray]
    names: Mapping[str, np.ndarray]
    sums: Mapping[str, Floats]
    strata: Strata
    scale: Scale = BINARY
    label_scale: Scale = BINARY

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        strata: Strata,
        scale: Scale = BINARY,
        sums: Collection[str] = SUMS,
        label_scale: Scale = BINARY,
    ) -> Self:
        """Every column that is not among `sums` is a key. Entries may share their keys."""
        keys, names = {}, {}
        for key in dict.fromkeys([*strata.cell_keys, *(n for n in frame if n not in sums)]):
            if key in _STATES or frame[key].dtype == bool:
                keys[key] = frame[key].to_numpy(np.int8 if key in _STATES else bool)
            else:
                keys[key], names[key] = _coded(frame[key])
        totals = {name: frame[name].to_numpy(float) for name in frame if name in sums}
        return cls(keys, names, totals, strata, scale, label_scale)

    @classmethod
    def stacked(cls, tallies: Sequence[Self]) -> Self:
        """The entries of tallies that have the same keys, names and sums."""
        first = tallies[0]
        keys = {key: np.concatenate([own.keys[key] for own in tallies]) for key in first.keys}
        sums = {name: np.concatenate([own.sums[name] for own in tallies]) for name in first.sums}
        return replace(first, keys=keys, sums=sums)

    def __len__(self) -> int:
        return len(self.keys["model"])

    def __contains__(self, name: str) -> bool:
        return name in self.keys or name in self.sums

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.names:
            return self.names[name][self.keys[name]]
        return self.keys[name] if name in self.keys else self.sums[name]

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: self[name] for name in (*self.keys, *self.sums)}, copy=False)

    def has(self, key: str, *names: object) -> Mask:
        """The entries that have one of these names."""
        return pd.Series(self.names[key]).isin(names).to_numpy()[self.keys[key]]

    def numbers(self, key: str) -> Floats:
        """The values of a key that holds numbers. They are NaN if the tally lacks it."""
        if key not in self:
            return np.full(len(self), np.nan)
        return self.names[key].astype(float)[self.keys[key]]

    def marked(self, key: str) -> Mask:
        """The values of a key that holds booleans. They are false if the tally lacks it."""
        return self.keys.get(key, np.zeros(len(self), dtype=bool))

    def of_cells(self, key: str, rows: pd.DataFrame) -> Floats:
        """Returns for each of `rows` the value of `key` that all the entries of its cell have."""
        if key not in self:
            return np.full(len(rows), np.nan)
        names = self.strata.cell_keys
        own = self.where(self.grouped_by(*names).members)
        return np.append(own.numbers(key), np.nan)[positions_in(own.frame[names], rows[names])]

    def where(self, entries: Mask | Codes) -> Self:
        keys, sums = ({n: x[entries] for n, x in own.items()} for own in (self.keys, self.sums))
        return replace(self, keys=keys, sums=sums)

    def assign(self, **columns: np.ndarray) -> Self:
        """Floats become sums, and states or booleans keys."""
        sums = {name: x for name, x in columns.items() if x.dtype == float}
        keys = {name: x for name, x in columns.items() if name not in sums}
        return replace(self, keys={**self.keys, **keys}, sums={**self.sums, **sums})

    def only(self, entries: Mask) -> Self:
        """Returns all the entries, of which only these count."""
        return self.assign(**{name: values * entries for name, values in self.sums.items()})

    def without(self, *names: str) -> Self:
        keys, sums = (
            {name: x for name, x in own.items() if name not in names}
            for own in (self.keys, self.sums)
        )
        return replace(self, keys=keys, sums=sums)

    def relabelled(self, entries: Mask, label: int) -> Self:
        return self.assign(label=np.where(entries, label, self["label"]))

    def with_ties_halved(self) -> Self:
        """Each tie as half a failure and half a non-failure, which together are worth one label."""
        is_tie = (self["doubt"] == TIED) & (self["label"] == MISSING) & (self["n_labels"] > 0)
        if not is_tie.any():
            return self
        ties, n = self.where(is_tie), is_tie.sum()
        halves = ties.assign(doubt=np.full(n, HALVED), **{k: x / 2 for k, x in ties.sums.items()})
        sides = (halves.assign(label=np.full(n, side)) for side in (NEGATIVE, POSITIVE))
        return self.stacked([self.where(~is_tie), *sides])

    def with_votes_shared(self) -> Self:
        """An item with `ballots` as a part of one label for each class, by its share of them."""
        if BALLOTS not in self:
            return self
        is_split, plain = ~self.has(BALLOTS, None), self.without(BALLOTS)
        votes = votes_in(self.names[BALLOTS], len(self.label_scale))[self.keys[BALLOTS][is_split]]
        split, parts = plain.where(is_split), [plain.where(~is_split)]
        for label, n_votes in enumerate(votes.T):
            # The traffic stays whole, beside the class that leads.
            leads, share = split["label"] == label, n_votes / votes.sum(axis=1)
            sums = {n: x * (leads if n in OF_TRAFFIC else share) for n, x in split.sums.items()}
            parts.append(split.assign(label=np.full(len(split), label), **sums).where(share > 0))
        return self.stacked(parts)

    def before_checks(self) -> Self:
        """Returns the tally with the labellers' labels, also where experts have checked them."""
        if FIRST_LABEL not in self:
            return self
        first = self[FIRST_LABEL]
        label = np.where(self.marked(IS_CHECKED) & (first < MISSING), first, self["label"])
        return self.assign(label=label.astype(np.int8)).without(IS_CHECKED)

    def with_two_classes(self, flags: Sequence[int], failures: Sequence[int]) -> Self:
        """Each class of the verdicts, and of the labels, as the one of two that is given for it."""
        states = {
            name: np.append(own, range(len(own), SKIP_MARK)).astype(np.int8)[self[name]]
            for name, own in (("verdict", flags), ("label", failures))
        }
        scale = replace(BINARY, if_missing=self.scale.if_missing)
        return replace(self.assign(**states), scale=scale, label_scale=BINARY)

    def of_verdicts_alone(self) -> Self:
        """Rows without a verdict then count in none of the judge's rates."""
        return replace(self, scale=replace(self.scale, if_missing=MISSING))

    def grouped_by(self, *keys: str) -> Grouping:
        return Grouping.by(*(self.keys[key] for key in keys))

    def split(self, groups: Grouping, strata: Sequence[str]) -> Grouping:
        return groups.split(*(self.keys[self.strata.key_of[name]] for name in strata))

    def merged(self) -> Self:
        """One entry for each value of the keys, in their order."""
        groups = self.grouped_by(*self.keys)
        sums = {name: groups.sum(values) for name, values in self.sums.items()}
        return self.where(groups.members).assign(**sums)

    def in_periods(self, spans: Spans, only: Sequence[Codes] | None = None) -> Self:
        """The days added up for each span. Spans may overlap.

        `only` names the entries of each span, if they are not all those `within` it.
        """
        pooled = self.without("day")
        alike = pooled.grouped_by(*pooled.keys).ids
        parts = [(own, Grouping.by(alike[own])) for own in only or self.within(spans)]
        members = np.concatenate([alike[:0], *(own[groups.members] for own, groups in parts)])
        sizes = np.array([len(groups.members) for _, groups in parts], dtype=np.intp)
        keys = dict.fromkeys(_ENDS, np.arange(len(spans)).repeat(sizes))
        keys |= {key: codes[members] for key, codes in pooled.keys.items()}
        sums = {
            name: np.concatenate([values[:0], *(groups.sum(values[own]) for own, groups in parts)])
            for name, values in self.sums.items()
        }
        ends = np.array([span or (None, None) for span in spans], dtype=object).reshape(-1, 2)
        names = {**self.names, **dict(zip(_ENDS, ends.T, strict=True))}
        return replace(self, keys=keys, names=names, sums=sums)

    def within(self, spans: Spans) -> Iterator[Codes]:
        """The entries of each span. Those without a day, as a reference set's, are in all."""
        numbers = [day.toordinal() if day else _NO_DAY for day in self.names["day"]]
        days = np.array(numbers, dtype=np.intp)[self.keys["day"]]
        order = np.argsort(days, kind="stable")
        days = days[order]
        undated = order[days == _NO_DAY]
        for span in spans:
            ends = [span[0].toordinal(), span[1].toordinal() + 1] if span else [0, 0]
            first, after = np.searchsorted(days, ends)
            yield np.concatenate([undated, order[first:after]])

    @property
    def days(self) -> set[dt.date]:
        return set(self.names["day"][np.unique(self.keys["day"])]) - {None}

    @cached_property
    def verdict(self) -> Codes:
        """Each entry's place in the scale."""
        return self.scale.read(self["verdict"]).astype(np.intp)

    @cached_property
    def has_verdict(self) -> Mask:
        return self.verdict < self.scale.none

    @cached_property
    def is_flagged(self) -> Mask:
        return np.isin(self.verdict, self.scale.places_of(1))

    @cached_property
    def by_verdict(self) -> list[Mask]:
        """The entries of each verdict. Of two, the second says it all."""
        return [self.verdict == own for own in range(len(self.scale) == 2, len(self.scale))]

    @property
    def is_graded(self) -> bool:
        """Whether the job has a `scale`."""
        return self.scale.is_listed or self.label_scale.is_listed

    @cached_property
    def is_judged(self) -> Mask:
        """The entries that count in the judge's rates."""
        return self.verdict < len(self.scale.judged)

    @cached_property
    def rows(self) -> Floats:
        """The traffic that `is_judged`."""
        return self["n_rows"] * self.is_judged

    @cached_property
    def is_audit(self) -> Mask:
        """The entries that are judged and have a label."""
        return self.is_judged & (self["label"] < MISSING)

    @cached_property
    def labels(self) -> Floats:
        return self.all_labels * self.is_judged

    @cached_property
    def all_labels(self) -> Floats:
        return np.where(self["label"] < MISSING, self["n_labels"], 0)

    def rows_in(self, groups: Grouping) -> Floats:
        """All the traffic, by verdict and group."""
        return groups.table(self["n_rows"], self.verdict, self.scale.none + 1)

    def table(self, values: Floats, groups: Grouping) -> Floats:
        """Some value of the labelled entries, summed by verdict, label and group."""
        shape, is_labelled = (self.scale.none + 1, len(self.label_scale)), self["label"] < MISSING
        outcome = (self.verdict * shape[1] + self["label"]) * is_labelled
        sums = groups.table(np.where(is_labelled, values, 0), outcome, shape[0] * shape[1])
        return sums.reshape(*shape, len(groups.members))

    def weights_in(self, groups: Grouping) -> Weights:
        """Returns a weighed tally's weights, by verdict, label and group."""
        return Weights(
            self.table(self["weight"], groups), self.table(self["weight_squared"], groups)
        )


def votes_in(ballots: Iterable[str | None], n_classes: int) -> Floats:
    """A row for each, with its votes for each class. It is all 0 for a missing one."""
    votes = [json.loads(own) if isinstance(own, str) else [0] * n_classes for own in ballots]
    return np.array(votes, dtype=float).reshape(-1, n_classes)


def _coded(values: pd.Series) -> tuple[Codes, np.ndarray]:
    codes, distinct = pd.factorize(values, sort=True)
    codes = codes.astype(np.int32)
    if (codes >= 0).all():
        return codes, distinct.to_numpy()
    missing = np.nan if values.dtype == float and len(distinct) else None
    return np.where(codes < 0, len(distinct), codes), np.append(distinct.to_numpy(), [missing])
