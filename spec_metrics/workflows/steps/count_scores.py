"""From the labelled rows to daily tallies of their scores."""

import logging

import pandas as pd

from spec_metrics.analysis.cells import tallies
from spec_metrics.counting.scans.scores import collect_scores
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.score_counts import MOST_TALLIES
from spec_metrics.tables.sums import CONFUSION
from spec_metrics.workflows.steps.count import Counted

log = logging.getLogger(__name__)


def count_scores(counted: Counted, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """Tallies with the keys of `counted.daily`, and warnings. With no score, nothing is scanned."""
    if not has_scores(settings) or not counted.daily[list(CONFUSION)].to_numpy().any():
        return tallies.no_tallies(settings), []
    log.info("Ranking the labelled rows by score")
    n_bins = tallies.bins_needed(counted.daily, settings)
    with spark_errors("count the scores", "Check the files and `where`."):
        found = collect_scores(counted.rows, n_bins, MOST_TALLIES + 1)
    if len(found) > MOST_TALLIES:
        return tallies.no_tallies(settings), [
            f"There is no AUC or ROC curve: even binned, the scores make more than "
            f"{MOST_TALLIES:,} tallies. Name fewer `strata`, or run fewer days at a time."
        ]
    daily = tallies.daily_tallies(counted.keyed(found), settings)
    return daily, tallies.tally_cautions(daily, n_bins, settings)
