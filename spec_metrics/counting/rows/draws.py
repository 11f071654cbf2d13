"""The rows that `sample` drew: which of them have an answer, and what each weighs."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import as_word, doubt_of
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.settings.job import Settings
from spec_metrics.tables.daily import QUEUE_WEIGHT
from spec_metrics.tally.scale import INVALID, MISSING, SKIPPED


def queue_keys(queue: pd.DataFrame, settings: Settings) -> list[str]:
    """What names a drawn row. The labels of a lone judge's draw serve later judges too."""
    keys = [key for key in settings.unit_keys if key != "model" or queue[key].nunique() > 1]
    return [*(key for key in id_keys(settings.id) if key in queue), *keys]


def are_answered(queue: pd.DataFrame, rows: Rows, source: Reader) -> np.ndarray:
    """Whether a labeller wrote anything on each row of `queue`, which has `id_keys`."""
    settings = rows.settings
    if rows.label_table:
        labels = rows.label_table.rows
    else:
        # A draw's last label may lie on any day.
        series = {key: name for key in ["model"] if (name := source.name(key)) is not None}
        labels = source.select(None, [source.ids() | series], source.labels())
    keys = queue_keys(queue, settings)
    shared = [key for key in keys if key in labels.columns]
    drawn = _sent(queue.assign(place=np.arange(len(queue))), keys, labels, "place long")
    labels = labels.filter(F.col("label") != MISSING)
    found = labels.join(F.broadcast(drawn), _matches(shared, settings)).select("place").distinct()
    places: pd.DataFrame = found.toPandas()
    return np.isin(np.arange(len(queue)), places["place"])


def with_draws(rows: Rows, drawn: pd.DataFrame, keys: list[str]) -> Rows:
    """`drawn` has each item once, with its `doubt`, `weight`, `queue_weight` and `drawn_as`.

    The doubt is for a row that has no label. One that cannot be read counts as skipped.
    """
    settings, each = rows.settings, rows.each
    drawn = drawn.rename(columns={"doubt": "if_blank", "weight": "given"})
    values = ("if_blank long", "given double", f"{QUEUE_WEIGHT} double", "drawn_as long")
    sent = _sent(drawn.fillna({QUEUE_WEIGHT: 0}), keys, each, *values)
    # Sail holds the left side in memory.
    joined = F.broadcast(sent).join(each, _matches(keys, settings), "right")
    label, is_drawn = F.col("label"), F.col("if_blank").isNotNull()
    blank = F.when(is_drawn & (label == INVALID), SKIPPED).when(label == MISSING, F.col("if_blank"))
    own = {
        "doubt": F.coalesce(doubt_of(each), blank).cast("int"),
        QUEUE_WEIGHT: F.when(F.col(QUEUE_WEIGHT) > 0, F.col(QUEUE_WEIGHT)),
        "drawn_as": F.col("drawn_as").cast("int"),
    }
    if "weight" in each.columns:
        own["weight"] = F.coalesce("weight", F.when(label >= MISSING, F.col("given")))
    joined_on = (f"queued_{key}" for key in keys)
    return replace(rows, each=joined.withColumns(own).drop(*joined_on, "if_blank", "given"))


def _sent(frame: pd.DataFrame, keys: list[str], like: DataFrame, *values: str) -> DataFrame:
    """Sends the frame to the engine, with each key as `queued_...` in its type in `like`."""
    names, types = [value.split()[0] for value in values], dict(like.dtypes)
    schema = ", ".join([*(f"{key} string" for key in keys), *values])
    sent = like.sparkSession.createDataFrame(frame[[*keys, *names]], schema)
    typed = (f"try_cast({key} AS {types.get(key, 'string')}) AS queued_{key}" for key in keys)
    return sent.selectExpr(*typed, *names)


def _matches(keys: list[str], settings: Settings) -> list[Column]:
    def plain(name: str, key: str) -> Column:
        is_id = key in id_keys(settings.id)
        return F.col(name) if is_id else as_word(name)

    return [plain(key, key) == plain(f"queued_{key}", key) for key in keys]
