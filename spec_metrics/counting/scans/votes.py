"""One scan that tallies the items with several annotators' votes."""

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import MISSING, is_flagged
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.errors import InputError, shown
from spec_metrics.tables.agreement import ANNOTATOR, EVERYONE, JUDGE, MOST_VOTE_CELLS, VOTE_KEYS


def collect_votes(rows: Rows) -> pd.DataFrame:
    """The cells of `vote_counts`. Several may share their keys."""
    settings, votes = rows.settings, F.col("votes")
    items = rows.voted.filter(F.size(votes) > 1)
    item = SparkWindow.partitionBy(*id_keys(settings.id), "day", "failure_type")
    items = items.withColumns(
        {
            "differs": F.min(F.to_json(votes)).over(item) != F.max(F.to_json(votes)).over(item),
            "is_copy": F.row_number().over(item.orderBy("model")) > 1,
        }
    )
    # Judges of one item each have a copy of its votes. Generators' answers have their own.
    are_own = F.max("differs").over(SparkWindow.partitionBy("day", "failure_type"))
    items = items.withColumn("counts", are_own | ~F.col("is_copy"))

    def voter(role: str, says_failure: Column, name: Column | None = None) -> Column:
        name = F.lit(None).cast("string") if name is None else name
        named = {"role": F.lit(role), "annotator": name, "says_failure": says_failure}
        return F.struct(*(column.alias(key) for key, column in named.items()))

    verdict, role = F.col("verdict"), F.col("role")
    voters = F.concat(
        F.array(
            voter(EVERYONE, F.lit(False)), voter(JUDGE, is_flagged(verdict, settings.no_verdict))
        ),
        F.transform(votes, lambda vote: voter(ANNOTATOR, vote["says_failure"], vote["voter"])),
    )
    is_judged = (verdict < MISSING) | F.lit(settings.no_verdict != "exclude")
    each = items.select(
        *settings.breakdown.cell_keys,
        "counts",
        is_judged.alias("is_judged"),
        F.size(votes).cast("long").alias("n_votes"),
        F.size(F.filter(votes, lambda vote: vote["says_failure"]))
        .cast("long")
        .alias("n_failure_votes"),
        F.inline(voters),
    )
    each = each.filter(F.when(role == JUDGE, F.col("is_judged")).otherwise(F.col("counts")))
    each = each.filter((role != ANNOTATOR) | F.col("annotator").isNotNull())
    tallies = each.groupBy(*settings.breakdown.cell_keys, *(key.name for key in VOTE_KEYS)).count()
    found: pd.DataFrame = tallies.limit(MOST_VOTE_CELLS + 1).toPandas()
    if len(found) > MOST_VOTE_CELLS:
        assert settings.annotator
        raise InputError(
            f"`annotator` is {shown(settings.annotator.column)}, whose votes make more than "
            f"{MOST_VOTE_CELLS:,} tallies, which is the limit. Name a column of people, or fewer "
            "`strata`, or run over fewer days at a time."
        )
    return found.rename(columns={"count": "n_items"})
