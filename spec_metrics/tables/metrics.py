"""`metrics`: every rate, with its limits and statuses."""

import math
from collections.abc import Iterable

from spec_metrics.rates import FIRST_RATES, LATER_RATES, Rate
from spec_metrics.tables.columns import RUN_ID, SERIES, Column, Table, of_type, with_limits
from spec_metrics.tables.sums import DOUBTED, REPORTED

# In order of precedence.
RATES_STATUSES = {
    "no_labels": "no row with a verdict is labelled",
    "no_traffic": "no row has a verdict",
    "design_mismatch": "the labels do not look drawn as `design` says; do not trust the figures",
    "no_positives": "no labelled failure, so sensitivity is unknown",
    "no_negatives": "no labelled non-failure, so specificity is unknown",
    "partly_audited": "part of the traffic has no labels; the rates describe the rest",
    "few_clusters": "too few clusters are labelled to show how alike their rows are",
    "ok": "nothing stands against the figures",
}
PREVALENCE_STATUSES = {
    "no_traffic": RATES_STATUSES["no_traffic"],
    "not_estimable": "the labels needed for a correction are missing",
    "judge_drifted": "it has no labels, and earlier ones cannot stand in as the judge drifted",
    "design_mismatch": RATES_STATUSES["design_mismatch"],
    "uninformative_judge": "the judge flags failures no more often than other rows",
    "inconsistent": "the audit's sensitivity and specificity cannot give this flag rate",
    "provisional": "the period has too few labels yet; it assumes that the judge did not drift",
    "weak_judge": "the judge may be no better than chance, so the interval is wide",
    "clipped": "the correction fell outside 0 to 100% and was clipped; read the interval",
    "partly_audited": "part of the traffic has no labels; the interval allows any rate there",
    "few_clusters": RATES_STATUSES["few_clusters"],
    "approximate": "strata sampled by class were pooled with estimated weights",
    "ok": RATES_STATUSES["ok"],
}
# Under these, not even the interval is to be trusted.
UNTRUSTED = ("design_mismatch", "inconsistent")


def columns_of(rates: Iterable[Rate]) -> tuple[Column, ...]:
    def comments(rate: Rate) -> dict[str, str]:
        found = with_limits(rate.name, rate.comment)
        if rate.highest == math.inf:
            for name in (rate.name, f"{rate.name}_high"):
                found[name] += " NULL if infinite."
        return found

    return tuple(column for rate in rates for column in of_type("double", comments(rate)))


OF_CLUSTERING = (
    Column("n_labelled_clusters", "bigint", "Clusters with a label. NULL without `cluster`."),
    Column("design_effect", "double", "What `cluster` multiplies the prevalence's variance by."),
    Column("flag_design_effect", "double", "The same of the flag rate."),
)

METRICS = Table(
    "metrics",
    keys=(
        Column("period", "string", "The kind of period."),
        Column("period_start", "date", "Its first day. NULL without a date column."),
        Column("period_end", "date", "Its last day. NULL without a date column."),
        *SERIES,
        Column("stratum_by", "string", "`total`, or the stratum columns that split this row."),
    ),
    values=(
        *(sum_.column for sum_ in REPORTED),
        *columns_of(FIRST_RATES),
        Column("corrected_prevalence_unclipped", "double", "Before clipping to [0, 1]."),
        Column("prevalence_method", "string", "rogan_gladen, post_stratified or audit_only."),
        Column("unaudited_share", "double", "Share of the verdicts that no label speaks for."),
        Column("rates_status", "string", f"One of {', '.join(RATES_STATUSES)}."),
        Column("prevalence_status", "string", f"One of {', '.join(PREVALENCE_STATUSES)}."),
        Column("is_final", "boolean", "False while labels may still arrive for the period."),
        Column("confidence", "double", "The level of every interval."),
        RUN_ID,
    ),
    added=(*columns_of(LATER_RATES), *OF_CLUSTERING, *(sum_.column for sum_ in DOUBTED)),
)
