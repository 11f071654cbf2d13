"""One verdict and one label for each item, however often its rows were delivered.

Rows pass three steps. `with_one_verdict` settles the verdicts of an item's rows. `collapsed` adds
up the unlabelled rows, which are nearly all. `settled` then leaves each item one label. No row is
dropped: a repeat stays, and is counted as one.
"""

import operator
from collections.abc import Sequence
from functools import reduce

import pandas as pd
from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import doubt_of, grade_ends, named, trimmed
from spec_metrics.counting.rows.votes import differs, has_ballots, has_say, vote_on, with_agreement
from spec_metrics.settings.job import Settings
from spec_metrics.tables.daily import BALLOTS, CLUSTER_KEY, OF_A_LABEL, QUEUE_WEIGHT, REVIEW
from spec_metrics.tally.scale import MISSING, NEGATIVE, POSITIVE, TIED

# What is known of a row only matters once it is in the audit.
_DETAILS = ("score", "weight", "latest", "voter", "voted_at", QUEUE_WEIGHT, "drawn_as", *OF_A_LABEL)
_TIE_GOES_TO = {"positive": POSITIVE, "negative": NEGATIVE}
# The most repeated items that the driver lists. With more, every item is voted on.
_MOST_LISTED = 100_000
SHOWN = "shown_"


def has_id(settings: Settings) -> Column:
    return reduce(operator.and_, (F.col(key).isNotNull() for key in id_keys(settings.id)))


def is_audited(rows: DataFrame) -> Column:
    """Whether a row has a label, or a `doubt` in its place."""
    return (F.col("label") < MISSING) | doubt_of(rows).isNotNull()


def with_one_verdict(rows: DataFrame, settings: Settings) -> DataFrame:
    """Gives all of an item's rows of one day the verdict that wins under `on_duplicate`.

    All but one are marked `is_repeat`. Labelled or not, every item goes the same way, so that the
    audit and the traffic describe the same verdicts. A vote is slow, so a first scan finds the
    items that need one.
    """
    if settings.on_duplicate == "error":
        return rows
    series = (trimmed(F.col(key)) for key in ("model", "failure_type", settings.version_key) if key)
    keys = [*map(F.col, id_keys(settings.id)), F.col("day"), *series]
    number, needs_vote = F.xxhash64(*keys), has_id(settings)
    sizes = rows.filter(needs_vote).groupBy(number.alias("listed")).count().filter("count > 1")
    repeated: pd.DataFrame = sizes.select("listed").limit(_MOST_LISTED + 1).toPandas()
    if repeated.empty:
        return rows
    if len(repeated) <= _MOST_LISTED:
        listed = F.broadcast(rows.sparkSession.createDataFrame(repeated, "listed long"))
        rows = listed.join(rows, number == F.col("listed"), "right")
        needs_vote &= F.col("listed").isNotNull()
    marks = dict.fromkeys(("is_repeat", "has_split", "has_tie"), F.lit(False))
    voted = _with_winner(rows.filter(needs_vote), Window.partitionBy(*keys), settings)
    return rows.filter(~needs_vote).withColumns(marks).unionByName(voted).drop("listed")


def _with_winner(rows: DataFrame, item: WindowSpec, settings: Settings) -> DataFrame:
    """The rows of an item all take the details of one that has the winning verdict."""
    columns, verdict = rows.columns, F.col("verdict")
    judged = F.when(verdict < MISSING, verdict)
    rows = rows.withColumn("has_say", has_say(F.lit(True), item, settings))
    winner, has_tie = vote_on(
        F.when(F.col("has_say"), judged), F.lit(1), item, settings, settings.method.scale
    )
    rows = rows.withColumns(
        {"wins": verdict.eqNullSafe(winner), "has_tie": has_tie, "has_split": differs(judged, item)}
    )

    details = ["verdict", *settings.breakdown.stratum_keys]
    details += [name for name in ("score", CLUSTER_KEY) if name in columns] + _shown(columns)
    details += ["drawn_on"] if settings.drawing_rule else []
    best_first = item.orderBy(F.desc("wins"), F.desc("has_say"), *details)
    labelled_first = item.orderBy(F.col("label") >= MISSING) if "label" in columns else best_first
    rows = rows.withColumns(
        {
            "lead": F.first(F.struct(*details)).over(best_first),
            "is_repeat": F.row_number().over(labelled_first) > 1,
        }
    )
    own = {name: F.col(f"lead.{name}") for name in details}
    own["verdict"] = F.when(F.col("has_tie"), MISSING).otherwise(own["verdict"])
    if "score" in own:
        own["score"] = F.when(~F.col("has_tie"), own["score"])
    rows = rows.withColumns(own).drop("has_say", "wins", "lead")
    if not (settings.driver and "drawn_on" in columns):
        return rows
    # The other judges' rows take the verdict that has won for the judge of `flagged_by`.
    drawn = F.when(F.col("model") == F.lit(settings.driver), verdict)
    of_all_models = Window.partitionBy(*id_keys(settings.id), "day", "failure_type")
    return rows.withColumn("drawn_on", F.min(drawn).over(of_all_models))


