"""Arms side by side, two at a time, each corrected with its own labels or all with the same."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.sides import Gaps, Question, Side, Sides, aligned, verdicts
from spec_metrics.analysis.estimation.calibration import corrected_by
from spec_metrics.analysis.estimation.metrics import are_leads, pooled
from spec_metrics.analysis.ranks import SKILLS, Contest, ranked, skill_of
from spec_metrics.days import Span
from spec_metrics.designs.design import Method
from spec_metrics.errors import shown
from spec_metrics.stats.grouping import Grouping, positions_in
from spec_metrics.stats.interval import Interval, Mask
from spec_metrics.tables.columns import SERIES_KEYS, TOTAL
from spec_metrics.tables.daily import REFERENCE_SET
from spec_metrics.tables.differences import ARM_DIFFERENCES, DIFFERING_MEANS, DIFFERING_RATES
from spec_metrics.tables.metrics import IS_LEAD, UNTRUSTED
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.counts import counts_of
from spec_metrics.tally.tally import Tally

# The columns that name the two arms. No stratum's name has a space.
PAIR = ("first arm", "second arm")
Pair = tuple[str, str]


@dataclass(frozen=True)
class Compared:
    sides: Sides
    gaps: Gaps
    is_shared: bool = False

    def differences(self, margin: float | None) -> pd.DataFrame:
        sides = self.sides
        families = Grouping.by_columns(sides.keys, *SERIES_KEYS, "stratum_by")
        found = verdicts(sides, self.gaps, Question(families, margin, is_shared=self.is_shared))
        keys = sides.keys_in(ARM_DIFFERENCES)
        keys |= {"first": keys.pop(PAIR[0]), "second": keys.pop(PAIR[1])}
        found[ARM_DIFFERENCES.name_of(IS_LEAD, sides.method.strata)] = self._is_lead(sides.keys)
        names = [column.name for column in ARM_DIFFERENCES.columns(sides.method.strata)]
        return pd.DataFrame(keys | found)[names]

    def ranking(self, differences: pd.DataFrame) -> pd.DataFrame:
        """The fewest failures, or the best mean, rank first."""
        sides, kept = self.sides, ["n_rows", "n_labelled", "prevalence_status"]
        rates = (*DIFFERING_RATES, *DIFFERING_MEANS, *sides.method.judged_by)
        kept += [rate + end for rate in dict.fromkeys(rates) for end in ("", "_low", "_high")]
        entries = self._totals(kept)
        # Paired, an arm's figures depend a little on its partner.
        rules = {
            name: {"low": "min", "high": "max"}.get(name.split("_")[-1], "mean") for name in kept
        }
        arms = entries.groupby([*SERIES_KEYS, "arm"], dropna=False, as_index=False).agg(
            rules | {"prevalence_status": "first"}
        )
        counts = {name: arms[name].round().astype("int64") for name in kept[:2]}
        status = arms.pop("prevalence_status")
        if self.is_shared:
            status = status.replace("ok", "shared_correction")
        contest = Contest(
            differences, self.gaps[sides.outcome], SERIES_KEYS, sides.method.direction < 0
        )
        arms = arms.assign(**counts, status=status, is_lead=self._is_lead(arms))
        return ranked(arms, "arm", sides.outcome, contest)

    def _totals(self, columns: list[str]) -> pd.DataFrame:
        """Each arm's totals, once for every pair that it is in."""
        keys, both = self.sides.keys, (self.sides.first, self.sides.second)
        rows = pd.concat(
            pd.concat([keys[SERIES_KEYS].assign(arm=keys[arm]), side.rows.filter(columns)], axis=1)[
                keys["stratum_by"] == TOTAL
            ]
            for arm, side in zip(PAIR, both, strict=True)
        )
        return rows[rows["n_rows"] > 0]

    def _is_lead(self, rows: pd.DataFrame) -> Mask:
        """The lead is chosen on all the arms together, so that it favours none."""
        method, outcome = self.sides.method, self.sides.outcome
        skills = [rate + end for rate in SKILLS for end in ("", "_low", "_high")]
        arms = self._totals(["n_rows", "n_labelled", "prevalence_status", outcome, *skills])
        arms = arms.drop_duplicates([*SERIES_KEYS, "arm"])
        judges, skill = Grouping.by_columns(arms, *SERIES_KEYS), skill_of(arms)
        totals = arms[SERIES_KEYS].iloc[judges.members].reset_index(drop=True)
        for name in ("n_rows", "n_labelled", outcome):
            totals[name] = judges.sum(arms[name])
        is_unsound = judges.any(arms["prevalence_status"].isin(UNTRUSTED).to_numpy())
        totals["prevalence_status"] = np.where(is_unsound, UNTRUSTED[0], "ok")
        n = judges.sum(np.ones(len(arms)))
        mean = judges.sum(skill.value) / n
        down, up = (np.sqrt(judges.sum(x**2)) / n for x in (skill.below, skill.above))
        skill_in_all = Interval(mean, mean - down, mean + up).stretched(2, -1).columns("youden_j")
        leads = totals.loc[are_leads(totals.assign(**skill_in_all), method), SERIES_KEYS]
        return positions_in(leads, rows[SERIES_KEYS]) >= 0


