"""Refusals and warnings about whose flags decided what was labelled, under `by_flag`."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import as_name, named
from spec_metrics.counting.rows.reading import unknown_driver
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.errors import SettingsError, counted, listed, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import SERIES_KEYS
from spec_metrics.tables.daily import MOST_FAILURE_TYPES
from spec_metrics.tally.scale import MISSING

_NOTABLE_SHARE = 0.02


def check_driver(cells: pd.DataFrame, rows: Rows) -> list[str]:
    settings = rows.settings
    models = sorted(cells["model"].dropna().unique())
    if settings.driver and models and settings.driver not in models:
        raise unknown_driver(settings.driver, models)
    table = rows.label_table
    has_one_label = "model" not in table.keys if table else settings.prediction.columns
    if has_one_label and models[1:] and not settings.driver and _assumes_its_draw(cells, settings):
        raise shared_draw("model", models, settings)
    if settings.driver and settings.version_key and settings.model_column and models[1:]:
        _refuse_mixed_driver(cells[cells["model"] == settings.driver], settings)
    if n_shared := cells["n_unweighable"].sum():
        own = cells[cells["n_unweighable"] > 0]
        versions = listed(sorted(set(own[settings.version_key]), key=str))
        raise SettingsError(
            f"`design` is 'by_flag', and the versions {versions} share their labels on "
            f"{counted(n_shared, 'row')}. Set `flagged_by` to the version whose flags decided what "
            "was labelled."
        )
    warnings = []
    if n_lent := cells["n_of_other_version"].sum():
        warnings.append(
            f"Counted as unlabelled: {counted(n_lent, 'row')} on which another version judged "
            f"what {shown(settings.leading_version)} did. `compare` uses their labels."
        )
    if n_undrawn := cells["n_undrawn"].sum():
        warnings.append(
            f"Counted as unlabelled: {counted(n_undrawn, 'labelled row')} of items that have no "
            f"labelled row of {shown(settings.driver)}, the `flagged_by` judge."
        )
    if (n_elsewhere := cells["n_on_other_day"].sum()) > _NOTABLE_SHARE * cells["n_labelled"].sum():
        warnings.append(
            f"Weighted by the wrong day: {counted(n_elsewhere, 'labelled row')} of items that "
            f"{shown(settings.driver)} judged on another. If days were labelled at different "
            "rates, that biases their judges' figures: set `date` to the item's own day."
        )
    return warnings


def _refuse_mixed_driver(cells: pd.DataFrame, settings: Settings) -> None:
    """The other judges' rows do not say which of its versions set their chances."""
    labelled = cells[cells["n_labelled"] > cells["n_reruns"]]
    versions = labelled.groupby("day", dropna=False)[settings.version_key].unique()
    if mixed := [own for own in versions if len(own) > 1]:
        raise SettingsError(
            f"`flagged_by` is {shown(settings.driver)}, whose versions {listed(mixed[0])} have "
            "labels on the same day, so the other judges' labels cannot be weighed. Measure it "
            "in a job of its own, and give the others its verdict as a column: "
            "`flagged_by: {column: COLUMN}`."
        )


def _assumes_its_draw(cells: pd.DataFrame, settings: Settings) -> bool:
    """Whether some labels get their weights from their own row's verdict, or its judge's."""
    is_by_verdict = settings.audit_design.has_quota_by_verdict and not settings.drawing_rule
    return is_by_verdict and bool((cells["n_queued"] < cells["n_labelled"]).any())


# An item may have a row for each judge, failure type or arm. If one row's flag had all of them
# labelled, the others' passes hold too many failures. The key in which they differ is their *side*.

# For each side that may hide such a draw, its values that have some unlabelled traffic. Each has a
# *lean*: the share of its favoured verdict's labels that a random draw would not have had.
Suspects = Mapping[str, pd.Series]
# For each side, the columns that name an item.
Sides = Mapping[str, list[str]]

# Draws on each row's own flag may meet on most items too, since `sample` lets them. But unless they
# take most rows, they seldom meet on an item whose verdicts differ.
_FEWEST_SHARED, _MOST_LABELS, _MOST_ROWS = 20, 0.8, 0.9
_FEWEST_DIFFERING, _WHOLE_FOR_EACH_PARTIAL = 5, 3
# Standard errors.
_MOST_ERRORS = 4
_MOST_COLLECTED = 100_000


