"""`evaluate` counts an input and analyses its tally. `run` also restates the stored tables."""

import datetime as dt
import logging
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.days import days_as_text, days_from_text
from spec_metrics.engine.choice import vanishing_output
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import InputError, SpecMetricsError, listed
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.storage.delta.output import Output
from spec_metrics.storage.delta.store import in_periods, on_days_or_undated, retried
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.columns import Table
from spec_metrics.tables.daily import COUNTS, TALLY
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import CLASSES, CONFUSION_TABLE, METRICS, ROC
from spec_metrics.tables.records import RUNS
from spec_metrics.workflows.inputs import (
    Inputs,
    open_inputs,
    with_clusters,
    with_its_queue,
    with_queue,
)
from spec_metrics.workflows.nights.days import History
from spec_metrics.workflows.nights.gather import Gathered, gather
from spec_metrics.workflows.nights.records import (
    described,
    left_behind,
    origin_of,
    record_of,
    runs_alike,
)
from spec_metrics.workflows.nights.stored_days import as_stored, daily_tables
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.results.tables import InMemory, InOutput
from spec_metrics.workflows.stored import output_of, settings_of, succeeded_runs

log = logging.getLogger(__name__)


def measure(inputs: Inputs, window: Window) -> Evaluation:
    """What a first run over the window would store."""
    inputs = with_its_queue(with_clusters(inputs))
    gathered = gather(inputs, window, None, History())
    return with_its_changes(analyse(inputs, gathered, str(uuid.uuid4())), gathered)


def with_its_changes(result: Evaluation, gathered: Gathered) -> Evaluation:
    """A step of its own, which a job takes while Spark is busy."""
    tally, settings = gathered.daily.tally, result.settings
    final_through = result.window.final_through(settings)
    changes = build_changes(tally, settings.method, gathered.spans, final_through, result.run_id)
    return result._with_table(CHANGES, changes)


def analyse(inputs: Inputs, gathered: Gathered, run_id: str) -> Evaluation:
    settings, counted = inputs.settings, gathered.first.counted
    log.info("Estimating from %s entries", f"{len(gathered.daily.tally):,}")
    tables, warnings = InMemory.of(
        gathered.daily, gathered.in_window, settings, counted.window, gathered.spans, run_id
    )
    left_out = {n: getattr(counted, n) for n in ("n_undated", "n_duplicated", "n_unmatched")}
    return Evaluation(
        settings=settings,
        window=counted.window,
        warnings=(*warnings, *gathered.warnings),
        record={"run_id": run_id, **left_out, **described(inputs)},
        _tables=tables,
        _spark=inputs.source.frame.sparkSession,
        _inputs=inputs,
    )


# The main job: measure the source, and restate the window in the Delta tables.


# Every run reads `runs` and adds a file to it.
_RUNS_BETWEEN_COMPACTIONS = 20


def run_job(
    spark: SparkSession, settings: Settings, asked: Window, source: Any = None, audit: Any = None
) -> Evaluation:
    """A DataFrame given as `source` or `audit` stands in for the location in the settings."""
    frames = {"source": source, "audit": audit}
    run = _Run(spark, output_of(spark, settings), settings, asked, frames)
    try:
        result = retried(run.attempt)
    except SpecMetricsError as error:
        if run.record:
            with suppress(SpecMetricsError):
                run.finish("failed", str(error))
        raise
    # A commit covers one table, so the run is recorded only once the others hold its rows.
    log.info("Recording the run")
    run.finish("succeeded")

    @cache
    def whole() -> Evaluation:
        tables, window = InOutput.open(run.output).during(
            Window.of(settings, end=result.window.end)
        )
        return Evaluation._stored(tables, settings, window, spark)

    is_part = run.n_earlier_runs and not asked.is_everything
    return replace(result, record=run.record, _whole=whole if is_part else None)


class _Note(NamedTuple):
    """Left on each commit, so that the next run can finish the days of one that was killed."""

    run_id: str
    attempt: str
    days: str

    def __str__(self) -> str:
        return "; ".join(self)


