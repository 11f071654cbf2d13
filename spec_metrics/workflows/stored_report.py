"""The report of a job's stored tables. Only one period's strata and curves reach the driver."""

import logging
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.formatting import Row
from spec_metrics.report.periods import Period, headline_period
from spec_metrics.report.view import Results, Selection, View
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.roc import ROC
from spec_metrics.tables.runs import RUNS
from spec_metrics.workflows.reporting import write_page
from spec_metrics.workflows.stored import Stored, open_stored

log = logging.getLogger(__name__)

_IS_TOTAL = f"stratum_by = '{TOTAL}'"


def report_stored(spark: SparkSession, settings: Settings, file: Path, chosen: Selection) -> Path:
    """`settings` give the output and the gates. The rest are those that the last run recorded."""
    log.info("Reading the stored results")
    stored = open_stored(spark, settings)
    totals = chosen.totals_of(stored.read(METRICS, _IS_TOTAL))
    period = headline_period(totals, chosen.period, chosen.date)
    # The totals are read again with the strata, so that both are of one version of the table.
    metrics = stored.read(METRICS, f"{_IS_TOTAL} OR ({_is_of(period)})")
    headline = period.rows_of(metrics)
    run = _run_behind(headline, stored)
    has_scores = headline["auc"].notna().any()
    results = Results(
        stored.settings,
        metrics,
        run,
        last_day=max(stored.runs["window_end"].dropna(), default=None),
        roc=stored.read(ROC, f"{_IS_TOTAL} AND {_is_of(period)}") if has_scores else pd.DataFrame(),
        warnings=tuple((run.get("warnings") or "").splitlines()),
        failed_run=_failed_since(stored),
    )
    return write_page(View(results, chosen, period), file)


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
