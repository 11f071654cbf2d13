"""A tally with the groups in which its labels were drawn, and what a label stands for there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from spec_metrics.stats.grouping import Codes, Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio, z_score
from spec_metrics.tables.daily import HEAVIEST, IS_RERUN, QUEUE_WEIGHT
from spec_metrics.tally.scale import AWAITED, MISSING, SKIPPED, TIED
from spec_metrics.tally.tally import Tally

# Labels of a stratum without traffic still give its own rates, and count for nothing beside others.
NO_ROWS = 1e-12
# Before the name of a day's sum, as it would be if the open rows had labels.
IF_LABELLED = "if labelled: "
# The driver of labels that were drawn on a column of each row. No judge has this name.
OWN_COLUMN = " "
# With paired arms, the key of the pair of flags on which an item may have been drawn.
KIND = "kind"


@dataclass(frozen=True)
class Sampled(Tally):
    """`driver` is the judge on whose flags the labels of all judges were drawn, if any.

    In `own_strata` each judge has values of its own, as it has versions.
    """

    stratified_by: tuple[str, ...] = ()
    driver: str | None = None
    own_strata: tuple[str, ...] = ()

    @classmethod
    def drawn(
        cls,
        tally: Tally,
        stratified_by: tuple[str, ...],
        driver: str | None = None,
        own_strata: tuple[str, ...] = (),
    ) -> Self:
        own = {field.name: getattr(tally, field.name) for field in fields(Tally)}
        return cls(**own, stratified_by=stratified_by, driver=driver, own_strata=own_strata)

    @property
    def period(self) -> str:
        return "period_start" if "period_start" in self else "day"

    @cached_property
    def judges(self) -> Grouping:
        """One group for each judge and failure type."""
        return self.grouped_by("model", "failure_type")

    @cached_property
    def totals(self) -> Grouping:
        return Grouping.by(self.keys[self.period], self.judges.ids)

    @cached_property
    def sampling_strata(self) -> Grouping:
        return self.split(self.totals, self.stratified_by)

    @cached_property
    def kinds(self) -> Grouping | None:
        return self.sampling_strata.split(self.keys[KIND]) if KIND in self else None

    def fitted_to_kinds(self) -> Self:
        """Stretches the weights so that the labels of each kind stand for just its rows."""
        if self.kinds is None:
            return self
        weight = self.kinds.sum_beside(self["weight"] * (self["label"] < MISSING))
        stretch = np.nan_to_num(ratio(self.kinds.sum_beside(self["n_rows"]), weight))
        return self.assign(
            weight=self["weight"] * stretch,
            weight_squared=self["weight_squared"] * stretch**2,
            n_unreached=self["n_rows"] * ((weight == 0) & self.has_verdict),
        )

    def as_one_period(self) -> Self:
        """Returns the entries with all their days in one period."""
        return self.assign(**dict.fromkeys(("period_start", "period_end"), self.keys["day"] * 0))

    def across_models(self, strata: tuple[str, ...]) -> Grouping:
        """The entries that have one driver."""
        if self.driver == OWN_COLUMN:
            return self.split(self.totals, strata)
        shared = [name for name in strata if name not in self.own_strata]
        return self.split(self.grouped_by(self.period, "failure_type"), shared)

    @cached_property
    def follows(self) -> Mask:
        """The entries whose labels were drawn on other flags than their verdicts."""
        return ~self.has("model", self.driver) & bool(self.driver)

    @cached_property
    def drives(self) -> Mask:
        """The entries whose traffic shows the sizes of the driver's quotas."""
        return ~self.follows | (self.driver == OWN_COLUMN)

    @cached_property
    def sets_quotas(self) -> Mask:
        """The entries of `drives` from which the other judges' weights come."""
        return self.drives & (~self.marked(IS_RERUN) | (self.driver == OWN_COLUMN))

    @cached_property
    def quota(self) -> Codes:
        """The verdict that each entry's labels were drawn on."""
        if not self.driver:
            return self.verdict
        return np.where(self.follows, self.scale.read(self["drawn_on"]), self.verdict)

    @cached_property
    def has_moved(self) -> Mask:
        """The entries of days on which the traffic has changed since `sample` drew from it."""
        return ~np.isnan(self.numbers(HEAVIEST))

    @cached_property
    def is_as_drawn_from(self) -> Mask:
        """The entries of days whose labels should be like their traffic."""
        return ~self.has_moved & ~self.marked("has_late_rows")

    @cached_property
    def is_open(self) -> Mask:
        """Rows that were to have a label, and may lack it for what they are."""
        is_open = np.isin(self["doubt"], (TIED, SKIPPED))
        if HEAVIEST in self:
            # A later draw passed these by, as they were out, and so has none of their kind.
            is_needed = self.has_moved & ~np.isnan(self.numbers(QUEUE_WEIGHT))
            is_open |= is_needed & (self["doubt"] == AWAITED)
        return is_open & (self["label"] >= MISSING) & (self["n_labels"] > 0)

    def at_extremes(self, is_flagged: Mask) -> Iterator[Self]:
        """Yields the tally with its open rows labelled, in each way that moves some rate most."""
        if not self.is_open.any():
            return
        sums = {n.removeprefix(IF_LABELLED): x for n, x in self.sums.items() if IF_LABELLED in n}
        last = len(self.label_scale) - 1
        own = np.minimum(self.verdict, last) if self.is_graded else is_flagged * 1
        # Each class in turn, the verdict's own, and the one furthest from that.
        for label in (*range(last + 1), own, last * (2 * own < last)):
            yield self.assign(label=np.where(self.is_open, label, self["label"]), **sums)

    @cached_property
    def n_drawn(self) -> Floats:
        """The `labels`, and the open rows. Left out, those would seem to have had no chance."""
        return np.where(self.is_open & self.is_judged, self["n_labels"], self.labels)


