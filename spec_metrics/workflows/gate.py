"""The gate: judge the stored metrics, and keep the outcome in `alerts`."""

from __future__ import annotations

import datetime as dt
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd

from spec_metrics.analysis.findings.answers import Answers
from spec_metrics.analysis.findings.finding import Finding, Urgency, as_frame
from spec_metrics.analysis.findings.gates import FAILED, without_figures
from spec_metrics.analysis.findings.view import Selection
from spec_metrics.errors import (
    SettingsError,
    SpecMetricsError,
    SpecMetricsWarning,
    counted,
    listed,
    shown,
)
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import Config, load_settings
from spec_metrics.settings.window import Day, Window
from spec_metrics.tables.alerts import ALERTS
from spec_metrics.workflows import notifying
from spec_metrics.workflows.steps.arguments import file_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

_MOST_MESSAGES = 10


class GateFailed(SpecMetricsError):
    """The stored results fail a gate."""


@dataclass(frozen=True, eq=False)
class GateResult:
    """`alerts` has the columns of that table: a row for each gate and group, the worst first.

    `warnings` says why a message was not sent, or could not have been.
    """

    alerts: pd.DataFrame
    warnings: tuple[str, ...] = ()
    _found: Callable[[], list[Finding]] = field(default=list, repr=False)

    @property
    def findings(self) -> pd.DataFrame:
        """Each failed gate, with who is at fault and what to do, and then what else is urgent."""
        return as_frame(self._found())

    @property
    def passed(self) -> bool:
        return not self.alerts["fails_gate"].any()

    def __bool__(self) -> bool:
        return self.passed

    def raise_if_failed(self) -> None:
        """Raises GateFailed, whose text has the worst alerts."""
        failed = self.alerts["message"][self.alerts["fails_gate"]]
        if len(failed):
            heading = f"{len(failed):,} of {counted(len(self.alerts), 'check')} failed:"
            raise GateFailed("\n".join([heading, *failed.unique()[:_MOST_MESSAGES]]))


def gate(
    config: Config,
    *,
    spark: SparkSession | None = None,
    date: Day = None,
    notify: bool = False,
    **overrides: Any,
) -> GateResult:
    """Holds the stored metrics to the `gates` of a YAML file or mapping, and writes `alerts`.

    It judges the periods that hold `date`, or else the last day with traffic. A failed gate raises
    nothing until `raise_if_failed` is called. With `notify` its findings are sent to the Apprise
    URLs in SPEC_METRICS_NOTIFY. Other keywords override the settings.
    """
    return gate_job(load_settings(config, **overrides), file_of(config, {}), spark, date, notify)


def gate_job(
    settings: Settings, file: str | None, spark: SparkSession | None, date: Day, notify: bool
) -> GateResult:
    day = day_to_judge(settings, date)

    from spec_metrics.workflows.results.alerts import alerts_of, missing_alerts
    from spec_metrics.workflows.results.evaluation import Evaluation
    from spec_metrics.workflows.results.tables import InOutput
    from spec_metrics.workflows.steps.stored import output_of

    output = output_of(spark, settings)
    output.claim([ALERTS], inputs=[])
    tables = InOutput.open(output)
    if tables.runs.empty:
        # The location may be mistyped, so nothing is created there.
        reason = f"There is no stored result: {output.location!r} holds no finished run."
        alerts = missing_alerts(settings, day, reason)
    else:
        alerts = alerts_of(tables, settings, day)
        log.info("Writing alerts")
        day = alerts["gate_date"].iloc[0]
        replacing = f"gate_date = DATE '{day}'" if day else "gate_date IS NULL"
        output.write(ALERTS, alerts, tables.settings.breakdown, replacing)

    @cache
    def found() -> list[Finding]:
        failed = alerts[alerts["fails_gate"]]
        if failed["stratum_by"].isna().all():
            return list(without_figures(failed))
        result = Evaluation._stored(tables, settings, Window.of(settings), spark)
        try:
            every = Answers(replace(result, _file=file)._view(Selection(date=day), failed)).findings
        except Exception:  # The gate has failed all the same, and that must be heard.
            return [Finding(FAILED, Urgency.ACT, "A gate failed.", x) for x in failed["message"]]
        return [own for own in every if own.urgency in (Urgency.ACT, Urgency.FACT)]

    title = f"spec-metrics: a gate failed{f' for {day}' * bool(day)} in {file or output.location}"
    problems = tuple(notifying.notify(title, found())) if notify else ()
    for problem in problems:
        warnings.warn(problem, SpecMetricsWarning, stacklevel=3)
    return GateResult(alerts, problems, found)


def day_to_judge(settings: Settings, date: Day) -> dt.date | None:
    """Refuses what can be refused before Spark starts."""
    if not settings.gates:
        raise SettingsError(
            "`gates` is missing, so there is nothing to judge. Add one, such as "
            "`gates: [{metric: sensitivity, at_least: 0.8}]`."
        )
    if settings.output is None:
        raise SettingsError("`output` is missing. Set it to where the job writes its tables.")
    for period in (gate.period for gate in settings.gates):
        if period and period not in settings.reported_periods:
            raise SettingsError(
                f"A gate's `period` is {shown(period)}, but `periods` has only "
                f"{listed(settings.reported_periods)}. Add it there."
            )
    return Window.of(settings, date).end
