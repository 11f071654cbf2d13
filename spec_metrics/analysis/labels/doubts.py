"""What the prevalence would be if the rows whose label is open were all of one class."""

from dataclasses import dataclass

import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.errors import counted
from spec_metrics.formatting import Row, or_missing, percent
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.sums import DOUBTED, OF_FAILURES, STORED

_MOST_SHOWN = 3
_AS_NON_FAILURE = {"tp": "fp", "fn": "tn"}
_PREVALENCE = "corrected_prevalence"


@dataclass(frozen=True)
class Doubts:
    """`found` is a scan's cells with their sums `AS_FAILURES`, and `finest` its daily cells."""

    found: pd.DataFrame
    finest: pd.DataFrame
    settings: Settings
    window: Window

    def cautions(self) -> list[str]:
        return [*self._of_ties(), *self._of_skipped()]

    def _of_ties(self) -> list[str]:
        cases = [
            f"{_name(row)} has {counted(row['n open'], 'tie')}, and its prevalence is "
            f"{percent(row['negative'])} with `on_tie: negative` and {percent(row['positive'])} "
            "with `positive`"
            for row in self._totals("n_tied", self.settings.on_tie)
            if max(abs(row[side] - row[_PREVALENCE]) for side in ("negative", "positive"))
            > (row[f"{_PREVALENCE}_high"] - row[f"{_PREVALENCE}_low"]) / 4
        ]
        advice = "Ties are the hard cases, so the interval does not cover this. Get a further vote."
        return [f"{_some(cases)}. {advice}"] if cases else []

    def _of_skipped(self) -> list[str]:
        cases = [
            f"{_name(row)} has {row['n open']:,} beside {counted(row['n_labelled'], 'label')}, "
            f"which allows a prevalence from {percent(row['low'])} to {percent(row['high'])}"
            for row in self._totals("n_skipped", "unlabelled")
        ]
        found = "Drawn rows were skipped, while later rows of their sheet were labelled"
        advice = "If they are the hard cases, the interval does not hold. Have them labelled."
        return [f"{found}: {_some(cases)}. {advice}"] if cases else []

    def _totals(self, doubt: str, counted_as: str) -> list[Row]:
        """Those that have such rows, with the prevalence if they were `negative` or `positive`.

        `low` and `high` are the outer limits of those two.
        """
        if not self.found[doubt].any():
            return []
        whole, keys = self.settings.as_one_period(), ["model", "failure_type"]
        own = self._estimated(self.finest, whole)
        # With tags nobody knows which type such a row would have, so only `any` is left here.
        plain = whole.model_copy(update={"cluster": (), "failure_tags": None})
        negative, positive = (
            own[keys].merge(self._estimated(self._moved(doubt, counted_as, side), plain), "left")
            for side in ("negative", "positive")
        )
        stretch = own[METRICS.name_of("design_effect", whole.breakdown)].fillna(1) ** 0.5
        below = (negative[_PREVALENCE] - negative[f"{_PREVALENCE}_low"]) * (stretch - 1)
        above = (positive[f"{_PREVALENCE}_high"] - positive[_PREVALENCE]) * (stretch - 1)
        columns = {
            "n open": own[METRICS.name_of(doubt, whole.breakdown)].where(
                positive["n_rows"].notna()
            ),
            "negative": negative[_PREVALENCE],
            "positive": positive[_PREVALENCE],
            "low": (negative[f"{_PREVALENCE}_low"] - below.fillna(0)).clip(lower=0),
            "high": (positive[f"{_PREVALENCE}_high"] + above.fillna(0)).clip(upper=1),
        }
        rows = own.assign(**columns)
        rows = rows[rows["n open"] > 0].astype({"n open": int})
        return rows.sort_values("n open", ascending=False, kind="stable").to_dict("records")

    def _estimated(self, daily: pd.DataFrame, settings: Settings) -> pd.DataFrame:
        return build_metrics(daily, settings, self.window, "", levels=[()])[0]

    def _moved(self, doubt: str, origin: str, target: str) -> pd.DataFrame:
        """The daily cells, with those rows taken from one class, or from none, into another."""
        found = self.found
        names = [sum_.name for sum_ in (*STORED, *DOUBTED) if sum_.name in found]
        cells = found[[*self.settings.breakdown.cell_keys, *names]].copy()
        for side, sign in ((origin, -1), (target, 1)):
            for name in (
                n for n in OF_FAILURES if f"{doubt}_{n}" in found and side != "unlabelled"
            ):
                rows = sign * found[f"{doubt}_{name}"].fillna(0)
                cells[name if side == "positive" else _AS_NON_FAILURE[name[:2]] + name[2:]] += rows
                if name in _AS_NON_FAILURE:
                    cells["n_labelled"] += rows
        # Taking weights away again may leave a trace below zero.
        return Cells(cells.assign(**cells[names].clip(lower=0)), self.settings).merged().frame


def _name(row: Row) -> str:
    return f"{or_missing(row['model'])} / {or_missing(row['failure_type'])}"


def _some(cases: list[str]) -> str:
    more = f"; and {len(cases) - _MOST_SHOWN:,} more" if cases[_MOST_SHOWN:] else ""
    return "; ".join(cases[:_MOST_SHOWN]) + more