class Quotas(NamedTuple):
    """The `groups` whose rows were labelled at one rate, and what each entry adds to its own."""

    groups: Grouping
    rows: Floats
    labels: Floats

    def rows_for(self, units: Floats, least_rows: float = 0) -> Floats:
        """Returns for each entry its quota's rows divided by its quota's `units`, or else 0."""
        rows = np.maximum(self.groups.sum(self.rows), least_rows)
        return np.nan_to_num(ratio(rows, self.groups.sum(units)))[self.groups.ids]

    @property
    def are_unlabelled(self) -> Mask:
        """The entries of quotas that have rows and no label."""
        in_quota = self.groups.sum_beside
        return (in_quota(self.rows) > 0) & (in_quota(self.labels) == 0)


# Rows that may be of a kind, by verdict and label, of which the labels show nothing.
# A judge's flags on rows that had a small chance are rare among the labels, and weigh much. An
# audit often holds no false one, and then its scatter says nothing of them.

_ROUNDING = 1e-9


class Unseen(NamedTuple):
    """One kind of heavy label: its `weight` in each part, and how many were `seen`.

    `seen` is by verdict, label and part. `room` is by verdict and part: the rows that no label
    stands for. `stretch` turns the tally's weights into rows.
    """

    weight: Floats
    seen: Floats
    room: Floats
    stretch: Floats = np.array(1.0)


def room_in(tally: Sampled, parts: Grouping) -> Floats:
    return tally.rows_in(parts) - tally.table(tally["weight"], parts).sum(axis=1)


def unseen_rows(
    ways: Sequence[Unseen], tally: Sampled, groups: Grouping, parts: Grouping, confidence: float
) -> Floats | None:
    """Returns the most such rows that there may be, by verdict, label and group."""
    if not any(way.weight.any() for way in ways):
        return None
    lacking = np.max([np.sqrt(np.maximum(1 - way.seen, 0)) * way.weight for way in ways], axis=0)
    room = np.max([np.where(way.weight > 0, way.room, -np.inf) for way in ways], axis=0)[:, None]

    labels, rows = tally.weights_in(parts).scaled(ways[0].stretch), tally.rows_in(parts)[:, None]
    total, squares = (x.sum(axis=1, keepdims=True) for x in (labels.total, labels.squares))
    # The usual limits already allow for missing rows of the usual weight.
    usual = np.fmax(ratio(squares, total), 1)
    excess = lacking**2 - usual**2
    is_lacking = excess > _ROUNDING * usual**2

    def where_lacking(values: Floats) -> Floats:
        add_up = groups.of(parts).sum
        return np.array([[add_up(x) for x in kinds] for kinds in np.where(is_lacking, values, 0)])

    # Had there been more such rows than `by_chance`, one would probably have been drawn. More than
    # `by_room` do not fit into the traffic beside the rows that the labels stand for.
    by_chance = -np.log1p(-confidence) * np.sqrt(where_lacking(excess))
    noise = np.sqrt(np.maximum(where_lacking(squares - total), 0))
    by_room = where_lacking(room) + z_score(confidence) * noise
    return np.clip(np.minimum(by_chance, by_room), 0, where_lacking(rows))
