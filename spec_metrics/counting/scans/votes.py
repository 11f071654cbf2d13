"""One scan that tallies the items with several annotators' votes."""

from collections.abc import Callable

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import is_flagged
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.rows.votes import as_ballots, differs, digit_of, of_experts
from spec_metrics.errors import InputError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.tables.agreement import (
    ANNOTATOR,
    EVERYONE,
    GRADED_VOTE_KEYS,
    JUDGE,
    MOST_VOTE_CELLS,
    VOTE_KEYS,
)
from spec_metrics.tables.daily import (
    FIRST_LABEL,
    IS_DISPUTED,
    IS_RERUN,
    IS_SPLIT,
    REVIEW,
    REVIEW_BASE,
)
from spec_metrics.tally.scale import MISSING, POSITIVE


def collect_votes(rows: Rows) -> pd.DataFrame:
    """The cells of `vote_counts`. Several may share their keys."""
    settings, votes = rows.settings, F.col("votes")
    items = rows.voted.filter(F.size(votes) > (0 if settings.experts else 1))
    if IS_RERUN in items.columns:
        items = items.filter(~F.col(IS_RERUN))
    counts = F.lit(True)
    if settings.model_column or settings.prediction.columns:
        # Judges of one item each have a copy of its votes. Generators' answers have their own.
        item = SparkWindow.partitionBy(*id_keys(settings.id), "day", "failure_type")
        is_copy = F.row_number().over(item.orderBy("model")) > 1
        items = items.withColumns({"differs": differs(F.to_json(votes), item), "is_copy": is_copy})
        are_own = F.max("differs").over(SparkWindow.partitionBy("day", "failure_type"))
        counts = are_own | ~F.col("is_copy")
    method, scale = settings.method, settings.label.classes
    by_class, by_experts = (
        [F.size(F.filter(votes, _is_for(place, settings, kind))) for place in range(len(scale))]
        for kind in (False, True)
    )
    failures = sum((by_class[place] for place in scale.places_of(POSITIVE)), F.lit(0))
    sums = {
        "n_votes": sum(by_class, F.lit(0)).cast("long"),
        "n_failure_votes": failures.cast("long"),
    }
    items = items.withColumns({"counts": counts, **sums, "ballots": as_ballots(F.array(*by_class))})

    # A row for everyone, one for the judge, and then one for each vote.
    each = items.withColumn("place", F.explode(F.sequence(F.lit(-2), F.size(votes) - 1)))
    verdict, role, place = F.col("verdict"), F.col("role"), F.col("place")
    vote = F.get(votes, F.greatest(place, F.lit(0)))
    flag = (place == -1) & is_flagged(verdict, method.scale)
    each = each.withColumns(
        {
            "role": F.when(place == -2, EVERYONE).when(place == -1, JUDGE).otherwise(ANNOTATOR),
            "annotator": F.when(place >= 0, vote["voter"]),
            "says_failure": F.when(place >= 0, is_flagged(vote["label"], scale)).otherwise(flag),
            "own_vote": F.when(place >= 0, vote["label"]).when(place == -1, verdict).otherwise(0),
        }
    )
    is_judged = (verdict < MISSING) | F.lit(settings.no_verdict != "exclude")
    if method.is_graded:
        is_judged = (verdict < MISSING) & F.lit(method.scale.is_like(scale))
    keys = [key.name for key in (*VOTE_KEYS, *GRADED_VOTE_KEYS * scale.is_listed)]
    if settings.experts:
        is_own = (place >= 0) & of_experts(vote["voter"], settings)
        others = (
            n - (is_own & (vote["label"] == at)).cast("int") for at, n in enumerate(by_experts)
        )
        review = F.col(REVIEW)
        is_contested = F.greatest(*(digit_of(review, name) for name in (IS_SPLIT, IS_DISPUTED)))
        cell = (verdict * REVIEW_BASE + digit_of(review, FIRST_LABEL)) * 2 + is_contested
        own = {"expert_ballots": as_ballots(F.array(*others)), "cell_of_checks": cell.cast("long")}
        each = each.withColumns(own).filter(~is_own | (sum(by_experts, F.lit(0)) > 1))
        keys += own
    each = each.filter(F.when(role == JUDGE, is_judged).otherwise(F.col("counts")))
    each = each.filter((role != ANNOTATOR) | F.col("annotator").isNotNull())
    tallies = each.groupBy(*settings.breakdown.cell_keys, *keys).count()
    found: pd.DataFrame = tallies.limit(MOST_VOTE_CELLS + 1).toPandas()
    if len(found) > MOST_VOTE_CELLS:
        assert settings.annotator
        raise InputError(
            f"`annotator` is {shown(settings.annotator.column)}, whose votes make more than "
            f"{MOST_VOTE_CELLS:,} tallies, which is the limit. Name a column of people, or fewer "
            "`strata`, or run over fewer days at a time."
        )
    return found.rename(columns={"count": "n_items"})


def _is_for(place: int, settings: Settings, by_expert: bool) -> Callable[[Column], Column]:
    return lambda vote: (
        (vote["label"] == place) & (of_experts(vote["voter"], settings) == by_expert)
    )
