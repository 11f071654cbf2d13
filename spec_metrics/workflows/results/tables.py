"""A result's tables, which are read alike whether they are in memory or in a job's output."""

from __future__ import annotations

import datetime as dt
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import pandas as pd

from spec_metrics.analysis.agreement import build_agreement
from spec_metrics.analysis.audits.rechecks import noise_cautions
from spec_metrics.analysis.cautions import thin_spot_cautions
from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.analysis.estimation.grades import apart
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.days import Span
from spec_metrics.errors import InputError
from spec_metrics.settings.arguments import Window, latest_day
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.storage.delta.output import Output
from spec_metrics.storage.delta.store import holding, within
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.columns import Table
from spec_metrics.tables.daily import COUNTS, SCORE_COUNTS, TALLY
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import CLASSES, CONFUSION_TABLE, METRICS, ROC
from spec_metrics.tables.records import RUNS
from spec_metrics.tally.counts import counts_of
from spec_metrics.version import __version__
from spec_metrics.workflows.nights.days import History, days_in
from spec_metrics.workflows.nights.stored_days import Daily, as_stored, stored_tables
from spec_metrics.workflows.stored import settings_of, succeeded_runs

log = logging.getLogger(__name__)

Tables: TypeAlias = "InMemory | InOutput"

# The columns that tell a table's rows apart end before this one.
_FIRST_VALUE = {METRICS: "n_rows", COUNTS: "n_rows", ROC: "threshold", CHANGES: "baseline_start"}
_FIRST_VALUE |= {CLASSES: "class", CONFUSION_TABLE: "verdict"}


@dataclass(frozen=True, eq=False)
class InOutput:
    """A long history may not fit on the driver, so each reader asks only for the rows it needs.

    `runs` has the runs that succeeded, oldest first. Only the periods that hold one of `days` are
    read.
    """

    output: Output
    runs: pd.DataFrame
    days: Span | None = None

    @classmethod
    def open(cls, output: Output) -> InOutput:
        log.info("Reading the stored results")
        return cls(output, succeeded_runs(output))

    def during(self, asked: Window) -> tuple[InOutput, Window]:
        """The tables for the days that are asked for, and that window with both its ends."""
        if self.runs.empty:
            raise InputError(
                f"`output` is {self.output.location!r}, which holds no finished run. "
                "Check the location, or run `spec-metrics run` first."
            )
        dated = self.runs.dropna(subset=["window_start"])
        first = min(dated["window_start"], default=dt.date.max)
        last = max(dated["window_end"], default=dt.date.min)
        window = asked.closed(first, last)
        if asked.is_everything:
            return self, window if len(dated) else asked
        if not (window.span and window.span.start <= last and first <= window.span.end):
            held = f"from {first} to {last}" if len(dated) else "without dates"
            raise InputError(
                f"`start` and `end` ask for {asked}, but {self.output.location!r} holds results "
                f"{held}. Change them, or leave them out."
            )
        return InOutput(self.output, self.runs, window.span), window

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.runs.iloc[-1])

    @cached_property
    def strata(self) -> list[str]:
        """The last run's, and then those that only earlier runs split by."""
        runs = self.runs[::-1].drop_duplicates("fingerprint")
        names = [name for _, run in runs.iterrows() for name in settings_of(run).breakdown]
        first = {name.lower(): name for name in reversed(names)}
        return list(dict.fromkeys(first[name.lower()] for name in names))

    def settings_of(self, run_id: str) -> Settings | None:
        """Returns a run's settings, or None if it has not finished."""
        found = self.runs[self.runs["run_id"] == run_id]
        return settings_of(found.iloc[-1]) if len(found) else None

    def read(self, table: Table, where: str, strata: Sequence[str]) -> pd.DataFrame:
        """The rows that meet a SQL condition."""
        if self.days and table is not RUNS:
            where = f"({where}) AND ({_on(self.days) if table is COUNTS else holding(self.days)})"
        return self.output.read(table, where, strata)

    def in_order(self, table: Table, where: str = "true") -> pd.DataFrame:
        """Reads a table with every run's strata, and sorts it, since Delta keeps no order."""
        rows = self.read(table, where, self.strata)
        if table is AGREEMENT:
            keys = ["period", "period_start", "failure_type", "is_judge", "annotator"]
            return rows.sort_values(keys, na_position="first", ignore_index=True)
        keys = list(rows.columns[: rows.columns.get_loc(_FIRST_VALUE[table])])
        keys += ["position"] * (table in (CLASSES, CONFUSION_TABLE))
        return rows.sort_values(keys, ignore_index=True)

    def whole_history(self) -> InOutput:
        return InOutput(self.output, self.runs)

    def day_to_judge(self, settings: Settings, date: dt.date | None) -> tuple[dt.date | None, str]:
        """`date` or the last day with traffic, and if that day has no result, the reason."""
        history = History.of(self.runs)
        days = history.with_traffic if settings.date else set()
        if self.days:
            days = {day for day in days if day <= self.days.end}
        day = date or latest_day(days, settings)
        if day is None or day in history.with_traffic:
            return day, ""
        why = "it had no traffic" if day in history.reported else "no finished run covers it"
        return day, f"There is no stored result for {day}: {why}."

    def counts(self, days: Span | None) -> pd.DataFrame:
        """Undated cells and those of `days`, with their `fingerprint`, which may differ."""
        return self.output.read(COUNTS, _on(days), self.settings.breakdown)

    def daily(
        self, days: Span | None, run_id: str, types: Collection[str], with_scores: bool = True
    ) -> Daily:
        """Undated entries and those of `days`, as far as they were counted as that run did."""
        run = self.runs[self.runs["run_id"] == run_id].iloc[-1]
        settings = settings_of(run)
        where = f"fingerprint = '{run['fingerprint']}' AND ({_on(days)})"
        wanted = [TALLY, *[SCORE_COUNTS] * (with_scores and has_scores(settings))]
        tables = stored_tables(self.output, wanted, settings, where)
        return Daily(tally_of(tables[TALLY], settings.method, types), tables.get(SCORE_COUNTS))

    def curves(self, totals: pd.DataFrame) -> Curves:
        """Returns the curves of the periods in `totals`, under the last run's settings."""
        starts, ends = (totals[end].dropna() for end in ("period_start", "period_end"))
        days = Span(min(starts), max(ends)) if len(starts) else None
        daily = self.daily(days, self.runs["run_id"].iloc[-1], {*totals["failure_type"].dropna()})
        return daily.curves(self.settings)


