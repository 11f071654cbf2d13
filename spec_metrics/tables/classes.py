"""`classes` and `confusion`: what a job with a `scale` has for each class, and each pair."""

from spec_metrics.rates import OF_TWO_CLASSES, SHARES
from spec_metrics.tables.columns import Column, Table, of_type, with_limits
from spec_metrics.tables.metrics import METRICS, columns_of

_MEANINGS = (
    "Share of this class's rows that the judge puts in it",
    "Share of the other rows that the judge keeps out of it",
    "Share of the verdicts of this class that are right",
)
_AS_IN_METRICS = ("rates_status", "prevalence_status", "is_final", "confidence", "run_id")
OF_THE_GROUP = tuple(column for column in METRICS.values if column.name in _AS_IN_METRICS)

CLASSES = Table(
    "classes",
    METRICS.keys,
    (
        Column("class", "string", "A class of the label's scale or of the verdict's."),
        Column("position", "bigint", "Its place among the group's rows, from 1."),
        *columns_of(SHARES),
        *(
            column
            for rate, meaning in zip(OF_TWO_CLASSES, _MEANINGS, strict=True)
            for column in of_type("double", with_limits(rate, meaning))
        ),
        *OF_THE_GROUP,
    ),
)

CONFUSION_TABLE = Table(
    "confusion",
    METRICS.keys[:-1],
    (
        Column("verdict", "string", "The judge's class. NULL for the rows without a verdict."),
        Column("label", "string", "People's class."),
        Column("position", "bigint", "Its place among the group's rows, from 1."),
        Column("share", "double", "Of all the traffic. NULL if no label has this verdict."),
        Column("n_labels", "double", "Labelled rows. One with split votes counts in parts."),
        Column("n_verdicts", "bigint", "All the rows of traffic with this verdict."),
        METRICS.values[-1],
    ),
    has_strata=False,
)
