"""Whether an audit holds labels to join to the source, or is a reference set with its verdicts."""

from typing import Literal, NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys, id_like
from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.errors import counted, listed
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.tally.scale import MISSING

WHICH_KIND = (
    "Set `audit_kind: labels` to join its labels to the source's verdicts on `id`, or "
    "`audit_kind: reference` if it is a set of other items with the judge's own verdicts."
)
# The share of an audit's items that the source must have. What it has of a sample is still a
# sample, but a curated set is of use whole.
_LEAST_OF_A_SAMPLE, _LEAST_OF_A_SET = 0.1, 0.5


class Kind(NamedTuple):
    """With a `doubt`, the tables fit neither kind, and `name` only lets `check` go on."""

    name: Literal["labels", "reference"]
    doubt: str | None = None


def kind_of(audit: Reader, source: Reader, as_given: Reader, is_one_table: bool) -> Kind:
    """`as_given` is the source before `query` and `where`.

    It goes by all days, so that every night reads the tables alike.
    """
    settings, is_sample = audit.settings, audit.settings.audit_design.samples_traffic
    if not any(map(audit.schema.has, {*settings.prediction.names} - {*named_as_labels(settings)})):
        return Kind("labels")
    if not has_ids(audit):
        return Kind("reference")
    n_items, mirrors_labels = _labelled_items(audit)
    n_matched, n_contradicted = _overlap(audit, source)
    # Where one table holds both, a person's row often fills the judge's column too.
    if is_one_table and n_contradicted and (is_sample or mirrors_labels):
        return Kind("labels")

    enough = n_items * (_LEAST_OF_A_SAMPLE if is_sample else _LEAST_OF_A_SET)
    n_known = n_matched
    may_be_narrowed = n_matched and (is_sample or not is_one_table)
    may_be_narrowed = may_be_narrowed or (is_sample and not (is_one_table or settings.audit_where))
    if n_matched < enough and (settings.where or settings.query) and may_be_narrowed:
        n_known = _n_known(audit, as_given) if has_ids(as_given) else n_matched
    if n_known < enough:
        return Kind("reference")
    has_verdicts = f"The audit has {listed(settings.prediction.names, 3)} too"
    if n_contradicted:
        return Kind(
            "reference",
            f"{has_verdicts}, which contradicts the source's on {n_contradicted:,} of the "
            f"{counted(n_matched, 'item')} that both have. It may hold people's answers or an "
            f"earlier run, or the ids may be row numbers that collide. {WHICH_KIND}",
        )
    if n_items and not n_matched:
        left_out = "`where` or `query` leaves out all of its items, which the source has"
        return Kind("reference", f"{has_verdicts}, and {left_out}. {WHICH_KIND}")
    return Kind("labels")


def has_ids(reader: Reader) -> bool:
    return bool(reader.settings.id) and all(map(reader.schema.has, reader.settings.id))


def named_as_labels(settings: Settings) -> list[str]:
    labels = set(map(folded, settings.label.names))
    return [name for name in settings.prediction.names if folded(name) in labels]


def _labelled_items(audit: Reader) -> tuple[int, bool]:
    """Their number, and whether their verdicts all equal the labels, or are all the opposite."""
    rows = audit.select(None, [audit.ids()], audit.verdicts(" "), audit.labels())
    agrees = F.when(F.col("verdict") < MISSING, F.col("verdict") == F.col("label"))
    items = rows.filter(F.col("label") < MISSING).groupBy(*id_keys(audit.settings.id))
    items_with = items.agg(F.min(agrees).alias("all"), F.max(agrees).alias("any"))
    n, least, most = items_with.agg(F.count(F.lit(1)), F.min("all"), F.max("any")).collect()[0]
    return n, least == most


def _overlap(audit: Reader, source: Reader) -> tuple[int, int]:
    """The audit's labelled items that the source has too, and those that it judged otherwise."""
    ids = _ids_like(audit, source)
    keys = [k for k in ("model", "failure_type") if audit.optional(k) and source.optional(k)]
    keys += ["model"] if audit.settings.prediction.columns else []
    tidy = [F.lower(trimmed(F.coalesce(key, F.lit("")))).alias(key) for key in keys]
    own = audit.select(None, [ids], audit.verdicts(" "), audit.labels())
    own = own.filter(F.col("label") < MISSING).select(*ids, *tidy, F.col("verdict").alias("own"))
    kind = {key: name for key in keys if key != "model" and (name := source.name(key)) is not None}
    theirs = source.select(None, [source.ids() | kind], source.verdicts())
    pairs = theirs.select(*ids, *tidy, "verdict").join(F.broadcast(own.distinct()), [*ids, *keys])
    both_judged = (F.col("own") < MISSING) & (F.col("verdict") < MISSING)
    # A judge that ran several times has to have given the audit's verdict just once.
    verdicts = pairs.groupBy(*ids, *keys).agg(
        F.min(F.when(both_judged, F.col("own") != F.col("verdict"))).alias("differs")
    )
    items = verdicts.groupBy(*ids).agg(F.max("differs").alias("differs"))
    return tuple(items.agg(F.count(F.lit(1)), F.count_if("differs")).collect()[0])


def _n_known(audit: Reader, source: Reader) -> int:
    """The audit's labelled items that `source` has, by their ids alone."""
    ids = _ids_like(audit, source)
    own = audit.select(None, [ids], audit.labels()).filter(F.col("label") < MISSING).select(*ids)
    theirs = source.select(None, [source.ids()])
    return theirs.join(F.broadcast(own), list(ids), "left_semi").distinct().count()


def _ids_like(audit: Reader, source: Reader) -> dict[str, Column]:
    names = audit.settings.id
    return {
        key: id_like(audit.schema.find("id", name), source.schema.find("id", name))
        for key, name in zip(id_keys(names), names, strict=True)
    }