@dataclass(frozen=True, eq=False)
class InMemory:
    """What one run made. It answers as `InOutput` does, but gives all rows whatever is asked for.

    `days` has the tally behind `metrics`, whose periods may reach beyond the days of `counts`.
    """

    run_id: str
    settings: Settings
    frames: Mapping[Table, pd.DataFrame]
    days: Daily
    scored: Curves

    @classmethod
    def of(
        cls,
        daily: Daily,
        counts: pd.DataFrame,
        settings: Settings,
        window: Window,
        spans: Periods,
        run_id: str,
    ) -> tuple[InMemory, list[str]]:
        """Derives the tables of `spans`, and returns their warnings too."""
        method, curves = settings.method, daily.curves(settings)
        asked = (method, spans, window.final_through(settings), run_id)
        metrics, warnings = build_metrics(daily.tally, *asked)
        metrics, classes, confusion = apart(metrics, method)
        warnings += thin_spot_cautions(metrics, method) + noise_cautions(metrics)
        metrics, roc = curves.add_to(metrics)
        frames = {
            METRICS: metrics,
            COUNTS: as_stored(COUNTS, counts, settings, run_id),
            ROC: roc,
            CLASSES: classes,
            CONFUSION_TABLE: confusion,
            AGREEMENT: build_agreement(daily.votes, *asked),
        }
        return cls(run_id, settings, frames, daily, curves), warnings

    @cached_property
    def runs(self) -> pd.DataFrame:
        counts = self.settings.method.once_each(self.frames[COUNTS])
        run = {
            "run_id": self.run_id,
            "fingerprint": "",
            "package_version": __version__,
            "n_invalid_labels": counts["n_invalid_labels"].sum(),
        }
        return pd.DataFrame([run], columns=[column.name for column in RUNS.columns()])

    @property
    def strata(self) -> Sequence[str]:
        return self.settings.breakdown

    def settings_of(self, run_id: str) -> Settings:
        return self.settings

    def read(self, table: Table, where: str, strata: Sequence[str]) -> pd.DataFrame:
        return self.in_order(table)

    def in_order(self, table: Table, where: str = "true") -> pd.DataFrame:
        return self.frames.get(table, pd.DataFrame())

    def whole_history(self) -> InMemory:
        return self

    def day_to_judge(self, settings: Settings, date: dt.date | None) -> tuple[dt.date | None, str]:
        """Always the last day with traffic: of an earlier one, a night holds only some periods."""
        return latest_day(days_in(self.frames[COUNTS]), settings), ""

    def counts(self, days: Span | None) -> pd.DataFrame:
        return counts_of(self.days.tally).assign(fingerprint="")

    def daily(
        self, days: Span | None, run_id: str, types: Collection[str], with_scores: bool = True
    ) -> Daily:
        return self.days

    def curves(self, totals: pd.DataFrame) -> Curves:
        return self.scored


def _on(days: Span | None) -> str:
    return f"day IS NULL OR {within('day', [days] if days else [])}"
