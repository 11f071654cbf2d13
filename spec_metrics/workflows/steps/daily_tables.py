"""The tables of daily cells, and their stored form."""

import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.storage.delta.output import Output
from spec_metrics.tables.agreement import VOTE_COUNTS
from spec_metrics.tables.cluster_counts import CLUSTER_COUNTS
from spec_metrics.tables.columns import Table
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.score_counts import SCORE_COUNTS


def daily_tables(settings: Settings) -> list[Table]:
    is_wanted = {
        COUNTS: True,
        SCORE_COUNTS: has_scores(settings),
        CLUSTER_COUNTS: settings.cluster,
        VOTE_COUNTS: settings.annotator,
    }
    return [table for table in is_wanted if is_wanted[table]]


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
