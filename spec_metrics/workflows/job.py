"""The main job: measure the source, and replace the window in the Delta tables."""

import datetime as dt
import logging
from contextlib import suppress

import pandas as pd
from pyspark.sql import SparkSession

from spec_metrics.errors import InputError, SpecMetricsError, listed
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.storage.output import Output
from spec_metrics.storage.sources import Input
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.runs import RUNS
from spec_metrics.version import __version__
from spec_metrics.workflows.evaluation import Evaluation
from spec_metrics.workflows.inputs import open_inputs
from spec_metrics.workflows.measure import measure

log = logging.getLogger(__name__)


def run_job(
    spark: SparkSession, settings: Settings, source_at: str, output_at: str, asked: Window
) -> Evaluation:
    started_at = dt.datetime.now(dt.UTC)
    inputs = open_inputs(spark, settings)
    source = inputs.source
    output = Output(spark, output_at)
    output.claim([COUNTS, METRICS, RUNS], inputs=[source_at])
    result = measure(inputs, asked)
    if not (result.counts["n_flagged"] + result.counts["n_passed"]).any():
        raise InputError(
            f"`prediction` is {listed(settings.prediction.names)}, which is empty in every row. "
            "Name the column that holds the verdicts. Nothing was changed."
        )
    record = _record(result, source) | {"started_at": started_at}

    # A commit covers one table, so the run is recorded only once the others hold its rows.
    try:
        for table, frame, first, last in (
            (COUNTS, result.counts, "day", "day"),
            (METRICS, result.metrics, "period_start", "period_end"),
        ):
            log.info("Writing %s", table.name)
            replacing = _rows_within(result.window, asked.is_everything, first, last)
            output.write(table, frame, result.settings.strata or (), replacing)
    except SpecMetricsError as error:
        with suppress(SpecMetricsError):
            _finish(output, record | {"outcome": "failed", "error": str(error)})
        raise
    log.info("Recording the run")
    _finish(output, record | {"outcome": "succeeded"})
    return result


def _rows_within(window: Window, with_undated: bool, first: str, last: str) -> str:
    undated = f"{first} IS NULL"
    if window.is_everything:
        return undated
    dated = f"{first} >= DATE '{window.start}' AND {last} <= DATE '{window.end}'"
    return f"{undated} OR ({dated})" if with_undated else dated


def _record(result: Evaluation, source: Input) -> dict[str, object]:
    with spark_errors(f"describe {source.location}"):
        table_id = source.table_id()
    totals = ("n_rows", "n_labelled", "n_no_verdict", "n_invalid", "n_invalid_labels")
    return {
        "run_id": result.run_id,
        "window_start": result.window.start,
        "window_end": result.window.end,
        "warnings": "\n".join(result.warnings) or None,
        "package_version": __version__,
        "settings": result.settings.as_json(),
        "fingerprint": result.settings.fingerprint(),
        "source": source.location,
        "source_table_id": table_id,
        "source_version": source.version,
        "n_undated": result.n_undated,
        **{name: int(result.counts[name].sum()) for name in totals},
    }


def _finish(output: Output, record: dict[str, object]) -> None:
    known = {name: value for name, value in record.items() if value is not None}
    output.write(RUNS, pd.DataFrame([known | {"finished_at": dt.datetime.now(dt.UTC)}]))
