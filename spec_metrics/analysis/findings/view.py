"""What one report or chart is about: a period, its judges, and their rows."""

from __future__ import annotations

import datetime as dt
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import pandas as pd

from spec_metrics.analysis.findings.events import Event, EventKind, events_of
from spec_metrics.analysis.findings.finding import Finding
from spec_metrics.analysis.findings.judges import (
    FailureType,
    Judge,
    failure_types,
    most_failures,
    standing_out,
)
from spec_metrics.analysis.findings.periods import Period, headline_period, trend_rows
from spec_metrics.analysis.findings.stretches import DailyTally
from spec_metrics.days import Span, shifted
from spec_metrics.designs.design import Method
from spec_metrics.errors import InputError, SettingsError, counted, listed, shown, suggestion
from spec_metrics.formatting import Row
from spec_metrics.rates import basis_of
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import ANY_TYPE, CONFUSION
from spec_metrics.tables.metrics import CLASSES, METRICS
from spec_metrics.tally.tally import Tally
from spec_metrics.words import Outcomes, isolated, name, type_name

MOST_DETAILED_JUDGES = 12
_MOST_DAYS_SEARCHED, _MOST_CELLS_SEARCHED = 180, 700_000
# A change that has passed is left in the headline if it took less of the period than this.
_BRIEF = 0.2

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
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    warnings: tuple[str, ...] = ()
    failed_run: Row | None = None
    # Those of the headline period.
    classes: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    # It reads the tally of some days, which only the search for changes needs.
    tally_of: Callable[[Span], Tally | None] = lambda days: None
    # The settings file, as the user named it.
    file: str | None = None


@dataclass(frozen=True, eq=False)
class Level:
    """The lead's figures for the traffic as it now is: `row` for all of it, and its `segments`.

    They are the headline period's, less any days before a lasting change, or without labels.
    """

    period: Period
    row: Row
    segments: pd.DataFrame
    method: Method
    since: dt.date | None = None
    is_of_labelled_days: bool = False

    def __str__(self) -> str:
        if self.since:
            return f"{self.period}, since the change"
        return (
            f"{self.period}, the days with labels" if self.is_of_labelled_days else str(self.period)
        )

    @cached_property
    def worst(self) -> Row | None:
        """The segment that is clearly worse than the whole."""
        outcome, is_upwards = self.method.outcome, self.method.direction < 0
        return (
            standing_out(self.segments, self.row, outcome, is_upwards, self.method)
            if outcome
            else None
        )

    @cached_property
    def most_failures(self) -> list[Row]:
        """Among the values of the first stratum column."""
        strata = self.method.strata
        first = tuple(name for name in strata if name != self.method.version)[:1]
        return most_failures(self.segments[self.segments["stratum_by"] == strata.stratum_by(first)])


