"""The columns of what `compare` gives. They are returned, and not stored."""

from collections.abc import Iterable

from spec_metrics.tables.columns import Column, Table, of_type, with_limits

COMPARED_RATES = ("sensitivity", "specificity")
_AHEAD = "the {} is clearly higher on one rate, not clearly lower on the other, and ahead in sum"
VERDICTS = {
    "better": _AHEAD.format("first"),
    "worse": _AHEAD.format("second"),
    "trade_off": "each is clearly higher on one rate",
    "equivalent": "every interval that decides it lies within the margin",
    "cannot_tell": "the labels do not settle it, which does not mean that they are equal",
}


def compared(rates: Iterable[str], first: str, second: str) -> tuple[Column, ...]:
    comments = {}
    for rate in rates:
        comments[f"{rate}_first"] = f"The {rate} of {first}."
        comments[f"{rate}_second"] = f"The {rate} of {second}."
        comments |= with_limits(f"{rate}_difference", f"That of {first} minus that of {second}")
    return of_type("double", comments)


DIFFERENCES = Table(
    "differences",
    keys=of_type(
        "string",
        {
            "first": "The first model.",
            "second": "The second model.",
            "failure_type": "What they look for.",
            "stratum_by": "`total`, or the stratum columns that split this row.",
        },
    ),
    values=(
        Column("verdict", "string", f"Of the first against the second: {', '.join(VERDICTS)}."),
        *(
            column
            for rate in COMPARED_RATES
            for column in of_type(
                "double",
                {
                    f"{rate}_first": f"The first model's {rate} on these items.",
                    f"{rate}_second": f"The second model's {rate} on these items.",
                    **with_limits(f"{rate}_difference", "The first's minus the second's"),
                    f"{rate}_p_value": "McNemar's mid-p. NULL under unequal weights or clusters.",
                },
            )
        ),
        *of_type(
            "bigint",
            {
                "n_items": "Items that both models judged.",
                "n_disagreements": "Those that exactly one of them flags.",
                "n_positives": "Those labelled as failures.",
                "n_negatives": "Those labelled as non-failures.",
            },
        ),
        Column("status", "string", "As `rates_status` in `metrics`."),
        Column("confidence", "double", "The level of every interval."),
    ),
    added=compared(("accuracy", "kappa", "weighted_kappa"), "the first model", "the second"),
)

DISAGREEMENTS = Table(
    "disagreements",
    keys=(Column("failure_type", "string", "What the models look for."),),
    values=(
        Column("first_flagged", "boolean", "Whether the first model flags the item."),
        Column("second_flagged", "boolean", "Whether the second does."),
        Column("is_failure", "boolean", "Its label. NULL if it has none."),
        Column("correct", "string", "`first` or `second`: whom the label agrees with."),
    ),
)
# With a `scale`, these stand in place of the three booleans.
CLASSES_GIVEN = ("first_verdict", "second_verdict", "label")
