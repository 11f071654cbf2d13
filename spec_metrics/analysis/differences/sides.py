"""Two parts of the traffic: their estimates group by group, and the verdicts on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.estimation.rollup import HOW_CHECKED
from spec_metrics.designs.design import Method
from spec_metrics.rates import HITS, LENIENCE, basis_of, of_class
from spec_metrics.stats.corrections import LEAST_J
from spec_metrics.stats.gaps import Gap, discoveries, standard_error
from spec_metrics.stats.grouping import Grouping, codes_of, positions_in
from spec_metrics.stats.interval import Floats, Interval, Mask, Texts, ratio, z_score
from spec_metrics.tables.columns import TOTAL, Table
from spec_metrics.tables.differences import (
    DIFFERENCE_STATUSES,
    DIFFERING_MEANS,
    DIFFERING_RATES,
    SIDES,
    UNTRUSTED_DIFFERENCES,
)
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tally.scale import BINARY

Gaps = dict[str, Gap]


@dataclass(frozen=True)
class Side:
    """Rows of `metrics`. A group that only the other side has is NaN throughout."""

    rows: pd.DataFrame
    method: Method | None = None

    def __getitem__(self, name: str) -> Floats:
        return self.rows[name].to_numpy(dtype=float)

    def rate(self, name: str, floor: float = 0) -> Interval:
        """A mean is from 0 to 1 here, as other rates are."""
        scale = self.method.scale_of(name) if self.method else BINARY
        own = Interval.of(self.rows, name).stretched(1 / scale.span, -scale.lowest / scale.span)
        return Interval.around(own.value, own.low, own.high, floor=floor)

    def labels_of(self, place: int) -> Floats:
        """About how many labels have that class."""
        return self[of_class("corrected_share", place)] * self["n_labelled"]

    def count(self, name: str) -> Floats:
        return np.nan_to_num(self[name])

    def has_status(self, *statuses: str) -> Mask:
        return self.rows["prevalence_status"].fillna("no_traffic").isin(statuses).to_numpy()

    @property
    def unaudited_share(self) -> Floats:
        """A provisional figure speaks for all the verdicts, though none has a label."""
        without = ratio(self["n_no_verdict"], self["n_rows"])
        return np.where(self.has_status("provisional"), without, self["unaudited_share"])

    @property
    def failures_a_flag(self) -> Floats:
        """How far the prevalence moves with the flag rate while the judge stays as it is."""
        if self.method and self.method.uncorrected != "flag_rate":
            return np.ones(len(self.rows))
        return 1 / np.maximum(self["youden_j"], LEAST_J)


@dataclass(frozen=True)
class Sides:
    """`keys` has what tells one pair of sides from another, and then the keys of a group."""

    keys: pd.DataFrame
    first: Side
    second: Side
    method: Method

    @classmethod
    def of(cls, first: pd.DataFrame, second: pd.DataFrame, method: Method, *scope: str) -> Self:
        """Every group that either has. `scope` names the columns that tell pairs of sides apart."""
        strata = METRICS.stratum_names(method.strata)
        names = [*scope, "model", "failure_type", "stratum_by", *strata]
        keys = pd.concat([first[names], second[names]]).drop_duplicates(ignore_index=True)
        one, other = (replace(aligned(rows, keys), method=method) for rows in (first, second))
        return cls(keys, one, other, method)

    @property
    def outcome(self) -> str:
        assert self.method.outcome
        return self.method.outcome

    @cached_property
    def wholes(self) -> Grouping:
        """Each total with its strata."""
        return Grouping.by_columns(self.keys, *self.keys.loc[:, :"failure_type"])

    @cached_property
    def levels(self) -> Grouping:
        """The strata that together make up a total."""
        return self.wholes.split(codes_of(self.keys["stratum_by"]))

    def like_with_like(self, before_checks: Callable[[], "Sides"]) -> "Sides":
        """Where experts have checked one side further, both go by their labellers' labels."""
        if HOW_CHECKED not in self.first.rows:
            return self
        is_uneven = np.abs(self.first[HOW_CHECKED] - self.second[HOW_CHECKED]) > 0
        if not is_uneven.any():
            return self
        plain = before_checks()
        first, second = (
            replace(own, rows=pd.concat([own.rows[~is_uneven], other.rows[is_uneven]]).sort_index())
            for own, other in ((self.first, plain.first), (self.second, plain.second))
        )
        return replace(self, first=first, second=second)

    def either_has(self, status: str) -> Mask:
        return self.first.has_status(status) | self.second.has_status(status)

    def gaps(self) -> Gaps:
        """Takes the sides to be independent."""
        method, both = self.method, (self.first, self.second)
        confidence = method.limits.confidence
        unaudited = (self.first.unaudited_share, self.second.unaudited_share)

        def pair(name: str) -> tuple[Interval, Interval]:
            return self.first.rate(name), self.second.rate(name)

        gaps = {}
        for name in (*DIFFERING_RATES, *DIFFERING_MEANS * method.is_graded):
            gaps[name] = Gap.between(*pair(name), confidence)
            if basis_of(name) == "prevalence":
                # A weak judge's limits are too lopsided to be combined as errors.
                gaps[name] = Gap.between(*pair(name), confidence, unaudited).unless(
                    self.either_has("weak_judge"), Gap.at_extremes(*pair(name), confidence)
                )
        # Accuracy and kappa move with the mix of classes, so a judge is compared class by class.
        places = range(len(method.label_scale))
        for name in (HITS, LENIENCE):
            if of_class(name, 0) in self.first.rows:
                pairs = [[Interval.of(s.rows, of_class(name, at)) for s in both] for at in places]
                sizes = np.array([[side.labels_of(at) for side in both] for at in places])
                gaps[name] = Gap.pooled(pairs, sizes, confidence)
        return gaps

    def keys_in(self, table: Table) -> dict[str, np.ndarray]:
        """The keys, with the strata under the names that they have in `table`."""
        strata = self.method.strata
        names = dict(zip(METRICS.stratum_names(strata), table.stratum_names(strata), strict=True))
        return {names.get(name, name): self.keys[name].to_numpy() for name in self.keys}


