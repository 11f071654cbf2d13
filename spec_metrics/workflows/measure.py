"""Count an input, then analyse its cells."""

import logging
import uuid

from spec_metrics.analysis.derived import rates_from
from spec_metrics.settings.window import Window
from spec_metrics.tables.counts import COUNTS
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.steps.daily_tables import as_stored
from spec_metrics.workflows.steps.gather import Gathered, Past, gather
from spec_metrics.workflows.steps.inputs import Inputs
from spec_metrics.workflows.steps.origins import described

log = logging.getLogger(__name__)


def measure(inputs: Inputs, window: Window) -> Evaluation:
    """What a first run over the window would store."""
    return analyse(inputs, gather(inputs, window, Past()), str(uuid.uuid4()))


def analyse(inputs: Inputs, gathered: Gathered, run_id: str) -> Evaluation:
    settings, counted = inputs.settings, gathered.first.counted
    log.info("Estimating from %s cells", f"{len(gathered.cells[COUNTS]):,}")
    derived = rates_from(gathered.cells, settings, counted.window, run_id, gathered.spans)
    return Evaluation(
        metrics=derived.metrics,
        counts=as_stored(COUNTS, gathered.in_window, settings, run_id),
        warnings=(*derived.warnings, *gathered.warnings),
        settings=settings,
        window=counted.window,
        n_undated=counted.n_undated,
        n_duplicated=counted.n_duplicated,
        n_unmatched=counted.n_unmatched,
        run_id=run_id,
        spark=inputs.source.frame.sparkSession,
        roc=derived.roc,
        curves=derived.curves,
        changes=derived.changes,
        record=described(inputs),
        _cells=gathered.cells,
        _inputs=inputs,
    )
