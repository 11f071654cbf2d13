"""The sums that make a cell, as native Spark aggregates over tallied rows."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from spec_metrics.counting.outcomes import INVALID, MISSING, NEGATIVE, POSITIVE, is_flagged
from spec_metrics.settings.job import Settings

LEAST_WEIGHT, GREATEST_WEIGHT = 1e-9, 1e12
# Counted on the way to the tallied rows, where the input's shape calls for them.
TALLIES = ("n_matched", "n_duplicated", "n_conflicts", "n_ties", "n_undrawn")


def cell_aggregates(settings: Settings, columns: list[str]) -> dict[str, Column]:
    """Besides a cell's columns, the `TALLIES`, and the faults that stop a run: `n_bad_*`."""
    verdict, label = F.col("verdict"), F.col("label")
    no_verdict = verdict >= MISSING
    flagged = is_flagged(verdict, settings.no_verdict)
    passed = ~flagged if settings.no_verdict == "negative" else verdict == NEGATIVE
    failure, non_failure = label == POSITIVE, label == NEGATIVE
    confusion = {
        "tp": failure & flagged,
        "fn": failure & passed,
        "fp": non_failure & flagged,
        "tn": non_failure & passed,
    }
    of_rows = {"n_flagged": flagged, "n_no_verdict": no_verdict, "n_invalid": verdict == INVALID}
    of_labels = confusion | {
        "n_no_verdict_positives": failure & no_verdict,
        "n_no_verdict_negatives": non_failure & no_verdict,
        "n_invalid_labels": label == INVALID,
    }
    if settings.date:
        of_rows["n_bad_dates"] = F.col("has_bad_date")
    if "drawn_flagged" in columns:
        drawn = F.col("drawn_flagged")
        of_labels |= {f"{cell}_drawn_flagged": its & drawn for cell, its in confusion.items()}
    sums = {name: F.sum(name) for name in ("n_rows", *TALLIES) if name in columns}
    if "weight" in columns:
        weight = F.col("weight")
        usable = F.coalesce(weight.between(LEAST_WEIGHT, GREATEST_WEIGHT), F.lit(False))
        of_labels["n_bad_weights"] = (failure | non_failure) & ~usable
        for cell, condition in confusion.items():
            own = F.when(condition & usable, weight)
            sums[f"{cell}_weight"] = exact_sum(own * F.col("n_labels"))
            sums[f"{cell}_weight_squared"] = exact_sum(own * own * F.col("n_labels"))
    for conditions, size in ((of_rows, "n_rows"), (of_labels, "n_labels")):
        sums |= {n: F.sum(F.when(c, F.col(size)).otherwise(0)) for n, c in conditions.items()}

    sums["n_passed"] = sums["n_rows"] - sums["n_flagged"]
    sums["n_labelled"] = sums["tp"] + sums["fn"] + sums["fp"] + sums["tn"]
    if settings.no_verdict == "exclude":
        sums["n_passed"] -= sums["n_no_verdict"]
        sums["n_labelled"] += sums["n_no_verdict_positives"] + sums["n_no_verdict_negatives"]
    return sums


def exact_sum(value: Column) -> Column:
    """A sum of doubles depends on the order of the rows, and one of decimals does not."""
    fraction = value % 1
    parts = ((value - fraction).cast("decimal(38,0)"), fraction.cast("decimal(38,26)"))
    wholes, fractions = (F.sum(part).cast("double") for part in parts)
    return F.coalesce(wholes + fractions, F.lit(0.0))
