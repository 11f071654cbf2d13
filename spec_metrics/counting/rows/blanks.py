"""The rows that were drawn for labelling and have no label: skipped, or not yet reached."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tally.scale import AWAITED, MISSING, SKIPPED


def left_blank(queue: pd.DataFrame, rows: Rows, source: Reader) -> pd.DataFrame:
    """Those of `queue`, which has `id_keys`, that have no label, each once and with its `doubt`.

    A draw is shuffled, so stopping early leaves a random part of it. Skipping does not.
    """
    settings = rows.settings
    if rows.label_table:
        labels = rows.label_table.rows
    else:
        # A draw's last label may lie on any day.
        series = {key: name for key in ["model"] if (name := source.name(key)) is not None}
        labels = source.select(None, [source.ids() | series], source.labels())
    keys = [*id_keys(settings.id), *settings.unit_keys]
    shared = [key for key in keys if key in labels.columns]
    drawn = _sent(queue.assign(place=np.arange(len(queue))), keys, labels, "place long")
    labels = labels.filter(F.col("label") < MISSING)
    found = labels.join(F.broadcast(drawn), _matches(shared, settings)).select("place").distinct()
    places: pd.DataFrame = found.toPandas()
    is_labelled = np.isin(np.arange(len(queue)), places["place"])

    # A row that went out twice does not show how far either sheet has got.
    reached = queue["position"].where(is_labelled & ~queue.duplicated(keys, keep=False))
    is_skipped = queue["position"] < reached.groupby(queue["draw_id"]).transform("max")
    blanks = queue.assign(doubt=np.where(is_skipped, SKIPPED, AWAITED))[~is_labelled]
    return blanks.sort_values(["doubt", "weight"]).drop_duplicates(keys)


def with_blanks(rows: Rows, blanks: pd.DataFrame, window: Window) -> Rows:
    """`blanks` are as `left_blank` gives them."""
    if window.span:
        blanks = blanks[blanks["day"].isna() | blanks["day"].isin(window.span.days())]
    if blanks.empty:
        return rows
    settings, each = rows.settings, rows.each
    keys = [*id_keys(settings.id), *settings.unit_keys]
    named = blanks.rename(columns={"doubt": "drawn_doubt", "weight": "drawn_weight"})
    drawn = _sent(named, keys, each, "drawn_doubt long", "drawn_weight double")
    joined = each.join(F.broadcast(drawn), _matches(keys, settings), "left")
    is_blank = F.col("drawn_doubt").isNotNull() & (F.col("label") >= MISSING)
    earlier = F.col("doubt") if "doubt" in each.columns else F.lit(None)
    own = {"doubt": F.when(is_blank, F.col("drawn_doubt")).otherwise(earlier).cast("int")}
    if "weight" in each.columns:
        own["weight"] = F.when(is_blank, F.col("drawn_weight")).otherwise(F.col("weight"))
    return replace(rows, each=joined.withColumns(own).drop(*drawn.columns))


def _sent(frame: pd.DataFrame, keys: list[str], like: DataFrame, *values: str) -> DataFrame:
    """With each key as `queued_...`, in the type that it has in `like`."""
    names, types = [value.split()[0] for value in values], dict(like.dtypes)
    schema = ", ".join([*(f"{key} string" for key in keys), *values])
    sent = like.sparkSession.createDataFrame(frame[[*keys, *names]], schema)
    typed = (f"try_cast({key} AS {types.get(key, 'string')}) AS queued_{key}" for key in keys)
    return sent.selectExpr(*typed, *names)


def _matches(keys: list[str], settings: Settings) -> list[Column]:
    def plain(name: str, key: str) -> Column:
        is_id = key in id_keys(settings.id)
        return F.col(name) if is_id else F.lower(trimmed(F.coalesce(name, F.lit(""))))

    return [plain(key, key) == plain(f"queued_{key}", key) for key in keys]
