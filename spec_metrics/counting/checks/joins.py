"""Refusals and warnings about which label belongs to which verdict."""

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.checks.drivers import Suspects, refuse_shared_draw
from spec_metrics.counting.checks.faults import some_items
from spec_metrics.counting.rows.keys import id_keys, id_of
from spec_metrics.counting.rows.outcomes import is_flagged
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.repeats import has_id
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.formatting import percent
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.voters import CHOICES
from spec_metrics.tables.columns import SERIES_KEYS
from spec_metrics.tally.scale import MISSING


def tally(name: str, cells: pd.DataFrame, rows: Rows) -> int:
    """Over the rows, and over the table that their labels came from."""
    return int(cells[name].sum()) + (rows.label_table.tallies[name] if rows.label_table else 0)


def n_unmatched(cells: pd.DataFrame, rows: Rows) -> int:
    table = rows.label_table
    return table.tallies["n_labels"] - int(cells["n_matched"].sum()) if table else 0


def check_repeats(cells: pd.DataFrame, rows: Rows) -> list[str]:
    settings, table = rows.settings, rows.label_table
    if settings.on_duplicate == "error":
        if table and (n_conflicts := table.tallies["n_conflicts"]):
            raise _conflict(n_conflicts, "audit", table.settled, table.keys, settings)
        if n_conflicts := cells["n_conflicts"].sum():
            keys = ["model"] if settings.model_column or settings.prediction.columns else []
            raise _conflict(n_conflicts, rows.role, rows.tallied, keys, settings)
        if rows.role == "source" and cells["n_duplicated"].any():
            _refuse_tilting_repeats(rows)
    warnings = []
    if n_repeats := cells["n_repeats"].sum():
        n_split, n_tied = cells["n_split"].sum(), cells["n_verdict_ties"].sum()
        split = f" `on_duplicate` settled the verdicts of {counted(n_split, 'item')}"
        split += f", of which {n_tied:,} tie and count as having none." if n_tied else "."
        warnings.append(
            f"Not counted again in the {rows.role}: {counted(n_repeats, 'repeat')} of an item's "
            f"verdict.{split if n_split else ''}"
        )
    if n_duplicated := tally("n_duplicated", cells, rows):
        n_conflicts = tally("n_conflicts", cells, rows)
        conflicts = f" `on_duplicate` settled {counted(n_conflicts, 'conflict')}."
        if settings.annotator is None:
            conflicts += " Set `annotator` to give each person one vote, and to see how they agree."
        warnings.append(
            f"Not counted again in the audit: {counted(n_duplicated, 'repeat')} of a labelled "
            f"item.{conflicts if n_conflicts else ''}"
        )
    if n_ties := tally("n_ties", cells, rows):
        fate = {
            "half": "a part of each class" if settings.label.scale else "half a failure",
            "unlabelled": "unlabelled",
            "positive": "failures",
            "negative": "non-failures",
        }
        warnings.append(
            f"Counted as {fate[settings.on_tie]}: {counted(n_ties, 'item')} whose conflicting rows "
            "tie under `on_duplicate`."
        )
    return warnings


def check_join(cells: pd.DataFrame, rows: Rows, window: Window, guessed_types: bool) -> list[str]:
    table, settings = rows.label_table, rows.settings
    if table is None or cells.empty:
        return []
    n_labels, n_left = table.tallies["n_labels"], n_unmatched(cells, rows)
    if not table.tallies["n_rows"]:
        return [f"The audit holds no label in {listed(settings.label.names, 3)}."]
    warnings = []
    judges = [cells[key].fillna("") for key in ("model", settings.version_key) if key]
    most_labels = cells["n_labelled"].groupby(judges).sum().max()
    if "failure_type" not in table.keys and most_labels > cells["n_matched"].sum():
        found = (
            f"The audit has no {shown(settings.failure_type)} column, so one label serves each of "
            f"{listed(sorted(cells['failure_type'].dropna().unique()), 4)}. If it is for one type, "
            "pick that with `where`, or add the column to the audit."
        )
        if guessed_types:
            raise InputError(f"{found} If it is for all, set `failure_type: failure_type`.")
        warnings.append(found)
    # Labels of days outside the window match nothing, and should not.
    if not window.is_everything:
        if n_labels and n_left == n_labels:
            warnings.append(f"No label of the audit matches a verdict of {window}.")
    elif n_labels and n_left == n_labels:
        raise _nothing_matches(rows, n_labels)
    elif n_left:
        warnings.append(
            f"Left out: {n_left:,} of {counted(n_labels, 'label')} in the audit, which match no "
            f"verdict{' that passes `where`' if settings.where else ''}. "
            "`spec-metrics check` shows some."
        )
    return warnings


