"""Whether an audit holds labels to join to the source, or is a reference set with its verdicts."""

from typing import Literal, NamedTuple

import pandas as pd
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys, id_like
from spec_metrics.counting.rows.outcomes import MISSING, trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.errors import counted, listed
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window

# A judge is not thought too good to be true on fewer labels.
_TELLING_LABELS = 10
_IF_PEOPLE = "If its rows are people's, set `audit_kind: labels` and `id`, which joins them."


class _Overlap(NamedTuple):
    n_labelled: int
    n_matched: int
    n_contradicted: int


def kind_of(audit: Reader, source: Reader, is_one_table: bool) -> Literal["labels", "reference"]:
    """Where one table holds both, a person's row often fills the judge's column too."""
    names = set(audit.settings.prediction.names) - set(named_as_labels(audit.settings))
    if not any(map(audit.schema.has, names)):
        return "labels"
    if not (is_one_table and has_ids(audit)):
        return "reference"
    # Over all days, so that every night reads the table alike.
    n_labelled, n_matched, n_contradicted = _overlap(audit, source, None, keys=[])
    return "labels" if n_contradicted or 2 * n_matched >= n_labelled else "reference"


def has_ids(reader: Reader) -> bool:
    return bool(reader.settings.id) and all(map(reader.schema.has, reader.settings.id))


def named_as_labels(settings: Settings) -> list[str]:
    labels = set(map(folded, settings.label.names))
    return [name for name in settings.prediction.names if folded(name) in labels]


def doubts_of_reference(
    labels: pd.DataFrame, audit: Reader, source: Reader, window: Window
) -> list[str]:
    """`labels` are the reference set's cells."""
    taken = (
        f"The audit has {listed(audit.settings.prediction.names, 3)} too, so it was read as a "
        "reference set with verdicts of its own"
    )
    if has_ids(audit):
        keys = [key for key in ("model", "failure_type") if audit.optional(key)]
        keys = [key for key in keys if source.optional(key)]
        _, n_matched, n_contradicted = _overlap(audit, source, window, keys)
        if n_contradicted:
            return [
                f"{taken}, but they contradict the source's on {n_contradicted:,} of the "
                f"{counted(n_matched, 'item')} that both have. {_IF_PEOPLE}"
            ]
    n_right, n_wrong = (labels[cells].to_numpy().sum() for cells in (["tp", "tn"], ["fp", "fn"]))
    if n_right >= _TELLING_LABELS and not n_wrong:
        return [f"{taken}, and all {n_right:,} of them equal their label. {_IF_PEOPLE}"]
    return []


def _overlap(audit: Reader, source: Reader, window: Window | None, keys: list[str]) -> _Overlap:
    """The audit's labelled items, those that the source has too, and those judged otherwise."""
    settings = audit.settings
    ids = {
        key: id_like(audit.schema.find("id", name), source.schema.find("id", name))
        for key, name in zip(id_keys(settings.id), settings.id, strict=True)
    }
    on = [*ids, *keys, *(["model"] if settings.prediction.columns else [])]
    tidy = [k if k in ids else F.coalesce(trimmed(F.col(k)), F.lit("")).alias(k) for k in on]
    own = audit.select(None, [ids], audit.verdicts(" "), audit.labels())
    own = own.filter(F.col("label") < MISSING).select(*tidy, F.col("verdict").alias("own"))
    kind = {key: name for key in keys if key != "model" and (name := source.name(key)) is not None}
    theirs = source.select(window, [source.ids() | kind], source.verdicts())
    pairs = theirs.select(*tidy, "verdict").join(own.distinct(), on)
    both_judged = (F.col("own") < MISSING) & (F.col("verdict") < MISSING)
    items = pairs.groupBy(*on).agg(
        F.min(F.when(both_judged, F.col("own") != F.col("verdict"))).alias("differs")
    )
    n_matched, n_contradicted = items.agg(F.count(F.lit(1)), F.count_if("differs")).collect()[0]
    return _Overlap(own.select(*on).distinct().count(), n_matched, n_contradicted)
