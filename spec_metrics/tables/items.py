"""Tables with one row for each item, which start with the user's `id` columns."""

from collections.abc import Sequence

from spec_metrics.tables.columns import SERIES, Column, Table


def with_ids(table: Table, ids: Sequence[str]) -> Table:
    columns = (Column(name, "string", "Identifies the item.") for name in id_names(table, ids))
    return Table(table.name, (*columns, *table.keys), table.values, added=table.added)


def id_names(table: Table, ids: Sequence[str]) -> list[str]:
    """Named by the rules for strata, but with `id_` before a name that clashes."""
    return [
        name if len(name) == len(own) else name.replace("stratum_", "id_", 1)
        for name, own in zip(table.stratum_names(ids), ids, strict=True)
    ]


def item_names(table: Table, ids: Sequence[str], strata: Sequence[str]) -> list[str]:
    """What the id columns, and then the strata, are called in the table."""
    return id_names(table, ids) + with_ids(table, ids).stratum_names(strata)


# `audit_queue`: the rows drawn for labelling.

SEEN, RAISED = "traffic_at_draw", "earlier_weights"
DRAWN_ON = Column("drawn_on_class", "string", "With a `scale`, the verdict, in place of a flag.")

# `items.with_ids` puts the job's `id` columns first.
AUDIT_QUEUE = Table(
    "audit_queue",
    keys=(
        Column("model", "string", "The judge it was drawn for. NULL if it serves several."),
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
        Column(
            RAISED, "string", "On the same rows: the new weights of earlier draws' rows, as JSON."
        ),
        DRAWN_ON,
    ),
)

# Returned beside the queue, and not stored.
CELLS = Table(
    "cells",
    keys=AUDIT_QUEUE.keys,
    values=(
        Column("is_flagged", "boolean", "The verdict. NULL if none, and under `random`."),
        Column("n_rows", "bigint", "The quota's items."),
        Column("n_labelled", "bigint", "Those that had a label already."),
        Column("n_drawn", "bigint", "Those drawn now."),
        Column("weight", "double", "The weight of each."),
        Column("n_out", "bigint", "Those of earlier draws that have no label yet."),
        DRAWN_ON,
    ),
)


# The columns of what `misjudged` gives. They are returned, and not stored.

MOST_MISJUDGED = 10_000
MISS, FALSE_ALARM = "miss", "false_alarm"
TOO_HIGH, TOO_LOW, OTHER_CLASS = "too_high", "too_low", "other_class"

MISJUDGED = Table(
    "misjudged",
    keys=(*SERIES, Column("mistake", "string", "What is wrong with the verdict.")),
    values=(
        Column("day", "date", "The verdict's day. Only with a `date`."),
        Column("score", "double", "The judge's score. Only where there are scores."),
        Column("tags", "string", "A missed failure's types. Only with `failure_tags`."),
    ),
)
