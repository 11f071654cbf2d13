"""What an item's rows agree on under `on_duplicate`, with one vote for each annotator."""

import operator
from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spec_metrics.engine.sail.expressions import concatenated
from spec_metrics.settings.job import Settings
from spec_metrics.settings.voters import Latest
from spec_metrics.tables.daily import (
    BALLOTS,
    FIRST_LABEL,
    IS_CHECKED,
    IS_SPLIT,
    N_VOTES,
    OF_REVIEWS,
    PLAIN,
    REVIEW,
    REVIEW_BASE,
)
from spec_metrics.tally.scale import MISSING, Scale

# An item's votes as JSON. Where several judges have the item, all but the first row are copies,
# unless the votes differ between them.
VOTES, IS_COPY, HAS_OWN_VOTES = "votes", "is_copy", "has_own_votes"


def vote_on(
    state: Column, n_votes: Column, item: WindowSpec, settings: Settings, scale: Scale
) -> tuple[Column, Column]:
    """The state that wins, and whether none does for a tie. A row whose state is NULL abstains."""
    if settings.on_duplicate == "any_positive":
        return F.max(state).over(item), F.lit(False)
    if settings.on_duplicate == "majority":
        counts = _by_class(state, n_votes, item, scale)
        is_tied = (F.array_max(counts) > 0) & _is_tied(counts, scale)
        return F.when(~is_tied, _first_leading(counts)), is_tied
    is_split = differs(state, item)
    return F.when(~is_split, F.max(state).over(item)), is_split


def _by_class(state: Column, n_votes: Column, over: WindowSpec, scale: Scale) -> Column:
    """An array of each class's votes."""
    votes = (F.when(state == place, n_votes).otherwise(0) for place in range(len(scale)))
    return F.array(*(F.sum(own).over(over) for own in votes))


def _first_leading(counts: Column) -> Column:
    most = F.array_max(counts)
    # By name, since pyspark 3.5's own `array_position` and `array_remove` take no column.
    return F.when(most > 0, F.call_function("array_position", counts, most).cast("int") - 1)


def _is_tied(counts: Column, scale: Scale) -> Column:
    return _n_unlike(counts, F.array_max(counts)) < len(scale) - 1


def _n_unlike(counts: Column, value: Column) -> Column:
    return F.size(F.call_function("array_remove", counts, value))


def _as_ballots(counts: Column) -> Column:
    """An array of whole numbers as a JSON list."""
    return F.concat(F.lit("["), F.array_join(counts.cast("array<string>"), ","), F.lit("]"))


def of_experts(voter: Column, settings: Settings) -> Column:
    names = [name.lower() for name in settings.experts]
    return F.coalesce(F.lower(voter).isin(*names), F.lit(False)) if names else F.lit(False)


def as_digit(value: Column, name: str) -> Column:
    """What one of `OF_REVIEWS` adds to a `review`."""
    return value.cast("long") * _place_of(name)


def digit_of(review: Column, name: str) -> Column:
    return F.floor(review / _place_of(name)) % REVIEW_BASE


def _place_of(name: str) -> int:
    return REVIEW_BASE ** [column.name for column in OF_REVIEWS].index(name)


def has_ballots(settings: Settings) -> bool:
    return bool(settings.label.scale) and settings.can_tie


def differs(value: Column, item: WindowSpec) -> Column:
    """Whether the item's rows have several values, apart from NULL."""
    return ~F.min(value).over(item).eqNullSafe(F.max(value).over(item))


def has_say(competes: Column, item: WindowSpec, settings: Settings) -> Column:
    """Whether a row that competes has a say. Under `latest`, only the newest have."""
    if not isinstance(settings.on_duplicate, Latest):
        return competes
    return competes & F.col("latest").eqNullSafe(
        F.max(F.when(competes, F.col("latest"))).over(item)
    )


