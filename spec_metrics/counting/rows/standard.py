"""The inputs as standard rows: one for each item, judge and failure type, whatever their shape.

Their columns are `cell_keys`, `id_keys`, and the states `verdict` and `label`. With their
settings come `score`, `weight`, `tags` (a JSON list, on failures), `drawn_on`, `is_rerun`,
`cluster_number`, `doubt` and `votes`, and with a reader's `show` its keys.
"""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.audit import WHICH_KIND, LabelTable, has_ids, named_as_labels
from spec_metrics.counting.rows.keys import id_keys, with_own_clusters
from spec_metrics.counting.rows.outcomes import doubt_of, trimmed, with_bands, with_grade_ends
from spec_metrics.counting.rows.reading import Part, Reader
from spec_metrics.counting.rows.repeats import (
    collapsed,
    has_id,
    is_audited,
    settled,
    with_one_verdict,
)
from spec_metrics.counting.rows.versions import with_labels_of_other_versions, with_reruns
from spec_metrics.counting.rows.votes import (
    HAS_OWN_VOTES,
    IS_COPY,
    VOTES,
    as_digit,
    differs,
    digit_of,
)
from spec_metrics.errors import InputError, SettingsError, listed, shown
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.tables.daily import (
    CLUSTER_KEY,
    FIRST_LABEL,
    IS_DISPUTED,
    IS_RERUN,
    OF_TRAFFIC,
    REFERENCE_SET,
    REVIEW,
)
from spec_metrics.tally.scale import MISSING, SKIP_MARK, SKIPPED

_MOST_NAMES = 100_000


@dataclass(frozen=True)
class Rows:
    """`each` has every row, with its item's verdict. Its labels may come from `label_table`."""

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

    @cached_property
    def voted(self) -> DataFrame:
        """The rows of `labelled`, and the rows with a doubt."""
        audited = self._tallied(self.each.filter(is_audited(self.each)))
        return audited.filter(is_audited(audited) & (F.col("n_labels") > 0))

    def _tallied(self, rows: DataFrame) -> DataFrame:
        settings, ids = self.settings, id_keys(self.settings.id)
        has_bad_date = trimmed(F.coalesce("raw_date", F.lit(""))) != ""
        ids = ids if ids and ids[0] in rows.columns else []
        has_votes = settings.annotator and {"voter", VOTES} & set(rows.columns)
        rows = with_bands(with_grade_ends(rows), settings).withColumn("has_bad_date", has_bad_date)
        if settings.cluster:
            rows = with_own_clusters(rows, ids)
        if not ids:
            return rows.withColumns({"n_rows": F.lit(1), "n_labels": F.lit(1)})
        rows, item = collapsed(rows, settings), ids
        if settings.cluster:
            # Unlabelled rows have lost their ids, and one task would get all their clusters.
            spread = F.when(~is_audited(rows), F.col(CLUSTER_KEY))
            rows, item = rows.withColumn("spread", spread), [*ids, "spread"]
        # One shuffle by id serves every window below.
        rows = rows.repartition(*item)
        rows = rows.withColumns({key: trimmed(F.col(key)) for key in ("model", "failure_type")})
        if self.label_table:
            names = (F.lower(key) for key in self.label_table.keys)
            place = F.row_number().over(SparkWindow.partitionBy(*item, *names).orderBy("label"))
            is_match = (place == 1) & has_id(settings) & (F.col("label") < MISSING)
            rows = rows.withColumn("n_matched", is_match.cast("long"))
        keys = [*item[len(ids) :], "model", "failure_type", *filter(None, [settings.version_key])]
        rows = settled(rows, settings, keys, are_agreed=bool(self.label_table))
        has_quotas = settings.audit_design.has_quota_by_verdict and not settings.drawing_rule
        if settings.version_key and has_quotas:
            rows = with_labels_of_other_versions(rows, item, settings)
        has_own_labels = not self.label_table or "model" in self.label_table.keys
        if settings.model_column and has_own_labels:
            rows = _with_shared_labels(rows, item, settings)
        if settings.experts and (
            settings.model_column or settings.prediction.columns[1:] or settings.label.columns[1:]
        ):
            rows = _with_disputes(rows, item)
        if settings.driver and not settings.prediction.columns:
            rows = _with_drawn_flag(rows, item, settings)
        if has_votes and (settings.model_column or settings.prediction.columns):
            rows = _with_copies(rows, item)
        return rows


