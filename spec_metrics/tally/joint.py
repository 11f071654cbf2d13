"""The traffic's shares by verdict and label in each group, and the limits of figures made of them.

A *trait* gives each verdict and label a value from 0 to 1, such as 1 to the failures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.bounded import LEAST_EXPECTED, Bands
from spec_metrics.stats.corrections import Correlations, begg_greenes, post_stratified, with_errors
from spec_metrics.stats.effective_sizes import Weights, correlation, errors_of, share
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, ratio
from spec_metrics.tally.checks import Checks
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.scale import MISSING
from spec_metrics.tally.tally import Tally

# Some classes, by their places in the scale.
Verdicts = tuple[int, ...]
# Anything that broadcasts to a table by verdict and label.
Trait = Floats | float


@dataclass(frozen=True)
class Limits:
    """How limits are taken. The first three fields are the settings of the same names."""

    confidence: float
    interval: str
    prevalence_interval: str
    # The limits that compound intervals are built from.
    part_interval: str = "midp"

    def direct(self, proportion: Proportion) -> Interval:
        return binomial_interval(proportion, self.interval, self.confidence)

    def part(self, proportion: Proportion) -> Interval:
        """A rate that goes into a compound interval."""
        return binomial_interval(proportion, self.part_interval, self.confidence)

    def as_parts(self) -> Self:
        """Returns the limits under which every figure is fit to go into another."""
        return replace(self, interval=self.part_interval, prevalence_interval="mover")


class _Traffic(NamedTuple):
    """The rows by verdict and group: all, those of labelled strata, and those spoken for."""

    whole: Floats
    sampled: Floats
    audited: Floats


@dataclass(frozen=True)
class Joint:
    """A weighed tally's traffic and labels by group. `parts` splits groups by sampling stratum.

    `spoken_for` says, by verdict and part, if the labels speak for the traffic there. `unseen`
    has, by verdict, label and group, the most rows that may be of a kind that the labels missed.
    A tally's `n_unreached` are rows that had no chance of a label, whatever their verdict.
    In groups whose verdicts `are_apart`, the labels of one never speak for another. `counted` is
    the traffic, if a joint of finer classes has worked it out. Where experts' `checks`
    speak for other labels, the tally's weights say so, and the limits are those of two phases.
    """

    tally: Tally
    units: Units
    parts: Grouping
    spoken_for: Mask
    limits: Limits
    unseen: Floats | None = None
    are_apart: Mask | np.bool_ = np.False_
    counted: _Traffic | None = None
    checks: Checks | None = None

    @property
    def groups(self) -> Grouping:
        return self.units.groups

    @cached_property
    def labels(self) -> Weights:
        """The labels' weights, by verdict, label and group."""
        return self.units.table(self.tally)

    @cached_property
    def traffic(self) -> _Traffic:
        if self.counted:
            return self.counted
        rows, add_up = self.tally.rows_in(self.parts), self.groups.of(self.parts).sum
        has_labels = self.parts.any(
            self.tally.is_audit & self.tally.has_verdict & (self.tally["weight"] > 0)
        )
        kinds = (rows, rows * (has_labels | self.spoken_for), rows * self.spoken_for)
        return _Traffic(*(np.array([add_up(own) for own in kind]) for kind in kinds))

    @cached_property
    def has_labels(self) -> Mask:
        """Whether there is a label, by verdict and group."""
        return self.labels.total.sum(axis=1) > 0

    @cached_property
    def covered(self) -> Floats:
        """The traffic behind `mean`. A class with no label stays in, and leaves it undefined."""
        is_class = self.having(self.classes) > 0
        return np.where(is_class & ~self.has_labels, self.traffic.sampled, self.traffic.audited)

    @property
    def flagged(self) -> Verdicts:
        return self.tally.scale.places_of(1)

    @property
    def passed(self) -> Verdicts:
        return tuple(own for own in self.verdicts if own not in self.flagged)

    @property
    def verdicts(self) -> Verdicts:
        """The verdicts that count in the judge's rates."""
        return self.tally.scale.judged

    @property
    def classes(self) -> Verdicts:
        return tuple(range(len(self.tally.scale)))

    @property
    def judged(self) -> Floats:
        return _of(self.traffic.whole, self.verdicts)

    @property
    def failure(self) -> Floats:
        """The trait of being a failure."""
        return np.array(self.tally.label_scale.flags, dtype=float)

    def having(self, verdicts: Verdicts) -> Floats:
        """The trait of having one of these verdicts."""
        return np.isin(range(self.tally.scale.none + 1), verdicts)[:, None].astype(float)

    def mean(self, trait: Trait, among: Verdicts | None = None) -> Interval:
        """The trait's mean in all the traffic, or in that of some verdicts.

        Each verdict's rate counts by its share of the traffic. With two classes, each is a
        proportion and has exact limits. They are mixed in one at a time.
        """
        if max(len(self.tally.scale), len(self.tally.label_scale)) > 2:
            return self.in_bands(trait, among)
        none = self.tally.scale.none
        verdicts = among or (*self.classes, none)
        mean = self._rate(trait, verdicts[0])
        for place, verdict in enumerate(verdicts[1:], 1):
            is_absent = (self.covered[verdict] == 0) & (verdict == none)
            if is_absent.all():
                continue
            shared = self._shared(trait, verdict, verdicts[:place])
            q = self.share((verdict,), verdicts[: place + 1])
            mixed = post_stratified(q, self._rate(trait, verdict), mean, shared)
            mean = mixed.unless(is_absent, mean)
        return mean

    def in_bands(self, trait: Trait, among: Verdicts | None = None) -> Interval:
        """Returns the `mean`, by a method that serves any number of classes."""
        bands, values = self.bands(among), self._as_table(trait)
        mean = bands.mean(values, self._design_effect(bands, values))
        return self._as_checked(mean, bands.stretch, values)

    def kappa(self, distance: Floats) -> Interval:
        """`distance` is by class of verdict and of label: from 0, where they agree, to 1."""
        bands, seen = self.bands(self.classes), self._as_table(np.pad(distance, ((0, 1), (0, 0))))
        shares = np.nan_to_num(ratio(bands.rows[:-1], bands.rows.sum(axis=0)))
        by_chance = (distance.T @ shares)[None]
        ratio_ = np.nan_to_num(ratio(bands.estimate(seen), bands.estimate(by_chance)))
        effect = self._design_effect(bands, seen - ratio_ * by_chance)
        quotient = bands.quotient(seen, by_chance, 2, effect)
        return self._as_checked(quotient, bands.stretch, seen, by_chance).complement()

    def checked(self, checks: Checks | None) -> "Joint":
        if checks is None:
            return self
        return replace(
            self, tally=checks.applied_to(self.tally), counted=self.traffic, checks=checks
        )

    @property
    def has_two_phases(self) -> Mask:
        """The groups in which experts' labels speak for other labelled rows."""
        return self.checks.extrapolates if self.checks else np.zeros(len(self.groups.members), bool)

    def errors(self, trait: Trait, fitted: Grouping | None = None) -> Floats:
        """What each entry adds to the error of the trait's mean.

        If the weights were `fitted` to the rows of some kinds, what a kind's labels have in common
        is as sure as its rows.
        """
        of_labels, of_rows = self._by_entry(*self.bands().errors(self._as_table(trait)))
        weight, common = self.tally["weight"] * (self.tally["label"] < MISSING), np.zeros(1)
        if fitted:
            common = ratio(fitted.sum_beside(of_labels * weight), fitted.sum_beside(weight))
            is_telling = fitted.sum_beside(self.tally.all_labels) >= LEAST_EXPECTED
            common = np.nan_to_num(common) * is_telling
        return (of_labels - common) * weight + (of_rows + common) * self.tally["n_rows"]

    def bands(self, among: Verdicts | None = None) -> Bands:
        """Returns the bands of the `covered` traffic, or of that of some verdicts."""
        if among not in self._bands:
            rows = self.covered * (self.having(among) if among else 1)
            may_join = (self.having(self.classes) > 0) & ~self.are_apart
            n_labels = self.tally.table(self.tally.all_labels, self.groups).sum(axis=1)
            may_join = np.broadcast_to(may_join, rows.shape)
            bands = Bands.of(rows, self.labels, n_labels, may_join, self.limits.confidence)
            self._bands[among] = replace(bands, unseen=self.unseen)
        return self._bands[among]

    def of_verdicts_alone(self) -> "Joint":
        return replace(self, tally=self.tally.of_verdicts_alone(), counted=self.traffic)

    def against_the_rest(self, flags: Sequence[int], failures: Sequence[int]) -> "Joint":
        """Returns a joint of two classes: the verdicts and labels marked 1 here, and the rest."""
        tally = self.tally.with_two_classes(flags, failures)
        units = self.units.of_other_flags(tally, tuple(flags) == self.tally.scale.flags)
        of_verdicts, of_labels = np.eye(3)[[*flags, 2]].T, np.eye(2)[list(failures)].T
        unseen = self.unseen
        if unseen is not None:
            unseen = np.array(
                [
                    [(unseen * np.outer(v, k)[..., None]).max(axis=(0, 1)) for k in of_labels]
                    for v in of_verdicts
                ]
            )
        checks = self.checks and self.checks.in_classes(np.array([*flags, 2]), np.array(failures))
        counted = _Traffic(*(of_verdicts @ rows for rows in self.traffic))
        return replace(
            self, tally=tally, units=units, unseen=unseen, counted=counted, checks=checks
        )

    def ratio(self, trait: Trait) -> Interval:
        """The flagged share of the traffic that has the trait: for failures, the sensitivity."""
        a, b = self.mean(trait, self.flagged), self.mean(trait, self.passed)
        rate = begg_greenes(self.share(self.flagged), a, b)
        _, sampled, audited = self.traffic
        lopsided = _of(audited, self.verdicts) < _of(sampled, self.verdicts)
        if not lopsided.any():
            return rate
        # A stratum labelled on one verdict only tilts the estimate, so the limits must also
        # allow for any rate among its other rows.
        wider = (
            own.widened(1 - ratio(_of(audited, verdicts), _of(sampled, verdicts)))
            for own, verdicts in ((a, self.flagged), (b, self.passed))
        )
        allowing = begg_greenes(self.limits.part(self.flag_rate(sampled)), *wider)
        return rate.unless(lopsided, rate.covering(allowing))

    def share(self, verdicts: Verdicts, among: Verdicts | None = None) -> Interval:
        """Some verdicts' share of the `covered` traffic, or of that of other verdicts."""
        key = (verdicts, among or self.verdicts)
        if key not in self._known:
            self._known[key] = self.limits.part(self._counts(self.covered, *key))
        return self._known[key]

    def flag_rate(self, rows: Floats) -> Proportion:
        """Returns the flags in some traffic by verdict and group, out of the rows it is worth."""
        return self._counts(rows, self.flagged, self.verdicts)

    def outside(self, rows: Floats, among: Verdicts | None = None) -> Floats:
        """The share of all the traffic, or of some verdicts', that is not among these rows."""
        verdicts = among or (*self.classes, self.tally.scale.none)
        everything, inside = _of(self.traffic.whole, verdicts), _of(rows, verdicts)
        if "n_unreached" in self.tally:
            inside = np.maximum(inside - self.groups.sum(self.tally["n_unreached"]), 0)
        return ratio(everything - inside, everything)

    def flagged_labels(self, trait: Trait) -> Proportion:
        """The flagged share of the weighted labels that have the trait."""
        flagged, passed = (self.having(own) * trait for own in (self.flagged, self.passed))
        return share(self.labels.of(flagged), self.labels.of(passed))

    def class_rates(self) -> tuple[Proportion, Proportion]:
        """The sensitivity and the false-positive rate in the labels, for correcting a flag rate.

        Where a cluster's flags raise the two together, both push the prevalence the same way.
        """
        classes, effect = (self.failure, 1 - self.failure), np.array(1.0)
        if not self.units.are_rows:
            sides = (self.having(self.flagged), self.having(self.passed))
            a, b = (errors_of(*(self.labels.of(v * c).clusters for v in sides)) for c in classes)
            effect = 1 + np.maximum(correlation(a, b), 0)
        s, f = map(self.flagged_labels, classes)
        return s.deflated(effect), f.deflated(effect)

    def in_labels(self, trait: Trait, among: Verdicts, is_part: bool = False) -> Interval:
        """The trait's rate among the weighted labels of some verdicts."""
        bunching = self.units.flagged_bunching if set(among) <= set(self.flagged) else 1
        counts = share(*self._split(trait, among), bunching)
        rate = self.limits.part(counts) if is_part else self.limits.direct(counts)
        rate = self._as_checked(rate, self.having(among), self._as_table(trait))
        if self.unseen is None:
            return rate
        with_it, without = self._split(trait, among, Weights(self.unseen, self.unseen))
        rows = _of(self.traffic.audited, among)
        down, up = ratio(without.total, rows), ratio(with_it.total, rows)
        return with_errors(rate, (rate.value * down, (1 - rate.value) * up))

    @cached_property
    def _known(self) -> dict[object, Interval]:
        """Limits take long, and several figures share them."""
        return {}

    @cached_property
    def _bands(self) -> dict[Verdicts | None, Bands]:
        return {}

    def _as_checked(
        self, plain: Interval, stretch: Floats, values: Floats, below: Floats | None = None
    ) -> Interval:
        """Allows for experts' checks in the mean of `values`, or its ratio to that of `below`."""
        checks = self.checks
        if checks is None or not checks.extrapolates.any():
            return plain
        bands, values = checks.bands(stretch, self.limits.confidence), checks.by_cell(values)
        if below is None:
            found = bands.mean(values, checks.effects[1])
        else:
            found = bands.quotient(values, checks.by_cell(below), 2, checks.effects[1])
        found = Interval.around(plain.value, found.low, found.high, top=2)
        return plain.unless(checks.extrapolates & ~plain.undefined, found)

    def _as_table(self, trait: Trait) -> Floats:
        values = np.asarray(trait, dtype=float)
        shape = self.labels.total.shape[:2]
        return values if values.ndim > len(shape) else np.broadcast_to(values, shape)[..., None]

    def _by_entry(self, of_labels: Floats, of_rows: Floats) -> tuple[Floats, Floats]:
        tally, group = self.tally, self.groups.ids
        is_labelled = tally["label"] < MISSING
        own = of_labels[tally.verdict, tally["label"] * is_labelled, group] * is_labelled
        return own, of_rows[tally.verdict, group]

    def _design_effect(self, bands: Bands, values: Floats) -> Floats | float:
        if self.units.are_rows:
            return 1
        of_labels, of_rows = bands.errors(values)
        independent = (self.labels.squares * of_labels**2).sum(axis=(0, 1))
        of_labels, of_rows = self._by_entry(of_labels, of_rows * (bands.rows > 0))
        errors = of_labels * self.tally["weight"] + of_rows * self.tally["n_rows"]
        squares = self.tally["n_rows"] * of_rows**2
        return self.units.effect_on(errors, squares, independent, self.labels.of(1).bunching)

    def _shared(self, trait: Trait, verdict: int, others: Verdicts) -> Correlations | None:
        """How the errors of one verdict's rate, the others' and its share go together."""
        if self.units.are_rows:
            return None
        sides = (self._split(trait, own) for own in ((verdict,), others))
        a, b = (errors_of(part.clusters, rest.clusters) for part, rest in sides)
        if verdict in self.classes:
            return self.units.correlations(a, b)
        # Only the flags' spread over the clusters is counted.
        return Correlations(np.array(0.0), np.array(0.0), correlation(a, b))

    def _rate(self, trait: Trait, verdict: int) -> Interval:
        values = np.broadcast_to(trait, self.labels.total.shape[:2])[verdict]
        key, opposite = (verdict, *values), (verdict, *(1 - values))
        if opposite in self._known:
            return self._known[opposite].complement()
        if key not in self._known:
            self._known[key] = self.in_labels(trait, (verdict,), is_part=True)
        return self._known[key]

    def _split(
        self, trait: Trait, among: Verdicts, table: Weights | None = None
    ) -> tuple[Weights, Weights]:
        """The weights of some verdicts with the trait, and without it."""
        table, own = table or self.labels, self.having(among)
        return table.of(own * trait), table.of(own * (1 - trait))

    def _counts(self, rows: Floats, verdicts: Verdicts, among: Verdicts) -> Proportion:
        return Proportion(_of(rows, verdicts), _of(rows, among)).deflated(self.units.flag_effect)


def _of(rows: Floats, verdicts: Verdicts) -> Floats:
    return rows[list(verdicts)].sum(axis=0)
