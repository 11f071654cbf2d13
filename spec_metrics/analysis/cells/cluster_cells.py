"""The daily cells of `cluster_counts`, from what a scan found."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.errors import counted, listed
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import Codes, codes_of
from spec_metrics.tables.cluster_counts import BUCKETS, CLUSTER_COUNTS, CLUSTER_KEY, NO_CLUSTER
from spec_metrics.tables.columns import Table
from spec_metrics.tables.counts import COUNTS


def finest_table(settings: Settings) -> Table:
    """The daily table that estimates are made from."""
    return CLUSTER_COUNTS if settings.cluster else COUNTS


def bucket_of(numbers: np.ndarray) -> Codes:
    """Rows without a cluster have a bucket after all the others."""
    return np.where(numbers < 0, BUCKETS, numbers % BUCKETS)


def with_traffic_apart(found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Each row of `found` is a labelled cluster's, or has the other clusters of a bucket.

    Afterwards the traffic is all in buckets, and so the same whichever rows are labelled.
    """
    cells = Cells(found, settings)
    numbers = found[CLUSTER_KEY].to_numpy()
    places = cells.grouped_by(*settings.breakdown.cell_keys)
    buckets, pieces = places.split(bucket_of(numbers)), places.split(codes_of(found[CLUSTER_KEY]))
    # A reference set's clusters have no traffic, and come last.
    in_order = np.lexsort((numbers, cells["n_rows"] == 0, buckets.ids))
    lowest = numbers[in_order[np.diff(buckets.ids[in_order], prepend=-1) > 0]]

    of_traffic = {name: buckets.sum(cells[name]) for name in cells.sums("traffic")}
    traffic = found[settings.breakdown.cell_keys].iloc[buckets.members]
    traffic = traffic.assign(**of_traffic, **{CLUSTER_KEY: np.maximum(lowest, NO_CLUSTER)})
    traffic["n_buckets"] = (traffic["n_rows"] > 0).astype("int64")

    has_labels = pieces.sum_beside(cells["n_labelled"]) > 0
    has_flags = pieces.sum_beside(cells["n_flagged"]) > 0
    labels = found.drop(columns=list(of_traffic)).assign(
        own_flagged=found["n_flagged"],
        own_passed=found["n_passed"],
        n_labels_beside_flags=(found["fn"] + found["tn"]) * has_flags,
    )
    # What was counted of rows without a label stays with their bucket.
    rest = {name: buckets.sum(cells[name] * ~has_labels) for name in cells.sums("labels")}
    both = pd.concat([labels[has_labels], traffic.assign(**rest)])
    return both.fillna(dict.fromkeys(Cells(both, settings).sums(), 0)).reset_index(drop=True)


def lacking_clusters(found: pd.DataFrame, role: str, settings: Settings) -> list[str]:
    """A warning of the rows that have no cluster."""
    if not settings.cluster:
        return []
    n_rows = int(found["n_rows"][found[CLUSTER_KEY] < 0].sum())
    if not n_rows:
        return []
    return [
        f"`cluster` is {listed(settings.cluster)}, which has no value on {counted(n_rows, 'row')} "
        f"of the {role}. Each is taken as a cluster of its own; if they belong together, the "
        "intervals are too narrow."
    ]
