"""The inputs as standard rows: one for each item, model and failure type, whatever their shape.

Their columns are `cell_keys`, `id_keys`, and the states `verdict` and `label`. With their
settings come `score`, `weight`, `tags` (an array, on failures) and `drawn_flagged`.
"""

from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.ids import id_keys
from spec_metrics.counting.labels import LabelTable
from spec_metrics.counting.outcomes import MISSING, is_flagged, trimmed
from spec_metrics.counting.reading import Part, Reader
from spec_metrics.counting.repeats import collapsed, has_id, settled
from spec_metrics.errors import InputError, SettingsError, listed, shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.counts import ANY_TYPE, MOST_FAILURE_TYPES, REFERENCE_SET


@dataclass(frozen=True)
class Rows:
    """`each` has every row as delivered. `label_table` is where its labels were joined from."""

    role: str
    each: DataFrame
    settings: Settings
    label_table: LabelTable | None = None

    @cached_property
    def tallied(self) -> DataFrame:
        """A row here stands for `n_rows` rows and `n_labels` labels; repeats hold no label."""
        return self._tallied(self.each)

    @cached_property
    def labelled(self) -> DataFrame:
        """The rows of `tallied` that count in the audit."""
        is_labelled = F.col("label") < MISSING
        return self._tallied(self.each.filter(is_labelled)).filter(is_labelled)

    def _tallied(self, rows: DataFrame) -> DataFrame:
        settings, ids = self.settings, id_keys(self.settings.id)
        is_written = trimmed(F.coalesce("raw_date", F.lit(""))) != ""
        rows = rows.withColumn("has_bad_date", F.col("day").isNull() & is_written)
        if not ids or ids[0] not in rows.columns:
            return rows.withColumns({"n_rows": F.lit(1), "n_labels": F.lit(1)})
        # One shuffle by id serves every window below.
        rows = collapsed(rows, settings).repartition(*ids)
        rows = rows.withColumns({key: trimmed(F.col(key)) for key in ("model", "failure_type")})
        if self.label_table:
            keys = (F.lower(key) for key in self.label_table.keys)
            place = F.row_number().over(SparkWindow.partitionBy(*ids, *keys).orderBy("label"))
            rows = rows.withColumn("n_matched", ((place == 1) & has_id(settings)).cast("long"))
        rows = settled(rows, settings, ["model", "failure_type"])
        if settings.flagged_by and not settings.prediction.columns:
            rows = _with_drawn_flag(rows, settings)
        return rows


def verdict_rows(
    source: Reader, window: Window, types: list[str] | None = None, extra: Part | None = None
) -> DataFrame:
    """The source without labels. If it names no failure type, each verdict serves all `types`."""
    settings = source.settings
    if named := source.optional("failure_type"):
        kinds: list[Part] = [{"failure_type": named.as_text()}]
    else:
        default = [ANY_TYPE] if settings.failure_tags else settings.label.names
        kinds = [{"failure_type": F.lit(name)} for name in types or default]
    item = _item(source) | source.latest(required=False) | (extra or {})
    return source.select(window, [item], source.verdicts(), kinds)


def source_rows(source: Reader, audit: Reader | None, window: Window) -> Rows:
    settings = source.settings
    _refuse_driver_without_id(settings)
    if audit is None:
        if both := _named_as_labels(settings):
            raise SettingsError(
                f"`prediction` and `label` both name {listed(both)}, so the judge would be scored "
                "against itself. Name the column of people's labels, or their table in `audit`."
            )
        item = _item(source) | source.weight() | source.latest()
        each = source.select(window, [item], source.verdicts(), source.labels())
        return Rows("source", each, settings)
    if is_reference_set(audit):
        verdicts = verdict_rows(source, window, _types_of(audit, source))
        each = verdicts.drop(*id_keys(settings.id)).withColumn("label", F.lit(MISSING))
        return Rows("source", each, settings)
    table = LabelTable(audit, source)
    verdicts = verdict_rows(source, window, _types_of(audit, source))
    return Rows("source", table.joined_to(verdicts), settings, table)


def is_reference_set(audit: Reader) -> bool:
    """Whether the audit has verdicts. A label column named like the prediction's holds none."""
    names = set(audit.settings.prediction.names) - set(_named_as_labels(audit.settings))
    return any(map(audit.schema.has, names))


def _named_as_labels(settings: Settings) -> list[str]:
    labels = set(map(folded, settings.label.names))
    return [name for name in settings.prediction.names if folded(name) in labels]


def reference_rows(audit: Reader, window: Window, model: str | None, kind: str | None) -> Rows:
    """`model` and `kind` name the model and the failure type where the audit has no column."""
    settings = audit.settings
    has_ids = all(audit.schema.has(name) for name in settings.id)
    if not has_ids:
        settings = settings.model_copy(update={"id": ()})
        _refuse_driver_without_id(settings)
    item = audit.day(required=False) | audit.strata(REFERENCE_SET) | audit.drawn_flagged()
    item |= audit.weight() | (audit.ids() | audit.latest() if has_ids else {})
    each = audit.select(window, [item], audit.verdicts(model), audit.labels(kind))
    return Rows("audit", each.filter(F.col("label") != MISSING), settings)


def _item(source: Reader) -> Part:
    return source.day() | source.strata() | source.ids() | source.drawn_flagged()


def _types_of(audit: Reader, source: Reader) -> list[str] | None:
    """The failure types that only the audit's rows name."""
    named = audit.optional("failure_type")
    if named is None or source.optional("failure_type"):
        return None
    kinds = audit.frame.select(trimmed(named.as_text()).alias("kind")).filter("kind != ''")
    spellings = kinds.groupBy(F.lower("kind")).agg(F.min("kind"))
    types = sorted(row[1] for row in spellings.limit(MOST_FAILURE_TYPES + 1).collect())
    if len(types) > MOST_FAILURE_TYPES:
        raise InputError(
            f"`failure_type` is {shown(named.name)}, which has more than {MOST_FAILURE_TYPES} "
            "values in the audit. Name a column with fewer."
        )
    return types


def _refuse_driver_without_id(settings: Settings) -> None:
    if settings.flagged_by and not (settings.id or settings.prediction.columns):
        raise SettingsError(
            f"`flagged_by` is {shown(settings.flagged_by)}, and finding its flag for another "
            "model's row needs `id`. Set it to columns that name an item wherever labels are."
        )


def _with_drawn_flag(rows: DataFrame, settings: Settings) -> DataFrame:
    """A label on an item with no row of the `flagged_by` model was not drawn on its flags."""
    is_driver = (F.col("model") == settings.flagged_by) & (F.col("label") < MISSING)
    flag = F.when(is_driver, is_flagged(F.col("verdict"), settings.no_verdict))
    item = SparkWindow.partitionBy(*id_keys(settings.id), "failure_type")
    shared = F.when(has_id(settings), F.max(flag).over(item))
    rows = rows.withColumn("drawn_flagged", F.coalesce(flag, shared))
    undrawn = (F.col("label") < MISSING) & F.col("drawn_flagged").isNull()
    return rows.withColumns(
        {
            "n_undrawn": F.when(undrawn, F.col("n_labels")).otherwise(0),
            "label": F.when(undrawn, MISSING).otherwise(F.col("label")),
        }
    )
