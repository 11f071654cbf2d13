"""The columns of what `misjudged` gives. They are returned, and not stored."""

from spec_metrics.tables.columns import SERIES, Column, Table

MOST_MISJUDGED = 10_000
MISS, FALSE_ALARM = "miss", "false_alarm"
TOO_HIGH, TOO_LOW, OTHER_CLASS = "too_high", "too_low", "other_class"

MISJUDGED = Table(
    "misjudged",
    keys=(*SERIES, Column("mistake", "string", "What is wrong with the verdict.")),
    values=(
        Column("day", "date", "The verdict's day. Only with a `date`."),
        Column("score", "double", "The model's score. Only where there are scores."),
        Column("tags", "string", "A missed failure's types. Only with `failure_tags`."),
    ),
)
