"""One pass over some days of the inputs, for the cells of every daily table."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.counting.scans.votes import collect_votes
from spec_metrics.settings.scoring import has_scores
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.agreement import VOTE_COUNTS
from spec_metrics.tables.cluster_counts import CLUSTER_COUNTS
from spec_metrics.tables.columns import Table
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.score_counts import SCORE_COUNTS
from spec_metrics.workflows.steps.count import Counted, count
from spec_metrics.workflows.steps.count_scores import count_scores
from spec_metrics.workflows.steps.inputs import Inputs


@dataclass(frozen=True)
class Scan:
    """What one pass over some days found. `cells` has a frame for each daily table."""

    counted: Counted
    cells: dict[Table, pd.DataFrame]
    warnings: tuple[str, ...]


def scan(
    inputs: Inputs, window: Window, known_names: Mapping[str, list[str]], may_be_empty: bool = False
) -> Scan:
    counted = count(inputs, window, may_be_empty, known_names=known_names)
    cells, warnings = {COUNTS: counted.daily}, counted.warnings
    if inputs.settings.cluster:
        cells[CLUSTER_COUNTS] = counted.finest
    if inputs.settings.annotator:
        with spark_errors("count the annotators' votes", "Check the files and `where`."):
            votes = counted.keyed(collect_votes(counted.rows))
        cells[VOTE_COUNTS] = Cells(votes, inputs.settings).merged().frame
    if has_scores(inputs.settings):
        cells[SCORE_COUNTS], notes = count_scores(counted, inputs.settings)
        warnings += tuple(notes)
    return Scan(counted, cells, warnings)
