"""The sums that make a cell, as native Spark aggregates over tallied rows."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from spec_metrics.counting.rows.outcomes import (
    AWAITED,
    GRADE_ENDS,
    INVALID,
    MISSING,
    NEGATIVE,
    POSITIVE,
    SKIPPED,
    TIED,
    grade_ends,
)
from spec_metrics.settings.job import Settings
from spec_metrics.tables.sums import OPEN

LEAST_WEIGHT, GREATEST_WEIGHT = 1e-9, 1e12
# Counted on the way to the tallied rows, where the input's shape calls for them.
TALLIES = (
    *("n_matched", "n_duplicated", "n_conflicts", "n_ties", "n_undrawn", "n_on_other_day"),
    *("n_repeats", "n_unlabelled_repeats", "n_split", "n_verdict_ties", "n_shared", "n_unlike"),
)
# What the checks of the input read. They are no part of a cell.
FOR_CHECKS = (*TALLIES, *GRADE_ENDS, "n_bad_dates", "n_bad_weights")
_DOUBTS = {"n_tied": TIED, "n_skipped": SKIPPED, "n_awaited": AWAITED}


def cell_aggregates(settings: Settings, columns: list[str]) -> dict[str, Column]:
    """A cell's stored sums, those `FOR_CHECKS`, and those `AS_FAILURES`.

    They are SQL because only SQL has FILTER, which costs least on the rows that it rejects.
    """
    no_verdict = f"verdict >= {MISSING}"
    flagged = (
        f"verdict != {NEGATIVE}" if settings.no_verdict == "positive" else f"verdict = {POSITIVE}"
    )
    passed = (
        f"verdict != {POSITIVE}" if settings.no_verdict == "negative" else f"verdict = {NEGATIVE}"
    )
    failure, non_failure = f"label = {POSITIVE}", f"label = {NEGATIVE}"
    confusion = {
        "tp": f"{failure} AND {flagged}",
        "fn": f"{failure} AND {passed}",
        "fp": f"{non_failure} AND {flagged}",
        "tn": f"{non_failure} AND {passed}",
    }
    of_rows = {
        "n_rows": "true",
        "n_flagged": flagged,
        "n_no_verdict": no_verdict,
        "n_invalid": f"verdict = {INVALID}",
    }
    of_labels = confusion | {
        "n_no_verdict_positives": f"{failure} AND {no_verdict}",
        "n_no_verdict_negatives": f"{non_failure} AND {no_verdict}",
        "n_invalid_labels": f"label = {INVALID}",
    }
    labelled = list(confusion)
    if "doubt" in columns:
        of_labels |= {name: f"doubt = {doubt}" for name, doubt in _DOUBTS.items()}
        for name in OPEN:
            verdicts = {f"{name}_tp": flagged, f"{name}_fn": passed}
            confusion |= {cell: f"{of_labels[name]} AND {c}" for cell, c in verdicts.items()}
        of_labels |= confusion
    if settings.date:
        of_rows["n_bad_dates"] = "has_bad_date"
    if "drawn_flagged" in columns:
        of_labels |= {f"{n}_drawn_flagged": f"{c} AND drawn_flagged" for n, c in confusion.items()}
    sums = {name: F.sum(name) for name in TALLIES if name in columns} | grade_ends(columns)
    if "weight" in columns:
        usable = f"coalesce(weight BETWEEN {LEAST_WEIGHT:e} AND {GREATEST_WEIGHT:e}, false)"
        of_labels["n_bad_weights"] = f"label < {MISSING} AND NOT {usable}"
        for cell, condition in confusion.items():
            for suffix, value in (("weight", "weight"), ("weight_squared", "weight * weight")):
                own = F.expr(f"if({condition} AND {usable}, {value} * n_labels, NULL)")
                sums[f"{cell}_{suffix}"] = exact_sum(own)

    def tally(size: str, condition: str) -> str:
        if not {"n_duplicated", "count"} & {*columns}:  # Each row stands for itself.
            return f"count(1) FILTER (WHERE {condition})"
        return f"coalesce(sum({size}) FILTER (WHERE {condition}), 0)"

    counts = {name: tally("n_rows", condition) for name, condition in of_rows.items()}
    counts |= {name: tally("n_labels", condition) for name, condition in of_labels.items()}
    not_passed = ["n_flagged"]
    if settings.no_verdict == "exclude":
        not_passed += ["n_no_verdict"]
        labelled += ["n_no_verdict_positives", "n_no_verdict_negatives"]
    counts["n_passed"] = " - ".join(counts[name] for name in ("n_rows", *not_passed))
    counts["n_labelled"] = " + ".join(counts[name] for name in labelled)
    return sums | {name: F.expr(sql) for name, sql in counts.items()}


def exact_sum(value: Column) -> Column:
    """A sum of doubles depends on the order of the rows, and one of decimals does not."""
    fraction = value % 1
    parts = ((value - fraction).cast("decimal(38,0)"), fraction.cast("decimal(38,26)"))
    wholes, fractions = (F.sum(part).cast("double") for part in parts)
    return F.coalesce(wholes + fractions, F.lit(0.0))