@dataclass
class _Run:
    spark: SparkSession
    output: Output
    settings: Settings
    asked: Window
    frames: dict[str, Any]
    run_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started_at: dt.datetime = field(default_factory=lambda: dt.datetime.now(dt.UTC))
    n_attempts: int = 0
    n_earlier_runs: int = 0
    # Filled in once writing begins.
    record: dict[str, object] = field(default_factory=dict)

    def attempt(self) -> Evaluation:
        self.n_attempts += 1
        output, settings = self.output, self.settings
        tables = [*daily_tables(settings), COUNTS, *_period_tables(settings)]
        output.claim([*tables, RUNS], [at for at in (settings.source, settings.audit) if at])
        # The order matters. A run that committed before this line pinned its inputs before we do,
        # and one that commits after it makes us start again: so no older version replaces a newer.
        heads = dict(zip(tables, _at_once(partial(output.head, t) for t in tables), strict=True))
        inputs = with_queue(with_clusters(open_inputs(self.spark, settings, **self.frames)), output)

        runs = succeeded_runs(output)
        self.n_earlier_runs = len(runs)
        origin = origin_of(inputs)
        history = History.of(runs, runs_alike(runs, origin))
        # Earlier releases had no `tally`, and wrote `counts` first.
        for note in (
            head.note for head in (heads[TALLY], heads[COUNTS]) if head.note and settings.date
        ):
            last = _Note(*note.split("; "))
            if last.run_id not in history.final_through:
                history.unfinished |= days_from_text(last.days)

        gathered = gather(inputs, history.continued(self.asked, settings), output, history)
        result = analyse(inputs, gathered, self.run_id)
        _refuse_no_verdicts(result)
        outdated = left_behind(
            result, gathered, history, runs, origin, is_open=self.asked.end is None
        )
        if vanishing := vanishing_output(self.spark, settings.output):
            outdated.append(vanishing)
        result = replace(result, warnings=(*result.warnings, *outdated))
        self.record = record_of(result, gathered, origin, history)

        days = days_as_text(
            gathered.restatement.days | (history.restated_alike & {*gathered.altered})
        )
        note = str(_Note(self.run_id, f"attempt {self.n_attempts}", days))
        strata = result.settings.breakdown

        def commit(table: Table, rows: pd.DataFrame, replacing: str) -> Callable[[], None]:
            log.info("Writing %s", table.name)
            return partial(output.commit, table, rows, strata, replacing, heads[table], note)

        # `tally` goes first: it settles a race, and its note tells the next run of a kill.
        tally, *others = _daily_writes(result, gathered)
        _, result = _at_once([commit(*tally), partial(with_its_changes, result, gathered)])
        others += [
            (t, getattr(result, t.name), _restated(gathered)) for t in _period_tables(settings)
        ]
        _at_once(commit(*write) for write in others)
        for table in _switched_off(runs, result):
            nothing = getattr(result, table.name)
            output.write(table, nothing, strata, _restated(gathered))
        return result

    def finish(self, outcome: str, error: str | None = None) -> None:
        times = {"started_at": self.started_at, "finished_at": dt.datetime.now(dt.UTC)}
        self.record |= times | {"outcome": outcome, "error": error}
        known = {name: value for name, value in self.record.items() if value is not None}
        self.output.write(RUNS, pd.DataFrame([known]))
        if (self.n_earlier_runs + 1) % _RUNS_BETWEEN_COMPACTIONS == 0:
            # Only speed depends on it.
            with suppress(SpecMetricsError):
                self.output.compact(RUNS)


def _at_once(tasks: Iterable[Callable[[], Any]]) -> list[Any]:
    """Most of the time that a Delta table takes is spent waiting."""
    # Each task mutes Spark's loggers and restores them, and threads may do so out of order.
    with spark_errors("use `output`"), ThreadPoolExecutor() as pool:
        return [future.result() for future in [pool.submit(task) for task in tasks]]


def _period_tables(settings: Settings) -> list[Table]:
    is_wanted = {
        METRICS: True,
        ROC: has_scores(settings),
        CHANGES: settings.baseline_days,
        AGREEMENT: settings.annotator,
        **dict.fromkeys((CLASSES, CONFUSION_TABLE), settings.method.is_graded),
    }
    return [table for table in is_wanted if is_wanted[table]]


def _switched_off(runs: pd.DataFrame, result: Evaluation) -> list[Table]:
    """The tables that an earlier run wrote for this window, and this one does not."""
    start = result.window.start
    reaching = runs[
        runs["window_end"].map(lambda end: not (start and end) or end >= start).astype(bool)
    ]
    distinct = (settings_of(run) for _, run in reaching.drop_duplicates("settings").iterrows())
    earlier = dict.fromkeys(table for settings in distinct for table in _period_tables(settings))
    return [table for table in earlier if table not in _period_tables(result.settings)]


def _daily_writes(result: Evaluation, gathered: Gathered) -> list[tuple[Table, pd.DataFrame, str]]:
    """Each table with its new rows and those that they replace. `tally` comes first."""
    settings, run_id, days = result.settings, result.run_id, on_days_or_undated(gathered.counted)
    writes = [(t, as_stored(t, rows, settings, run_id), days) for t, rows in gathered.fresh.items()]
    # An altered day still holds what its own run counted.
    writers = gathered.counts["day"].map(defaultdict(lambda: run_id, gathered.altered))
    counts = as_stored(COUNTS, gathered.counts, settings, writers)
    return [*writes, (COUNTS, counts, on_days_or_undated({*gathered.counted, *gathered.altered}))]


def _restated(gathered: Gathered) -> str:
    return in_periods(gathered.restatement.periods, gathered.restatement.days)


def _refuse_no_verdicts(result: Evaluation) -> None:
    if (
        not (result.counts["n_rows"] > result.counts["n_no_verdict"]).any()
        and result.settings.no_verdict == "exclude"
    ):
        raise InputError(
            f"`prediction` is {listed(result.settings.prediction.names)}, which is empty in every "
            "row. Name the column that holds the verdicts. Nothing was changed."
        )