def suspects_in(
    entries: pd.DataFrame, cells: pd.DataFrame, rows: Rows, is_paired: bool
) -> Suspects:
    """The sides whose values differ in their verdicts, and have labels that follow those.

    Labels that were drawn at random serve every side rightly, under `by_flag` too.
    """
    settings, strata = rows.settings, rows.settings.breakdown
    if not _assumes_its_draw(cells, settings):
        return {}
    judged = entries[entries["verdict"] < MISSING]
    n_values = {side: judged[side].nunique() for side in strata.series_keys}
    known = {settings.version_key, "model" if settings.driver else None}
    # A pair is weighed by both of its flags, but not by a third arm's.
    if is_paired and n_values[arm := strata.series_keys[-1]] == 2:
        known.add(arm)
    sides = [s for s, n in n_values.items() if s not in known and 1 < n <= MOST_FAILURE_TYPES]
    if not sides:
        return {}
    judged = judged.assign(n_labels=judged["n_labels"] * (judged["label"] < MISSING))
    # A reference set may have no days, though the traffic has.
    is_dated = judged["day"][judged["n_labels"] > 0].notna().all()
    keys = strata.cell_keys if is_dated else strata.series_keys
    own = judged.groupby([*keys, "verdict"], dropna=False)[["n_rows", "n_labels"]].sum()
    cell = own.groupby(keys, dropna=False).transform("sum")
    rate = (own["n_rows"] / cell["n_rows"]).fillna(0)
    expected = cell["n_labels"] * rate
    own = own.assign(excess=own["n_labels"] - expected, variance=expected * (1 - rate))
    found = {}
    for side in sides:
        by_verdict, by_value = own.groupby([side, "verdict"]).sum(), own.groupby(side).sum()
        differ = len(by_verdict["n_rows"].unstack().drop_duplicates()) > 1
        if differ and (by_verdict["excess"] ** 2 > _MOST_ERRORS**2 * by_verdict["variance"]).any():
            lean = (by_verdict["excess"] / by_verdict["n_labels"]).groupby(side).max()
            found[side] = lean[by_value["n_labels"] < _MOST_ROWS * by_value["n_rows"]]
    return found


def check_shared_draw(rows: Rows, suspects: Suspects, paired_on: list[str]) -> list[str]:
    """`paired_on` has the keys that name an item across the values of the last stratum."""
    settings, table = rows.settings, rows.label_table
    ids = dict(zip(map(folded, settings.id), id_keys(settings.id), strict=True))
    sides = {}
    for side in suspects:
        column = folded(_column_of(side, settings))
        if column in ids or side in SERIES_KEYS:
            sides[side] = [key for name, key in ids.items() if name != column]
    if paired_on and (arm := settings.breakdown.stratum_keys[-1]) in suspects:
        sides[arm] = paired_on
    sides, labels = {side: item for side, item in sides.items() if item}, rows.each
    if table and sides:
        # The audit is far smaller, if it has the keys. It has a stratum only as an id.
        strata = settings.breakdown.key_of.items()
        as_ids = {key: F.col(ids[folded(name)]) for name, key in strata if folded(name) in ids}
        if {*ids.values(), *table.keys, *as_ids} >= {*chain(sides, *sides.values())}:
            labels = table.rows.select("*", *named(as_ids))
    refuse_shared_draw(rows, labels, sides, suspects)
    return []


def refuse_shared_draw(
    rows: Rows, labels: DataFrame, sides: Sides, suspects: Suspects, more: str = ""
) -> None:
    """The labelled rows of `labels` alone clear most jobs. `more` ends the message."""
    is_labelled, is_traffic = F.col("label") < MISSING, rows.role == "source"
    seen = _some_items(labels.filter(is_labelled), sides, "label") if sides else pd.DataFrame()
    for side, item in sides.items():
        if not is_traffic and _are_row_numbers(seen[item]):
            continue
        if not _overlap(_side_by_side(seen, side, item)):
            continue
        number = F.xxhash64(*item)
        wanted = rows.each.filter(is_labelled).select(number.alias("wanted")).distinct()
        wanted = F.broadcast(wanted.orderBy("wanted").limit(_MOST_COLLECTED))
        own = wanted.join(rows.each.filter(F.col("verdict") < MISSING), number == F.col("wanted"))
        found = _some_items(own, {side: item}, "label", "verdict")
        wide = _side_by_side(found[found[side].isin(suspects[side].index)], side, item)
        if len(wide) and (values := _drawn_together(wide, suspects[side], is_traffic)):
            raise shared_draw(side, values, rows.settings, more)


