"""`runs`: one record for each run."""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, Column, Table, of_type
from spec_metrics.tables.counts import CELL_SUMS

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
