"""The sums that make a cell, as native Spark aggregates over standard rows."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from spec_metrics.counting.outcomes import INVALID, MISSING, NEGATIVE, POSITIVE, trimmed
from spec_metrics.settings.job import Settings

LEAST_WEIGHT, GREATEST_WEIGHT = 1e-9, 1e12


def cell_aggregates(settings: Settings) -> dict[str, Column]:
    """Besides a cell's columns, the counts of faults that stop a run: `n_bad_*`."""
    verdict, label = F.col("verdict"), F.col("label")
    no_verdict = verdict >= MISSING
    flagged, passed = verdict == POSITIVE, verdict == NEGATIVE
    if settings.no_verdict == "positive":
        flagged = flagged | no_verdict
    if settings.no_verdict == "negative":
        passed = passed | no_verdict
    failure, non_failure = label == POSITIVE, label == NEGATIVE
    confusion = {
        "tp": failure & flagged,
        "fn": failure & passed,
        "fp": non_failure & flagged,
        "tn": non_failure & passed,
    }
    conditions = {
        "n_flagged": flagged,
        "n_no_verdict": no_verdict,
        "n_invalid": verdict == INVALID,
        **confusion,
        "n_no_verdict_positives": failure & no_verdict,
        "n_no_verdict_negatives": non_failure & no_verdict,
        "n_invalid_labels": label == INVALID,
    }
    if settings.date:
        conditions["n_bad_dates"] = has_bad_date()
    sums = {}
    if settings.design == "weighted":
        weight = F.col("weight")
        usable = F.coalesce(weight.between(LEAST_WEIGHT, GREATEST_WEIGHT), F.lit(False))
        conditions["n_bad_weights"] = (failure | non_failure) & ~usable
        for cell, condition in confusion.items():
            own = F.when(condition & usable, weight)
            sums[f"{cell}_weight"] = _exact_sum(own)
            sums[f"{cell}_weight_squared"] = _exact_sum(own * own)

    counts = {name: F.count(F.when(condition, 1)) for name, condition in conditions.items()}
    counts["n_rows"] = F.count(F.lit(1))
    counts["n_passed"] = counts["n_rows"] - counts["n_flagged"]
    counts["n_labelled"] = counts["tp"] + counts["fn"] + counts["fp"] + counts["tn"]
    if settings.no_verdict == "exclude":
        counts["n_passed"] -= counts["n_no_verdict"]
        counts["n_labelled"] += counts["n_no_verdict_positives"] + counts["n_no_verdict_negatives"]
    return counts | sums


def has_bad_date() -> Column:
    return F.col("day").isNull() & (trimmed(F.col("raw_date")) != "")


def _exact_sum(value: Column) -> Column:
    """A sum of doubles depends on the order of the rows, and one of decimals does not."""
    fraction = value % 1
    parts = ((value - fraction).cast("decimal(38,0)"), fraction.cast("decimal(38,26)"))
    wholes, fractions = (F.sum(part).cast("double") for part in parts)
    return F.coalesce(wholes + fractions, F.lit(0.0))
