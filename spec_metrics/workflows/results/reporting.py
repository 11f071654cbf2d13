"""What a report is to show. Of stored results, it reads only one period's strata and curves."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from spec_metrics.analysis.findings.periods import Period, headline_period, trend_rows
from spec_metrics.analysis.findings.view import Results, Selection, View
from spec_metrics.days import Span
from spec_metrics.errors import InputError, SettingsError, listed, shown, suggestion
from spec_metrics.formatting import Row
from spec_metrics.settings.arguments import Day, as_day
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.columns import TOTAL, Table
from spec_metrics.tables.metrics import CLASSES, CONFUSION_TABLE, METRICS, ROC
from spec_metrics.tables.records import RUNS
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.results.alerts import alerts_of

if TYPE_CHECKING:
    from spec_metrics.workflows.results.evaluation import Evaluation

_IS_TOTAL = f"stratum_by = '{TOTAL}'"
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


def view_of(result: Evaluation, chosen: Selection, alerts: pd.DataFrame | None = None) -> View:
    """The gates are the result's. The other settings are those of the run behind the headline."""
    tables, gates = result._tables, result.settings.gates
    every = tables.read(METRICS, _IS_TOTAL, result.settings.breakdown)
    totals = chosen.totals_of(every)
    period = headline_period(totals, chosen.period, chosen.date)
    trend = trend_rows(totals, chosen.period, chosen.date)
    run = _run_behind(period.rows_of(totals), result)
    settings = tables.settings_of(run["run_id"]) or tables.settings

    def read(table: Table, where: str, is_wanted: object = True) -> pd.DataFrame:
        return tables.read(table, where, settings.breakdown) if is_wanted else pd.DataFrame()

    def of_period(table: Table) -> pd.DataFrame:
        rows = read(table, _is_of(period), settings.method.is_graded)
        return chosen.narrow(period.rows_of(rows)) if len(rows) else rows

    # The totals are read again with the strata, so that both are of one version of the table.
    metrics = _of_known_strata(read(METRICS, f"{_IS_TOTAL} OR ({_is_of(period)})"))
    has_scores = period.rows_of(metrics)["auc"].notna().any()
    last_days = (result.window.end, max(tables.runs["window_end"].dropna(), default=None))
    if alerts is None:
        alerts = alerts_of(tables, result.settings, chosen.date) if gates else pd.DataFrame()
    types, is_recorded = {*every["failure_type"].dropna()}, run.get("outcome") != "unfinished"

    def tally_of(days: Span) -> Tally | None:
        # With more entries than the driver may read, the rest can still be told.
        with suppress(InputError):
            return (
                tables.whole_history().daily(days, run["run_id"], types, False).tally
                if is_recorded
                else None
            )
        return None

    results = Results(
        settings.model_copy(update={"gates": gates}),
        metrics,
        run,
        last_day=min(filter(None, last_days), default=None),
        roc=read(ROC, f"{_IS_TOTAL} AND {_is_of(period)}", has_scores),
        alerts=alerts,
        agreement=read(AGREEMENT, _is_of(period), settings.annotator),
        warnings=(*(run.get("warnings") or "").splitlines(), *_redefinitions(trend, tables.runs)),
        failed_run=_failed_since(read(RUNS, "outcome = 'failed'"), tables.runs),
        classes=of_period(CLASSES),
        confusion=of_period(CONFUSION_TABLE),
        tally_of=tally_of,
        file=result._file,
    )
    return View(results, chosen, period)


def _of_known_strata(metrics: pd.DataFrame) -> pd.DataFrame:
    """A run that has not finished may have added a stratum that no record names yet."""
    levels = [
        level for level in metrics["stratum_by"].unique() if {*level.split(",")} <= {*metrics}
    ]
    return metrics[metrics["stratum_by"].isin([TOTAL, *levels])]


def _is_of(period: Period) -> str:
    if period.start is None:
        return "period_start IS NULL"
    return f"period_start = DATE '{period.start}' AND period_end = DATE '{period.end}'"


def _redefinitions(trend: pd.DataFrame, runs: pd.DataFrame) -> list[str]:
    fingerprints = trend["run_id"].map(runs.set_index("run_id")["fingerprint"]).dropna()
    if fingerprints.nunique() < 2:
        return []
    last_old = trend["period_end"][fingerprints.index[fingerprints != fingerprints.iloc[-1]]].max()
    return [
        f"The trend up to {last_old} was counted under other settings, so a step there may not be "
        "real. Run the job again over those days."
    ]


def _run_behind(rows: pd.DataFrame, result: Evaluation) -> Row:
    """The record of the run that wrote the rows. A run that was cut short has only its id."""
    runs = result._tables.runs
    records = runs[runs["run_id"].isin(rows["run_id"])].to_dict("records")
    if not records:
        return {"run_id": rows["run_id"].iloc[0], "outcome": "unfinished"}
    if records[-1]["run_id"] != result.run_id:
        return records[-1]
    # A job adds to its result's record and warnings after the tables are made.
    return {**records[-1], **result.record, "warnings": "\n".join(result.warnings)}


def _failed_since(failed: pd.DataFrame, succeeded: pd.DataFrame) -> Row | None:
    if failed.empty:
        return None
    last = failed.sort_values("finished_at").to_dict("records")[-1]
    return last if last["finished_at"] > succeeded["finished_at"].max() else None
