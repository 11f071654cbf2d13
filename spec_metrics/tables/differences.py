"""The columns of differences between judges, between arms, and in `changes`."""

from collections.abc import Iterable

import pandas as pd

from spec_metrics.formatting import Row
from spec_metrics.tables.columns import RUN_ID, SERIES, Column, Table, of_type, with_limits
from spec_metrics.tables.metrics import LEAD, METRICS, PREVALENCE_STATUSES, UNTRUSTED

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
            "first": "The first judge.",
            "second": "The second judge.",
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
                    f"{rate}_first": f"The first judge's {rate} on these items.",
                    f"{rate}_second": f"The second judge's {rate} on these items.",
                    **with_limits(f"{rate}_difference", "The first's minus the second's"),
                    f"{rate}_p_value": "McNemar's mid-p. NULL under unequal weights or clusters.",
                },
            )
        ),
        *of_type(
            "bigint",
            {
                "n_items": "Items that both judges judged.",
                "n_disagreements": "Those that exactly one of them flags.",
                "n_positives": "Those labelled as failures.",
                "n_negatives": "Those labelled as non-failures.",
            },
        ),
        Column("status", "string", "As `rates_status` in `metrics`."),
        Column("confidence", "double", "The level of every interval."),
    ),
    added=compared(("accuracy", "kappa", "weighted_kappa"), "the first judge", "the second"),
)

DISAGREEMENTS = Table(
    "disagreements",
    keys=(Column("failure_type", "string", "What the judges look for."),),
    values=(
        Column("first_flagged", "boolean", "Whether the first judge flags the item."),
        Column("second_flagged", "boolean", "Whether the second does."),
        Column("is_failure", "boolean", "Its label. NULL if it has none."),
        Column("correct", "string", "`first` or `second`: whom the label agrees with."),
    ),
)
# With a `scale`, these stand in place of the three booleans.
CLASSES_GIVEN = ("first_verdict", "second_verdict", "label")


# Differences between two parts of the traffic: two arms, or a period and its baseline.

SIDES = ("first", "second")
DIFFERING_RATES = ("corrected_prevalence", "flag_rate", "sensitivity", "specificity")
DIFFERING_MEANS = ("corrected_mean", "verdict_mean")

ARM_VERDICTS = {
    "better": "the first has clearly fewer failures",
    "worse": "the first has clearly more failures",
    **{name: VERDICTS[name] for name in ("equivalent", "cannot_tell")},
}
CAUSE_UNKNOWN = "The labels cannot yet say whether the failures changed or the judge did"
CAUSES = {
    "failures": "The failures differ. That does not show that the judge behaves the same",
    "outcomes": "The outcomes differ. That does not show that the judge behaves the same",
    "judge": "The judge behaves differently, so the flags cannot be compared. That does not show "
    "that the failures are the same",
    "both": "The failures differ, and the judge behaves differently too",
    "new_version": "Another version of the judge is at work, so the flags cannot be compared",
    "unknown": f"The share flagged differs. {CAUSE_UNKNOWN}",
    "none": "Nothing differs by more than chance can explain",
}
# In order of precedence. A status of either side's prevalence is the difference's too.
DIFFERENCE_STATUSES = {
    **{
        name: f"on one side, {PREVALENCE_STATUSES[name]}"
        for name in ("no_traffic", "not_estimable")
    },
    **{
        name: PREVALENCE_STATUSES[name]
        for name in ("judge_drifted", *UNTRUSTED, "uninformative_judge")
    },
    "judge_differs": "one correction was used for both, but the labels show that the judge treats "
    "them differently, so the difference is not to be used",
    "shared_correction": "one correction was used for both, which assumes that the judge treats "
    "them alike; if not, even the direction may be wrong",
    "provisional": PREVALENCE_STATUSES["provisional"],
    "mix_differs": "much of the difference comes from a different mix of segments, so read those",
    **{
        name: PREVALENCE_STATUSES[name]
        for name in (
            "weak_judge",
            "clipped",
            "partly_audited",
            "noisy_labels",
            "partly_checked",
            "few_clusters",
            "approximate",
            "ok",
        )
    },
}
UNTRUSTED_DIFFERENCES = (*UNTRUSTED, "judge_differs")
_GRADED_WORDS = {
    "flagged and unflagged rows": "the rows of each verdict",
    "flagged rows, and among passed ones": "the rows of each verdict",
    "fewer failures": "better outcomes",
    "more failures": "worse outcomes",
    "failures": "outcomes",
    "share flagged": "mean verdict",
    "flags": "verdicts",
}


def of_outcomes(text: str, is_graded: bool) -> str:
    """Rewords the text for a job with a `scale`, which need have no failures and no flags."""
    for binary, graded in _GRADED_WORDS.items() if is_graded else ():
        text = text.replace(binary, graded)
    return text


def cause_in_words(row: Row, is_graded: bool = False) -> str:
    labels = row["labels_to_tell"]
    more = "" if pd.isna(labels) else f" About {labels:,.0f} more labels would probably tell."
    return f"{of_outcomes(CAUSES[row['cause']], is_graded)}.{more}"


def _values(first: str, second: str) -> tuple[Column, ...]:
    sides = dict(zip(SIDES, (first, second), strict=True))
    counts = {
        f"{count}_{side}": f"{meaning} in {of}."
        for count, meaning in (("n_rows", "Rows"), ("n_labelled", "Labelled rows"))
        for side, of in sides.items()
    }
    return (
        Column(
            "verdict", "string", f"Of {first}, by its failures or mean: {', '.join(ARM_VERDICTS)}."
        ),
        Column("cause", "string", f"What the labels show to differ: {', '.join(CAUSES)}."),
        *compared(DIFFERING_RATES, first, second),
        *of_type("bigint", counts),
        Column("labels_to_tell", "bigint", "More labels that would probably settle `unknown`."),
        Column("mix_effect", "double", "What the mix of strata adds to the difference, if much."),
        Column("mix_by", "string", "The stratum columns whose mix that is."),
        Column(
            "status",
            "string",
            "The graver prevalence_status of the two sides, or else shared_correction, "
            "judge_differs or mix_differs.",
        ),
        Column("confidence", "double", "The level of every interval."),
    )


ARM_DIFFERENCES = Table(
    "differences",
    keys=(
        *of_type("string", {side: f"The {side} arm." for side in SIDES}),
        *SERIES,
        METRICS.keys[-1],
    ),
    values=_values("the first arm", "the second arm"),
    added=(*compared(DIFFERING_MEANS, "the first arm", "the second arm"), LEAD),
)

CHANGES = Table(
    "changes",
    keys=METRICS.keys,
    values=(
        Column("baseline_start", "date", "The first day that the period is compared with."),
        Column("baseline_end", "date", "The last one, which is the day before the period."),
        *_values("the period", "the baseline"),
        Column("is_final", "boolean", "False while labels may still arrive for the period."),
        RUN_ID,
    ),
    added=compared(DIFFERING_MEANS, "the period", "the baseline"),
)
