"""`counts`: each day's tally as users query it, with a row for each cell."""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, SERIES, Column, Table, of_type

# With `failure_tags`, the failure type of all types together.
# A few rows more or less do not make it other traffic.
SAME_TRAFFIC = 0.99
ANY_TYPE = "any"
# The stratum of a reference set's labels, where it lacks the column.
REFERENCE_SET = "(reference set)"

MOST_FAILURE_TYPES = 200
MOST_CELLS = 1_000_000

CONFUSION = ("tp", "fn", "fp", "tn")

# `metrics` has these too.
REPORTED = of_type(
    "bigint",
    {
        "n_rows": "Rows of traffic, with or without a verdict.",
        "n_flagged": "Rows flagged, after `no_verdict` is applied.",
        "n_no_verdict": "Rows whose verdict is missing or invalid.",
        "n_invalid": "Rows whose verdict is not recognised.",
        "n_labelled": "Labelled rows, with or without a verdict. Counts are unweighted.",
        "tp": "Labelled failures that are flagged.",
        "fn": "Labelled failures that are passed.",
        "fp": "Labelled non-failures that are flagged.",
        "tn": "Labelled non-failures that are passed.",
        "n_no_verdict_positives": "Labelled failures without a verdict.",
        "n_no_verdict_negatives": "Labelled non-failures without a verdict.",
    },
)
DOUBTED = of_type(
    "bigint",
    {
        "n_tied": "Rows whose labels tie, whatever `on_tie` makes of them.",
        "n_skipped": "Rows marked as skipped, or left empty above a draw's last label.",
        "n_awaited": "Drawn rows that the labellers have not reached.",
    },
)

_DRAWN = "The {} rows whose item the `flagged_by` model flagged."
_WEIGHTS = "Sum of the {} of the {} rows. NULL unless weights are given."
_SUMS = (
    *REPORTED,
    Column("n_passed", "bigint", "Rows passed, after `no_verdict` is applied."),
    Column("n_invalid_labels", "bigint", "Rows left unlabelled, as their label is not recognised."),
    *(Column(f"{cell}_drawn_flagged", "bigint", _DRAWN.format(cell)) for cell in CONFUSION),
    *(
        Column(f"{cell}_{name}", "double", _WEIGHTS.format(of, cell))
        for cell in CONFUSION
        for name, of in (("weight", "weights"), ("weight_squared", "squared weights"))
    ),
)
# NULL where a `scale` has no class that is positive.
OF_FLAGS = tuple(
    column.name
    for column in _SUMS
    if column.name.startswith(CONFUSION) or column.name.endswith(("flagged", "passed", "tives"))
)
CELL_SUMS = {column.name: column for column in (*_SUMS, *DOUBTED)}

COUNTS = Table(
    "counts",
    keys=(Column("day", "date", "The day. NULL without a date column."), *SERIES),
    values=(*_SUMS, FINGERPRINT, RUN_ID),
    added=DOUBTED,
)
