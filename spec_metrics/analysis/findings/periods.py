"""The one period that the headline figures describe, and those that the trend shows.

Rates are never averaged over periods: every figure is one row of `metrics`.
"""

from __future__ import annotations

import datetime as dt
from typing import NamedTuple

import pandas as pd

from spec_metrics.errors import SettingsError, listed, shown
from spec_metrics.formatting import Row

MOST_TREND_PERIODS = 90
PERIOD_KEYS = ["period", "period_start", "period_end"]


class Period(NamedTuple):
    kind: str
    start: dt.date | None
    end: dt.date | None

    @classmethod
    def of(cls, row: Row) -> Period:
        return cls(*(row[key] for key in PERIOD_KEYS))

    def rows_of(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame[frame["period"] == self.kind]
        if self.start is None:
            return frame[frame["period_start"].isna()]
        return frame[(frame["period_start"] == self.start) & (frame["period_end"] == self.end)]

    def __str__(self) -> str:
        start, end = self.start, self.end
        if start is None or end is None:
            return "all rows"
        if start == end:
            return day_name(end)
        if start.year != end.year:
            return f"{day_name(start)} to {day_name(end)}"
        month = "" if start.month == end.month else f" {start:%B}"
        return f"{start.day}{month} to {day_name(end)}"


def day_name(day: dt.date) -> str:
    return f"{day.day} {day:%B %Y}"


def kind_name(kind: str) -> str:
    return f"{kind[:-1]}-day window" if kind[0].isdigit() else kind


def headline_period(totals: pd.DataFrame, kind: str | None, day: dt.date | None) -> Period:
    """Returns the period with the most traffic among those that hold `day`, or the last day.

    With no `day`, periods without a label are passed over: they cannot say how good a judge is.
    """
    periods = _periods(totals, kind)
    if periods.empty:
        if day:
            raise SettingsError(f"`date` is {day}, but these results have no dates. Leave it out.")
        return Period("all", None, None)
    if day:
        holding = _holding(periods, day)
        if holding.empty:
            raise SettingsError(
                f"`date` is {day}, which no period of the results holds. They run from "
                f"{periods['period_start'].min()} to {periods['period_end'].max()}."
            )
        # Many trailing windows hold a day; the one meant is that which ends on it.
        candidates = holding.drop_duplicates("period", keep="first")
    else:
        labelled = periods[periods["n_labelled"] > 0]
        latest = (labelled if len(labelled) else periods).drop_duplicates("period", keep="last")
        candidates = _holding(latest, latest["period_start"].max())
    return Period(*candidates.loc[candidates["n_rows"].idxmax(), PERIOD_KEYS])


def trend_rows(totals: pd.DataFrame, kind: str | None, day: dt.date | None) -> pd.DataFrame:
    """The latest periods of `kind`, or of the shortest kind. Empty if there are not two."""
    periods = _periods(totals, None)
    periods = periods[periods["period"] != "all"]
    if day:
        ends = _holding(periods, day).groupby("period")["period_end"].first()
        periods = periods[periods["period_end"] <= [ends.get(k, day) for k in periods["period"]]]
    series = [rows for _, rows in periods.groupby("period") if len(rows) > 1]
    if not series:
        return totals.iloc[:0]
    chosen = min(
        series,
        key=lambda rows: (
            rows["period"].iloc[0] != kind,
            (rows["period_end"] - rows["period_start"]).max(),
        ),
    )
    rows = totals.merge(chosen[PERIOD_KEYS].tail(MOST_TREND_PERIODS))
    return rows.sort_values("period_end", kind="stable")


def _periods(totals: pd.DataFrame, kind: str | None) -> pd.DataFrame:
    """The dated periods, by their last day. Their sizes serve only to choose among them."""
    kinds = list(totals["period"].unique())
    if kind is not None and kind not in kinds:
        raise SettingsError(
            f"`period` is {shown(kind)}, but the results have only {listed(kinds)}. "
            "Name one of those, or add it to `periods` and run again."
        )
    rows = totals if kind is None else totals[totals["period"] == kind]
    periods = rows.groupby(PERIOD_KEYS, as_index=False)[["n_rows", "n_labelled"]].sum()
    return periods.sort_values(["period_end", "n_rows"])


def _holding(periods: pd.DataFrame, day: dt.date) -> pd.DataFrame:
    return periods[(periods["period_start"] <= day) & (day <= periods["period_end"])]
