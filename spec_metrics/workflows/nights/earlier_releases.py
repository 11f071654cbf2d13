"""The entries of days that releases before 0.3 stored, as cells and without a tally.

Cells have only margins, such as the failures of each tag. So some entries are negative: they take
rows out of one entry that another holds too. Whatever a figure adds up is as it was counted.
"""

import json

import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import Column, Table
from spec_metrics.tables.counts import ANY_TYPE, COUNTS
from spec_metrics.tables.tally import CLUSTER_KEY, NO_CLUSTER, OF_PIECES, SUMS, TALLY
from spec_metrics.tally.counts import entries_of
from spec_metrics.tally.scale import MISSING, NEGATIVE, NO_DOUBT, POSITIVE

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
    """For rows of `counts` or of `cluster_counts`."""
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
