"""`audit_queue`: the rows drawn for labelling."""

from spec_metrics.tables.columns import Column, Table

SEEN, RAISED = "traffic_at_draw", "earlier_weights"
DRAWN_ON = Column("drawn_on_class", "string", "With a `scale`, the verdict, in place of a flag.")

# `items.with_ids` puts the job's `id` columns first.
AUDIT_QUEUE = Table(
    "audit_queue",
    keys=(
        Column("model", "string", "The model it was drawn for. NULL if it serves several."),
        Column("failure_type", "string", "What to label. NULL if there are several types."),
    ),
    values=(
        Column("day", "date", "The row's day. NULL without a date column."),
        Column("is_flagged", "boolean", "The verdict it was drawn on. NULL if none, or `random`."),
        Column("weight", "double", "1 / the row's chance of being labelled."),
        Column("position", "bigint", "Its place in the labellers' shuffled file, from 1."),
        Column("seed", "bigint", "The seed of the draw."),
        Column("draw_id", "string", "Shared by the rows of one draw, and equal if it is repeated."),
        Column("labelling_file", "string", "The file that the draw was written to, if any."),
    ),
    added=(
        Column(SEEN, "string", "On a draw's first row of each day: that day's rows, as JSON."),
        Column(RAISED, "string", "There too: new weights for rows of earlier draws, as JSON."),
        DRAWN_ON,
    ),
)

# Returned beside the queue, and not stored.
CELLS = Table(
    "cells",
    keys=AUDIT_QUEUE.keys,
    values=(
        Column("is_flagged", "boolean", "The verdict. NULL if none, and under `random`."),
        Column("n_rows", "bigint", "The cell's items."),
        Column("n_labelled", "bigint", "Those that had a label already."),
        Column("n_drawn", "bigint", "Those drawn now."),
        Column("weight", "double", "The weight of each."),
        Column("n_out", "bigint", "Those of earlier draws that have no label yet."),
        DRAWN_ON,
    ),
)
