"""The columns of what `misjudged` gives. They are returned, and not stored."""

from spec_metrics.tables.columns import SERIES, Column, Table

MOST_MISJUDGED = 10_000
MISS, FALSE_ALARM = "miss", "false_alarm"

MISJUDGED = Table(
    "misjudged",
    keys=(*SERIES, Column("mistake", "string", f"`{MISS}` or `{FALSE_ALARM}`.")),
    values=(
        Column("day", "date", "The verdict's day. Only with a `date`."),
        Column("score", "double", "The model's score. Only where there are scores."),
        Column("tags", "string", "A missed failure's types. Only with `failure_tags`."),
    ),
)
