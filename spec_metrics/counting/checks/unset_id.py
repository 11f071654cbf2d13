"""Refusals of labelled rows that a column like `id` shows to be copies, while `id` is not set."""

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_of
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tally.scale import MISSING

_ITEM = ["column", "item", "day", "failure_type"]
# So many repeats, or this share of the labels, move no figure.
_MOST_SLIPS, _SHARE_OF_SLIPS = 2, 0.01
_TELLING_ITEMS = 10
_ROWS_TO_COMPARE = 200_000
# Draws on each model's own flags meet on some items, but not on nearly all of so many, unless they
# take most rows.
_FEWEST_SHARED, _NEARLY_ALL, _MOST_ROWS = 20, 0.98, 0.9
# Standard errors.
_MOST_ERRORS = 4


def check_unset_id(cells: pd.DataFrame, reader: Reader, window: Window) -> list[str]:
    """`reader` holds the labels of `cells`."""
    settings, names = reader.settings, reader.id_like_columns
    if settings.id or not names or not cells["n_labelled"].any():
        return []
    ids = [
        {"column": F.lit(name), "item": id_of(reader.schema.find("id", name)).cast("string")}
        for name in names
    ]
    day = [reader.day(required=False)]
    rows = reader.select(window, day, ids, reader.verdicts(" "), reader.labels())
    rows = rows.dropna(subset="item")
    _refuse_votes(cells, rows, reader.role, len(settings.method.scale))
    if settings.audit_design.has_quota_by_verdict and settings.model_column:
        _refuse_shared_labels(cells, rows, settings)
    return []


def shares_its_labels(cells: pd.DataFrame, n_shared: pd.Series, settings: Settings) -> bool:
    """`n_shared` has, by model, the labels that another model has alike for the same item."""
    own = cells[["n_rows", "n_labelled"]].groupby(cells["model"]).sum()
    least = (_NEARLY_ALL * own["n_labelled"]).clip(lower=_FEWEST_SHARED)
    is_shared = n_shared.reindex(own.index, fill_value=0) >= least
    is_partial = (own["n_labelled"] < _MOST_ROWS * own["n_rows"]).all()
    return bool(is_shared.any() and is_partial and _follow_flags(cells, settings))


def _follow_flags(cells: pd.DataFrame, settings: Settings) -> bool:
    """Whether some model's flags have more or fewer labels than chance would give them.

    Labels that were drawn at random serve every model rightly, under `by_flag` too.
    """
    if settings.prediction.scale:  # The cells do not show its classes.
        return True
    counts = cells[["n_flagged", "n_passed", *CONFUSION]]
    own = counts.groupby([cells[key] for key in settings.breakdown.cell_keys], dropna=False).sum()
    rate = (own["n_flagged"] / (own["n_flagged"] + own["n_passed"])).fillna(0)
    expected = own[list(CONFUSION)].sum(axis=1) * rate
    excess, variance = (
        part.groupby(level="model").sum()
        for part in (own["tp"] + own["fp"] - expected, expected * (1 - rate))
    )
    return bool((excess**2 > _MOST_ERRORS**2 * variance).any())


def _refuse_votes(cells: pd.DataFrame, rows: DataFrame, role: str, n_classes: int) -> None:
    """A row for each annotator would count as so many items."""
    n_labelled, size = int(cells["n_labelled"].sum()), F.col("size")
    n_others = int(cells["n_rows"].sum()) - n_labelled

    def items(some: DataFrame) -> DataFrame:
        return some.groupBy(*_ITEM, "model").agg(
            F.count(F.lit(1)).alias("size"),
            F.when(F.min("verdict") == F.max("verdict"), F.min("verdict")).alias("verdict"),
        )

    repeated = items(rows.filter(F.col("label") < MISSING)).filter(size > 1).groupBy("column")
    alike = (F.count_if(F.col("verdict") == state) for state in (*range(n_classes), MISSING))
    found = repeated.agg(F.sum(size), F.count(size), *alike).collect()
    for name, n_rows, n_items, *n_alike in sorted(found):
        if (n_repeats := n_rows - n_items) <= max(_MOST_SLIPS, _SHARE_OF_SLIPS * n_labelled):
            continue
        # If the id names a conversation, its rows repeat unlabelled too, or differ in verdict.
        step, odds = n_others // _ROWS_TO_COMPARE + 1, n_others / n_labelled
        n_expected = n_repeats * min(odds, odds**2) / step
        if n_expected >= 2 * _TELLING_ITEMS:
            unlabelled = rows.filter((F.col("label") >= MISSING) & (F.col("column") == name))
            some = items(unlabelled.filter(F.xxhash64("item") % step == 0))
            n_seen, n_distinct = some.agg(F.sum(size), F.count(size)).collect()[0]
            are_copies = bool(n_seen) and n_seen - n_distinct < n_expected / 10
        else:
            are_copies = sum(n_alike) == n_items and sorted(n_alike[:-1])[-2] >= _TELLING_ITEMS
        if are_copies:
            raise InputError(
                f"`id` is not set, and in the {role} {counted(n_rows, 'labelled row')} share "
                f"{counted(n_items, 'value')} of {shown(name)}, as when each annotator has a row. "
                f"Each would count as an item of its own. Set `id: [{name}]` and "
                "`on_duplicate: majority`."
            )


def _refuse_shared_labels(cells: pd.DataFrame, rows: DataFrame, settings: Settings) -> None:
    if cells["model"].nunique() < 2:
        return
    labelled = rows.filter(F.col("label") < MISSING)
    items = labelled.groupBy(*_ITEM).agg(
        F.collect_set("model").alias("models"), (F.min("label") == F.max("label")).alias("is_alike")
    )
    shared = items.filter(F.col("is_alike") & (F.size("models") > 1))
    each = shared.select("column", F.explode("models").alias("model"))
    counts: pd.DataFrame = each.groupBy("column", "model").count().toPandas()
    for name, own in counts.groupby("column"):
        if shares_its_labels(cells, own.set_index("model")["count"], settings):
            raise InputError(
                f"`flagged_by` is missing, but `design` is 'by_flag' and "
                f"{listed(sorted(own['model']), 6)} share their labels. Set it to the model whose "
                f"flags decided what was labelled, and set `id: [{name}]`."
            )
