"""What the queue says of the rows that were drawn: how far labelling has got, and their weights.

A draw takes the rows with the lowest hashes in each cell. So a row's chance is the highest that
any draw gave its cell, and each draw notes the earlier rows whose chance it has raised.
"""

import json

import numpy as np
import pandas as pd

from spec_metrics.settings.job import Settings
from spec_metrics.stats.interval import Mask
from spec_metrics.tables.audit_queue import DRAWN_ON, RAISED
from spec_metrics.tables.tally import QUEUE_WEIGHT
from spec_metrics.tally.scale import AWAITED, INVALID, MISSING, SKIPPED

_PLACE = ["draw_id", "position"]
# The verdict of a row that was drawn on none.
AT_RANDOM = INVALID


def with_progress(
    queue: pd.DataFrame, is_answered: Mask, keys: list[str], settings: Settings
) -> pd.DataFrame:
    """Adds whether each row `is_reached`, and its draw `has_begun` on its day.

    A draw is shuffled, so stopping early leaves a random part of it. Empty rows before its last
    answer may have been skipped, unless labellers mark the rows that they skip.
    """
    # A row that went out twice does not show how far either sheet has got.
    answered = queue["position"].where(is_answered & ~queue.duplicated(keys, keep=False))
    is_passed = queue["position"] < answered.groupby(queue["draw_id"]).transform("max")
    queue = queue.assign(is_reached=is_answered | (is_passed & (settings.label.skipped is None)))
    has_begun = queue.groupby(["draw_id", "day"], dropna=False)["is_reached"].transform("any")
    return queue.assign(
        has_begun=has_begun, doubt=np.where(queue["is_reached"] & ~is_answered, SKIPPED, AWAITED)
    )


def each_once(queue: pd.DataFrame, keys: list[str], classes: tuple[str, ...] = ()) -> pd.DataFrame:
    """The items of a queue `with_progress`, with their `queue_weight` and `drawn_as`.

    A row that is awaited has a weight only if a later draw needs it and its own has not begun.
    """
    noted = queue[RAISED][queue["has_begun"]].dropna()
    rows = [row for text in noted for row in json.loads(text)]
    raised = pd.DataFrame(rows, columns=[*_PLACE, "raised"]).astype({"raised": float})
    queue = queue.join(raised.groupby(_PLACE)["raised"].min(), on=_PLACE)

    # A flag or a class that today's scale lacks is none of its verdicts, so they have changed.
    places = {name: place for place, name in enumerate(classes)}
    given = queue[["is_flagged", DRAWN_ON.name]]
    is_by_flag = given.notna().any(axis=1).groupby(queue["draw_id"]).transform("any")
    verdict = given[DRAWN_ON.name].map(places) if classes else given["is_flagged"]
    verdict = verdict.astype(float).fillna(MISSING).where(is_by_flag, AT_RANDOM)
    queue = queue.assign(drawn_as=verdict.astype("int64"))
    items = queue.sort_values(["doubt", "weight", *_PLACE]).drop_duplicates(keys)

    reached = items.groupby(["draw_id", "day"], dropna=False)["is_reached"].transform("mean")
    weight = (np.fmin(items["weight"], items["raised"]) / reached).where(items["is_reached"])
    return items.assign(**{QUEUE_WEIGHT: weight.where(items["has_begun"], items["raised"])})


def with_raised_weights(drawn: pd.DataFrame, passed: pd.DataFrame) -> pd.DataFrame:
    """A new draw's queue, which notes the `weight` that it gives to these rows of earlier ones."""
    notes = {
        day: json.dumps(own[[*_PLACE, "weight"]].to_numpy(object).tolist())
        for day, own in passed.groupby(passed["day"].astype(str))
    }
    days = drawn["day"].astype(str)
    return drawn.assign(**{RAISED: days.map(notes.get).where(~days.duplicated(), None)})
