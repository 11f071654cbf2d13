"""The page of a comparison: its verdicts in words, and each difference drawn against zero."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spec_metrics.formatting import Row, digits, in_points, percent
from spec_metrics.report.judges import prevalence_scale
from spec_metrics.report.rendering import rendered
from spec_metrics.report.text import (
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
from spec_metrics.tables.comparison import COMPARED_RATES, DIFFERENCES
from spec_metrics.tables.differences import ARM_DIFFERENCES, UNTRUSTED_DIFFERENCES
from spec_metrics.tables.strata import Parts

MOST_ROWS = 400
_MOST_ANSWERS = 24
_VERDICTS = {
    "better": "{first} is better than {second}",
    "worse": "{first} is worse than {second}",
    "equivalent": "{first} and {second} are equivalent",
    "trade_off": "{first} and {second} each have their strength",
    "cannot_tell": "These labels cannot tell whether {first} is better than {second}",
}
_CAUSES = {
    "judge": "The judge treats the two differently, so their flags cannot be compared.",
    "both": "The judge also treats the two differently, which the figures allow for.",
    "unknown": "The labels cannot say whether it is the failures that differ, or the judge.",
}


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
    def rates(self) -> tuple[str, ...]:
        """Those that decide the verdict, and with arms what the flags alone would say."""
        return ("corrected_prevalence", "flag_rate") if self.by else COMPARED_RATES

    @cached_property
    def totals(self) -> pd.DataFrame:
        return self.differences[self.differences["stratum_by"] == TOTAL]

    @cached_property
    def rows(self) -> list[Row]:
        """When there are too many: totals, then strata with a verdict. A ranking has totals."""
        rows = (self.totals if self.is_ranking else self.differences).reset_index(drop=True)
        if self.is_ranking:
            places = {entry: n for n, entry in enumerate(self.ranking[self.entry].unique())}
            both = rows[["first", "second"]].apply(lambda side: side.map(places))
            rows = rows.iloc[np.lexsort((both.max(axis=1), both.min(axis=1)))]
            rows = rows.reset_index(drop=True)
        need = 2 * (rows["stratum_by"] != TOTAL) + (rows["verdict"] == "cannot_tell")
        kept = rows.loc[need.sort_values(kind="stable").index[:MOST_ROWS].sort_values()]
        return list(kept.sort_values(self.scope, kind="stable").to_dict("records"))

    @cached_property
    def reach(self) -> float:
        """One scale for every bar. A few very wide intervals may run off it."""
        rows = pd.DataFrame(self.rows)
        gaps = [f"{rate}_difference" for rate in self.rates]
        ends = pd.concat(
            rows[[f"{gap}_low", f"{gap}_high"]][rows[gap].notna()].abs().max(axis=1) for gap in gaps
        )
        sizes = [rows[gaps].abs().max().max(), ends.median(), self.margin]
        return scale_end(1.05 * pd.Series(sizes, dtype=float).max())

    @cached_property
    def top(self) -> float:
        """Where the ranking's bars of failures end."""
        return prevalence_scale(self.ranking)

    def about(self, row: Row) -> str:
        kind = type_name(row["failure_type"], self.settings, 40)
        return f"{name(row['model'], 40)} · {kind}" if self.by else kind

    def parts(self, row: Row) -> Parts:
        return self.settings.breakdown.parts_in(ARM_DIFFERENCES if self.by else DIFFERENCES, row)

    def verdict(self, row: Row) -> str:
        text = _VERDICTS[row["verdict"]].format(**_names(row))
        is_within = self.margin and row["verdict"] == "equivalent"
        return f"{text}, within {digits(self.margin or 0)} points." if is_within else f"{text}."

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
        return said + ([CAVEATS[row["status"]][1]] if row["status"] != "ok" else [])

    def _of_arms(self, row: Row) -> list[str]:
        said = [f"The judge flags {_both(row, 'flag_rate')}.", _CAUSES.get(row["cause"], "")]
        is_sound = row["status"] not in UNTRUSTED_DIFFERENCES
        if is_sound and pd.notna(row["corrected_prevalence_difference"]):
            gap = in_words(in_points(row, "corrected_prevalence_difference"))
            both = _both(row, "corrected_prevalence")
            said.insert(0, f"Rows that fail: {both}, a difference of {gap} points.")
        if pd.notna(row["labels_to_tell"]):
            said.append(f"About {row['labels_to_tell']:,.0f} more labels would probably tell.")
        if pd.notna(row["mix_effect"]):
            rest = (row["corrected_prevalence_difference"] - row["mix_effect"]) * 100
            said.append(f"With the same mix of segments, it would be about {rest:+.2g} points.")
        return said

    def _of_judges(self, row: Row) -> str:
        return (
            f"Of the failures, {_names(row)['first']} catches {_both(row, 'sensitivity')}; of the "
            f"good rows, it passes {_both(row, 'specificity')}. They disagree on "
            f"{row['n_disagreements']:,} of {row['n_items']:,} rows."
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
        if not leaders:
            return "There are too few labels to rank them."
        if ranking[0]["rank_high"] == 1:
            return f"{leaders[0]} {best}."
        rivals = ", ".join(leaders[1:6]) + " and others" * (len(leaders) > 6)
        return f"{leaders[0]} leads, but not clearly" + (
            f": {rivals} may be best." if rivals else "."
        )

    def doubts(self, ranking: list[Row]) -> list[str]:
        about = self.about(ranking[0])
        seen = {row["status"] for row in self.totals.to_dict("records") if self.about(row) == about}
        return [sentence for status, (_, sentence) in CAVEATS.items() if status in seen]


def _names(row: Row) -> dict[str, str]:
    return {side: isolated(name(row[side], 40)) for side in ("first", "second")}


def _both(row: Row, rate: str) -> str:
    first, second = (percent(row[f"{rate}_{side}"]) for side in ("first", "second"))
    figures = f"{first} against {second}".replace("n/a", "an unknown share")
    return f"{figures} for {_names(row)['second']}"


def comparison_page(compared: Compared, warnings: tuple[str, ...]) -> str:
    return rendered(
        "comparison.html",
        compared=compared,
        notes=[name(warning, 900) for warning in warnings],
        level=f"{compared.settings.confidence * 100:g}%",
        most_answers=_MOST_ANSWERS,
    )