def with_agreement(
    rows: DataFrame, competes: Column, keys: Sequence[str], settings: Settings
) -> DataFrame:
    """Adds `has_say`, and the item's `agreed` label, `is_tied` and `is_conflict`.

    Tags come together in `all_tags`. With an `annotator`, `votes` has those that can be compared.
    On a `scale`, split votes make `ballots`: all of them, or without values those that lead.
    Where an expert has voted, only experts have a say, and the `review` keeps the others' label.
    """
    scale = settings.label.classes
    columns, item, label = rows.columns, Window.partitionBy(*keys), F.col("label")
    is_current, n_votes = competes, F.col("n_rows")
    if "voter" in columns:
        rows = _with_one_vote_each(rows, competes, keys, "voted_at" in columns, scale)
        is_current, n_votes = F.col("is_current"), F.col("n_votes")
    is_expert = of_experts(F.col("voter"), settings) if "voter" in columns else F.lit(False)
    if settings.experts:
        is_checked = F.max((is_current & is_expert).cast("int")).over(item) > 0
        first = F.when(has_say(is_current & ~is_expert, item, settings) & (n_votes > 0), label)
        rows = rows.withColumns({"is_checked": is_checked, "first_ballot": first})
        rows = rows.withColumn(
            "has_say", has_say(is_current & (is_expert == F.col("is_checked")), item, settings)
        )
    else:
        rows = rows.withColumn("has_say", has_say(is_current, item, settings))
    ballot = F.when(F.col("has_say") & (n_votes > 0), label)
    found = {}
    if has_ballots(settings):
        rows = rows.withColumn("by_class", _by_class(ballot, n_votes, item, scale))
        counts = F.col("by_class")
        if not scale.values:
            each = (F.get(counts, place) for place in range(len(scale)))
            leading = F.array(*(F.when(n == F.array_max(counts), n).otherwise(0) for n in each))
            rows = rows.withColumn("by_class", leading)
        is_split = _n_unlike(counts, F.lit(0).cast("long")) > 1
        agreed, is_tied = _first_leading(counts), is_split & F.lit(not scale.values)
        found[BALLOTS] = F.when(is_split & competes, _as_ballots(counts))
    else:
        agreed, is_tied = vote_on(ballot, n_votes, item, settings, scale)

    if settings.has_votes:
        cast = F.when(is_current & ~is_expert & (n_votes > 0), label)
        n_cast = F.sum(F.when(cast.isNull(), 0).otherwise(n_votes)).over(item)
        digits = {
            N_VOTES: F.least(n_cast, F.lit(REVIEW_BASE - 1)),
            IS_SPLIT: differs(cast, item),
            FIRST_LABEL: F.lit(PLAIN[FIRST_LABEL]),
        }
        if settings.experts:
            first, _ = vote_on(F.col("first_ballot"), n_votes, item, settings, scale)
            digits |= {
                FIRST_LABEL: F.coalesce(first, F.lit(MISSING)),
                IS_CHECKED: F.col("is_checked"),
            }
        found[REVIEW] = F.when(
            competes, reduce(operator.add, (as_digit(x, n) for n, x in digits.items()))
        )

    claims = {
        "label": label,
        "verdict": F.when(F.col("verdict") < MISSING, F.col("verdict")),
        "weight": F.col("weight"),
        "tags": F.col("tags"),
    }
    conflicts = (differs(F.when(is_current, claims[n]), item) for n in claims if n in columns)
    found |= {"agreed": agreed, "is_tied": is_tied, "is_conflict": reduce(operator.or_, conflicts)}
    if "tags" in columns:
        said = F.from_json(F.when(F.col("has_say"), F.col("tags")), "array<string>")
        found["all_tags"] = F.to_json(F.sort_array(F.array_distinct(concatenated(said, item))))
    if settings.annotator and "voter" in columns:
        own = F.struct("voter", "label")
        cast = F.when(~F.col("is_torn"), F.array_repeat(own, n_votes.cast("int")))
        votes, least = F.sort_array(concatenated(cast, item)), 1 if settings.experts else 2
        found[VOTES] = F.when(F.size(votes) >= least, F.to_json(votes))
    return rows.withColumns(found)


def _with_one_vote_each(
    rows: DataFrame, competes: Column, keys: Sequence[str], is_timed: bool, scale: Scale
) -> DataFrame:
    """Adds `n_votes`, and `is_current` for the labels that their voter has not replaced.

    If a voter's latest rows disagree, the majority is their vote. If those tie, the voter
    `is_torn`, and has a vote for each. Rows without a voter have a vote each.
    """
    is_named = F.col("voter").isNotNull()
    voter = Window.partitionBy(*keys, F.lower("voter"))
    if is_timed:
        newest = F.max(F.when(competes, F.col("voted_at"))).over(voter)
        competes &= F.col("voted_at").eqNullSafe(newest) | ~is_named
    rows = rows.withColumn("is_current", competes)

    is_current, label = F.col("is_current"), F.col("label")
    own = _by_class(F.when(is_current, label), F.col("n_rows"), voter, scale)
    rows, counts = rows.withColumn("own_rows", own), F.col("own_rows")
    leads = F.get(counts, label.cast("int")) == F.array_max(counts)
    alike = Window.partitionBy(*keys, F.lower("voter"), "label").orderBy(is_current.desc(), "voter")
    casts = (F.row_number().over(alike) == 1) & leads
    n_votes = F.when(~is_current, 0).when(is_named, casts.cast("long")).otherwise(F.col("n_rows"))
    is_torn = is_named & _is_tied(counts, scale)
    return rows.withColumns({"n_votes": n_votes, "is_torn": is_torn})
