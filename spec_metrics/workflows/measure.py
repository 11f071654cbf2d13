"""Count an input, then analyse its cells."""

import logging
import uuid

import pandas as pd

from spec_metrics.analysis.cautions import cautions
from spec_metrics.analysis.metrics import build_metrics
from spec_metrics.analysis.periods import merge_cells
from spec_metrics.counting.cells import collect_cells
from spec_metrics.counting.faults import refuse_faults, warn_of_faults
from spec_metrics.counting.rows import standard_rows
from spec_metrics.counting.schema import Schema, with_default_columns
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.storage.sources import Input
from spec_metrics.tables import COUNTS, cell_keys, stratum_keys
from spec_metrics.workflows.evaluation import Evaluation

log = logging.getLogger(__name__)


def measure(source: Input, settings: Settings, window: Window) -> Evaluation:
    log.info("Counting the rows of %s", source.location)
    with spark_errors(f"count the rows of {source.location}", "Check its files and `where`."):
        settings = with_default_columns(settings, Schema("source", source.frame.schema))
        rows = standard_rows(source.frame, settings, window)
        cells = collect_cells(rows, settings)
        refuse_faults(cells, rows, settings, window)

    n_undated = 0
    if settings.date:
        n_undated = int(cells["n_rows"][cells["day"].isna()].sum())
        cells = cells[cells["day"].notna()]
        window = window.closed(cells["day"].min(), cells["day"].max())
    daily = merge_cells(cells, cell_keys(settings.strata or ()))

    log.info("Estimating from %s cells", f"{len(daily):,}")
    run_id = str(uuid.uuid4())
    metrics, mismatches = build_metrics(daily, settings, window, run_id)
    return Evaluation(
        metrics=metrics,
        counts=_as_stored(daily, settings, run_id),
        warnings=(
            *mismatches,
            *warn_of_faults(daily, n_undated, settings),
            *cautions(daily, settings),
        ),
        settings=settings,
        window=window,
        n_undated=n_undated,
        run_id=run_id,
        spark=source.frame.sparkSession,
    )


def _as_stored(daily: pd.DataFrame, settings: Settings, run_id: str) -> pd.DataFrame:
    strata = settings.strata or ()
    names = dict(zip(stratum_keys(strata), COUNTS.stratum_names(strata), strict=True))
    counts = daily.rename(columns=names).assign(fingerprint=settings.fingerprint(), run_id=run_id)
    return counts.reindex(columns=[column.name for column in COUNTS.columns(strata)])