def _refuse_tilting_repeats(rows: Rows) -> None:
    """Refuses repeats that tilt the flag rate. Without a rule, they count in the traffic only."""
    settings, verdict = rows.settings, F.col("verdict")
    judged = rows.each.filter((verdict < MISSING) | F.lit(settings.no_verdict != "exclude"))
    series = filter(None, ("day", "model", "failure_type", settings.version_key))
    scale = settings.method.scale
    height = is_flagged(verdict, scale).cast("int")
    if scale.is_listed:
        height = F.least(verdict, F.lit(len(scale) - 1)) / (len(scale) - 1)
    items = judged.groupBy(*id_keys(settings.id), *series).agg(
        F.count(F.lit(1)).alias("n"),
        F.avg(height).alias("share"),
    )
    once = F.when(has_id(settings), 1).otherwise(F.col("n"))
    sums = (F.sum(size * part) for size in (F.col("n"), once) for part in (F.col("share"), 1))
    for model, _, *counts in items.groupBy("model", "failure_type").agg(*sums).collect():
        of_rows, of_items = counts[0] / counts[1], counts[2] / counts[3]
        variance = of_items * (1 - of_items)
        if abs(of_rows - of_items) > max(2 * (variance / counts[3]) ** 0.5, variance / 100):
            found = f"flags {percent(of_rows)} of the rows, but {percent(of_items)} of the items"
            found = "gives them other verdicts than the rest" if scale.is_listed else found
            raise InputError(
                "`on_duplicate` is 'error', and in the source some items have more rows than "
                f"others: {shown(model)} {found}. To count each item once, set `on_duplicate` "
                f"to {CHOICES}; if they are different items, add a column to `id`."
            )


def _conflict(
    number: int, role: str, rows: DataFrame, keys: list[str], settings: Settings
) -> InputError:
    examples = some_items(rows.filter(F.col("n_conflicts") > 0), [*id_keys(settings.id), *keys])
    return InputError(
        f"`on_duplicate` is 'error', and in the {role} the labelled rows of "
        f"{counted(number, 'item')} conflict, such as {examples}. Correct them, add a column to "
        f"`id` if they are different items, or set `on_duplicate` to {CHOICES}."
    )


def _nothing_matches(rows: Rows, n_labels: int) -> InputError:
    table, settings = rows.label_table, rows.settings
    assert table is not None
    ids = id_keys(settings.id)
    in_audit = some_items(table.rows, [*(f"raw_{key}" for key in ids), *table.keys])
    in_source = some_items(rows.each.limit(1000), [*ids, *table.keys])
    joined_on = " / ".join([*settings.id, *(settings.column_for(key) or key for key in table.keys)])
    return InputError(
        f"`id`: none of the audit's {counted(n_labels, 'label')} matches a verdict on "
        f"{joined_on}. The audit has {in_audit}; the source has {in_source}. Name columns that "
        f"agree{', and check `where`' if settings.where else ''}. A spreadsheet drops leading "
        "zeros unless the column is text."
    )


# Refusals of labelled rows that a column like `id` shows to be copies, while `id` is not set.

_ITEM = ["column", "item", "day", "failure_type"]
# So many repeats, or this share of the labels, move no figure.
_MOST_SLIPS, _SHARE_OF_SLIPS = 2, 0.01
_TELLING_ITEMS = 10
_ROWS_TO_COMPARE = 200_000


def check_unset_id(
    cells: pd.DataFrame, reader: Reader, window: Window, suspects: Suspects
) -> list[str]:
    """`reader` holds the labels of `cells`."""
    settings, names = reader.settings, reader.id_like_columns
    if settings.id or not names or not cells["n_labelled"].any():
        return []
    ids = [
        {"column": F.lit(name), "item": id_of(reader.schema.find("id", name)).cast("string")}
        for name in names
    ]
    cell = [reader.day(required=False) | reader.strata(" ")]
    rows = reader.select(window, cell, ids, reader.verdicts(" "), reader.labels())
    rows = rows.dropna(subset="item")
    repeated = _refuse_votes(cells, rows, reader.role, len(settings.method.scale))
    with_days = rows.withColumn("day", F.coalesce(F.col("day").cast("string"), F.lit("none")))
    for name in names:
        # An item that lies in several strata is repeated within its judge and failure type.
        sides = {s: ["item", "day"] for s in suspects if name in repeated or s in SERIES_KEYS}
        own = Rows(reader.role, with_days.filter(F.col("column") == name), settings)
        refuse_shared_draw(own, own.each, sides, suspects, f" Set `id: [{name}]` too.")
    return []


def _refuse_votes(cells: pd.DataFrame, rows: DataFrame, role: str, n_classes: int) -> list[str]:
    """A row for each annotator would count as an item. Returns the columns whose values repeat."""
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
    return [name for name, *_ in found]
