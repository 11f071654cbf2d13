"""What the tally's scan groups by and adds up, as native Spark expressions over tallied rows."""

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.outcomes import GRADE_ENDS, grade_ends
from spec_metrics.counting.rows.repeats import is_audited
from spec_metrics.settings.job import Settings
from spec_metrics.tables.tally import BALLOTS, IS_RERUN, PLAIN, QUEUE_WEIGHT, REVIEW, SCORE_BAND
from spec_metrics.tally.scale import INVALID, MISSING, NO_DOUBT

LEAST_WEIGHT, GREATEST_WEIGHT = 1e-9, 1e12

# Counted on the way to the tallied rows, where the input's shape calls for them.
TALLIES = (
    *("n_matched", "n_duplicated", "n_conflicts", "n_ties", "n_undrawn", "n_on_other_day"),
    *("n_repeats", "n_unlabelled_repeats", "n_split", "n_verdict_ties", "n_shared", "n_unlike"),
    *("n_unweighable", "n_of_other_version"),
)
# What the checks of the input read. They are no part of the tally.
FOR_CHECKS = (*TALLIES, *GRADE_ENDS, "n_bad_dates", "n_bad_weights")

# Every key slows the scan, so the states of a row are packed into one, as digits to this base.
_BASE = 32
# Each digit, with its value where a row has none.
_DIGITS = {
    "verdict": MISSING,
    "label": MISSING,
    "drawn_on": MISSING,
    "doubt": NO_DOUBT,
    "has_bad_date": 0,
    SCORE_BAND: PLAIN[SCORE_BAND],
    IS_RERUN: 0,
    "drawn_as": INVALID,
}
# The keys that only labelled rows have.
OF_LABELS = ("tags", QUEUE_WEIGHT, BALLOTS, REVIEW)


def packed_states(columns: list[str], is_dated: bool) -> Column:
    present = set(columns) - (set() if is_dated else {"has_bad_date"})
    digits = (
        f"coalesce(int({n}), {none})" if n in present else none for n, none in _DIGITS.items()
    )
    terms = [f"{digit} * {_BASE**place}L" for place, digit in enumerate(digits)]
    # The constant terms come first, so that they are added up once.
    return F.expr(" + ".join(sorted(terms)))


def with_states(found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """In place of the packed `states`. Rows without a label or a doubt count only as traffic."""
    packed = found.pop("states").to_numpy("int64")
    states = {name: packed // _BASE**place % _BASE for place, name in enumerate(_DIGITS)}
    found = found.assign(n_bad_dates=found["n_rows"] * states.pop("has_bad_date"), **states)
    if "n_labels" not in found:
        found["n_labels"] = found["n_rows"]
    is_asked = (found["label"] != MISSING) | (found["doubt"] != NO_DOUBT)
    drawn_on = found["drawn_on"].where(is_asked | bool(settings.drawing_rule), MISSING)
    found = found.assign(n_labels=found["n_labels"] * is_asked, drawn_on=drawn_on)
    return found.astype({IS_RERUN: bool})


def entry_sums(tallied: DataFrame) -> dict[str, Column]:
    """The tally's sums and those `FOR_CHECKS`. Without `n_labels`, each row stands for itself."""
    columns = tallied.columns
    sums = {name: F.sum(name) for name in TALLIES if name in columns} | grade_ends(columns)
    if "n_duplicated" in columns:
        sums |= {name: F.sum(name) for name in ("n_rows", "n_labels")}
    else:
        sums["n_rows"] = F.count(F.lit(1))
    if "weight" in columns:
        weight, size, is_labelled = F.col("weight"), F.col("n_labels"), F.col("label") < MISSING
        # Most rows have no label, and exact sums are slow.
        is_asked = is_audited(tallied)
        usable = is_asked & F.coalesce(weight.between(LEAST_WEIGHT, GREATEST_WEIGHT), F.lit(False))
        sums["n_bad_weights"] = F.sum(F.when(is_labelled & ~usable, size).otherwise(0))
        sums["weight"] = exact_sum(F.when(usable, weight * size))
        sums["weight_squared"] = exact_sum(F.when(usable, weight * weight * size))
    return sums


def exact_sum(value: Column) -> Column:
    """A sum of doubles depends on the order of the rows, and one of decimals does not."""
    fraction = value % 1
    parts = ((value - fraction).cast("decimal(38,0)"), fraction.cast("decimal(38,26)"))
    wholes, fractions = (F.sum(part).cast("double") for part in parts)
    return F.coalesce(wholes + fractions, F.lit(0.0))
