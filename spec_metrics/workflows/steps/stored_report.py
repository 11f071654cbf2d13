"""The report of a job's stored tables. Only one period's strata and curves reach the driver."""

import datetime as dt
import logging
from dataclasses import replace

import pandas as pd

from spec_metrics.formatting import Row
from spec_metrics.report.periods import Period, headline_period, trend_rows
from spec_metrics.report.view import Results, Selection, View
from spec_metrics.settings.job import Settings
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.roc import ROC
from spec_metrics.tables.runs import RUNS
from spec_metrics.workflows.steps.alerts import stored_alerts
from spec_metrics.workflows.steps.stored import Stored, settings_of

log = logging.getLogger(__name__)

_IS_TOTAL = f"stratum_by = '{TOTAL}'"


def stored_view(stored: Stored, gated: Settings | None, chosen: Selection) -> View:
    """With the alerts of the gates in `gated`. The other settings are those that runs recorded."""
    log.info("Reading the stored results")
    totals = chosen.totals_of(stored.read(METRICS, _IS_TOTAL))
    period = headline_period(totals, chosen.period, chosen.date)
    run = _run_behind(period.rows_of(totals), stored)
    as_run = replace(stored, settings=settings_of(run)) if "settings" in run else stored
    metrics = _metrics(as_run, period)
    has_scores = period.rows_of(metrics)["auc"].notna().any()
    trend = trend_rows(totals, chosen.period, chosen.date)
    results = Results(
        as_run.settings.model_copy(update={"gates": gated.gates if gated else ()}),
        metrics,
        run,
        last_day=_last_day(stored),
        roc=as_run.read(ROC, f"{_IS_TOTAL} AND {_is_of(period)}") if has_scores else pd.DataFrame(),
        alerts=stored_alerts(stored, gated, chosen.date) if gated else pd.DataFrame(),
        changes=_changes(as_run, trend if len(trend) else period.rows_of(totals)),
        agreement=as_run.read(AGREEMENT, _is_of(period))
        if as_run.settings.annotator
        else pd.DataFrame(),
        warnings=(
            *(run.get("warnings") or "").splitlines(),
            *_redefinitions(trend, stored),
        ),
        failed_run=_failed_since(stored),
    )
    return View(results, chosen, period)


def _metrics(stored: Stored, period: Period) -> pd.DataFrame:
    """The totals are read again with the strata, so that both are of one version of the table."""
    metrics = stored.read(METRICS, f"{_IS_TOTAL} OR ({_is_of(period)})")
    # A run that has not finished may have added a stratum that no record names yet.
    levels = [
        level for level in metrics["stratum_by"].unique() if {*level.split(",")} <= {*metrics}
    ]
    return metrics[metrics["stratum_by"].isin([TOTAL, *levels])]


def _changes(stored: Stored, shown: pd.DataFrame) -> pd.DataFrame:
    """The totals of the periods that are shown, and the strata of the last."""
    if not stored.settings.baseline_days or shown["period_start"].isna().any():
        return pd.DataFrame()
    last = Period.of(shown.iloc[-1])
    since = f"period_start >= DATE '{shown['period_start'].min()}'"
    return stored.read(CHANGES, f"({_IS_TOTAL} AND {since}) OR ({_is_of(last)})")


def _last_day(stored: Stored) -> dt.date | None:
    last = max(stored.runs["window_end"].dropna(), default=None)
    return min(last, stored.days.end) if last and stored.days else last


def _redefinitions(trend: pd.DataFrame, stored: Stored) -> list[str]:
    fingerprints = trend["run_id"].map(stored.runs.set_index("run_id")["fingerprint"]).dropna()
    if fingerprints.nunique() < 2:
        return []
    last_old = trend["period_end"][fingerprints.index[fingerprints != fingerprints.iloc[-1]]].max()
    return [
        f"The trend up to {last_old} was counted under other settings, so a step there may not be "
        "real. Run the job again over those days."
    ]


def _is_of(period: Period) -> str:
    if period.start is None:
        return "period_start IS NULL"
    return f"period_start = DATE '{period.start}' AND period_end = DATE '{period.end}'"


def _run_behind(rows: pd.DataFrame, stored: Stored) -> Row:
    """The record of the run that wrote the rows. A run that was cut short has only its id."""
    records = stored.runs[stored.runs["run_id"].isin(rows["run_id"])].to_dict("records")
    return records[-1] if records else {"run_id": rows["run_id"].iloc[0], "outcome": "unfinished"}


def _failed_since(stored: Stored) -> Row | None:
    failed = stored.read(RUNS, "outcome = 'failed'").sort_values("finished_at")
    later = failed[failed["finished_at"] > stored.runs["finished_at"].max()].to_dict("records")
    return later[-1] if later else None
