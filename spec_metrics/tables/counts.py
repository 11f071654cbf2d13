"""`counts`: the additive daily cells."""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, SERIES, Column, Table
from spec_metrics.tables.sums import DOUBTED, STORED

# With `failure_tags`, the failure type of all types together.
ANY_TYPE = "any"
# The stratum of a reference set's labels, where it lacks the column.
REFERENCE_SET = "(reference set)"
MOST_FAILURE_TYPES = 200
MOST_CELLS = 1_000_000

COUNTS = Table(
    "counts",
    keys=(Column("day", "date", "The day. NULL without a date column."), *SERIES),
    values=(*(sum_.column for sum_ in STORED), FINGERPRINT, RUN_ID),
    added=tuple(sum_.column for sum_ in DOUBTED),
)
