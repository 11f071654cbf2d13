"""A job's figures in the language of its `scale`: grades, a win rate, or classes."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from spec_metrics.designs.design import Method
from spec_metrics.formatting import Row, moved_by, percent, plain, with_limits
from spec_metrics.settings.outcome import TIE, is_numeric
from spec_metrics.words.text import capital, isolated, name

_ENDS = ("", "_low", "_high")
_WIN = r"wins?|won|better|preferred"


@dataclass(frozen=True)
class Outcomes:
    method: Method

    @cached_property
    def winner(self) -> str | None:
        """If the mean is a win rate, the class that wins, or nothing if that is just `win`."""
        scale = self.method.label_scale
        if (scale.lowest, scale.span) != (0, 1) or not scale.values:
            return None
        if re.fullmatch(_WIN, top := scale.classes[-1], re.IGNORECASE):
            return ""
        has_tie = any(re.fullmatch(TIE, own, re.IGNORECASE) for own in scale.classes)
        return top if has_tie or {*map(str.lower, scale.classes)} == {"a", "b"} else None

    @property
    def noun(self) -> str:
        if self.method.outcome == "corrected_prevalence":
            return "failure rate"
        if self.winner is not None:
            return "win rate"
        return "mean grade" if is_numeric(self.method.label_scale.classes) else "mean value"

    @property
    def kappa(self) -> str:
        return self.method.judged_by[0]

    @property
    def is_alike(self) -> bool:
        return self.method.scale.is_like(self.method.label_scale)

    def shown_as(self, rate: str) -> str:
        """A win rate is a percentage."""
        is_share = self.winner is not None and self.method.scale_of(rate).span == 1
        return "accuracy" if is_share and rate.endswith("_mean") else rate

    def figure(self, row: Row, rate: str) -> str:
        return with_limits(row, rate, self.shown_as(rate))

    def plain(self, value: float, rate: str) -> str:
        return plain(value, self.shown_as(rate))

    def gap(self, row: Row, rate: str) -> str:
        return moved_by(row, f"{rate}_difference", self.shown_as(rate))

    def size(self, difference: float) -> str:
        """Of a difference in the outcome."""
        if self.noun.endswith("rate"):
            return f"{abs(difference) * 100:.2g} points"
        return f"{abs(difference):.2g}"

    def on_a_bar(self, row: Row) -> Row:
        """The outcome and the judge's own, from 0 to 1, under the names that a bar draws."""
        outcome, method = self.method.outcome or "corrected_prevalence", self.method
        scale = method.scale_of(outcome)
        names = {f"corrected_prevalence{end}": outcome + end for end in _ENDS}
        found = {key: (row[own] - scale.lowest) / scale.span for key, own in names.items()}
        own = (row[method.uncorrected] - scale.lowest) / scale.span
        return found | {"flag_rate": own if self.is_alike else None}

    def headline(self, row: Row, classes: pd.DataFrame) -> str:
        """Of one row of `metrics`, which has these rows of `classes`."""
        outcome = self.method.outcome
        if outcome == "corrected_mean" and pd.notna(row[outcome]):
            subject = f"The {self.noun} is"
            subject = f"{isolated(name(self.winner, 40))} wins" if self.winner else subject
            has_ties = self.winner is not None and 1 / 2 in self.method.label_scale.values
            ties = " A tie counts as half." * has_ties
            return f"{subject} {self.figure(row, outcome)}{self._bias(row)}.{ties}"
        shares = classes.dropna(subset="corrected_share")
        if shares.empty:
            what = f"The {self.noun}" if outcome else "Each class's share"
            lack = "some verdicts have" if row["n_labelled"] else "there are"
            return f"{what} is unknown: {lack} no labels."
        top = shares.sort_values("corrected_share", kind="stable").to_dict("records")[-1]
        said = f"; the judge says {percent(top['verdict_share'])}" * pd.notna(top["verdict_share"])
        share, own = with_limits(top, "corrected_share"), isolated(name(top["class"], 40))
        return f"The commonest class is {own}, with {share} of rows{said}."

    def agreement(self, row: Row) -> str:
        if not self.is_alike or pd.isna(row["accuracy"]):
            return ""
        kappa = f"{capital(self.kappa.replace('_', ' '))} is {self.figure(row, self.kappa)}."
        return f"It agrees with the label on {self.figure(row, 'accuracy')} of rows. {kappa}"

    def _bias(self, row: Row) -> str:
        if not self.is_alike or pd.isna(own := row["verdict_mean"]):
            return ""
        said = f"; the judge says {self.plain(own, 'verdict_mean')}"
        if row["corrected_mean_low"] <= own <= row["corrected_mean_high"]:
            return f"{said}, which is within that range"
        excess = own - row["corrected_mean"]
        verb = "" if self.winner is not None else "and so grades "
        return f"{said}, {verb}{self.size(excess)} too {'high' if excess > 0 else 'low'}"
