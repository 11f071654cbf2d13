"""`counts`: the additive daily cells."""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, SERIES, Column, Table, of_type

CONFUSION = ("tp", "fn", "fp", "tn")
TRAFFIC_COUNTS = ("n_rows", "n_flagged", "n_passed", "n_no_verdict", "n_invalid")

# With `failure_tags`, the failure type of all types together.
ANY_TYPE = "any"
# The stratum of a reference set's labels, where it lacks the column.
REFERENCE_SET = "(reference set)"
MOST_FAILURE_TYPES = 200
MOST_CELLS = 1_000_000

REPORTED_COUNTS = {
    "n_rows": "Rows of traffic, with or without a verdict.",
    "n_flagged": "Rows flagged, after `no_verdict` is applied.",
    "n_no_verdict": "Rows whose verdict is missing or invalid.",
    "n_invalid": "Rows whose verdict is not recognised.",
    "n_labelled": "Labelled rows, with or without a verdict. Audit counts are unweighted.",
    "tp": "Labelled failures that are flagged.",
    "fn": "Labelled failures that are passed.",
    "fp": "Labelled non-failures that are flagged.",
    "tn": "Labelled non-failures that are passed.",
    "n_no_verdict_positives": "Labelled failures without a verdict.",
    "n_no_verdict_negatives": "Labelled non-failures without a verdict.",
}
CELL_COUNTS = REPORTED_COUNTS | {
    "n_passed": "Rows passed, after `no_verdict` is applied.",
    "n_invalid_labels": "Rows whose label is not recognised. They count as unlabelled.",
    **{
        f"{cell}_drawn_flagged": f"The {cell} rows whose item the `flagged_by` model flagged."
        for cell in CONFUSION
    },
}
WEIGHT_SUMS = {
    f"{cell}_{suffix}": f"Sum of the {what} of the {cell} rows. NULL unless weights are given."
    for cell in CONFUSION
    for suffix, what in (("weight", "weights"), ("weight_squared", "squared weights"))
}

COUNTS = Table(
    "counts",
    keys=(Column("day", "date", "The day. NULL without a date column."), *SERIES),
    values=(
        *of_type("bigint", CELL_COUNTS),
        *of_type("double", WEIGHT_SUMS),
        FINGERPRINT,
        RUN_ID,
    ),
)
