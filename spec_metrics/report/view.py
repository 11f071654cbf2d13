"""What one report or chart is about: a period, its judges, and their rows."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import pandas as pd

from spec_metrics.errors import InputError, SettingsError, counted, listed, shown, suggestion
from spec_metrics.formatting import Row
from spec_metrics.report.judges import FailureType, Judge, failure_types
from spec_metrics.report.outcomes import Outcomes
from spec_metrics.report.periods import PERIOD_KEYS, Period, headline_period, trend_rows
from spec_metrics.report.text import name, type_name
from spec_metrics.settings.job import Settings
from spec_metrics.tables.classes import CLASSES
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.counts import ANY_TYPE, CONFUSION
from spec_metrics.tables.metrics import METRICS

MOST_DETAILED_JUDGES = 12

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Results:
    """Frames with the columns of the tables. `run` is the record of the run behind the headline."""

    settings: Settings
    metrics: pd.DataFrame
    run: Row
    last_day: dt.date | None = None
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    alerts: pd.DataFrame = field(default_factory=pd.DataFrame)
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    warnings: tuple[str, ...] = ()
    failed_run: Row | None = None
    # Those of the headline period.
    classes: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class Selection:
    """None leaves the choice to the report."""

    model: str | None = None
    failure_type: str | None = None
    period: str | None = None
    date: dt.date | None = None

    def narrow(self, frame: pd.DataFrame) -> pd.DataFrame:
        if frame.empty:
            return frame
        # A missing name becomes the empty one, which compares and sorts like any other.
        frame = frame.fillna({"model": "", "failure_type": ""})
        for column, wanted in (("model", self.model), ("failure_type", self.failure_type)):
            if wanted is not None:
                frame = frame[frame[column] == wanted]
        return frame

    def totals_of(self, metrics: pd.DataFrame) -> pd.DataFrame:
        totals = metrics[metrics["stratum_by"] == TOTAL]
        if totals.empty:
            raise InputError("The results have no rows, so there is nothing to show.")
        for column, wanted in (("model", self.model), ("failure_type", self.failure_type)):
            present = totals[column].fillna("")
            if wanted is not None:
                require_among(column, wanted, sorted(present.unique()))
                totals = totals[present == wanted]
        # A period that has yet to begin comes of a mistyped date, and is shown only if asked for.
        is_ahead = totals["period_start"].map(lambda day: pd.notna(day) and day > dt.date.today())
        return self.narrow(totals if self.date or is_ahead.all() else totals[~is_ahead])


def require_among(option: str, value: object, choices: list[str]) -> None:
    if value not in choices:
        raise SettingsError(
            f"`{option}` is {shown(value)}. Use one of {listed(choices)}."
            + suggestion(str(value), choices)
        )


class View:
    def __init__(
        self, results: Results, selection: Selection, period: Period | None = None
    ) -> None:
        self.results, self.selection, self.settings = results, selection, results.settings
        self.history = self._own_flags(selection.totals_of(results.metrics))
        self.period = period or headline_period(self.history, selection.period, selection.date)
        rows = self._own_flags(selection.narrow(self.period.rows_of(results.metrics)))
        self.totals = rows[rows["stratum_by"] == TOTAL]
        self.strata = self._without_lone_versions(rows[rows["stratum_by"] != TOTAL])

    def _without_lone_versions(self, strata: pd.DataFrame) -> pd.DataFrame:
        """The rows of a judge's only version would repeat its others."""
        levels = self.settings.version_levels
        own = strata[strata["stratum_by"].isin(levels[:1])]
        if own.duplicated(["model", "failure_type"]).any():
            return strata
        return strata[~strata["stratum_by"].isin([by for by in levels if by.count(",") < 2])]

    def _own_flags(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A flag names no tag, so the share flagged says nothing about one of them."""
        return rows.assign(flag_rate=rows["flag_rate"].mask(rows["failure_type"].map(self.is_tag)))

    @cached_property
    def trend(self) -> pd.DataFrame:
        return trend_rows(self.history, self.selection.period, self.selection.date)

    @cached_property
    def last_totals(self) -> pd.DataFrame:
        """The trend's last period, if the headline's would hide it or ends before it."""
        if self.trend.empty:
            return self.trend
        last = self.trend[self.trend["period_end"] == self.trend["period_end"].max()]
        is_later = (last["period_start"] > self.period.start) & (
            last["period_end"] >= self.period.end
        )
        return last[is_later]

    @cached_property
    def stopped(self) -> pd.DataFrame:
        """The last row in the trend of each judge that its last period lacks."""
        last = self.trend.drop_duplicates(["model", "failure_type"], keep="last")
        return last[last["period_end"] < last["period_end"].max()] if len(last) else last

    @cached_property
    def segments(self) -> pd.DataFrame:
        """The strata that split the traffic, and not the judge's versions."""
        return self.strata[~self.strata["stratum_by"].isin(self.settings.version_levels)]

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.settings.method)

    def classes_of(self, judge: Judge, stratum: Row | None = None) -> pd.DataFrame:
        """Its rows of `classes`, for the total or for a row of `strata`."""
        rows, group = judge.rows_of(self.results.classes), stratum or judge.row
        rows, names = rows[rows["stratum_by"] == group["stratum_by"]], self.settings.breakdown
        for own, other in zip(*(t.stratum_names(names) for t in (CLASSES, METRICS)), strict=True):
            rows = rows[rows[own].isna() if pd.isna(group[other]) else rows[own] == group[other]]
        return rows.sort_values("position")

    def largest_strata(self, judge: Judge, most: int) -> list[Row]:
        """The judges share that many lines. Those of one column come before crossed ones."""
        rows = judge.rows_of(self.strata).reset_index(drop=True)
        order = rows.assign(crossed=rows["stratum_by"].str.contains(","), small=-rows["n_rows"])
        kept = order.sort_values(["crossed", "small"]).index[: max(most // len(self.detailed()), 8)]
        return list(rows.loc[kept.sort_values()].to_dict("records"))

    def versions_of(self, judge: Judge) -> pd.DataFrame:
        """Its rows for each version in the period."""
        strata = judge.rows_of(self.strata)
        return strata[strata["stratum_by"].isin(self.settings.version_levels[:1])]

    @cached_property
    def roc(self) -> pd.DataFrame:
        """The curves of the judges' totals."""
        roc = self.results.roc
        if roc.empty:
            return roc
        return self.selection.narrow(self.period.rows_of(roc[roc["stratum_by"] == TOTAL]))

    @cached_property
    def changes(self) -> pd.DataFrame:
        """Oldest first: the totals of the trend's periods, and the strata of the last one."""
        changes = self.results.changes
        if changes.empty:
            return changes
        periods = (self.trend if len(self.trend) else self.totals)[PERIOD_KEYS].drop_duplicates()
        rows = self.selection.narrow(changes).merge(periods)
        is_last = rows["period_end"] == periods["period_end"].max()
        rows = rows[(rows["stratum_by"] == TOTAL) | is_last]
        return rows.sort_values(["period_end", "model", "failure_type"], ignore_index=True)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        rows = self.results.agreement
        if rows.empty:
            return rows
        rows = self.period.rows_of(rows).fillna({"failure_type": ""})
        rows = rows[rows["failure_type"].isin([type_.name for type_ in self.types])]
        return rows.sort_values(["failure_type", "is_judge", "annotator"], na_position="first")

    @cached_property
    def alerts(self) -> pd.DataFrame:
        """An alert that names no model or type, as for a missing day, concerns them all."""
        alerts = self.results.alerts
        for column in ("model", "failure_type"):
            if len(alerts) and (wanted := getattr(self.selection, column)) is not None:
                alerts = alerts[alerts[column].isna() | (alerts[column] == wanted)]
        return alerts

    @cached_property
    def types(self) -> list[FailureType]:
        alerts = self.selection.narrow(self.alerts).to_dict("records")
        failing = {(row["model"], row["failure_type"]) for row in alerts if row["fails_gate"]}
        stopped = set(zip(self.stopped["model"], self.stopped["failure_type"], strict=True))
        types = failure_types(self.totals, failing, stopped)
        return sorted(types, key=lambda type_: self.is_tag(type_.name))

    @cached_property
    def judges(self) -> list[Judge]:
        return [judge for type_ in self.types for judge in type_.judges]

    def detailed(self, judges: list[Judge] | None = None) -> list[Judge]:
        """Those that get charts: failing gates, then each type's best, then the worst."""
        judges = self.judges if judges is None else judges
        leaders = {type_.judges[0] for type_ in self.types}
        by_need = sorted(
            sorted(judges, key=lambda judge: judge.row["youden_j_high"]),
            key=lambda j: (not j.fails_gate, self.is_tag(j.failure_type), j not in leaders),
        )
        kept = set(by_need[:MOST_DETAILED_JUDGES])
        return [judge for judge in judges if judge in kept]

    def latest(self, judge: Judge) -> Row | None:
        rows = judge.rows_of(self.last_totals).to_dict("records")
        return rows[0] if rows and Judge(rows[0], False).gives_prevalence else None

    @property
    def is_weighted(self) -> bool:
        """Whether sensitivity and specificity may differ from the ratios of the plain counts."""
        return self.settings.audit_design.favours_a_verdict or bool(self.settings.stratified_by)

    def counts_behind(self, row: Row, rate: str) -> str:
        right, wrong = ("tp", "fn") if rate == "sensitivity" else ("tn", "fp")
        total = row[right] + row[wrong]
        # "133 of 189" beside a weighted 28% would look like a mistake.
        return counted(total, "label") if self.is_weighted else f"{row[right]:,} of {total:,}"

    def is_tag(self, failure_type: str) -> bool:
        """Whether the type is one of several that share a single verdict."""
        return self.settings.failure_tags is not None and failure_type != ANY_TYPE

    def n_used(self, row: Row) -> int:
        """The labels behind the rates. One on a row without a verdict is not among them."""
        return int(sum(row[cell] for cell in CONFUSION))

    def type_name(self, failure_type: str, longest: int = 80) -> str:
        return type_name(failure_type, self.settings, longest)

    def title(self, row: Row, longest: int = 80) -> str:
        """The model, and its failure type if there are several."""
        kind = f" · {self.type_name(row['failure_type'], longest)}" * (len(self.types) > 1)
        return name(row["model"], longest) + kind

    def some_of(self, n_shown: int, n_judges: int) -> str:
        noun = "pairs of judge and failure type" if len(self.types) > 1 else "judges"
        return f"{n_shown:,} of {n_judges:,} {noun}"


def once_a_view(work: Callable[[View], T]) -> Callable[[View], T]:
    """For what every panel of a page asks again. The answer is forgotten with the view."""
    known: WeakKeyDictionary[View, T] = WeakKeyDictionary()

    @wraps(work)
    def remembering(view: View) -> T:
        if view not in known:
            known[view] = work(view)
        return known[view]

    return remembering