def verdict_rows(source: Reader, window: Window, types: list[str] | None = None) -> DataFrame:
    """The source without labels. If it names no failure type, each verdict serves all `types`."""
    settings = source.settings
    if (named := source.name("failure_type")) is not None:
        kinds: list[Part] = [{"failure_type": named}]
    else:
        kinds = [{"failure_type": F.lit(name)} for name in types or settings.default_types]
    item = _item(source) | source.latest(required=False)
    return source.select(window, [item], source.verdicts(), kinds)


def source_rows(
    source: Reader, audit: Reader | None, window: Window, types: list[str] | None
) -> Rows:
    """`types` are the failure types that only the audit names."""
    settings = source.settings
    _refuse_driver_without_id(settings)
    if (audit is None or is_reference_set(audit)) and (both := named_as_labels(settings)):
        raise SettingsError(
            f"`prediction` and `label` both name {listed(both)}, so the judge would be scored "
            "against itself. Name the column of people's labels, or their table in `audit`."
        )
    if audit is None:
        item = _item(source) | source.weight() | source.latest() | source.voter()
        each = source.select(window, [item], source.verdicts(), source.labels())
        return Rows("source", _with_skips(_by_item(each, settings), settings), settings)
    if not is_reference_set(audit):
        table = LabelTable(audit, source)
        each = table.joined_to(_by_item(verdict_rows(source, window, types), settings))
        return Rows("source", _with_skips(each, settings), settings, table)
    each = verdict_rows(source, window, types).withColumn("label", F.lit(MISSING))
    if has_ids(audit) and settings.on_duplicate != "error":
        return Rows("source", _by_item(each, settings), settings)
    return Rows("source", with_reruns(each, settings).drop(*id_keys(settings.id)), settings)


def is_reference_set(audit: Reader) -> bool:
    return audit.settings.audit_kind == "reference"


def reference_rows(audit: Reader, window: Window, model: str | None, kind: str | None) -> Rows:
    """`model` and `kind` name the judge and the failure type where the audit has no column."""
    settings = audit.settings
    if not has_ids(audit):
        settings = settings.model_copy(update={"id": (), "on_duplicate": "error"})
        if settings.annotator:
            for name in audit.settings.id:
                audit.schema.find("id", name)
        _refuse_driver_without_id(settings)
    item = audit.day(required=False) | audit.strata(REFERENCE_SET) | audit.drivers_verdict()
    item |= audit.shown() | audit.weight() | audit.cluster(required=False)
    item |= audit.ids() | audit.latest() | audit.voter() if has_ids(audit) else {}
    each = audit.select(window, [item], audit.verdicts(model), audit.labels(kind))
    each = _by_item(each, settings).filter(F.col("label") != MISSING)
    return Rows("audit", _with_skips(each, settings), settings)


def _by_item(rows: DataFrame, settings: Settings) -> DataFrame:
    return with_one_verdict(with_reruns(rows, settings), settings)


def _with_skips(rows: DataFrame, settings: Settings) -> DataFrame:
    if not settings.label.skipped:
        return rows
    label = F.col("label")
    doubt = F.when(label == SKIP_MARK, SKIPPED).otherwise(doubt_of(rows))
    return rows.withColumns(
        {"doubt": doubt, "label": F.when(label == SKIP_MARK, MISSING).otherwise(label)}
    )


def _item(source: Reader) -> Part:
    names = source.ids() | source.cluster()
    return source.day() | source.strata() | names | source.drivers_verdict() | source.shown()


def names_in(audit: Reader) -> pd.DataFrame:
    """The audit's rows for each `model` and `failure_type`, as far as it has those columns."""
    fields = {key: field for key in ("model", "failure_type") if (field := audit.optional(key))}
    if not fields:
        return pd.DataFrame()
    names = [trimmed(field.as_text()).alias(key) for key, field in fields.items()]
    counts = audit.frame.groupBy(*names).agg(F.count(F.lit(1)).alias("n_rows"))
    found: pd.DataFrame = counts.orderBy(F.desc("n_rows")).limit(_MOST_NAMES).toPandas()
    return found.mask(found == "").assign(day=None)


