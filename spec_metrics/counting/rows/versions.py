"""Items that several versions of one judge have judged on one day.

One version's verdict stands for the item. The others are reruns, and count for their own alone.
"""

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import as_word, trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.repeats import has_id
from spec_metrics.errors import counted, listed
from spec_metrics.formatting import name_key
from spec_metrics.settings.job import Settings
from spec_metrics.settings.voters import Version
from spec_metrics.tables.daily import IS_RERUN, MOST_CELLS
from spec_metrics.tally.scale import MISSING

_NEARLY_ALL = 0.9


def with_leading_version(source: Reader) -> Settings:
    """The settings, in which a name under `flagged_by` is a version's if some row has that one."""
    settings = source.settings
    if not (settings.version and settings.driver and has_value(source, "version", settings.driver)):
        return settings
    return settings.model_copy(update={"flagged_by": Version(version=settings.driver)})


def has_value(source: Reader, setting: str, name: str) -> bool:
    field = source.optional(setting)
    if field is None:
        return False
    return not source.frame.filter(as_word(field.as_text()) == as_word(F.lit(name))).isEmpty()


def names_of_judges(source: Reader, versions: Sequence[str]) -> list[str]:
    """Returns the judges that have any of these versions or, if none has, all of them."""
    model, version = source.optional("model"), source.optional("version")
    if model is None or version is None:
        return list(source.settings.prediction.names)
    names = source.frame.select(trimmed(model.as_text()), version.as_text()).distinct()
    found = names.limit(MOST_CELLS).collect()
    wanted = [row for row in found if name_key(row[1] or "") in map(name_key, versions)]
    return sorted({name_key(row[0] or ""): row[0] or "" for row in wanted or found}.values())


def with_reruns(rows: DataFrame, settings: Settings) -> DataFrame:
    """The version that `flagged_by` names leads, and else the one with most rows on that day."""
    if not (settings.version_key and set(id_keys(settings.id)) & set(rows.columns)):
        return rows
    version = as_word(F.col(settings.version_key))
    judge = F.xxhash64("day", as_word(F.col("model")))
    named = rows.select(judge.alias("judge"), version.alias("version"))
    sizes: pd.DataFrame = named.groupBy("judge", "version").count().toPandas()
    sizes = sizes[sizes.duplicated("judge", keep=False)]
    if sizes.empty:
        return rows
    sizes["leads"] = sizes["version"] == (settings.leading_version or "\n").lower()
    sizes = sizes.sort_values(["leads", "count", "version"], ascending=[False, False, True])
    ranks = sizes.assign(rank=range(len(sizes)))[["judge", "version", "rank"]]
    sent = rows.sparkSession.createDataFrame(ranks, "of_judge long, of_version string, rank long")
    is_own = [judge == F.col("of_judge"), version == F.col("of_version")]
    rows = F.broadcast(sent).join(rows, is_own, "right")

    item = Window.partitionBy(*id_keys(settings.id), "of_judge", "failure_type")
    is_contested = F.col("rank").isNotNull() & has_id(settings)
    contested = rows.filter(is_contested).withColumn(
        IS_RERUN, F.col("rank") > F.min("rank").over(item)
    )
    alone = rows.filter(~is_contested).withColumn(IS_RERUN, F.lit(False))
    return alone.unionByName(contested).drop(*sent.columns)


def with_labels_of_other_versions(
    rows: DataFrame, keys: list[str], settings: Settings
) -> DataFrame:
    """Counts the labels that versions share, and which no draw or rule says how to weigh.

    They stay with the version that `flagged_by` names.
    """
    version, is_labelled = as_word(F.col(settings.version_key or "")), F.col("label") < MISSING
    is_labelled &= has_id(settings)
    if "queue_weight" in rows.columns:
        is_labelled &= F.col("queue_weight").isNull()
    if settings.driver:
        is_labelled &= F.col("model") == settings.driver
    item, own = Window.partitionBy(*keys, "model", "failure_type"), F.when(is_labelled, version)
    is_shared = is_labelled & (F.min(own).over(item) != F.max(own).over(item))
    leads = version == as_word(F.lit(settings.leading_version or "\n-"))
    has_lead = F.max((is_labelled & leads).cast("int")).over(item) > 0
    rows = rows.withColumns(
        {
            "n_unweighable": (is_shared & ~has_lead).cast("long"),
            "n_of_other_version": (is_shared & has_lead & ~leads).cast("long"),
        }
    )
    is_lent = F.col("n_of_other_version") > 0
    return rows.withColumn("label", F.when(is_lent, MISSING).otherwise(F.col("label")))


def without_reruns_of_labels(
    entries: pd.DataFrame, settings: Settings
) -> tuple[pd.DataFrame, list[str]]:
    """A version that judged only a day's labelled rows has no flag rate to be corrected by."""
    if not (entries[IS_RERUN].any() and settings.audit_design.favours_a_verdict):
        return entries, []
    sums = entries[["n_rows"]].assign(n_asked=entries["n_labels"] + entries["n_of_other_version"])

    def are_labelled(*keys: str) -> pd.Series:
        by = [entries[key] for key in ("day", "model", "failure_type", IS_RERUN, *keys)]
        own = sums.groupby(by, dropna=False).transform("sum")
        return own["n_asked"] >= _NEARLY_ALL * own["n_rows"]

    has_more = (~are_labelled() & ~entries[IS_RERUN]).groupby(entries["day"], dropna=False)
    key = settings.version_key or ""
    left_out = entries[IS_RERUN] & are_labelled(key) & has_more.transform("any")
    if not left_out.any():
        return entries, []
    note = (
        f"Left out: {counted(entries['n_rows'][left_out].sum(), 'verdict')} of "
        f"{listed(sorted(set(entries[key][left_out]), key=str))}, which on those days judged only "
        "labelled rows. `compare` uses them."
    )
    return entries[~left_out].reset_index(drop=True), [note]
