"""One pass over some days of the inputs, for the rows of every daily table."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from spec_metrics.analysis.curves import scores
from spec_metrics.counting.scans.scores import collect_scores
from spec_metrics.counting.scans.votes import collect_votes
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.agreement import VOTE_COUNTS
from spec_metrics.tables.columns import Table
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.score_counts import MOST_TALLIES, SCORE_COUNTS
from spec_metrics.tables.tally import TALLY
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.steps.count import Counted, count
from spec_metrics.workflows.steps.inputs import Inputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scan:
    """What one pass over some days found. `tables` has a frame for each daily table."""

    counted: Counted
    tables: dict[Table, pd.DataFrame]
    warnings: tuple[str, ...]


def scan(
    inputs: Inputs, window: Window, known_names: Mapping[str, list[str]], may_be_empty: bool = False
) -> Scan:
    counted = count(inputs, window, may_be_empty, known_names=known_names)
    settings, tables, warnings = inputs.settings, {TALLY: counted.entries}, counted.warnings
    if settings.annotator:
        with spark_errors("count the annotators' votes", "Check the files and `where`."):
            votes = counted.keyed(collect_votes(counted.rows))
        merged = Tally.of(votes, settings.breakdown, sums=["n_items"]).merged()
        tables[VOTE_COUNTS] = merged.frame.astype({"n_items": "int64"})
    if has_scores(settings):
        tables[SCORE_COUNTS], notes = _scores(counted, settings)
        warnings += tuple(notes)
    return Scan(counted, tables, warnings)


def _scores(counted: Counted, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """Tallies with the keys of `counted.daily`, and warnings."""
    if not counted.daily[list(CONFUSION)].to_numpy().any():
        return scores.no_tallies(settings), []
    log.info("Ranking the labelled rows by score")
    n_bins = scores.bins_needed(counted.daily, settings)
    with spark_errors("count the scores", "Check the files and `where`."):
        found = collect_scores(counted.rows, n_bins, MOST_TALLIES + 1)
    if len(found) > MOST_TALLIES:
        return scores.no_tallies(settings), [
            f"There is no AUC or ROC curve: even binned, the scores make more than "
            f"{MOST_TALLIES:,} tallies. Name fewer `strata`, or run fewer days at a time."
        ]
    daily = scores.daily_tallies(counted.keyed(found), settings)
    return daily, scores.tally_cautions(daily, n_bins, settings)
