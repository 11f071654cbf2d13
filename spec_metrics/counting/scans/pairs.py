"""Two judges, or two arms, side by side on the items that they share."""

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import as_name, is_flagged, named, value_of
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.entries import exact_sum
from spec_metrics.engine.sail.expressions import least, sortable, stacked
from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings
from spec_metrics.tables.daily import CLUSTER_KEY, NO_CLUSTER, OF_A_LABEL, QUEUE_WEIGHT
from spec_metrics.tables.differences import CLASSES_GIVEN, DISAGREEMENTS, SIDES
from spec_metrics.tally.scale import MISSING, POSITIVE

_MOST_PAIRS = 4_000_000
_STATES = ("flag", "judged", "label", "doubt", "drawn")
_OF_LABELS = ("weight", QUEUE_WEIGHT, "drawn_as", *OF_A_LABEL)


def paired_items(
    rows: Rows, side: str, names: Sequence[str], keys: Sequence[str], dated_only: bool
) -> DataFrame:
    """A row for each item and each `pair` of `names`, numbered as `combinations` lists them.

    `side` is the cell key that has those names, and the columns `keys` name an item. The `first`,
    the `second` and the `driver` each have a day, a flag and a label, which is NULL if there is
    no single one. On a `scale`, the flag is the verdict's class. `judged` is 0 for rows without a
    verdict. The driver is the `flagged_by` judge, or else the first.
    """
    settings = rows.settings
    driver = settings.driver if side == "model" else None
    everyone = list(dict.fromkeys([*names, driver or names[0]]))
    has_key = reduce(operator.and_, (F.col(key).isNotNull() for key in keys))
    both = _with_labels_apart(rows, dated_only, keys).filter(F.col(side).isin(everyone))
    both = both.withColumn("flag", F.when(has_key, F.col("flag").cast("int")))
    both = both.withColumn("judged", F.when(has_key, F.col("judged").cast("int")))

    answers = [_answer(both, F.col(side) == name, settings) for name in everyone]
    strata = [key for key in settings.breakdown.stratum_keys if key != side]
    totals = {field: F.array(*(own[field] for own in answers)) for field in answers[0]}
    totals["strata"] = least(sortable(*strata))
    totals["has_other_strata"] = _differ(strata, F.lit(True))
    has_one = (own["flag"].isNotNull() | own["judged"].eqNullSafe(0) for own in answers)
    totals["is_complete"] = reduce(operator.and_, has_one)
    if CLUSTER_KEY in both.columns:
        totals[CLUSTER_KEY] = F.coalesce(F.min(CLUSTER_KEY), F.lit(NO_CLUSTER))
    scope = [key for key in ("model", "failure_type") if key != side]
    items = both.groupBy(*keys, *scope).agg(*named(totals))

    pairs = list(combinations(range(len(names)), 2))
    items = items.withColumn("pair", F.explode(F.array(*map(F.lit, range(len(pairs))))))
    places = {
        role: F.get(F.array(*map(F.lit, own)), F.col("pair"))
        for role, own in zip(SIDES, zip(*pairs, strict=True), strict=True)
    }
    places["driver"] = F.lit(everyone.index(driver)) if driver else places["first"]
    own = {f"{n}_{role}": F.get(n, place) for n in answers[0] for role, place in places.items()}
    own |= {key: F.col("strata")[key] for key in strata}
    items = items.withColumns(own | {"has_key": has_key}).drop("strata", *answers[0])

    if settings.driver and not driver:
        # Every judge's labels were drawn on what that one said of the item, in either arm.
        item = Window.partitionBy(*keys, "failure_type", "pair")
        for role in SIDES:
            is_own = (F.col("model") == settings.driver) & (F.col(f"judged_{role}") > 0)
            flag = F.max(F.when(is_own, F.col(f"flag_{role}"))).over(item)
            items = items.withColumn(f"drawn_on_{role}", flag)
    labels = [F.col(f"label_{role}") for role in places]
    agreed = F.when(F.least(*labels) == F.greatest(*labels), F.least(*labels))
    return items.withColumn("label", agreed)