def aligned(rows: pd.DataFrame, keys: pd.DataFrame) -> Side:
    places = positions_in(rows[keys.columns], keys)
    return Side(rows.reset_index(drop=True).reindex(places).reset_index(drop=True))


# What two sides' differences come to: a verdict, a cause and a status for each group.

# A test that no move in the flags has prompted runs at this share of the level.
_UNPROMPTED = 0.1
# Sensitivity and specificity are tested side by side.
_EACH_OF_TWO = 0.5
# The z of a power of 80%.
_PROBABLY = 0.8416

# Several levels are looked at, and night after night.
_CERTAINTY = 0.99
# The mix matters from this share of the difference, and of its interval's width.
_TELLING_SHARE = 0.25


@dataclass(frozen=True)
class Question:
    """The tests of one of `families` share their false alarms.

    A question that `is_routine` is asked every night, so only a move in the flags lends it the
    full level. With `is_shared`, one correction serves both sides. Where a group's sides
    `have_other_versions` of the judge, those explain whatever differs in the flags.
    """

    families: Grouping
    margin: float | None = None
    is_routine: bool = False
    is_shared: bool = False
    have_other_versions: Mask | np.bool_ = np.False_
    has_new_version: Mask | np.bool_ = np.False_


def judges_gaps(gaps: Gaps) -> Gaps:
    """Returns the gaps that stay at 0 while the judge stays as it is, whatever the traffic does."""
    names = (HITS, LENIENCE) if HITS in gaps else ("sensitivity", "specificity")
    return {name: gaps[name] for name in names if name in gaps}


