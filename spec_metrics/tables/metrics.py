"""`metrics`, which has every rate with its interval and statuses, and the tables beside it."""

import math
from collections.abc import Iterable

from spec_metrics.rates import (
    FIRST_RATES,
    GRADED_RATES,
    LATER_RATES,
    OF_TWO_CLASSES,
    RATES,
    SHARES,
    Rate,
)
from spec_metrics.tables.columns import RUN_ID, SERIES, Column, Table, of_type, with_limits
from spec_metrics.tables.daily import CELL_SUMS, CONFUSION, DOUBTED, REPORTED

# In order of precedence. The page prints these meanings too, so they name no column or setting.
RATES_STATUSES = {
    "no_labels": "no row with a verdict has a label",
    "no_traffic": "no row has a verdict",
    "design_mismatch": "the labelled rows were not picked as the job's design says, so the figures "
    "are not to be used",
    "no_positives": "no labelled row is a failure, so sensitivity is unknown",
    "no_negatives": "every labelled row is a failure, so specificity is unknown",
    "one_class": "the verdicts and the labels are all of one class, so kappa is unknown",
    "partly_audited": "part of the traffic has no labels, or its labellers skipped it; the range "
    "allows for any outcome there",
    "noisy_labels": "labellers disagree so often that their errors could move the figure; the "
    "range allows for that, and only experts' checks can narrow it",
    "partly_checked": "for some kinds of row no expert has checked the labellers, whose errors "
    "may remain",
    "few_clusters": "the labels come from so few groups of related rows that the ranges may be too "
    "narrow",
    "ok": "nothing stands against the figures",
}
PREVALENCE_STATUSES = {
    "no_traffic": RATES_STATUSES["no_traffic"],
    "not_estimable": "the labels needed to correct the judge are missing",
    "judge_drifted": "there are no labels yet, and the judge has drifted, so earlier ones cannot "
    "stand in",
    "design_mismatch": RATES_STATUSES["design_mismatch"],
    "uninformative_judge": "the judge flags failures no more often than good rows",
    "inconsistent": "a judge that behaves as it did on the labelled rows could not have flagged "
    "this share of the traffic",
    "provisional": "there are too few labels yet, so the figure holds only if the judge has not "
    "drifted",
    "weak_judge": "the judge may be guessing, so the range is wide",
    "clipped": "the estimate fell outside 0 to 100% and was clipped, so go by its range",
    "partly_audited": RATES_STATUSES["partly_audited"],
    **{name: RATES_STATUSES[name] for name in ("noisy_labels", "partly_checked", "few_clusters")},
    "approximate": "segments that were sampled by class were combined by estimated weights",
    "ok": RATES_STATUSES["ok"],
}
# Under these, not even the interval is to be trusted.
UNTRUSTED = ("design_mismatch", "inconsistent")


def columns_of(rates: Iterable[Rate]) -> tuple[Column, ...]:
    def comments(rate: Rate) -> dict[str, str]:
        found = with_limits(rate.name, rate.comment)
        if (rate.lowest, rate.highest) == (0, math.inf):
            for name in (rate.name, f"{rate.name}_high"):
                found[name] += " NULL if infinite."
        return found

    return tuple(column for rate in rates for column in of_type("double", comments(rate)))


OF_CLUSTERING = (
    Column("n_labelled_clusters", "bigint", "Clusters with a label. NULL without `cluster`."),
    Column("design_effect", "double", "What `cluster` multiplies the prevalence's variance by."),
    Column("flag_design_effect", "double", "The same for the flag rate's variance."),
)

IS_LEAD = "is_lead"
LEAD = Column(IS_LEAD, "boolean", "True for the one judge that speaks for the traffic.")

METRICS = Table(
    "metrics",
    keys=(
        Column("period", "string", "day, week, month, a trailing window such as 28d, or all."),
        Column("period_start", "date", "Its first day. NULL without a date column."),
        Column("period_end", "date", "Its last day. NULL without a date column."),
        *SERIES,
        Column("stratum_by", "string", "`total`, or the stratum columns that split this row."),
    ),
    values=(
        *REPORTED,
        *columns_of(FIRST_RATES),
        Column(
            "corrected_prevalence_unclipped", "double", "The prevalence before clipping to [0, 1]."
        ),
        Column("prevalence_method", "string", "rogan_gladen, post_stratified or audit_only."),
        Column("unaudited_share", "double", "Share of the rows that no label speaks for."),
        Column("rates_status", "string", "What stands against the judge's rates, or ok."),
        Column("prevalence_status", "string", "What stands against the prevalence, or ok."),
        Column("is_final", "boolean", "False while labels may still arrive for the period."),
        Column("confidence", "double", "The level of every interval."),
        RUN_ID,
    ),
    added=(*columns_of(LATER_RATES), *OF_CLUSTERING, *DOUBTED, *columns_of(GRADED_RATES), LEAD),
)


# `classes` and `confusion`: what a job with a `scale` has for each class, and each pair.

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


# `roc`: a thinned curve for each row of `metrics` that has an AUC.

MOST_POINTS = 200
CURVE_RATES = ("sensitivity", "specificity", "false_positive_rate")

ROC = Table(
    "roc",
    keys=METRICS.keys,
    values=(
        Column("point", "bigint", "Position on the curve, from 0, where nothing is flagged."),
        Column("threshold", "double", "The score's cut-off. NULL if no number gives this point."),
        Column("positive_when", "string", "The rule that gives this point, such as `>= 0.5`."),
        Column("in_use", "boolean", "True for the verdicts as they are: the row in `metrics`."),
        *(CELL_SUMS[cell] for cell in CONFUSION),
        *columns_of(RATES[name] for name in CURVE_RATES),
        Column("is_binned", "boolean", "True if neighbouring scores were merged to save space."),
        Column("confidence", "double", "The level of every interval."),
        RUN_ID,
    ),
)