@dataclass(frozen=True)
class Selection:
    """What the user asked a report to show. None leaves the choice to the report."""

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
        levels = self.settings.method.version_levels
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
        return self.strata[~self.strata["stratum_by"].isin(self.settings.method.version_levels)]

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
        return strata[strata["stratum_by"].isin(self.settings.method.version_levels[:1])]

    @cached_property
    def roc(self) -> pd.DataFrame:
        """The curves of the judges' totals."""
        roc = self.results.roc
        if roc.empty:
            return roc
        return self.selection.narrow(self.period.rows_of(roc[roc["stratum_by"] == TOTAL]))

    @cached_property
    def _searched(self) -> Span | None:
        """The trend's days and the headline period's, or as many of the latest as fit."""
        spans = pd.concat([self.totals, self.trend] if len(self.trend) else [self.totals])
        spans = spans.dropna(subset="period_start")
        if spans.empty or not self.settings.method.outcome:
            return None
        ends = (spans["period_end"].max(), self.selection.date, self.results.last_day)
        end, n_cells = min(filter(None, ends)), len(self.period.rows_of(self.results.metrics))
        n_days = min(_MOST_DAYS_SEARCHED, _MOST_CELLS_SEARCHED // n_cells)
        span = Span(max(spans["period_start"].min(), shifted(end, 1 - n_days)), end)
        return span if span.start < span.end else None

    @cached_property
    def _history(self) -> DailyTally | None:
        if not (self._searched and (tally := self.results.tally_of(self._searched))):
            return None
        is_searched = tally.has("day", None, *self._searched.days())
        return DailyTally(tally.where(is_searched), self.settings.method)

    @cached_property
    def days(self) -> list[dt.date]:
        """The days that are searched for changes."""
        return sorted(self._history.tally.days) if self._history else []

    @cached_property
    def events(self) -> list[Event]:
        if self._history is None or len(self.days) < 2:
            return []
        history = replace(self._history, method=self.settings.method.as_parts())
        leads = {type_.name: type_.lead.model for type_ in self.types}
        found = events_of(history, self.days, leads, {*filter(self.is_tag, leads)})
        return [event for event in found if self.selection.model in (None, event.model)]

    def has_drifted(self, judge: Judge) -> bool:
        """Whether its rates in the headline period are of days both before and after a drift."""
        own, (_, start, end) = (EventKind.JUDGE, judge.model, judge.failure_type), self.period
        drifts = (e.start for e in self.events if (e.kind, e.model, e.failure_type) == own)
        return bool(start and end and any(start < day <= end for day in drifts))

    @property
    def has_unlabelled_days(self) -> bool:
        return any(level.since or level.is_of_labelled_days for level in self.levels.values())

    @cached_property
    def levels(self) -> dict[FailureType, Level]:
        return {type_: self._level(type_.lead) for type_ in self.types}

    def _level(self, lead: Judge) -> Level:
        (_, start, end), method = self.period, self.settings.method
        whole = Level(self.period, lead.row, lead.rows_of(self.segments), method)
        if not (self._searched and self._history and start and end):
            return whole
        since = max(
            (
                own.back or own.after.start or start
                for own in self.events
                if (own.kind, own.failure_type, own.where)
                == (EventKind.FAILURES, lead.failure_type, [])
                and not (own.back and own.back - own.start < _BRIEF * (end - start))
            ),
            default=None,
        )
        since = since if since and (start < since or start == end) else None
        is_widened = lead.row["prevalence_status"] in ("partly_audited", "provisional")
        if not (since or (is_widened and self._searched.start <= start)):
            return whole
        history = self._history.of_judge(lead.model, lead.failure_type)
        every = [day for day in self.days if (since or start) <= day <= end]
        days = sorted(history.tally.where(history.tally.all_labels > 0).days.intersection(every))
        if not days or (not since and days == every):
            return whole
        levels = [own for own in method.strata.levels if len(own) < 2 and method.version not in own]
        rows = self._own_flags(lead.rows_of(history.rows([days], levels)))
        is_total, period = rows["stratum_by"] == TOTAL, Period("all", days[0], days[-1])
        if rows.loc[is_total, method.outcome].dropna().empty:
            return whole
        return Level(
            period, rows[is_total].to_dict("records")[0], rows[~is_total], method, since, True
        )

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
        """An alert that names no judge or type, as for a missing day, concerns them all."""
        alerts = self.results.alerts
        for column in ("model", "failure_type"):
            if len(alerts) and (wanted := getattr(self.selection, column)) is not None:
                alerts = alerts[alerts[column].isna() | (alerts[column] == wanted)]
        return alerts

    @cached_property
    def types(self) -> list[FailureType]:
        alerts = self.selection.narrow(self.alerts).to_dict("records")
        failing = {
            (row["model"], row["failure_type"])
            for row in alerts
            if row["fails_gate"] and basis_of(row["metric"]) != "prevalence"
        }
        stopped = set(zip(self.stopped["model"], self.stopped["failure_type"], strict=True))
        types = failure_types(self.totals, failing, stopped, self.settings.method)
        return sorted(types, key=lambda type_: self.is_tag(type_.name))

    @cached_property
    def judges(self) -> list[Judge]:
        return [judge for type_ in self.types for judge in type_.judges]

    def detailed(self, judges: list[Judge] | None = None) -> list[Judge]:
        """Returns the judges that get charts: those failing gates, each type's best, the worst."""
        judges = self.judges if judges is None else judges
        leaders = {judge for type_ in self.types for judge in (type_.judges[0], type_.lead)}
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
        """The judge, and its failure type if there are several."""
        kind = f" · {self.type_name(row['failure_type'], longest)}" * (len(self.types) > 1)
        return name(row["model"], longest) + kind

    def about(self, finding: Finding, model: str | None, failure_type: str) -> Finding:
        """The finding, of that judge or else of the traffic."""
        names = [] if model is None else [name(model, 40)]
        names += [self.type_name(failure_type, 40)] * (len(self.types) > 1)
        who = " · ".join(map(isolated, names))
        return replace(finding, who=who, model=model, failure_type=failure_type)

    @property
    def how_to_narrow(self) -> str:
        """More labels from labellers who err would not do it."""
        is_noisy = (self.totals[["prevalence_status", "rates_status"]] == "noisy_labels").any(
            axis=None
        )
        return "Have experts check some labels" if is_noisy else "Have more rows labelled"

    def command(self, verb: str, **options: object) -> str:
        """Returns the command to type, or the Python call if the job has no settings file."""
        given = {key: value for key, value in options.items() if pd.notna(value)}
        if self.results.file is None:
            texts = {k: str(x) if isinstance(x, dt.date) else x for k, x in given.items()}
            return f"sm.{verb}(job{''.join(f', {k}={x!r}' for k, x in texts.items())})"
        flags = (f"--{key}" if x is True else f"--{key} {x}" for key, x in given.items())
        return " ".join(["spec-metrics", verb, shlex.quote(self.results.file), *flags])

    def some_of(self, n_shown: int, n_judges: int) -> str:
        noun = "pairs of judge and failure type" if len(self.types) > 1 else "judges"
        return f"{n_shown:,} of {n_judges:,} {noun}"


def once_a_view(work: Callable[[View], T]) -> Callable[[View], T]:
    """Remembers a result for as long as its view lives, since every panel of a page asks again."""
    known: WeakKeyDictionary[View, T] = WeakKeyDictionary()

    @wraps(work)
    def remembering(view: View) -> T:
        if view not in known:
            known[view] = work(view)
        return known[view]

    return remembering