def _refuse_driver_without_id(settings: Settings) -> None:
    if settings.driver and not (settings.id or settings.prediction.columns):
        raise SettingsError(
            f"`flagged_by` is {shown(settings.driver)}, and finding its flag for another "
            "model's row needs `id`. Set it to columns that name an item wherever labels are."
        )


def _with_shared_labels(rows: DataFrame, keys: list[str], settings: Settings) -> DataFrame:
    """Counts the labels whose item has one for another judge too, and those that then differ."""
    label = F.when((F.col("label") < MISSING) & has_id(settings), F.col("label"))
    item = SparkWindow.partitionBy(*keys, "failure_type")
    tests = {"n_shared": F.count(label).over(item) > 1, "n_unlike": differs(label, item)}
    return rows.withColumns({n: (label.isNotNull() & t).cast("long") for n, t in tests.items()})


def _with_disputes(rows: DataFrame, keys: list[str]) -> DataFrame:
    """Experts may see the items on which any judge, for any type, is against the labellers."""
    review = F.col(REVIEW)
    disputes = F.coalesce(F.col("verdict") != digit_of(review, FIRST_LABEL), F.lit(False)).cast(
        "int"
    )
    by_others = F.sum(disputes).over(SparkWindow.partitionBy(*keys)) > disputes
    return rows.withColumn(REVIEW, review + as_digit(by_others, IS_DISPUTED))


def _with_copies(rows: DataFrame, keys: list[str]) -> DataFrame:
    """Marks the rows whose votes another judge's row has too, so that each vote counts once."""
    counts = is_audited(rows) & (F.col("n_labels") > 0) & F.col(VOTES).isNotNull()
    if IS_RERUN in rows.columns:
        counts &= ~F.col(IS_RERUN)
    item = SparkWindow.partitionBy(*keys, "day", "failure_type")
    is_copy = F.row_number().over(item.orderBy(counts.desc(), "model")) > 1
    found = {IS_COPY: is_copy, HAS_OWN_VOTES: differs(F.when(counts, F.col(VOTES)), item)}
    return rows.withColumns({name: F.when(counts, own) for name, own in found.items()})


def _with_drawn_flag(rows: DataFrame, keys: list[str], settings: Settings) -> DataFrame:
    """A label on an item with no row of the `flagged_by` judge was not drawn on its flags."""
    is_own, is_labelled = F.col("model") == F.lit(settings.driver), F.col("label") < MISSING
    if IS_RERUN in rows.columns:
        is_own &= ~F.col(IS_RERUN)
    own = F.when(is_own, F.col("verdict"))
    flag = F.when(is_labelled, own)
    item = SparkWindow.partitionBy(*keys, "failure_type")
    shared = F.when(has_id(settings), F.min(flag).over(item))
    is_open = doubt_of(rows).isNotNull() & ~is_labelled
    drawn = F.when(is_open, F.min(own).over(item)).otherwise(F.coalesce(flag, shared))
    drivers_day = F.max(F.when(is_own & is_labelled & has_id(settings), F.col("day"))).over(item)
    rows = rows.withColumns({"drawn_on": drawn, "drivers_day": drivers_day})
    undrawn = is_labelled & F.col("drawn_on").isNull()
    is_on_other_day = is_labelled & (F.col("day") != F.col("drivers_day"))
    return rows.withColumns(
        {
            "n_undrawn": F.when(undrawn, F.col("n_labels")).otherwise(0),
            "n_on_other_day": F.when(is_on_other_day, F.col("n_labels")).otherwise(0),
            "label": F.when(undrawn, MISSING).otherwise(F.col("label")),
        }
    )


# An audit that has its own verdicts, and so stands beside the traffic instead of joining it.

# A judge is not thought too good to be true on fewer labels.
_TELLING_LABELS = 10
# Nor is it refused unless even a judge this good would hardly ever have made no mistake.
_BEST_SENSITIVITY, _BEST_SPECIFICITY, _TOO_LUCKY = 0.95, 0.99, 1e-3
_NOTABLE_SHARE = 0.01


