"""`alerts`: what each gate made of each group."""

from spec_metrics.tables.columns import Column, Table
from spec_metrics.tables.metrics import METRICS

PASS, INCONCLUSIVE, FAIL = "pass", "inconclusive", "fail"
# In the message of a gate that a provisional figure has failed.
UNCONFIRMED = "The judge may have drifted instead"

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
        Column("message", "string", "The group, figure, bounds and limit, in a sentence."),
        Column("metric", "string", "The column of `metrics` that was judged."),
        Column("at_least", "double", "The gate's limit, if it is a lower one."),
        Column("at_most", "double", "The gate's limit, if it is an upper one."),
        Column("estimate", "double", "The figure, or its change. NULL if undefined or missing."),
        Column("estimate_low", "double", "Its lower limit, as in `metrics`."),
        Column("estimate_high", "double", "Its upper limit, as in `metrics`."),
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
