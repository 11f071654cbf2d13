"""A separate audit: whether it holds labels to join to the source, or is a reference set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys, id_like
from spec_metrics.counting.rows.outcomes import as_word, grade_ends, with_grade_ends
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.repeats import has_id, settled
from spec_metrics.counting.rows.votes import VOTES
from spec_metrics.errors import SettingsError, counted, listed, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.job import Settings
from spec_metrics.tables.daily import OF_A_LABEL
from spec_metrics.tally.scale import INVALID, MISSING, NEGATIVE

WHICH_KIND = (
    "Set `audit_kind: labels` to join its labels to the source's verdicts on `id`, or "
    "`audit_kind: reference` if it is a set of other items with the judge's own verdicts."
)
# The share of an audit's items that the source must have. What it has of a sample is still a
# sample, but a curated set is of use whole.
_LEAST_OF_A_SAMPLE, _LEAST_OF_A_SET = 0.1, 0.5


class AuditKind(NamedTuple):
    """How the audit is read. With a `doubt` it fits neither kind, and only `check` goes on."""

    name: Literal["labels", "reference"]
    doubt: str | None = None


def kind_of(audit: Reader, source: Reader, as_given: Reader, is_one_table: bool) -> AuditKind:
    """`as_given` is the source before `query` and `where`.

    It goes by all days, so that every night reads the tables alike.
    """
    settings, is_sample = audit.settings, audit.settings.audit_design.samples_traffic
    if not any(map(audit.schema.has, {*settings.prediction.names} - {*named_as_labels(settings)})):
        return AuditKind("labels")
    if not has_ids(audit):
        return AuditKind("reference")
    n_items, mirrors_labels = _labelled_items(audit)
    n_matched, n_contradicted = _overlap(audit, source)
    # Where one table holds both, a person's row often fills the judge's column too.
    if is_one_table and n_contradicted and (is_sample or mirrors_labels):
        return AuditKind("labels")

    enough = n_items * (_LEAST_OF_A_SAMPLE if is_sample else _LEAST_OF_A_SET)
    n_known = n_matched
    may_be_narrowed = n_matched and (is_sample or not is_one_table)
    may_be_narrowed = may_be_narrowed or (is_sample and not (is_one_table or settings.audit_where))
    if n_matched < enough and (settings.where or settings.query) and may_be_narrowed:
        n_known = _n_known(audit, as_given) if has_ids(as_given) else n_matched
    if n_known < enough:
        return AuditKind("reference")
    has_verdicts = f"The audit has {listed(settings.prediction.names, 3)} too"
    if n_contradicted:
        return AuditKind(
            "reference",
            f"{has_verdicts}, which contradicts the source's on {n_contradicted:,} of the "
            f"{counted(n_matched, 'item')} that both have. It may hold people's answers or an "
            f"earlier run, or the ids may be row numbers that collide. {WHICH_KIND}",
        )
    if n_items and not n_matched:
        left_out = "`where` or `query` leaves out all of its items, which the source has"
        return AuditKind("reference", f"{has_verdicts}, and {left_out}. {WHICH_KIND}")
    return AuditKind("labels")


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
    tidy = [as_word(key).alias(key) for key in keys]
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


# An audit table of labels, reduced to one for each item and joined to the verdicts.

# A larger audit could exhaust the driver as a broadcast, so Spark is left to choose.
_MOST_BROADCAST = 2_000_000
_VALUES = ("label", "weight", "doubt", VOTES, *OF_A_LABEL)


@dataclass(frozen=True)
class LabelTable:
    audit: Reader
    source: Reader

    def __post_init__(self) -> None:
        settings = self.audit.settings
        if not settings.id:
            raise SettingsError(
                f"`id` is missing, and the audit has no verdicts of its own in "
                f"{listed(settings.prediction.names)}, so it must be joined to the source. Set "
                "`id` to the columns that name an item; the audit's are "
                f"{listed(self.audit.frame.columns)}."
            )
        sides = (self.source.schema, self.audit.schema)
        for name in settings.id:
            if folded(name) == folded(settings.model_column or "") and not self.audit.schema.has(
                name
            ):
                raise SettingsError(
                    f"`id` names {shown(name)}, but the audit has no such column. Add it, to say "
                    "whose answer each label is for."
                )
            for one, other in (sides, sides[::-1]):
                if one.has(name) and not other.has(name):
                    raise other.lacks_id(name, one.role)

    @cached_property
    def keys(self) -> list[str]:
        """What a label is joined on, besides the id."""
        audit, settings = self.audit, self.audit.settings
        has_type = settings.label.columns or audit.optional("failure_type")
        is_key = {"model": self._model, "failure_type": has_type}
        return [key for key in is_key if is_key[key]]

    @cached_property
    def rows(self) -> DataFrame:
        """Every row that holds a label, readable or not."""
        audit, names = self.audit, self.audit.settings.id
        item = {}
        for key, name in zip(id_keys(names), names, strict=True):
            field = audit.schema.find("id", name)
            item[key] = id_like(field, self.source.schema.find("id", name))
            item[f"raw_{key}"] = field.as_text()
        if self._model:
            item["model"] = audit.spelled(
                "model", audit.schema.find("model", self._model).as_text()
            )
        item |= audit.weight() | audit.latest() | audit.voter() | audit.shown()
        rows = audit.select(None, [item], audit.labels())
        return rows.filter(F.col("label") != MISSING)

    @cached_property
    def settled(self) -> DataFrame:
        keys = {key: as_word(key) for key in self.keys}
        rows = with_grade_ends(self.rows).withColumns(keys | {"n_rows": F.lit(1)})
        return settled(rows, self.audit.settings, self.keys)

    @cached_property
    def tallies(self) -> dict[str, Any]:
        """`n_untyped` counts the non-failures without a failure type. Grades have their ends."""
        label = F.col("label")
        sums = {name: F.col(name) for name in ("n_rows", "n_duplicated", "n_conflicts", "n_ties")}
        sums["n_invalid"] = (label == INVALID).cast("long")
        sums["n_labels"] = (label < MISSING).cast("long")
        if "failure_type" in self.keys:
            is_good = (label == NEGATIVE) & F.lit(not self.audit.settings.label.scale)
            sums["n_untyped"] = (is_good & (F.col("failure_type") == "")).cast("long")
        totals = {name: F.coalesce(F.sum(column), F.lit(0)) for name, column in sums.items()}
        totals |= grade_ends(self.settled.columns)
        return dict(zip(totals, self.settled.agg(*totals.values()).collect()[0], strict=True))

    def joined_to(self, verdicts: DataFrame) -> DataFrame:
        """No row is multiplied, as each key has one label."""
        values = [name for name in _VALUES if name in self.settled.columns]
        firsts = self.settled.filter(F.col("is_first") & has_id(self.audit.settings))
        labels = firsts.select(*self._keys_apart(), *values, *self.audit.show)
        # Sail holds the left side in memory.
        if self.tallies["n_rows"] <= _MOST_BROADCAST:
            joined = F.broadcast(labels).join(verdicts, self._matches_by_hash(), "right")
        else:
            joined = labels.join(verdicts, self._matches(), "right")
        joined = joined.withColumn("label", F.coalesce("label", F.lit(MISSING)))
        return joined.drop(*(f"other_{key}" for key in self._joined_on()))

    def every_vote_beside(self, verdicts: DataFrame) -> DataFrame:
        """A row for each label and verdict of one item, before the labels are settled."""
        votes = self.rows.select(*self._keys_apart(), "label", "label_grade")
        return verdicts.drop("label").join(F.broadcast(votes), self._matches())

    def unmatched_by(self, verdicts: DataFrame) -> DataFrame:
        """The labels that no verdict takes, with their `raw_id_` columns and `keys`."""
        labels = self.settled.filter(F.col("label") < MISSING)
        return labels.join(verdicts.select(*self._keys_apart()), self._matches(), "left_anti")

    @property
    def _model(self) -> str | None:
        """The audit's column that says which judge a label is for."""
        settings = self.audit.settings
        name = settings.model_column
        if name is None and settings.prediction.columns:
            # Labels for some of a wide table's judges, unless the source uses the name too.
            name = None if self.source.schema.has("model") else "model"
        return name if name and self.audit.schema.has(name) else None

    def _joined_on(self) -> dict[str, Column]:
        ids = {key: F.col(key) for key in id_keys(self.audit.settings.id)}
        return ids | {key: as_word(key) for key in self.keys}

    def _keys_apart(self) -> list[Column]:
        """The keys of one side of a join, under names that the other side does not have."""
        return [column.alias(f"other_{key}") for key, column in self._joined_on().items()]

    def _matches(self) -> list[Column]:
        return [column == F.col(f"other_{key}") for key, column in self._joined_on().items()]

    def _matches_by_hash(self) -> list[Column]:
        """Returns `_matches` led by a hash, which Spark looks up quicker than text."""
        pairs = [(column, F.col(f"other_{key}")) for key, column in self._joined_on().items()]
        own_hash, other_hash = (F.xxhash64(*side) for side in zip(*pairs, strict=True))
        # Written with ==, these would become keys of the look-up again.
        return [own_hash == other_hash, *(own.between(other, other) for own, other in pairs)]
