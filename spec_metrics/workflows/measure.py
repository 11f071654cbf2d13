"""Count an input, then analyse its tally."""

import logging
import uuid

from spec_metrics.analysis.derived import rates_from
from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.analysis.labels.agreement import build_agreement
from spec_metrics.settings.window import Window
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.classes import CLASSES, CONFUSION_TABLE
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.roc import ROC
from spec_metrics.workflows.nights.days import History
from spec_metrics.workflows.nights.gather import Gathered, gather
from spec_metrics.workflows.nights.records import described
from spec_metrics.workflows.nights.stored_days import as_stored
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.results.tables import InMemory
from spec_metrics.workflows.steps.clusters import with_clusters
from spec_metrics.workflows.steps.drawn import with_its_queue
from spec_metrics.workflows.steps.inputs import Inputs

log = logging.getLogger(__name__)


def measure(inputs: Inputs, window: Window) -> Evaluation:
    """What a first run over the window would store."""
    inputs = with_its_queue(with_clusters(inputs))
    gathered = gather(inputs, window, None, History())
    return with_its_changes(analyse(inputs, gathered, str(uuid.uuid4())), gathered)


def with_its_changes(result: Evaluation, gathered: Gathered) -> Evaluation:
    """A step of its own, which a job takes while Spark is busy."""
    tally, run_id = gathered.daily.tally, result.run_id
    changes = build_changes(tally, result.settings, result.window, run_id, gathered.spans)
    return result._with_table(CHANGES, changes)


def analyse(inputs: Inputs, gathered: Gathered, run_id: str) -> Evaluation:
    settings, counted = inputs.settings, gathered.first.counted
    log.info("Estimating from %s entries", f"{len(gathered.daily.tally):,}")
    derived = rates_from(gathered.daily, settings, counted.window, run_id, gathered.spans)
    votes = gathered.daily.votes
    frames = {
        METRICS: derived.metrics,
        COUNTS: as_stored(COUNTS, gathered.in_window, settings, run_id),
        ROC: derived.roc,
        CLASSES: derived.classes,
        CONFUSION_TABLE: derived.confusion,
        AGREEMENT: build_agreement(votes, settings, counted.window, run_id, gathered.spans),
    }
    left_out = {n: getattr(counted, n) for n in ("n_undated", "n_duplicated", "n_unmatched")}
    return Evaluation(
        settings=settings,
        window=counted.window,
        warnings=(*derived.warnings, *gathered.warnings),
        record={"run_id": run_id, **left_out, **described(inputs)},
        _tables=InMemory(run_id, settings, frames, gathered.daily, derived.curves),
        _spark=inputs.source.frame.sparkSession,
        _inputs=inputs,
    )
