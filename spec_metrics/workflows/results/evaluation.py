"""What `evaluate`, `run` and `load` return."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.analysis.findings.answers import Answers
from spec_metrics.analysis.findings.finding import Urgency, as_frame
from spec_metrics.analysis.findings.view import Selection, View
from spec_metrics.engine.choice import get_session
from spec_metrics.errors import InputError, SettingsError
from spec_metrics.formatting import printable
from spec_metrics.settings.arguments import Shown, ThresholdGoal, Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import validated
from spec_metrics.settings.scoring import has_scores, lines_to_paste
from spec_metrics.storage.files_for_people import report_file, write_page
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.columns import TOTAL, Table
from spec_metrics.tables.daily import COUNTS
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import CLASSES, CONFUSION_TABLE, METRICS, ROC
from spec_metrics.words import in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyspark.sql import DataFrame, SparkSession

    from spec_metrics.workflows.inputs import Inputs
    from spec_metrics.workflows.results.tables import InMemory, InOutput, Tables


log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`metrics`, `counts`, `classes` and the other tables, as pandas frames.

    Stored ones are read when they are first used. `record` is what `runs` records of the last run,
    such as its inputs' locations and Delta versions.
    """

    settings: Settings
    window: Window
    warnings: tuple[str, ...]
    record: Mapping[str, Any]
    _tables: Tables
    _spark: SparkSession | None = None
    _inputs: Inputs | None = None
    # The settings file, for the commands that findings name.
    _file: str | None = None
    # Of a run that added to a history: all of it, so that a night is seen beside those before.
    _whole: Callable[[], Evaluation] | None = None

    @classmethod
    def _stored(
        cls, tables: InOutput, job: Settings, window: Window, spark: SparkSession | None
    ) -> Evaluation:
        """Only `output` and `gates` are the `job`'s. The last run's record gives the rest."""
        settings = tables.settings.model_copy(update={"gates": job.gates, "output": job.output})
        last = tables.runs.iloc[-1].to_dict()
        warned = tuple((last["warnings"] or "").splitlines())
        return cls(settings, window, warned, last, tables, spark)

    @property
    def findings(self) -> pd.DataFrame:
        """What is so and what to do, the most urgent first, as the report says it."""
        return as_frame(self._answers.findings)

    @cached_property
    def _answers(self) -> Answers:
        return Answers(self._view(Selection()))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self._tables.in_order(METRICS)

    @cached_property
    def totals(self) -> pd.DataFrame:
        """The rows of `metrics` that no stratum splits."""
        rows = self._tables.in_order(METRICS, f"stratum_by = '{TOTAL}'")
        return rows[rows["stratum_by"] == TOTAL]

    @cached_property
    def counts(self) -> pd.DataFrame:
        return self._tables.in_order(COUNTS)

    @cached_property
    def roc(self) -> pd.DataFrame:
        return self._tables.in_order(ROC)

    @cached_property
    def changes(self) -> pd.DataFrame:
        return self._tables.in_order(CHANGES)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        return self._tables.in_order(AGREEMENT)

    @cached_property
    def classes(self) -> pd.DataFrame:
        return self._tables.in_order(CLASSES)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        return self._tables.in_order(CONFUSION_TABLE)

    @cached_property
    def curves(self) -> Curves:
        return self._tables.curves(self.totals)

    @cached_property
    def spark(self) -> SparkSession:
        return self._spark or get_session()

    @property
    def run_id(self) -> str:
        return self.record["run_id"]

    @property
    def n_undated(self) -> int:
        return self.record["n_undated"]

    @property
    def n_duplicated(self) -> int:
        return self.record["n_duplicated"]

    @property
    def n_unmatched(self) -> int:
        return self.record["n_unmatched"]

    def best_threshold(
        self,
        *,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        on: str = "estimate",
        false_flag_cost: float | None = None,
        miss_cost: float | None = None,
        prevalence: float | None = None,
        stratum_by: str | None = TOTAL,
    ) -> pd.DataFrame:
        """The best threshold of each group, by Youden's J unless limits or costs are given.

        Limits hold `on` the estimate or on its `lower_bound`. Costs are weighed at the group's
        corrected prevalence, or at `prevalence`. Every labelled score is tried, not only those
        in `roc`, so the winner looks better on this audit than it will on new rows.
        """
        floors = {"min_sensitivity": min_sensitivity, "min_specificity": min_specificity, "on": on}
        costs = {"false_flag_cost": false_flag_cost, "miss_cost": miss_cost}
        goal = validated(ThresholdGoal, floors | costs | {"prevalence": prevalence})
        to_paste = partial(lines_to_paste, self.settings)
        return self._scored().best(self._behind_curves, stratum_by, goal, to_paste)

    def full_roc(self, stratum_by: str | None = TOTAL) -> pd.DataFrame:
        """`roc` without thinning, for one level or, with None, for all of them."""
        return self._scored().whole(self._behind_curves, stratum_by)

    def _scored(self) -> Curves:
        if not has_scores(self.settings):
            raise SettingsError(
                "There are no scores to choose a threshold on. Read the prediction with "
                "`positive_when`, or set `score` to a column and its direction."
            )
        return self.curves

    def misjudged(self, show: str | Sequence[str] = ()) -> pd.DataFrame:
        """The labelled rows that a judge got wrong, the most confident first, at most 10,000.

        `show` names further columns of the source or the audit. It reads the inputs again.
        """
        from spec_metrics.workflows.misjudged import misjudged_rows

        columns = validated(Shown, {"show": show}).show
        return misjudged_rows(self._inputs or self._reopened(), self.window, columns)

    def _reopened(self) -> Inputs:
        """The inputs as they are now: only counts are stored."""
        from spec_metrics.workflows.inputs import open_inputs

        settings = self.settings
        lacks_audit = settings.audit_kind and not (settings.audit or settings.audit_query)
        if settings.source is None or lacks_audit:
            raise InputError(
                "These results were measured on a DataFrame, whose rows are not stored. "
                "Give it to `misjudged` or `evaluate` again."
            )
        return open_inputs(self.spark, settings)

    def to_spark(self) -> DataFrame:
        """`metrics` as a Spark DataFrame, with NULL for what is undefined."""
        from spec_metrics.storage.delta.spark_store import to_spark

        return to_spark(self.spark, self.metrics, METRICS.columns(self._tables.strata))

    def plot(self, chart: str | None = None, **options: Any) -> Figure:
        """One chart of the report. docs/reference/report.md lists the charts."""
        from spec_metrics.report.charts import chart as drawn
        from spec_metrics.workflows.results.reporting import selection

        level, top = options.pop("stratum_by", None), options.pop("top", 8)
        return drawn(self._view(selection(**options), pd.DataFrame()), chart, level, top)

    def report(self, path: str | os.PathLike[str], **options: Any) -> Path | str:
        """Writes the report as one self-contained HTML file."""
        from spec_metrics.report.page import page
        from spec_metrics.workflows.results.reporting import selection

        file, view = report_file(path), self._view(selection(**options))
        log.info("Drawing the report")
        return write_page(page(Answers(view)), file)

    def __repr__(self) -> str:
        return "\n".join(in_brief(self._answers)) if len(self.totals) else "No results."

    def _repr_html_(self) -> str:
        from spec_metrics.report.page import scorecard

        return scorecard(self._answers)

    def _with_table(self, table: Table, rows: pd.DataFrame) -> Evaluation:
        """Adds a table to the result of a job that is still making them in memory."""
        tables = cast("InMemory", self._tables)
        return replace(self, _tables=replace(tables, frames={**tables.frames, table: rows}))

    def _view(self, chosen: Selection, alerts: pd.DataFrame | None = None) -> View:
        from spec_metrics.workflows.results.reporting import view_of

        return view_of(
            replace(self._whole(), _file=self._file) if self._whole else self, chosen, alerts
        )

    @property
    def _behind_curves(self) -> pd.DataFrame:
        """A row that was counted under other settings has no curve among the present cells."""
        runs = self._tables.runs
        alike = runs["run_id"][runs["fingerprint"] == runs["fingerprint"].iloc[-1]]
        is_alike = self.metrics["run_id"].isin(alike)
        return self.metrics.assign(sensitivity=self.metrics["sensitivity"].where(is_alike))


# A result as a few lines of plain text, for a Python prompt.

_MOST_FINDINGS, _MOST_JUDGES = 5, 3


def in_brief(answers: Answers) -> Iterator[str]:
    view = answers.view
    urgent = [own for own in answers.findings if own.urgency not in (Urgency.NEXT, Urgency.NOTE)]
    lines = [own.text for own in urgent[:_MOST_FINDINGS]]
    rates = [rate for rate in view.settings.method.judged_by if rate in view.settings.method.rates]
    for row in (judge.row for judge in view.judges[:_MOST_JUDGES]):
        own = [f"{r.replace('_', ' ')} {in_words(view.outcomes.figure(row, r))}" for r in rates]
        sizes = f"{row['n_labelled']:,} labels on {row['n_rows']:,} rows"
        lines.append(f"{view.title(row, 40)}: {', '.join([*own, sizes])}.")
    yield from map(printable, lines)
    yield "There is more in .findings, .metrics and .report('report.html')."
