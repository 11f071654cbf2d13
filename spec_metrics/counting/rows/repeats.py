"""One verdict and one label for each item, however often its rows were delivered."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import (
    MISSING,
    NEGATIVE,
    POSITIVE,
    TIED,
    grade_ends,
    is_flagged,
    trimmed,
)
from spec_metrics.counting.rows.votes import all_votes, with_votes
from spec_metrics.engine.sail.expressions import concatenated, sortable
from spec_metrics.settings.duplicates import Latest
from spec_metrics.settings.job import Settings
from spec_metrics.tables.cluster_counts import CLUSTER_KEY

# What is known of a row only matters once it is in the audit.
_DETAILS = ("score", "weight", "tags", "latest", "drawn_flagged", "voter", "voted_at")
_TIE_GOES_TO = {"unlabelled": MISSING, "positive": POSITIVE, "negative": NEGATIVE}
SHOWN = "shown_"


class _Vote(NamedTuple):
    """`winner` is NULL on a tie, and where no row has a say."""

    winner: Column
    is_tied: Column


def has_id(settings: Settings) -> Column:
    return reduce(operator.and_, (F.col(key).isNotNull() for key in id_keys(settings.id)))


def is_audited(rows: DataFrame) -> Column:
    """Whether a row has a label, or a `doubt` in its place."""
    is_labelled = F.col("label") < MISSING
    return is_labelled | F.col("doubt").isNotNull() if "doubt" in rows.columns else is_labelled


def with_one_verdict(rows: DataFrame, settings: Settings) -> DataFrame:
    """Under a rule of `on_duplicate`, an item's rows of one day all take the verdict that wins.

    All but one are marked `is_repeat`. Labelled or not, every item goes the same way, so that the
    audit and the traffic describe the same verdicts. This shuffles all the rows.
    """
    if settings.on_duplicate == "error":
        return rows
    series = (trimmed(F.col(key)) for key in ("model", "failure_type"))
    item = Window.partitionBy(*id_keys(settings.id), "day", *series)
    known, verdict = has_id(settings), F.col("verdict")
    rows = _with_say(rows, known, item, settings)
    vote = _vote("verdict", F.lit(1), item, settings)
    judged = F.when(verdict < MISSING, verdict)
    rows = rows.withColumns(
        {
            "winner": vote.winner,
            "has_tie": vote.is_tied,
            "has_split": known
            & F.coalesce(F.min(judged).over(item) != F.max(judged).over(item), F.lit(False)),
        }
    )

    details = ["verdict", *settings.breakdown.stratum_keys]
    details += [name for name in ("score", CLUSTER_KEY) if name in rows.columns] + _shown(rows)
    demerits = {"loses": ~verdict.eqNullSafe(F.col("winner")), "mute": ~F.col("has_say")}
    rows = rows.withColumns(demerits).withColumns(
        {
            "lead": F.min(sortable(*demerits, *details)).over(item),
            "is_repeat": known & (F.row_number().over(item.orderBy(F.col("label") >= MISSING)) > 1),
        }
    )
    own = {name: F.when(known, F.col(f"lead.{name}")).otherwise(F.col(name)) for name in details}
    own["verdict"] = F.when(F.col("has_tie"), MISSING).otherwise(own["verdict"])
    if "score" in own:
        own["score"] = F.when(~F.col("has_tie"), own["score"])
    rows = rows.withColumns(own).drop("has_say", "winner", "lead", *demerits)
    if "drawn_flagged" not in rows.columns:
        return rows
    drawn = F.when(
        F.col("model") == F.lit(settings.flagged_by), is_flagged(verdict, settings.no_verdict)
    )
    of_item = F.max(drawn).over(Window.partitionBy(*id_keys(settings.id), "day", "failure_type"))
    return rows.withColumn(
        "drawn_flagged", F.when(known, of_item).otherwise(F.col("drawn_flagged"))
    )


def collapsed(rows: DataFrame, settings: Settings) -> DataFrame:
    """Labelled rows as they are and the others added up, so that only those few are shuffled."""
    details = {*id_keys(settings.id), *_DETAILS, *_shown(rows)}
    columns = (
        F.when(is_audited(rows), F.col(name)).alias(name) if name in details else name
        for name in rows.columns
        if not name.startswith("raw_")
    )
    kept = rows.select(*columns)
    totals = {"n_rows": F.count(F.lit(1))} | grade_ends(kept.columns)
    keys = (name for name in kept.columns if name not in totals)
    return kept.groupBy(*keys).agg(*(total.alias(name) for name, total in totals.items()))


def settled(rows: DataFrame, settings: Settings, keys: Sequence[str]) -> DataFrame:
    """Among the rows of one id and `keys`, only the first keeps a label: the one agreed on.

    Each row stands for `n_rows` rows and `n_labels` labels, or doubts. Rows without an id are all
    kept. With an `annotator`, each has its item's `votes`.
    """
    names = [*id_keys(settings.id), *keys]
    item = Window.partitionBy(*names)
    competes = (F.col("label") < MISSING) & has_id(settings)
    takes_part = is_audited(rows) & has_id(settings)
    outcomes = [name for name in ("verdict", "label") if name in rows.columns]
    rows = with_votes(rows, competes, names)
    is_current = F.col("is_current")
    rows = _with_say(rows, is_current, item, settings)
    vote = _vote("label", F.col("n_votes"), item, settings)
    claims = [F.when(is_current & (F.col(name) < MISSING), F.col(name)) for name in outcomes]
    details = {"weight": F.col("weight"), "tags": F.to_json("tags")}
    claims += [F.when(is_current, value) for n, value in details.items() if n in rows.columns]
    conflicts = (~F.min(c).over(item).eqNullSafe(F.max(c).over(item)) for c in claims)
    tallies = {"label_winner": vote.winner, "is_tied": vote.is_tied}
    tallies["is_conflict"] = reduce(operator.or_, conflicts)
    if "tags" in rows.columns:
        said = concatenated(F.when(F.col("has_say"), F.col("tags")), item)
        tallies["all_tags"] = F.sort_array(F.array_distinct(said))
    if settings.annotator and "voter" in rows.columns:
        rows = rows.withColumn("votes", all_votes(item))
    merits = [competes, takes_part, F.col("has_say")]
    if "verdict" in outcomes:
        # The last day, and not the best verdict: so the labelled verdicts are like any others.
        merits += [F.col("day"), F.col("verdict") < MISSING]
    merits.append(F.col("label").eqNullSafe(F.col("label_winner")))
    # The order is total, so the same row comes first on any partitioning.
    names = sorted(rows.columns, key=lambda name: (name.startswith(SHOWN), name))
    preference: list[Column | str] = [*(merit.desc() for merit in merits), *names]
    rows = rows.withColumns(tallies).withColumn(
        "is_first", F.row_number().over(item.orderBy(*preference)) == 1
    )

    leads = competes & F.col("is_first")
    winner = F.coalesce(F.col("label_winner"), F.lit(_TIE_GOES_TO[settings.on_tie]))
    label = F.when(leads, winner).when(competes, MISSING).otherwise(F.col("label"))
    result = {
        "label": label,
        "n_labels": F.when(takes_part, F.col("is_first").cast("long")).otherwise(F.col("n_rows")),
        "n_duplicated": F.when(competes, F.col("n_rows") - leads.cast("long")).otherwise(0),
        "n_conflicts": (leads & F.col("is_conflict")).cast("long"),
        "n_ties": (leads & F.col("is_tied")).cast("long"),
    }
    if settings.can_tie or "doubt" in rows.columns:
        earlier = F.col("doubt") if "doubt" in rows.columns else F.lit(None).cast("int")
        result["doubt"] = F.when(leads & F.col("is_tied"), TIED).otherwise(earlier)
    if "tags" in rows.columns:
        tags = F.when(competes, F.col("all_tags")).otherwise(F.col("tags"))
        result["tags"] = F.when(label == POSITIVE, tags)
    if "is_repeat" in rows.columns:
        counts = F.when(F.col("is_repeat"), 0).otherwise(F.col("n_rows"))
        result |= {
            "n_rows": counts,
            "n_repeats": F.col("n_rows") - counts,
            "n_unlabelled_repeats": F.when(competes, 0).otherwise(F.col("n_rows") - counts),
            "n_split": F.when(F.col("has_split"), counts).otherwise(0),
            "n_verdict_ties": F.when(F.col("has_tie"), counts).otherwise(0),
        }
    working = ["has_say", "n_votes", "is_current", "is_torn", *tallies]
    return rows.withColumns(result).drop(*working)


def _shown(rows: DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith(SHOWN)]


def _with_say(rows: DataFrame, competes: Column, item: WindowSpec, settings: Settings) -> DataFrame:
    if isinstance(settings.on_duplicate, Latest):
        newest = F.max(F.when(competes, F.col("latest"))).over(item)
        competes &= F.col("latest").eqNullSafe(newest)
    return rows.withColumn("has_say", competes)


def _vote(outcome: str, n_votes: Column, item: WindowSpec, settings: Settings) -> _Vote:
    def votes_for(state: int) -> Column:
        says_so = F.col("has_say") & (F.col(outcome) == state)
        return F.sum(F.when(says_so, n_votes).otherwise(0)).over(item)

    positive, negative = votes_for(POSITIVE), votes_for(NEGATIVE)
    is_split = (positive > 0) & (negative > 0)
    if settings.on_duplicate == "majority":
        winner = F.when(positive > negative, POSITIVE).when(negative > positive, NEGATIVE)
    else:
        winner = F.when(positive > 0, POSITIVE).when(negative > 0, NEGATIVE)
        if settings.on_duplicate != "any_positive":
            winner = F.when(~is_split, winner)
    return _Vote(winner, is_split & winner.isNull())
