"""A comparison in words: briefly for Python and the terminal, and at more length for its page."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spec_metrics.formatting import (
    Row,
    digits,
    series_name,
)
from spec_metrics.report.judges import prevalence_scale
from spec_metrics.report.outcomes import Outcomes
from spec_metrics.report.text import (
    capital,
    in_words,
    isolated,
    name,
    scale_end,
    segment,
    type_name,
)
from spec_metrics.report.words import CAVEATS
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.comparison import DIFFERENCES
from spec_metrics.tables.differences import (
    ARM_DIFFERENCES,
    DIFFERENCE_STATUSES,
    SIDES,
    UNTRUSTED_DIFFERENCES,
    cause_in_words,
)
from spec_metrics.tables.strata import Parts

MOST_ROWS = 400
_VERDICTS = {
    "better": "{first} is better than {second}",
    "worse": "{first} is worse than {second}",
    "equivalent": "{first} and {second} are equivalent",
    "trade_off": "{first} and {second} each have their strength",
    "cannot_tell": "these labels cannot tell whether {first} is better than {second}",
}
_SAYS = {"flag_rate": "flags", "verdict_mean": "says"}
# The statuses of pairs that a ranking's own rows do not show.
_OF_PAIRS = ("judge_differs", "shared_correction", "mix_differs")


@dataclass(frozen=True, eq=False)
class Compared:
    """With `by`, its values are compared, and otherwise judges. A ranking names no pair."""

    differences: pd.DataFrame
    ranking: pd.DataFrame
    settings: Settings
    by: str | None
    margin: float | None
    is_ranking: bool

    @property
    def scope(self) -> list[str]:
        return ["model", "failure_type"] if self.by else ["failure_type"]

    @property
    def entry(self) -> str:
        """The ranking's column of names."""
        return "arm" if self.by else "model"

    @property
    def order(self) -> str:
        if self.is_graded:
            return f"best {self.heads[self.rates[0]][0].lower()} first"
        return "fewest failures first" if self.by else "highest Youden's J first"

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.settings.method)

    @property
    def is_graded(self) -> bool:
        return self.outcomes.method.is_graded

    @cached_property
    def heads(self) -> dict[str, tuple[str, str]]:
        """For each rate, its name and how a difference in it is read."""
        higher, lower = "right of zero is better", "left of zero is better"
        return {
            "corrected_prevalence": ("Failures", lower),
            "flag_rate": ("Flagged", "before correction"),
            "corrected_mean": (
                capital(self.outcomes.noun),
                higher if self.outcomes.method.direction > 0 else lower,
            ),
            "verdict_mean": ("The judge's own", "before correction"),
            "youden_j": ("Lead over guessing", higher),
            "sensitivity": ("Failures caught", higher),
            "specificity": ("Good rows passed", higher),
            "weighted_kappa": ("Weighted kappa", higher),
            "kappa": ("Kappa", higher),
            "accuracy": ("Accuracy", higher),
        }

    @property
    def ranked_rates(self) -> tuple[str, ...]:
        """The first decides the ranks."""
        judged_by = tuple(
            rate for rate in self.outcomes.method.judged_by if rate in self.outcomes.method.rates
        )
        if self.by:
            return self.rates[0], *judged_by
        return judged_by if self.is_graded else ("youden_j", *judged_by)

    @property
    def rates(self) -> tuple[str, ...]:
        """Those that decide the verdict, and with arms what the flags alone would say."""
        method = self.outcomes.method
        rates = (method.outcome, method.uncorrected) if self.by else method.judged_by
        return tuple(rate for rate in rates if rate in method.rates)

    @cached_property
    def totals(self) -> pd.DataFrame:
        return self.differences[self.differences["stratum_by"] == TOTAL]

    def rows_within(self, most: int) -> list[Row]:
        """When there are too many: totals, then strata with a verdict. A ranking has totals."""
        rows = (self.totals if self.is_ranking else self.differences).reset_index(drop=True)
        if self.is_ranking:
            places = {entry: n for n, entry in enumerate(self.ranking[self.entry].unique())}
            both = rows[["first", "second"]].apply(lambda side: side.map(places))
            rows = rows.iloc[np.lexsort((both.max(axis=1), both.min(axis=1)))]
            rows = rows.reset_index(drop=True)
        need = 2 * (rows["stratum_by"] != TOTAL) + (rows["verdict"] == "cannot_tell")
        kept = rows.loc[need.sort_values(kind="stable").index[:most].sort_values()]
        return list(kept.sort_values(self.scope, kind="stable").to_dict("records"))

    @cached_property
    def rows(self) -> list[Row]:
        return self.rows_within(MOST_ROWS)

    @cached_property
    def reach(self) -> float:
        """One scale for every bar. A few very wide intervals may run off it."""
        rows = pd.DataFrame(self.rows)
        gaps = [f"{rate}_difference" for rate in self.rates]
        ends = pd.concat(
            rows[[f"{gap}_low", f"{gap}_high"]][rows[gap].notna()].abs().max(axis=1) for gap in gaps
        )
        sizes = [rows[gaps].abs().max().max(), ends.median(), self.margin]
        span = self.outcomes.method.scale_of(self.rates[0]).span
        return span * scale_end(1.05 * pd.Series(sizes, dtype=float).max() / span)

    @cached_property
    def top(self) -> float:
        """Where the ranking's bars of failures end."""
        return prevalence_scale(self.ranking)

    def about(self, row: Row) -> str:
        kind = type_name(row["failure_type"], self.settings, 40)
        return f"{name(row['model'], 40)} · {kind}" if self.by else kind

    def parts(self, row: Row) -> Parts:
        return self.settings.breakdown.parts_in(ARM_DIFFERENCES if self.by else DIFFERENCES, row)

    def summary(self) -> str:
        if self.is_ranking:
            return "\n".join(map(self._ranking_in_brief, self.rankings))
        in_brief = self._arms_in_brief if self.by else self._judges_in_brief
        return "\n".join(" ".join(in_brief(row)) for row in self.totals.to_dict("records"))

    def _judges_in_brief(self, row: Row) -> Iterator[str]:
        gaps = ", ".join(f"{r.replace('_', ' ')} {self.outcomes.gap(row, r)}" for r in self.rates)
        gaps = f"By {gaps}" if self.is_graded else f"In points: {gaps.replace(' points', '')}"
        yield f"{row['failure_type']}: {self._verdict(row, row)}. {gaps}."
        if row["status"] != "ok":
            yield f"Status: {row['status']}."

    def _arms_in_brief(self, row: Row) -> Iterator[str]:
        outcome, *own = self.rates
        both, gap = self.both(row, outcome), self.outcomes.gap(row, outcome)
        both = (
            f"{both} failures"
            if outcome == "corrected_prevalence"
            else f"a {self.outcomes.noun} of {both}"
        )
        figures = "" if gap.startswith("n/a") else f": {both}, {gap}"
        yield f"{series_name(row)}: {self._verdict(row, row)}{figures}."
        yield from (f"The judge {_SAYS[rate]} {self.both(row, rate)}." for rate in own)
        yield from self._explanations(row)
        if row["status"] not in ("ok", "mix_differs"):
            yield _status(row["status"])

    def _ranking_in_brief(self, ranking: list[Row]) -> str:
        rate = self.ranked_rates[0]
        places = (
            f"{row[self.entry]} {self.outcomes.figure(row, rate)}, rank {ranks_of(row)}"
            + ("" if row["status"] == "ok" else f" ({row['status']})")
            for row in ranking
        )
        listing = f"{series_name(ranking[0], self.scope)}, {self.order}: {'; '.join(places)}."
        seen = self._statuses_behind(ranking)
        return " ".join([listing, *(_status(status) for status in _OF_PAIRS if status in seen)])

    def _statuses_behind(self, ranking: list[Row]) -> set[str]:
        series, pairs = series_name(ranking[0], self.scope), self.totals.to_dict("records")
        return {row["status"] for row in pairs if series_name(row, self.scope) == series}

    def _verdict(self, row: Row, names: Row, opens: bool = False) -> str:
        text = capital(_VERDICTS[row["verdict"]]) if opens else _VERDICTS[row["verdict"]]
        if self.margin and row["verdict"] == "equivalent":
            is_share = (
                self.outcomes.shown_as(self.rates[0]) not in ("corrected_mean", self.outcomes.kappa)
                or not self.is_graded
            )
            text += (
                f" within {digits(self.margin)} points" if is_share else f" within {self.margin:g}"
            )
        return text.format(first=names["first"], second=names["second"])

    def verdict(self, row: Row) -> str:
        return f"{self._verdict(row, _names(row), opens=True)}."

    def reasons(self, row: Row) -> list[str]:
        said = self._of_arms(row) if self.by else [self._of_judges(row)]
        against = {"better": "worse", "worse": "better"}.get(row["verdict"])
        others = [
            segment(self.parts(own))
            for own in self.rows
            if own["verdict"] == against and self.about(own) == self.about(row)
        ]
        if others:
            said.append(f"It is the other way round in {'; '.join(others[:3])}.")
        return said + ([CAVEATS[row["status"]]] if row["status"] != "ok" else [])

    def _of_arms(self, row: Row) -> list[str]:
        outcome, *own = self.rates
        said = [f"The judge {_SAYS[rate]} {self._for_both(row, rate)}." for rate in own]
        said += self._explanations(row)
        is_sound = row["status"] not in UNTRUSTED_DIFFERENCES
        if is_sound and pd.notna(row[f"{outcome}_difference"]):
            gap, both = in_words(self.outcomes.gap(row, outcome)), self._for_both(row, outcome)
            what = capital(self.outcomes.noun) if outcome == "corrected_mean" else "Rows that fail"
            said.insert(0, f"{what}: {both}, a difference of {gap}.")
        if is_sound and row["cause"] == "both" and row["status"] != "shared_correction":
            said.append("The figures allow for the judge.")
        return said

    def _of_judges(self, row: Row) -> str:
        first, (one, other) = _names(row)["first"], (self._for_both(row, r) for r in self.rates)
        said = f"Of the failures, {first} catches {one}; of the good rows, it passes {other}."
        if self.is_graded:
            kappa = self.rates[0].replace("_", " ")
            said = f"The {kappa} of {first} is {one}; its verdict is the label on {other}."
        return f"{said} They disagree on {row['n_disagreements']:,} of {row['n_items']:,} rows."

    def both(self, row: Row, rate: str) -> str:
        return " against ".join(self.outcomes.plain(row[f"{rate}_{side}"], rate) for side in SIDES)

    def _for_both(self, row: Row, rate: str) -> str:
        unknown = "an unknown figure" if self.is_graded else "an unknown share"
        return f"{self.both(row, rate).replace('n/a', unknown)} for {_names(row)['second']}"

    def _explanations(self, row: Row) -> Iterator[str]:
        """What lies behind a difference between arms."""
        if row["cause"] != "none":
            yield cause_in_words(row, self.is_graded)
        if pd.notna(row["mix_effect"]):
            rest = row[f"{self.rates[0]}_difference"] - row["mix_effect"]
            yield (
                f"Their mix of {name(row['mix_by'])} differs: with the same mix, the difference "
                f"would be about {'-' if rest < 0 else '+'}{self.outcomes.size(rest)}."
            )

    @cached_property
    def rankings(self) -> list[list[Row]]:
        groups = self.ranking.groupby(self.scope, dropna=False)
        return [list(own.to_dict("records")) for _, own in groups]

    def winner(self, ranking: list[Row]) -> str:
        leaders = [
            isolated(name(row[self.entry], 40))
            for row in ranking
            if pd.notna(row["rank"]) and row["rank_low"] == 1
        ]
        best = "has the fewest failures" if self.by else "is the best judge"
        best = f"has the best {self.outcomes.noun}" if self.by and self.is_graded else best
        if not leaders:
            return "There are too few labels to rank them."
        if ranking[0]["rank_high"] == 1:
            return f"{leaders[0]} {best}."
        rivals = ", ".join(leaders[1:6]) + " and others" * (len(leaders) > 6)
        return f"{leaders[0]} leads, but not clearly" + (
            f": {rivals} may be best." if rivals else "."
        )

    def doubts(self, ranking: list[Row]) -> list[str]:
        seen = self._statuses_behind(ranking)
        return [caveat for status, caveat in CAVEATS.items() if status in seen]


def ranks_of(row: Row) -> str:
    low, high = row["rank_low"], row["rank_high"]
    return f"{low}" if low == high else f"{low} to {high}"


def _status(status: str) -> str:
    return f"Status {status}: {DIFFERENCE_STATUSES[status]}."


def _names(row: Row) -> dict[str, str]:
    return {side: isolated(name(row[side], 40)) for side in ("first", "second")}
