"""How often each grade was given, and how often the other side agreed with it."""

import pandas as pd
from pyspark.sql import functions as F

from spec_metrics.counting.rows.standard import Rows
from spec_metrics.tally.scale import MISSING

_GREATEST_GRADE = 9999


def collect_grades(rows: Rows, state: str, only_labelled: bool) -> pd.DataFrame:
    """For each model and failure type, the numbers behind the `state` "verdict" or "label".

    Each whole number has a row. The others share a few, which go from `low` to `high`. A row has
    the `state` that it is read as. Of its `n`, `n_both` have a verdict and a label, and in
    `n_agreed` those are the same.
    """
    each = rows.each
    if state == "label" and rows.label_table:
        each = rows.label_table.every_vote_beside(each)
    if only_labelled:
        each = each.filter(F.col("label") < MISSING)
    grade = F.col(f"{state}_grade")
    is_large = F.abs(grade) > _GREATEST_GRADE
    kinds = {"whole": F.when(~is_large & (grade % 1 == 0), grade), "large": is_large}
    kinds["negative"] = grade < 0
    has_both = (F.col("verdict") < MISSING) & (F.col("label") < MISSING)
    has_both &= F.lit(not rows.settings.method.is_graded)
    tallies = (
        each.filter(grade.isNotNull())
        .groupBy("model", "failure_type", *(kind.alias(name) for name, kind in kinds.items()))
        .agg(
            F.min(grade).alias("low"),
            F.max(grade).alias("high"),
            F.min(state).alias("state"),
            F.count(F.lit(1)).alias("n"),
            F.count_if(has_both).alias("n_both"),
            F.count_if(has_both & (F.col("verdict") == F.col("label"))).alias("n_agreed"),
        )
    )
    found: pd.DataFrame = tallies.drop(*kinds).toPandas()
    return found
