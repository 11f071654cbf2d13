"""Count an input, then analyse its cells."""

import logging
import uuid

import pandas as pd

from spec_metrics.analysis.metrics import build_metrics
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.counts import COUNTS, stratum_keys
from spec_metrics.workflows.count import count
from spec_metrics.workflows.evaluation import Evaluation
from spec_metrics.workflows.inputs import Inputs

log = logging.getLogger(__name__)


def measure(inputs: Inputs, window: Window) -> Evaluation:
    settings = inputs.settings
    counted = count(inputs, window)
    log.info("Estimating from %s cells", f"{len(counted.daily):,}")
    run_id = str(uuid.uuid4())
    metrics, mismatches = build_metrics(counted.daily, settings, counted.window, run_id)
    return Evaluation(
        metrics=metrics,
        counts=_as_stored(counted.daily, settings, run_id),
        warnings=(*mismatches, *counted.warnings),
        settings=settings,
        window=counted.window,
        n_undated=counted.n_undated,
        n_duplicated=counted.n_duplicated,
        n_unmatched=counted.n_unmatched,
        run_id=run_id,
        spark=inputs.source.frame.sparkSession,
    )


def _as_stored(daily: pd.DataFrame, settings: Settings, run_id: str) -> pd.DataFrame:
    strata = settings.strata or ()
    names = dict(zip(stratum_keys(strata), COUNTS.stratum_names(strata), strict=True))
    counts = daily.rename(columns=names).assign(fingerprint=settings.fingerprint(), run_id=run_id)
    return counts.reindex(columns=[column.name for column in COUNTS.columns(strata)])