@dataclass(frozen=True)
class Arms:
    """A tally whose last stratum is the arm. Its labels may be those of a reference set."""

    tally: Tally
    counted_by: Method
    span: Span | None
    has_reference_set: bool = False

    @cached_property
    def method(self) -> Method:
        """The method of one arm alone, without the arms' own stratum."""
        return replace(self.counted_by, strata=Strata(self.tally.strata[:-1])).as_parts()

    @property
    def key(self) -> str:
        return self.tally.strata.stratum_keys[-1]

    @property
    def names(self) -> list[str]:
        return sorted({*self.tally[self.key][self.tally["n_rows"] > 0]} - {None})

    @property
    def labels_are_of_traffic(self) -> bool:
        """Other labels still show the judge, but say nothing of these items."""
        return self.method.design.samples_traffic and not self.has_reference_set

    @property
    def n_without_arm(self) -> int:
        cells = counts_of(self.tally.where(self.tally.has(self.key, None)))
        return int(self.method.once_each(cells)["n_rows"].sum())

    def tally_of(self, *names: str) -> Tally:
        own = self.tally.where(self.tally.has(self.key, *names)).without(self.key)
        return replace(own, strata=self.method.strata)

    @cached_property
    def alone(self) -> Callable[[str], Tally]:
        """Gives one arm's tally, and the same object each time, so that it is estimated once."""
        return cache(self.tally_of)

    @cached_property
    def unit_size(self) -> float:
        """The rows of a typical unit, in the arm where they are most."""
        series = self.tally.grouped_by(*SERIES_KEYS, self.key)
        return float(Units(self.tally, series, self.method.limits.confidence).size.max())

    def compared(self, pairs: Iterable[Pair]) -> tuple[Compared, list[str]]:
        """Compares the pairs as independent samples, and returns their designs' warnings too."""
        sides, warnings = self.side_by_side({pair: [*map(self.alone, pair)] for pair in pairs})
        return Compared(sides, sides.gaps()), warnings

    def side_by_side(self, pairs: Mapping[Pair, Sequence[Tally]]) -> tuple[Sides, list[str]]:
        """Estimates both tallies of each pair. One that is in several is estimated once."""
        warnings: list[str] = []

        def estimated(as_labelled: Callable[[Tally], Tally]) -> Sides:
            known, frames = {}, []
            for pair, tallies in pairs.items():
                for name, tally in zip(pair, tallies, strict=True):
                    if id(tally) not in known:
                        known[id(tally)], notes = pooled(as_labelled(tally), self.method, self.span)
                        warnings.extend(f"In {shown(name)}: {note}" for note in notes)
                    frames.append(known[id(tally)].assign(**dict(zip(PAIR, pair, strict=True))))
            first, second = (pd.concat(frames[side::2], ignore_index=True) for side in (0, 1))
            return Sides.of(first, second, self.method, *PAIR)

        sides = estimated(lambda tally: tally).like_with_like(
            lambda: estimated(Tally.before_checks)
        )
        return sides, [*dict.fromkeys(warnings)]

    def together(self, names: Sequence[str]) -> pd.DataFrame:
        """The estimates from all their labels, of which each arm may have had its own quota."""
        method, strata = self.method, self.tally.strata
        if not method.design.samples_traffic:
            own = self.tally_of(*names, REFERENCE_SET)
            rows, _ = pooled(own.where(own.has_verdict), method, self.span)
        else:
            by_arm = replace(
                method, strata=strata, stratified_by=(*method.stratified_by, strata[-1])
            )
            own = self.tally.where(self.tally.has(self.key, *names)).of_verdicts_alone()
            # An arm without labels is what the others' are to speak for.
            rows = pooled(own, by_arm, self.span, method.strata.levels)[0].assign(
                unaudited_share=0.0
            )
        # With tags one verdict serves all types, so the flags cannot say which type differs.
        return self.method.once_each(rows)


def with_shared_correction(own: Compared, judge: pd.DataFrame) -> Compared:
    """`judge` has the estimates from all arms' labels together.

    The differences in the judge's own rates stay, for they can show that this is wrong.
    """
    sides = own.sides
    common = aligned(judge, sides.keys.drop(columns=list(PAIR)))

    def corrected(side: Side) -> Side:
        figures = pd.DataFrame(corrected_by(side.rows, common.rows, sides.method, "ok"))
        figures.loc[figures["corrected_prevalence_unclipped"].isna(), "prevalence_status"] = (
            figures["prevalence_status"].replace("ok", "not_estimable")
        )
        figures["prevalence_status"] = figures["prevalence_status"].mask(side.count("n_rows") == 0)
        without = side.rows["n_no_verdict"] / side.rows["n_rows"]
        return Side(
            side.rows.assign(**figures, youden_j=common["youden_j"], unaudited_share=without)
        )

    sides = replace(sides, first=corrected(sides.first), second=corrected(sides.second))
    prevalence = own.gaps["flag_rate"].divided(common.rate("youden_j", -1))
    # The flags say nothing of the rows without a verdict.
    is_partial = sides.first.count("n_no_verdict") + sides.second.count("n_no_verdict") > 0
    prevalence = prevalence.unless(is_partial, sides.gaps()["corrected_prevalence"])
    return Compared(sides, own.gaps | {"corrected_prevalence": prevalence}, is_shared=True)
