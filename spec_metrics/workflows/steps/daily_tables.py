"""The tables of daily cells: scanning some days for them, and their stored form."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.counting.scans.votes import collect_votes
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.storage.delta.output import Output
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


def daily_tables(settings: Settings) -> list[Table]:
    is_wanted = {
        COUNTS: True,
        SCORE_COUNTS: has_scores(settings),
        CLUSTER_COUNTS: settings.cluster,
        VOTE_COUNTS: settings.annotator,
    }
    return [table for table in is_wanted if is_wanted[table]]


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


def stacked(first: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """All the rows, with the columns of `first`."""
    frames = [frame[first.columns] for frame in (first, *others) if len(frame)]
    return pd.concat(frames, ignore_index=True) if frames else first


def as_stored(
    table: Table, cells: pd.DataFrame, settings: Settings, run_id: str | pd.Series
) -> pd.DataFrame:
    named = cells.rename(columns=settings.breakdown.cells_to(table))
    marked = named.assign(fingerprint=settings.fingerprint(), run_id=run_id)
    return marked.reindex(columns=[column.name for column in table.columns(settings.breakdown)])


def stored_cells(output: Output, table: Table, settings: Settings, where: str) -> pd.DataFrame:
    """Cells under any fingerprint: the caller must keep the definitions apart."""
    rows = output.read(table, where, settings.breakdown)
    return rows.rename(
        columns={name: key for key, name in settings.breakdown.cells_to(table).items()}
    )