def collect_pairs(items: DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The items that are alike, counted. Each of the `_STATES` is -1 where it is missing."""
    n_rows = F.col("n_rows_first") + F.col("n_rows_second")
    sums = {"n_items": F.count(F.lit(1)), "n_rows": F.sum(n_rows)}
    if "weight_first" in items.columns:
        first, second = (F.coalesce(f"weight_{side}", F.lit(0.0)) for side in SIDES)
        terms = {"weight_first": first, "weight_second": second, "products": first * second}
        terms |= {"weight_squared_first": first * first, "weight_squared_second": second * second}
        sums |= {name: exact_sum(term) for name, term in terms.items()}
    alike = (
        F.coalesce(n, F.lit(-1)).alias(n) if n.startswith(_STATES) else n
        for n in items.columns
        if n not in keys and not n.startswith(("n_rows", "weight"))
    )
    items = items.filter(n_rows + F.col("n_rows_driver") > 0)
    counts = items.groupBy(*alike).agg(*named(sums))
    pairs: pd.DataFrame = counts.limit(_MOST_PAIRS + 1).toPandas()
    if len(pairs) > _MOST_PAIRS:
        raise InputError(
            f"The paired verdicts make more than {_MOST_PAIRS:,} counts (day x failure type x "
            "strata x verdicts), which is the limit. Name fewer `strata`, or compare fewer days."
        )
    # Weights then add up in the same order on any partitioning.
    return pairs.sort_values(list(pairs.columns), ignore_index=True)


def disagreeing(items: DataFrame, settings: Settings, names: list[str]) -> DataFrame:
    """Labelled items first. `names` are for the id columns, and then for the strata."""
    ids, strata = id_keys(settings.id), settings.breakdown.stratum_keys
    first, second, label = map(F.col, ("flag_first", "flag_second", "label"))
    answers = [own == POSITIVE for own in (first, second, label)]
    columns, scale = [column.name for column in DISAGREEMENTS.values[:3]], settings.label.classes
    misses = [(own != label).cast("double") for own in (first, second)]
    if settings.method.is_graded:
        answers = [value_of(own, scale.classes) for own in (first, second, label)]
        columns = list(CLASSES_GIVEN)
    if scale.values:
        values = [value_of(own, scale.values) for own in (first, second, label)]
        misses = [F.abs(own - values[-1]) for own in values[:2]]
    own = [F.col(key).alias(name) for key, name in zip([*ids, *strata], names, strict=True)]
    correct = F.when(misses[0] < misses[1], "first").when(misses[0] > misses[1], "second")
    return (
        items.filter(first != second)
        .orderBy(label.isNull(), "failure_type", *ids)
        .select(
            *own[: len(ids)],
            "failure_type",
            *own[len(ids) :],
            *(answer.alias(name) for answer, name in zip(answers, columns, strict=True)),
            correct.alias("correct"),
        )
    )


def _answer(rows: DataFrame, is_own: Column, settings: Settings) -> dict[str, Column]:
    """What one judge or arm has on an item, as aggregates."""

    def own(value: Column | str) -> Column:
        return F.when(is_own, F.col(value) if isinstance(value, str) else value)

    flag = F.when(F.min(own("flag")) == F.max(own("flag")), F.min(own("flag")))
    if settings.on_duplicate != "error":
        # Each day's rows have one verdict already, and the last day's stands.
        flag = F.max(own(F.when(F.col("flag").isNotNull(), sortable("day", "flag"))))["flag"]
    n_rows = F.count(own(F.when(F.col("label").isNull(), 1)))
    answer = {"flag": flag, "n_rows": n_rows, "is_repeated": n_rows > 1}
    if ids := [key for key in id_keys(settings.id) if key in rows.columns]:
        answer["is_repeated"] = _differ(ids, is_own)
    answer["label"] = F.max(own(F.when(F.col("label") < MISSING, F.col("label"))))
    if "doubt" in rows.columns:
        answer["doubt"] = F.min(own("doubt"))
    names = ("day", "judged", "drawn_on", *_OF_LABELS)
    return answer | {name: F.max(own(name)) for name in names if name in rows.columns}


def _differ(columns: Sequence[str], rows: Column) -> Column:
    """An aggregate: whether these rows differ in the columns. Hashes compare far more quickly."""
    texts = (F.coalesce(F.col(name).cast("string"), F.lit("")) for name in columns)
    number = F.when(rows, F.xxhash64(F.lit(""), *texts))
    return F.min(number) != F.max(number)


def _with_labels_apart(rows: Rows, dated_only: bool, keys: Sequence[str]) -> DataFrame:
    """Every row without its label, then the labels and doubts that count. Names are trimmed."""
    settings, verdict, ids = rows.settings, F.col("verdict"), id_keys(rows.settings.id)
    flag = is_flagged(verdict, settings.method.scale)
    if settings.no_verdict == "exclude" or settings.method.is_graded:
        flag = F.when(verdict < MISSING, verdict)
    texts = [key for key in (*settings.breakdown.series_keys, *keys) if key not in ids]
    of_rule = ["drawn_on"] if settings.drawing_rule else []

    def tidy(frame: DataFrame, *optional: str) -> DataFrame:
        return frame.filter(F.col("day").isNotNull() | F.lit(not dated_only)).select(
            "day",
            *(as_name(F.col(key)).alias(key) for key in texts),
            flag.alias("flag"),
            (verdict < MISSING).alias("judged"),
            *(name for name in (*ids, *of_rule, *optional) if name in frame.columns),
        )

    return stacked(tidy(rows.each), tidy(rows.voted, "label", "doubt", *_OF_LABELS, CLUSTER_KEY))
