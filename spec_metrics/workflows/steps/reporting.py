"""What a report is to show."""

from dataclasses import replace
from typing import Any

from spec_metrics.analysis.audits.next_draw import next_draw
from spec_metrics.analysis.audits.queue import refuse_unfit
from spec_metrics.errors import SettingsError, listed, shown, suggestion
from spec_metrics.report.answers.answers import Answers
from spec_metrics.report.view import Results, Selection, View
from spec_metrics.settings.goals import DrawGoal
from spec_metrics.settings.window import Day, as_day
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.version import __version__
from spec_metrics.workflows.steps.alerts import alerts_of
from spec_metrics.workflows.steps.measured import Measured

_OPTIONS = ("model", "failure_type", "period", "date")


def selection(
    *,
    model: str | None = None,
    failure_type: str | None = None,
    period: str | None = None,
    date: Day = None,
    **unknown: Any,
) -> Selection:
    for option in unknown:
        raise SettingsError(
            f"{shown(option)} is not an option. Use {listed(_OPTIONS)}; the chart 'strata' also "
            f"takes 'stratum_by' and 'top'.{suggestion(option, _OPTIONS)}"
        )
    return Selection(model, failure_type, period, as_day("date", date))


def answers_of(view: View) -> Answers:
    """The draw is for the whole job, as `sample` is, even where the view is of one judge."""
    obstacle = ""
    try:
        refuse_unfit(view.settings, DrawGoal(budget=1))
    except SettingsError as error:
        obstacle = str(error)
    rows = view.period.rows_of(view.results.metrics)
    return Answers(view, next_draw(rows, view.settings), obstacle)


def view_of(result: Measured, chosen: Selection, with_alerts: bool) -> View:
    counts = result.counts
    if result.settings.failure_tags:
        counts = counts[counts["failure_type"] == ANY_TYPE]
    run = {
        "run_id": result.run_id,
        "package_version": __version__,
        "n_undated": result.n_undated,
        "n_duplicated": result.n_duplicated,
        "n_unmatched": result.n_unmatched,
        "n_invalid_labels": counts["n_invalid_labels"].sum(),
        **result.record,
    }
    results = Results(
        result.settings,
        result.metrics,
        run,
        last_day=result.window.end,
        roc=result.roc,
        changes=result.changes,
        agreement=result.agreement,
        warnings=result.warnings,
    )
    if with_alerts and result.settings.gates:
        results = replace(results, alerts=alerts_of(result))
    return View(results, chosen)
