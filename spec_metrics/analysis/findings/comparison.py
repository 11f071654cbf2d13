"""A comparison in words, and the rows that its page and the terminal show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.metrics import speak_of_traffic
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.periods import Period
from spec_metrics.days import Span
from spec_metrics.errors import counted
from spec_metrics.formatting import (
    Row,
    digits,
    series_name,
)
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import (
    ARM_DIFFERENCES,
    DIFFERENCES,
    SIDES,
    UNTRUSTED_DIFFERENCES,
    cause_in_words,
)
from spec_metrics.tables.metrics import IS_LEAD
from spec_metrics.tables.strata import Parts
from spec_metrics.words import (
    CAVEATS,
    Outcomes,
    capital,
    in_words,
    isolated,
    name,
    prevalence_scale,
    rough,
    scale_end,
    segment,
    type_name,
)

MOST_ROWS = 400
_MOST_LISTED = 5
_VERDICTS = {
    "better": "{first} is better than {second}",
    "worse": "{first} is worse than {second}",
    "equivalent": "{first} and {second} are equivalent",
    "trade_off": "{first} and {second} each have their strength",
    "cannot_tell": "these labels cannot tell whether {first} is better than {second}",
}
_SAYS = {"flag_rate": "flags", "verdict_mean": "says"}


@dataclass(frozen=True, eq=False)
class Standings:
    """A comparison's results. It is of the values of `by`, or else of judges."""

    differences: pd.DataFrame
    ranking: pd.DataFrame
    settings: Settings
    by: str | None
    margin: float | None
    is_ranking: bool
    days: Span | None = None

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
        """Maps each rate to its heading, and to how a difference in it is read."""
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
        """The rates that decide the verdict and, with arms, what the flags alone would say."""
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
        order = kept[self.scope].assign(follows=~self._is_lead(kept))
        order = order.sort_values(["follows", *self.scope], kind="stable")
        return list(kept.loc[order.index].to_dict("records"))

    def _is_lead(self, rows: pd.DataFrame) -> pd.Series | np.bool_:
        column = ARM_DIFFERENCES.name_of(IS_LEAD, self.settings.breakdown)
        return rows[column].astype(bool) if self.by else np.True_

    @cached_property
    def deciding(self) -> pd.DataFrame:
        """The totals that give the verdict. Of arms, those are the lead's."""
        if not self.by:
            return self.totals
        judges = self.ranking.groupby(self.scope, dropna=False, as_index=False)
        return speak_of_traffic(self.totals, judges.agg({"n_rows": "sum", IS_LEAD: "max"}))

    @cached_property
    def rows(self) -> list[Row]:
        return self.rows_within(MOST_ROWS)

    @cached_property
    def reach(self) -> float:
        """One scale for every bar. A few very wide intervals may run off it."""
        rows = pd.DataFrame(self.rows)
        gaps = [f"{rate}_difference" for rate in self.rates]
        ends = (
            rows[[f"{gap}_low", f"{gap}_high"]][rows[gap].notna()].abs().max(axis=1) for gap in gaps
        )
        sizes = [rows[gaps].abs().max().max(), *(own.median() for own in ends), self.margin]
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

    @cached_property
    def findings(self) -> list[Finding]:
        if self.is_ranking:
            deciding = {series_name(row, self.scope) for row in self.deciding.to_dict("records")}
            own = [x for x in self.rankings if series_name(x[0], self.scope) in deciding]
            return [self._of_ranking(ranking) for ranking in own]
        rows = self.deciding.to_dict("records")
        return [*map(self._of_pair, rows), *(f for row in rows for f in self._contradictions(row))]

    def _finding(self, row: Row, title: str, said: list[str], advice: str = "") -> Finding:
        """One that is about the traffic, or about two judges, and so has no one judge."""
        kinds = self.deciding[self.scope].drop_duplicates()
        who = type_name(row["failure_type"], self.settings, 40) * (len(kinds) > 1)
        who = self.about(row) if kinds.duplicated("failure_type").any() else who
        if self.by and self.totals["model"].nunique() > 1:
            said = [*said, f"The figures come through {isolated(name(row['model'], 40))}."]
        detail, failure_type = " ".join(said), row["failure_type"]
        return Finding("verdict", Urgency.FACT, title, detail, advice, "", who, None, failure_type)

    def _of_pair(self, row: Row) -> Finding:
        names = _names(row)
        if self.by:
            sizes = ", and ".join(
                f"{row[f'n_rows_{side}']:,} rows of {names[side]} with "
                + counted(row[f"n_labelled_{side}"], "label")
                for side in SIDES
            )
        else:
            sizes = f"{row['n_items']:,} rows that both judged"
        title = f"{self._verdict(row, names)}{self._size(row)}."
        advice = "Label more rows, and compare again." * (row["verdict"] == "cannot_tell")
        advice = "" if row["status"] in UNTRUSTED_DIFFERENCES else advice
        return self._finding(row, title, [*self.reasons(row), self._basis(sizes)], advice)

    def _basis(self, sizes: str) -> str:
        days = f", of {Period('all', *self.days)}" if self.days else ""
        return f"That is on {sizes}{days}."

    def _size(self, row: Row) -> str:
        """How far apart two arms are, to end the verdict's sentence with."""
        outcome = self.rates[0]
        if not self.by or row["verdict"] not in ("better", "worse"):
            return ""
        first, second = (row[f"{outcome}_{side}"] for side in SIDES)
        if outcome != "corrected_prevalence":
            way = "higher" if first > second else "lower"
            return f": its {self.outcomes.noun} is about {self.outcomes.size(first - second)} {way}"
        if not first * second > 0:
            return ""
        if first >= 2 * second:
            return f": it has about {float(f'{first / second:.2g}'):g} times as many failures"
        more = first / second - 1
        return f": it has about {rough(abs(more))} {'more' if more > 0 else 'fewer'} failures"

    def _contradictions(self, lead: Row) -> Iterator[Finding]:
        if not self.by:
            return
        gap, others = f"{self.rates[0]}_difference", self.totals.drop(self.deciding.index)
        others = others[others["failure_type"] == lead["failure_type"]]
        is_apart = (others[f"{gap}_low"] > lead[f"{gap}_high"]) | (
            others[f"{gap}_high"] < lead[f"{gap}_low"]
        )
        for row in others[is_apart & ~others["status"].isin(UNTRUSTED_DIFFERENCES)].to_dict(
            "records"
        ):
            yield Finding(
                "judges_contradict",
                Urgency.CHECK,
                "It gives a clearly different answer:",
                f"{in_words(self.outcomes.gap(row, self.rates[0]))}.",
                "Check that both judged the same rows, and how the labels of each were picked.",
                who=self.about(row),
                model=row["model"],
                failure_type=row["failure_type"],
            )

    def _of_ranking(self, ranking: list[Row]) -> Finding:
        places = [
            f"{isolated(name(row[self.entry], 40))} "
            f"{in_words(self.outcomes.figure(row, self.ranked_rates[0]))}, rank {ranks_of(row)}"
            for row in ranking[:_MOST_LISTED]
        ]
        places += [f"and {len(ranking) - _MOST_LISTED:,} more"] * (len(ranking) > _MOST_LISTED)
        sizes = [row["n_rows"] for row in ranking]
        said = [f"{capital(self.order)}: {'; '.join(places)}.", *self.doubts(ranking)]
        said.append(self._basis(f"{sum(sizes) if self.by else max(sizes):,} rows"))
        return self._finding(ranking[0], self.winner(ranking), said)

    def _statuses_behind(self, ranking: list[Row]) -> set[str]:
        series, pairs = series_name(ranking[0], self.scope), self.totals.to_dict("records")
        return {row["status"] for row in pairs if series_name(row, self.scope) == series}

    def _verdict(self, row: Row, names: Row) -> str:
        text = capital(_VERDICTS[row["verdict"]])
        if self.margin and row["verdict"] == "equivalent":
            is_share = (
                self.outcomes.shown_as(self.rates[0]) not in ("corrected_mean", self.outcomes.kappa)
                or not self.is_graded
            )
            text += (
                f" within {digits(self.margin)} points" if is_share else f" within {self.margin:g}"
            )
        return text.format(first=names["first"], second=names["second"])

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
        if row["cause"] not in ("none", "failures", "outcomes"):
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


def _names(row: Row) -> dict[str, str]:
    return {side: isolated(name(row[side], 40)) for side in ("first", "second")}
