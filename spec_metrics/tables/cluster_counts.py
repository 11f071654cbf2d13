"""`cluster_counts`: the cells of `counts`, split so that they show how their rows cluster.

A labelled cluster has its labels in rows of its own. The traffic is only split into `BUCKETS`, by
the remainder of each cluster's number, and a bucket stands under the lowest number in it.
"""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, Column, Table
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.sums import OF_CLUSTERS, OF_PIECES, STORED

BUCKETS = 32
# The bucket of the rows without a cluster. Those with a label each have a number below it.
NO_CLUSTER = -1
MOST_CLUSTER_CELLS = 2_000_000

CLUSTER = Column("cluster_number", "bigint", "A hash of `cluster`. Negative where that is missing.")
CLUSTER_KEY = CLUSTER.name

CLUSTER_COUNTS = Table(
    "cluster_counts",
    COUNTS.keys,
    (CLUSTER, *(s.column for s in (*STORED, *OF_PIECES, *OF_CLUSTERS)), FINGERPRINT, RUN_ID),
    2 * MOST_CLUSTER_CELLS,
    COUNTS.added,
)