def lacking_columns(audit: Reader) -> list[str]:
    """Refuses those that the design needs, and warns of the others."""
    settings, warnings = audit.settings, []
    is_curated = not settings.audit_design.samples_traffic
    # Failure rates among flags move with the prevalence, so they cannot serve other days.
    needs_days = not is_curated and settings.reported_periods != ("all",)
    if settings.date and needs_days and not audit.optional("date"):
        raise _lacks("date", settings.date, settings)
    absent = [name for name in settings.breakdown if not audit.schema.has(name)]
    for name in absent:
        if not is_curated or name in settings.stratified_by:
            raise _lacks("strata", name, settings)
    if absent:
        warnings.append(
            f"The audit has no column {listed(absent)}. Its labels stand under {REFERENCE_SET!r} "
            "there, and correct only the rows that are not split by it."
        )
    return warnings


def read_reference(audit: Reader, window: Window, traffic: pd.DataFrame) -> Rows:
    model = _only_value(audit, "model", traffic)
    kind = None if audit.settings.label.columns else _only_value(audit, "failure_type", traffic)
    return reference_rows(audit, window, model, kind)


def doubts_of_reference(
    labels: pd.DataFrame, traffic: pd.DataFrame, settings: Settings, is_guessed: bool
) -> list[str]:
    """Signs that its verdicts are not those of the traffic's judge. They stop a mere guess."""
    n_failures, n_others, *wrong = (labels[cell].sum() for cell in ("tp", "tn", "fp", "fn"))
    if (
        is_guessed
        and settings.method.is_binary
        and n_failures + n_others >= _TELLING_LABELS
        and not any(wrong)
    ):
        doubt = (
            f"The audit has {listed(settings.prediction.names, 3)} too, and all "
            f"{n_failures + n_others:,} of them equal their label, as people's own answers would. "
            f"{WHICH_KIND}"
        )
        if _BEST_SENSITIVITY**n_failures * _BEST_SPECIFICITY**n_others < _TOO_LUCKY:
            raise InputError(doubt)
        return [doubt]
    # A vote among several runs is a better judge than one run, so both sides need the same.
    sides = {"audit": labels, "source": traffic}
    split = [role for role, cells in sides.items() if cells["n_split"].any()]
    if len(split) != 1:
        return []
    doubt = (
        f"`on_duplicate` settled conflicting verdicts in the {split[0]} alone. Unless the judge "
        "ran as often on the audit's items as on the source's, the corrected prevalence is wrong."
    )
    voted = sides.pop(split[0])
    [single] = sides.values()
    is_common = voted["n_split"].sum() > _NOTABLE_SHARE * voted["n_rows"].sum()
    if is_guessed and is_common and not single["n_repeats"].any():
        raise InputError(
            f"{doubt} Keep one run of each with `{setting_for(split[0], 'where')}`. If the other "
            "side's verdicts are such votes already, set `audit_kind: reference`."
        )
    return [doubt]


def as_reference(labels: pd.DataFrame, traffic: pd.DataFrame) -> pd.DataFrame:
    """The audit's entries with no traffic."""
    labels = labels.assign(**{name: 0 for name in OF_TRAFFIC if name in labels})
    for key in ("model", "failure_type"):
        in_audit, in_source = (sorted(set(cells[key]), key=str) for cells in (labels, traffic))
        if in_audit and not set(in_audit) & set(in_source):
            raise InputError(
                f"`{key}`: the audit has {listed(in_audit, 5)} and the source "
                f"{listed(in_source, 5)}, with none in common. Use the same names in both."
            )
    return labels


def _only_value(audit: Reader, key: str, traffic: pd.DataFrame) -> str | None:
    name = audit.settings.column_for(key)
    if name is None or audit.schema.has(name):
        return None
    values = sorted(set(traffic[key]), key=str)
    if len(values) > 1:
        raise InputError(
            f"`{key}` is {shown(name)}, with the values {listed(values, 5)}, but the audit has "
            "verdicts of its own and no such column. Add it, or pick one value with `where`."
        )
    return values[0] or " "  # Trimmed to a missing value again.


def _lacks(setting: str, name: str, settings: Settings) -> InputError:
    return InputError(
        f"`{setting}` names {shown(name)}, but the audit has no such column. It has its own "
        f"{listed(settings.prediction.names, 3)}, so it is not joined to the source: add "
        f"{shown(name)} to it, or set `id` and `audit_kind: labels`."
    )