def verdicts(sides: Sides, gaps: Gaps, question: Question) -> dict[str, np.ndarray]:
    """The columns of the differences, but for their keys."""
    method, families = sides.method, question.families
    prevalence, flags = gaps[sides.outcome], gaps[method.uncorrected]
    judges_rates = list(judges_gaps(gaps).values())
    span, gain = method.scale_of(sides.outcome).span, prevalence.plain
    moved = discoveries(flags.is_clear, families)
    # Millions of rows show every wobble, and one that labels could never see prompts nothing.
    least_seen = standard_error(judges_rates[-1].plain, prevalence.confidence)
    is_prompted = moved & (np.abs(flags.plain.value) > least_seen)
    is_prompted &= ~question.have_other_versions
    of_failures = np.where(is_prompted | (not question.is_routine), 1, _UNPROMPTED)
    of_judge = np.where(is_prompted, _EACH_OF_TWO, _UNPROMPTED)

    def judge_differs(share: Floats) -> Mask:
        return np.any([gap.is_clear(share * of_judge) for gap in judges_rates], axis=0)

    failures = discoveries(lambda share: prevalence.is_clear(share * of_failures), families)
    judge = discoveries(judge_differs, families)
    mix_effect, mix_by = mix_effects(sides, prevalence.plain)
    own = {
        "judge_differs": judge & question.is_shared,
        "shared_correction": np.full(len(moved), question.is_shared),
        "mix_differs": ~np.isnan(mix_effect),
    }
    status = first_of({s: own[s] if s in own else sides.either_has(s) for s in DIFFERENCE_STATUSES})
    is_sound = ~np.isin(status, UNTRUSTED_DIFFERENCES)
    failures &= is_sound
    judge &= ~sides.either_has("design_mismatch")
    # A correction that was borrowed takes every move in the flags for one in the failures.
    shown = failures & ~sides.either_has("provisional") & (not question.is_shared)
    by_version = question.has_new_version | (question.have_other_versions & (moved | judge))
    causes = {
        "both": shown & judge & ~by_version,
        "failures" if sides.outcome == "corrected_prevalence" else "outcomes": shown,
        "new_version": by_version,
        "judge": judge,
        "unknown": moved,
    }
    cause = first_of(causes, "none")
    found = {
        "equivalent": is_sound & gain.stretched(span).is_within(question.margin),
        "better": failures & (method.direction * gain.value > 0) & prevalence.is_clear(1),
        "worse": failures & (method.direction * gain.value < 0) & prevalence.is_clear(1),
    }
    can_tell = (cause == "unknown") & is_sound & (not question.is_shared)
    share = np.maximum(families.sum_beside(moved), 1) / families.sum_beside(np.ones(len(moved)))
    labels = _labels_to_tell(sides, flags.plain.value, share)
    return {
        "verdict": first_of(found, "cannot_tell"),
        "cause": cause,
        **_figures(sides, gaps),
        "labels_to_tell": np.where(can_tell, labels, np.nan),
        "mix_effect": mix_effect * span,
        "mix_by": mix_by,
        "status": status,
        "confidence": np.full(len(moved), prevalence.confidence),
    }


def _figures(sides: Sides, gaps: Gaps) -> dict[str, np.ndarray]:
    both = dict(zip(SIDES, (sides.first, sides.second), strict=True))
    columns: dict[str, np.ndarray] = {}
    for rate in (*DIFFERING_RATES, *DIFFERING_MEANS):
        gap = Interval(*np.full((3, len(sides.keys)), np.nan))
        if rate in sides.method.rates:
            gap = gaps[rate].plain.stretched(sides.method.scale_of(rate).span)
        columns |= {f"{rate}_{which}": side[rate] for which, side in both.items()}
        columns |= gap.columns(f"{rate}_difference")
    for count in ("n_rows", "n_labelled"):
        columns |= {f"{count}_{w}": side.count(count).astype("int64") for w, side in both.items()}
    return columns