def collapsed(rows: DataFrame, settings: Settings) -> DataFrame:
    """Keeps the labelled rows and adds up the others, so that only a few rows are shuffled."""
    names = [name for name in rows.columns if not name.startswith("raw_")]
    details = {*id_keys(settings.id), *_DETAILS, *_shown(names)}
    details |= set() if settings.drawing_rule else {"drawn_on"}
    totals = {"n_rows": F.count(F.lit(1))} | grade_ends(names)
    # A key slows the scan even if it is the same on every row.
    undated = {"day": F.lit(None).cast("date"), "has_bad_date": F.lit(False)}
    constant = {} if settings.date else undated
    keys = (
        F.when(is_audited(rows), F.col(name)).alias(name) if name in details else name
        for name in names
        if name not in totals | constant
    )
    return rows.groupBy(*keys).agg(*named(totals)).select("*", *named(constant))


def settled(
    rows: DataFrame, settings: Settings, keys: Sequence[str], are_agreed: bool = False
) -> DataFrame:
    """Among the rows of one id and `keys`, only the first keeps a label: the one agreed on.

    Each row stands for `n_rows` rows and `n_labels` labels, or doubts. Rows without an id are all
    kept. Labels that were settled before a join `are_agreed`, and only their verdicts can conflict.
    """
    columns, keys = rows.columns, [*id_keys(settings.id), *keys]
    item, label, verdict = Window.partitionBy(*keys), F.col("label"), F.col("verdict")
    # A row with a label competes for its item's label. One with a doubt only takes part.
    competes = (label < MISSING) & has_id(settings)
    takes_part, earlier = is_audited(rows) & has_id(settings), doubt_of(rows)
    if are_agreed:
        rows = rows.withColumns(
            {
                "has_say": has_say(competes, item, settings),
                "agreed": label,
                "is_tied": F.lit(False),
                "is_conflict": differs(F.when(competes & (verdict < MISSING), verdict), item),
            }
        )
    else:
        rows = with_agreement(rows, competes, keys, settings)

    rows = _with_first_row(rows, item, takes_part, columns)

    leads, n_rows = competes & F.col("is_first"), F.col("n_rows")
    winner = F.coalesce("agreed", F.lit(_TIE_GOES_TO.get(settings.on_tie, MISSING)))
    result = {
        "label": F.when(leads, winner).when(competes, MISSING).otherwise(label),
        "n_labels": F.when(takes_part, F.col("is_first").cast("long")).otherwise(n_rows),
        "n_duplicated": F.when(competes, n_rows - leads.cast("long")).otherwise(0),
        "n_conflicts": (leads & F.col("is_conflict")).cast("long"),
        "n_ties": (leads & F.col("is_tied")).cast("long"),
    }
    if settings.can_tie or "doubt" in columns:
        result["doubt"] = F.when(leads & F.col("is_tied"), TIED).otherwise(earlier)
    is_kept = {BALLOTS: has_ballots(settings), REVIEW: settings.has_votes}
    result |= {name: F.when(F.col("is_first"), F.col(name)) for name in is_kept if is_kept[name]}
    if "tags" in columns:
        tags = F.col("tags") if are_agreed else F.when(competes, F.col("all_tags"))
        is_failure = result["label"] == POSITIVE
        if "doubt" in result:
            is_failure |= (result["label"] == MISSING) & result["doubt"].eqNullSafe(TIED)
        result["tags"] = F.when(is_failure, F.coalesce(tags, "tags"))
    if "is_repeat" in columns:
        result |= _counts_of_repeats(competes)
    return rows.withColumns(result)


def _with_first_row(
    rows: DataFrame, item: WindowSpec, takes_part: Column, columns: list[str]
) -> DataFrame:
    """Marks as `is_first` the one row that will hold its item's label."""
    merits = [F.col("has_say"), takes_part]
    if "verdict" in columns:
        # The last day, and not the best verdict: so the labelled verdicts are like any others.
        merits += [F.col("day"), F.col("verdict") < MISSING]
    merits.append(F.col("label").eqNullSafe(F.col("agreed")))
    # The order is total, so the same row comes first on any partitioning.
    others = {*columns, *(["is_torn", "n_votes"] if "voter" in columns else [])}
    rest = sorted(others, key=lambda name: (name.startswith(SHOWN), name))
    place = F.row_number().over(item.orderBy(*(merit.desc() for merit in merits), *rest))
    return rows.withColumn("is_first", place == 1)


def _counts_of_repeats(is_labelled: Column) -> dict[str, Column]:
    """Takes the rows that `with_one_verdict` marked out of the traffic, and counts them apart."""
    n_rows = F.col("n_rows")
    n_items = F.when(F.col("is_repeat"), 0).otherwise(n_rows)
    return {
        "n_rows": n_items,
        "n_repeats": n_rows - n_items,
        "n_unlabelled_repeats": F.when(is_labelled, 0).otherwise(n_rows - n_items),
        "n_split": F.when(F.col("has_split"), n_items).otherwise(0),
        "n_verdict_ties": F.when(F.col("has_tie"), n_items).otherwise(0),
    }


def _shown(columns: list[str]) -> list[str]:
    return [name for name in columns if name.startswith(SHOWN)]
