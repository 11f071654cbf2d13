"""The daily tables in their stored form, and which series they hold."""

import datetime as dt
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import pandas as pd

from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.days import Days
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores, scoring_of
from spec_metrics.stats.grouping import positions_in
from spec_metrics.stats.interval import Mask
from spec_metrics.storage.delta.output import Output
from spec_metrics.storage.delta.store import on_days, within
from spec_metrics.tables.agreement import VOTE_COUNTS
from spec_metrics.tables.columns import Column, Table
from spec_metrics.tables.daily import (
    ANY_TYPE,
    CLUSTER_KEY,
    COUNTS,
    NO_CLUSTER,
    OF_A_LABEL,
    OF_CLUSTERS,
    OF_FLAGS,
    OF_PIECES,
    SCORE_COUNTS,
    SUMS,
    TALLY,
    WEIGHTS,
)
from spec_metrics.tally.counts import entries_of
from spec_metrics.tally.scale import DOUBTS, INVALID, MISSING, NEGATIVE, NO_DOUBT, POSITIVE
from spec_metrics.tally.tally import Tally
from spec_metrics.workflows.nights.days import History


class Daily(NamedTuple):
    """The tally, and the rows of `score_counts` and `vote_counts` if the job has those."""

    tally: Tally
    scores: pd.DataFrame | None = None
    votes: pd.DataFrame | None = None

    def curves(self, settings: Settings) -> Curves:
        return Curves(self.tally, self.scores, settings.method, partial(scoring_of, settings))


def _words(settings: Settings) -> dict[str, dict[int, str | None]]:
    """How each state of the tally is stored."""
    outcomes = {"verdict": settings.prediction, "label": settings.label}
    outcomes["drawn_on"] = settings.drawing_rule or settings.prediction
    others = {MISSING: None, INVALID: "(invalid)"}
    words = {key: dict(enumerate(own.classes.classes)) | others for key, own in outcomes.items()}
    return words | {"doubt": dict(enumerate(DOUBTS)) | {NO_DOUBT: None}}


def daily_tables(settings: Settings) -> list[Table]:
    """Returns the daily tables that the job's figures are derived from."""
    is_wanted = {TALLY: True, SCORE_COUNTS: has_scores(settings), VOTE_COUNTS: settings.annotator}
    return [table for table in is_wanted if is_wanted[table]]


def as_stored(
    table: Table, rows: pd.DataFrame, settings: Settings, run_id: str | pd.Series
) -> pd.DataFrame:
    if table is TALLY:
        rows = rows.assign(
            **{state: rows[state].map(own) for state, own in _words(settings).items()}
        )
    if table is COUNTS and settings.method.is_graded:
        is_kept = settings.method.is_binary
        rows = rows.drop(
            columns=[n for n in OF_FLAGS if "drawn" in n or not is_kept], errors="ignore"
        )
    named = rows.rename(columns=settings.breakdown.cells_to(table))
    marked = named.assign(fingerprint=settings.fingerprint(), run_id=run_id)
    return marked.reindex(columns=[column.name for column in table.columns(settings.breakdown)])


def stored_tables(
    output: Output, tables: Iterable[Table], settings: Settings, where: str
) -> dict[Table, pd.DataFrame]:
    """Reads those tables and `counts`, under any fingerprint. The caller must keep them apart."""
    found = {table: _rows(output, table, settings, where) for table in (COUNTS, *tables)}
    found[TALLY] = _entries(found[TALLY], found[COUNTS], output, settings, where)
    return found


def _rows(output: Output, table: Table, settings: Settings, where: str) -> pd.DataFrame:
    keys = {name: key for key, name in settings.breakdown.cells_to(table).items()}
    return output.read(table, where, settings.breakdown).rename(columns=keys)


def _entries(
    tally: pd.DataFrame, counts: pd.DataFrame, output: Output, settings: Settings, where: str
) -> pd.DataFrame:
    """`counts` says which days are stored, and by which run. An earlier release's have no tally."""
    for state, words in _words(settings).items():
        tally[state] = tally[state].fillna("").map({word or "": n for n, word in words.items()})

    def of_same_run(rows: pd.DataFrame, others: pd.DataFrame) -> Mask:
        return (
            positions_in(others[["day", "run_id"]].drop_duplicates(), rows[["day", "run_id"]]) >= 0
        )

    # Counts lack a scale's classes, and no release stored those without a tally.
    earlier = [counts[~of_same_run(counts, tally) & (not settings.method.is_graded)]]
    if settings.cluster and len(cells := earlier[0]):
        is_alike = cells["fingerprint"] == settings.fingerprint()
        split = _rows(output, CLUSTER_COUNTS, settings, where)
        earlier = [split[of_same_run(split, cells[is_alike])], cells[~is_alike]]
    frames = [as_entries(cells, settings) for cells in earlier if len(cells)]
    days = set(counts["day"]).difference(*(own["day"] for own in frames))
    own = tally[tally["day"].isin(days)]
    entries = pd.concat([own, *frames] if len(own) else frames or [own], ignore_index=True)

    unused = [] if settings.cluster else [*OF_CLUSTERS]
    unused += [] if settings.weight_column else [column.name for column in WEIGHTS]
    unused += [key for key in OF_A_LABEL if key in tally and key not in settings.label_keys]
    return entries.reindex(columns=tally.columns.drop(unused))


