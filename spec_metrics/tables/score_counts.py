"""`score_counts`: daily tallies of the labelled rows' scores, from which curves are made."""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, Column, Table
from spec_metrics.tables.counts import COUNTS
from spec_metrics.tables.tally import OF_DRAWS, OF_JUDGES, WEIGHTS

MOST_TALLIES = 4_000_000

TALLY_VALUES = (
    Column("score", "double", "The score. NULL if the rows have none."),
    Column("is_failure", "boolean", "The rows' label."),
    Column("is_flagged", "boolean", "The rows' verdict, after `no_verdict` is applied."),
    Column(
        "drawn_flagged", "boolean", "Whether `flagged_by` flagged them. NULL if it gave no verdict."
    ),
    Column("n_labelled", "bigint", "Labelled rows with this score, label and verdict."),
    *WEIGHTS,
    Column("is_binned", "boolean", "True if neighbouring scores are counted here too."),
)

SCORE_COUNTS = Table(
    "score_counts",
    COUNTS.keys,
    (*TALLY_VALUES, FINGERPRINT, RUN_ID),
    MOST_TALLIES,
    (OF_DRAWS[0], OF_JUDGES[0]),
)
# Booleans add up to true if any of them is.
SCORE_SUMS = ("n_labelled", "weight", "weight_squared", "is_binned")
