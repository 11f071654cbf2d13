"""The records of what was done: `runs` and `alerts`."""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, Column, Table, of_type
from spec_metrics.tables.daily import CELL_SUMS
from spec_metrics.tables.metrics import METRICS

RUNS = Table(
    "runs",
    keys=(RUN_ID,),
    values=(
        Column("window_start", "date", "First day replaced. NULL without a date column."),
        Column("window_end", "date", "Last day replaced. NULL without a date column."),
        Column("restated_days", "string", "The window, and any days of a run that was cut short."),
        Column("empty_days", "string", "The days that it counted and found without traffic."),
        Column("final_through", "date", "The last day for which no more labels were expected."),
        Column("started_at", "timestamp", "When the run began."),
        Column("finished_at", "timestamp", "When its results were written, or it failed."),
        Column("outcome", "string", "succeeded or failed."),
        Column("error", "string", "Why it failed."),
        Column("warnings", "string", "Its warnings, one on each line."),
        Column("package_version", "string", "The version of spec-metrics."),
        Column("settings", "string", "The settings, as JSON."),
        FINGERPRINT,
        Column("source", "string", "Where the traffic was read."),
        Column("source_table_id", "string", "The id of that Delta table. NULL for other formats."),
        Column("source_version", "bigint", "The Delta version read. NULL for other formats."),
        Column("audit", "string", "Where the labels were read, if not in the source."),
        Column("audit_table_id", "string", "The id of that Delta table. NULL for other formats."),
        Column("audit_version", "bigint", "The Delta version read. NULL for other formats."),
        *of_type(
            "bigint",
            {
                "n_rows": "Rows of traffic counted.",
                "n_labelled": "Labelled rows counted.",
                "n_no_verdict": CELL_SUMS["n_no_verdict"].comment,
                "n_invalid": CELL_SUMS["n_invalid"].comment,
                "n_invalid_labels": CELL_SUMS["n_invalid_labels"].comment,
                "n_undated": "Rows left out because their date is missing or unreadable.",
                "n_duplicated": "Repeats of a labelled row or of a label, not counted again.",
                "n_unmatched": "Labels in the audit that match no verdict of the run.",
            },
        ),
    ),
    added=(Column("engine", "string", "What counted the rows: spark or local."),),
)


# `alerts`: what each gate made of each group.

PASS, INCONCLUSIVE, FAIL = "pass", "inconclusive", "fail"
# In the message of a gate that a provisional figure has failed.
UNCONFIRMED = "The judge may have drifted instead"
# In the message of a gate that went by another figure than the one in `metrics`.
BY_OWN_LABELS = "That is by the period's own labels; `metrics` shows a provisional prevalence"

ALERTS = Table(
    "alerts",
    keys=(
        Column("gate_date", "date", "The day that was judged. NULL without a date column."),
        Column("gate", "string", "The gate, in words."),
        *METRICS.keys,
    ),
    values=(
        Column("outcome", "string", "pass, inconclusive or fail."),
        Column("fails_gate", "boolean", "A fail, or inconclusive under `inconclusive: fail`."),
        Column("message", "string", "The group, figure, interval and limit, in a sentence."),
        Column("metric", "string", "The column of `metrics` that was judged."),
        Column("at_least", "double", "The gate's limit, if it is a lower one."),
        Column("at_most", "double", "The gate's limit, if it is an upper one."),
        Column("estimate", "double", "The figure, or its change. NULL if undefined or missing."),
        Column("estimate_low", "double", "Its lower bound, as in `metrics`."),
        Column("estimate_high", "double", "Its upper bound, as in `metrics`."),
        Column("checked_at", "timestamp", "When the gate ran."),
        Column("run_id", "string", "The run that wrote the figure. NULL if the result is missing."),
    ),
    added=(
        Column(
            "rises_at_most", "double", "The gate's limit, if it is on a rise from the baseline."
        ),
        Column("falls_at_most", "double", "The gate's limit, if it is on a fall."),
        Column("cause", "string", "As in `changes`, for a gate on change."),
    ),
)