def _labels_to_tell(sides: Sides, more_flags: Floats, share: Floats) -> Floats:
    """Further labels that would probably show the failures, if failures moved the flags.

    They go to the side with fewer, until both have as many. NaN if the rows are too few.
    """
    confidence, first, second = sides.method.limits.confidence, sides.first, sides.second
    counts = np.array([first.count("n_labelled"), second.count("n_labelled")])
    fewer, more = counts.min(axis=0), counts.max(axis=0)
    is_first = counts[0] > counts[1]
    known = second.rate(sides.outcome).unless(is_first, first.rate(sides.outcome))
    variance_a_label = np.where(
        known.undefined, np.nan, standard_error(known, confidence) ** 2 * more
    )
    effect = more_flags * np.where(is_first, first.failures_a_flag, second.failures_a_flag)
    # The side with more failures has the larger variance.
    variance_a_label *= 1 + ratio(np.abs(effect), 2 * known.high)
    distinct, places = np.unique(share, return_inverse=True)
    z = np.array([z_score(1 - (1 - confidence) * part) for part in distinct])[places]
    # The most that 1 / one side's labels + 1 / the other's may come to.
    allowed = ratio((effect / (z + _PROBABLY)) ** 2, variance_a_label)
    each = ratio(2, allowed)
    thin = np.where(more >= each, ratio(1, allowed - ratio(1, more)), each)
    # Where the labels should have sufficed and did not, a few more will not do either.
    needed = np.maximum(thin - fewer + np.maximum(each - more, 0), np.maximum(fewer / 2, 1))
    if sides.method.design.samples_traffic:
        thin_rows = np.where(is_first, second.count("n_rows"), first.count("n_rows"))
        needed = np.where(thin <= thin_rows, needed, np.nan)
    step = 10 ** np.maximum(np.floor(np.log10(needed)) - 1, 0)
    return np.ceil(needed / step) * step


def mix_effects(sides: Sides, gap: Interval) -> tuple[Floats, Texts]:
    """Returns for each total the largest effect that is real and matters, and its level, or NULL.

    An effect is the part of the difference that comes from the mix of strata (Kitagawa, 1955).
    """
    levels, wholes = sides.levels, sides.wholes
    stratum_by = sides.keys["stratum_by"].to_numpy()
    is_total = stratum_by == TOTAL
    total = np.zeros(len(wholes.members), dtype=np.intp)
    total[wholes.ids[is_total]] = np.flatnonzero(is_total)
    total = total[wholes.ids]

    effect, error = _effect_of_level(sides, total)
    size = np.maximum(np.abs(gap.value), gap.high - gap.low)[total]
    matters = np.abs(effect) > np.maximum(z_score(_CERTAINTY) * error, _TELLING_SHARE * size)
    matters &= ~np.isin(stratum_by, sides.method.strata.levels_with(sides.method.version))
    found = levels.members[(matters & ~is_total)[levels.members]]
    found = found[np.argsort(-np.abs(effect[found]), kind="stable")]
    totals, largest = np.unique(total[found], return_index=True)
    effects, names = np.full(len(total), np.nan), np.full(len(total), None, dtype=object)
    effects[totals], names[totals] = effect[found[largest]], stratum_by[found[largest]]
    return effects, names


def _effect_of_level(sides: Sides, total: np.ndarray) -> tuple[Floats, Floats]:
    """Returns for each stratum the effect of its level's mix, and the standard error of that."""
    both, over_level = (sides.first, sides.second), sides.levels.sum_beside
    sizes = [over_level(side.count("n_rows")) for side in both]
    shares = [ratio(side.count("n_rows"), size) for side, size in zip(both, sizes, strict=True)]
    rates, errors = np.array([_prevalence(side, total, sides) for side in both]).swapaxes(0, 1)
    n_known = (~np.isnan(rates)).sum(axis=0)
    rate = ratio(np.nansum(rates, axis=0), n_known)
    # Measured from the total, a stratum of which nothing is known adds nothing.
    excess = np.nan_to_num(rate - rate[total])
    variance = np.nan_to_num(ratio(np.nansum(errors**2, axis=0), n_known**2))
    shift = shares[0] - shares[1]
    of_shares = sum(ratio(w, n) for w, n in zip(shares, sizes, strict=True)) * excess**2
    return over_level(shift * excess), np.sqrt(over_level(shift**2 * variance + of_shares))


def _prevalence(side: Side, total: np.ndarray, sides: Sides) -> tuple[Floats, Floats]:
    """Returns the prevalence and its standard error. Without labels, it goes by the flags."""
    own, flags = side.rate(sides.outcome), side.rate(sides.method.uncorrected)
    slope = side.failures_a_flag[total]
    by_flags = np.clip(own.value[total] + slope * (flags.value - flags.value[total]), 0, 1)
    own_error, of_flags = (standard_error(r, sides.method.limits.confidence) for r in (own, flags))
    value = np.where(own.undefined, by_flags, own.value)
    error = np.where(own.undefined, slope * of_flags, own_error)
    return value, np.where(np.isnan(value), np.nan, error)
