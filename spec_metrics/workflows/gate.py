"""The gate: judge the stored metrics, and keep the outcome in `alerts`."""

from __future__ import annotations

import datetime as dt
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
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
from spec_metrics.settings.arguments import Day, Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import Config, load_settings
from spec_metrics.tables.records import ALERTS
from spec_metrics.workflows.arguments import file_of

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
    """Holds the stored metrics to the `gates`, writes `alerts` and returns a `GateResult`.

    A failed gate raises nothing until `raise_if_failed` is called.
    """
    return gate_job(load_settings(config, **overrides), file_of(config, {}), spark, date, notify)


def gate_job(
    settings: Settings, file: str | None, spark: SparkSession | None, date: Day, notify: bool
) -> GateResult:
    day = day_to_judge(settings, date)

    from spec_metrics.workflows.results.alerts import alerts_of, missing_alerts
    from spec_metrics.workflows.results.evaluation import Evaluation
    from spec_metrics.workflows.results.tables import InOutput
    from spec_metrics.workflows.stored import output_of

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
    problems = tuple(send_message(title, found())) if notify else ()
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


# One message for a failed run of the gates, through Apprise. Its URLs hold secrets.

VARIABLE = "SPEC_METRICS_NOTIFY"
_MOST_FINDINGS, _LONGEST = 8, 3500
# Chat services read these as mentions, links, markup or emoji, so each gives way to a look-alike.
_DEFUSED = str.maketrans("@<>[]`*~|&\\", "\uff20\u2039\u203a()'\u2217\u223c\u2223\uff06\uff3c")
# An address would become a link, and an underscore at a word's edge would begin italics.
_BETWEEN = re.compile(r"(?<=:)(?=//)|(?<=\bwww)(?=\.)", re.IGNORECASE)
_AT_EDGE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def send_message(title: str, findings: Sequence[Finding]) -> list[str]:
    """Sends the findings, if there are any. It raises nothing, and returns what went wrong."""
    if not (urls := os.environ.get(VARIABLE, "").split()):
        return [f"`notify` is asked for, but {VARIABLE} is not set. Set it to an Apprise URL."]
    if not find_spec("apprise"):
        return ["`notify` needs Apprise. Install the extra, as in 'spec-metrics[notify]'."]
    problems = []
    with _without_logs():
        import apprise

        for place, url in enumerate(urls, 1):
            which = f"URL {place} of {len(urls)} in {VARIABLE}"
            service = apprise.Apprise()
            try:
                if not service.add(url):
                    problems.append(f"{which} is not one that Apprise knows. Check its form.")
                    continue
                kinds = apprise.NotifyType.FAILURE, apprise.NotifyFormat.TEXT
                is_sent = not findings or bool(
                    service.notify(_body(findings), _as_text(title), *kinds)
                )
            except Exception:  # Its text may hold the URL.
                is_sent = False
            if not is_sent:
                problems.append(
                    f"The message was not sent to {which}. Check that the service can be reached, "
                    "and that its token still holds."
                )
    return problems


def _body(findings: Sequence[Finding]) -> str:
    """Short enough for a chat service to take as one message."""
    parts: list[str] = []
    for own in findings[:_MOST_FINDINGS]:
        part = _as_text(f"{own.text} {own.what_to_do}".strip())
        if parts and len("\n\n".join([*parts, part])) > _LONGEST:
            break
        parts.append(part[:_LONGEST])
    if n_more := len(findings) - len(parts):
        parts.append(f"The report has {counted(n_more, 'more finding')}.")
    return "\n\n".join(parts)


def _as_text(text: str) -> str:
    return _AT_EDGE.sub("\uff3f", _BETWEEN.sub("\u200b", text.translate(_DEFUSED)))


@contextmanager
def _without_logs() -> Iterator[None]:
    """Apprise and its HTTP library log the URLs, and a scheduler keeps what is logged."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