@dataclass(frozen=True)
class StoredSeries:
    """`rows` has one for each judge, failure type and stratum.

    `days_alike` lie outside the run's window, and were restated by runs with the same origin.
    """

    rows: pd.DataFrame
    days_alike: Days
    settings: Settings

    @classmethod
    def read(cls, output: Output, history: History, window: Window, settings: Settings) -> Self:
        first, last = window.start or dt.date.min, window.end or dt.date.max
        alike = {day for day in history.restated_alike if not first <= day <= last}
        # A tag's cells have all the labels, and only their failures show that it is in use.
        evidence = "tp + fn + n_no_verdict_positives" if settings.failure_tags else "n_labelled"
        is_labelled = f"{evidence} > 0"
        summaries = {
            Column("first_day", "date", ""): "min(day)",
            Column("last_day", "date", ""): "max(day)",
            Column("first_labelled", "date", ""): f"min(CASE WHEN {is_labelled} THEN day END)",
            Column("last_labelled", "date", ""): f"max(CASE WHEN {is_labelled} THEN day END)",
            Column("n_rows", "bigint", ""): "sum(n_rows)",
            Column("n_cells_alike", "bigint", ""): (
                f"count(CASE WHEN n_rows > 0 AND ({on_days(alike)}) THEN 1 END)"
            ),
        }
        where = f"day IS NOT NULL AND fingerprint = '{settings.fingerprint()}'"
        if window.span:
            where += f" AND NOT ({within('day', [window.span])})"
        return cls(output.summary(COUNTS, where, settings.breakdown, summaries), alike, settings)

    def names(self, window: Window) -> dict[str, list[str]]:
        """Returns the stored names by cell key, the earliest first. Recounted days have no say."""
        rows = self.rows[_reach_beyond(self.rows["first_day"], self.rows["last_day"], window)]
        rows = rows.sort_values(["first_day", "n_rows"], ascending=[True, False])
        keys = self.settings.breakdown.series_keys
        return {key: list(rows[key].dropna().unique()) for key in keys}

    def types_labelled(self, window: Window) -> set[str]:
        rows = self.rows.dropna(subset=["first_labelled", "failure_type"])
        beyond = _reach_beyond(rows["first_labelled"], rows["last_labelled"], window)
        return set(rows["failure_type"][beyond])

    def n_cells_to_alter(self, types: set[str]) -> int:
        """0 if `days_alike` all have just these types."""
        sizes = self.rows.groupby("failure_type")["n_cells_alike"].sum()
        sizes = sizes[sizes > 0]
        return 0 if set(sizes.index) == types and sizes.nunique() == 1 else int(sizes.sum())


def _reach_beyond(first: pd.Series, last: pd.Series, window: Window) -> pd.Series:
    return (first < (window.start or dt.date.min)) | (last > (window.end or dt.date.max))


# The entries of days that releases before 0.3 stored, as cells and without a tally.
# Cells have only margins, such as the failures of each tag. So some entries are negative: they take
# rows out of one entry that another holds too. Whatever a figure adds up is as it was counted.

# With `cluster`, the cells were also split: all traffic by bucket, and labels by cluster.
_OF_CLUSTERS = ("own_flagged", "own_passed", "n_passed_beside_flags", "n_labels_beside_flags")
CLUSTER_COUNTS = Table(
    "cluster_counts",
    COUNTS.keys,
    (*(Column(n, "bigint", "") for n in (CLUSTER_KEY, *_OF_CLUSTERS)), *OF_PIECES, *COUNTS.values),
    TALLY.most_rows_read,
    COUNTS.added,
)


def as_entries(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Turns rows of `counts` or of `cluster_counts` into entries."""
    if CLUSTER_KEY in cells:
        entries = _clustered(cells, settings)
    else:
        entries = entries_of(cells, settings.method.scale)
    entries["is_shared"] = False
    if not settings.failure_tags:
        return entries
    # Each type's failures move, among those of `any`, from having no tag to having that one.
    is_any = entries["failure_type"] == ANY_TYPE
    own = entries[~is_any & (entries["label"] == POSITIVE)]
    tags = [json.dumps([kind]) for kind in own["failure_type"]]
    own = own.assign(failure_type=ANY_TYPE, tags=None)
    return pd.concat([entries[is_any].assign(tags=None), *_moved(own, tags=tags)])


def _clustered(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    # A labelled cluster's labels lie beside flags just if it has flagged rows of its own.
    flagged, passed, beside, _ = (cells[name] for name in _OF_CLUSTERS)
    number, pieces = cells[CLUSTER_KEY], [column.name for column in OF_PIECES]
    cells = cells.drop(columns=list(_OF_CLUSTERS))
    cells = cells.assign(bucket=number.clip(lower=NO_CLUSTER), is_beside_flags=flagged > 0)
    entries = entries_of(cells, settings.method.scale, pieces)
    is_label = entries["label"] < MISSING
    entries["is_beside_flags"] &= is_label
    entries[CLUSTER_KEY] = entries[CLUSTER_KEY].where(is_label, NO_CLUSTER)

    plain = {"label": MISSING, "drawn_on": MISSING, "doubt": NO_DOUBT, "is_beside_flags": False}
    plain |= {CLUSTER_KEY: NO_CLUSTER} | {name: 0 for name in SUMS if name in entries}
    of_bucket = cells.assign(**plain, verdict=NEGATIVE)[entries.columns]
    moves = [
        *_moved(of_bucket.assign(n_rows=flagged, verdict=POSITIVE), cluster_number=number),
        *_moved(of_bucket.assign(n_rows=passed), cluster_number=number),
        *_moved(of_bucket.assign(n_rows=beside), is_beside_flags=True),
    ]
    return pd.concat([entries, *(own[own["n_rows"] != 0] for own in moves)], ignore_index=True)


def _moved(entries: pd.DataFrame, **keys: object) -> list[pd.DataFrame]:
    """The entries that take these rows out of where they are, and put them under other keys."""
    negative = {name: -entries[name] for name in SUMS if name in entries}
    return [entries.assign(**negative), entries.assign(**keys)]