def _some_items(rows: DataFrame, sides: Sides, *states: str) -> pd.DataFrame:
    """The first rows by their item's hash, which are a sample of whole items."""
    items = sorted({*chain(*sides.values())})
    keys = [key for key in dict.fromkeys([*items, *SERIES_KEYS, *sides]) if key in rows.columns]
    own = rows.select(*(as_name(F.col(key).cast("string")).alias(key) for key in keys), *states)
    found: pd.DataFrame = own.orderBy(F.xxhash64(*items)).limit(_MOST_COLLECTED).toPandas()
    return found.dropna(subset=items).sort_values([*states]).astype(dict.fromkeys(states, "f4"))


def _are_row_numbers(ids: pd.DataFrame) -> bool:
    """The rows of a reference set may be numbered anew for each side."""
    return bool((ids.apply(pd.to_numeric, errors="coerce") <= len(ids)).all().any())


def _side_by_side(rows: pd.DataFrame, side: str, item: list[str]) -> pd.DataFrame:
    """A line for each item, with the `label` and any `verdict` of each common value of the side."""
    rows = rows[rows[side].isin(rows[side].value_counts().index[:MOST_FAILURE_TYPES])]
    others = [key for key in SERIES_KEYS if key != side and key in rows]
    lines = rows.groupby([*item, *others], dropna=False).ngroup()
    return rows.filter(["label", "verdict"]).groupby([lines, rows[side]]).first().unstack()


def _n_both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For a column of the one and a column of the other, the lines on which both are true."""
    return np.asarray(first.T.astype("f4") @ second.astype("f4"))


def _overlap(labels: pd.DataFrame) -> bool:
    """Whether most labels of some value lie on items that one other value has labelled too."""
    both = _n_both(*[labels.notna().to_numpy()] * 2)
    least = np.maximum(_MOST_LABELS * np.diag(both), _FEWEST_SHARED)
    return bool(((both >= least) & ~np.eye(len(both), dtype=bool)).any())


def _drawn_together(wide: pd.DataFrame, leans: pd.Series, is_traffic: bool) -> list[str]:
    """The values that, where their verdicts on an item differ, are labelled both or neither."""
    verdicts, values = wide["verdict"].to_numpy(), wide["verdict"].columns
    has_row, has_label = ~np.isnan(verdicts), wide["label"].to_numpy() < MISSING

    def n_differing(others: np.ndarray) -> np.ndarray:
        kinds = (verdicts == verdict for verdict in np.unique(verdicts[has_row]))
        return np.asarray(sum(_n_both(has_label & own, others & ~own) for own in kinds))

    whole = n_differing(has_label)
    # A reference set lacks the unlabelled rows, and any of them may differ.
    partial = n_differing(has_row & ~has_label) if is_traffic else _n_both(has_label, ~has_label)
    # A random draw that they share beside their own accounts for the whole items beyond the lean.
    lean = np.fmax.outer(*[leans[values].to_numpy()] * 2)
    is_shared = whole * lean >= _WHOLE_FOR_EACH_PARTIAL * (partial + partial.T)
    return [*values[(is_shared & (whole >= _FEWEST_DIFFERING) & (lean > 0)).any(axis=0)]]


def _column_of(side: str, settings: Settings) -> str:
    strata = dict(zip(settings.breakdown.stratum_keys, settings.breakdown, strict=True))
    return strata.get(side) or settings.column_for(side) or side


def shared_draw(side: str, values: list[str], settings: Settings, more: str = "") -> SettingsError:
    column, found = _column_of(side, settings), f"`design` is 'by_flag' and {listed(values, 6)}"
    if side == "model" and folded(column) not in map(folded, settings.id):
        return SettingsError(
            f"`flagged_by` is missing, but {found} share their labels. Set it to the judge whose "
            f"flags decided what was labelled.{more}"
        )
    may_pair = side != "failure_type" and not values[2:] and settings.audit_kind != "reference"
    of_arms = " To compare the two, `paired_on` is enough."
    return SettingsError(
        f"{found} in {shown(column)} have labels on the same items, so a row's own flag did not "
        "decide whether it was labelled. Give every row of an item the flag that did, and set "
        f"`flagged_by: {{column: COLUMN}}`.{of_arms * may_pair}"
    )
