"""Refusals and warnings about whose flags decided what was labelled, under `by_flag`."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import as_name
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

# For each side that may hide such a draw, its values that have some unlabelled traffic.
Suspects = Mapping[str, list[str]]

# Draws on each row's own flag meet on some items, but not on nearly all of so many, unless they
# take most rows.
_FEWEST_SHARED, _NEARLY_ALL, _MOST_ROWS = 20, 0.95, 0.9
# Standard errors.
_MOST_ERRORS = 4
_MOST_COLLECTED = 200_000


def suspects_in(
    entries: pd.DataFrame, cells: pd.DataFrame, rows: Rows, is_paired: bool
) -> Suspects:
    """The sides whose values differ in their verdicts, and have labels that follow those.

    Labels that were drawn at random serve every side rightly, under `by_flag` too.
    """
    settings, strata = rows.settings, rows.settings.breakdown
    if rows.role != "source" or not _assumes_its_draw(cells, settings):
        return {}
    judged = entries[entries["verdict"] < MISSING]
    judged = judged.assign(n_labels=judged["n_labels"] * (judged["label"] < MISSING))
    keys = [*strata.cell_keys, "verdict"]
    own = judged.groupby(keys, dropna=False)[["n_rows", "n_labels"]].sum()
    cell = own.groupby(strata.cell_keys, dropna=False).transform("sum")
    rate = (own["n_rows"] / cell["n_rows"]).fillna(0)
    expected = cell["n_labels"] * rate
    own = own.assign(excess=own["n_labels"] - expected, variance=expected * (1 - rate))
    found = {}
    for side in strata.series_keys:
        by_verdict, by_value = own.groupby([side, "verdict"]).sum(), own.groupby(side).sum()
        is_known = side == settings.version_key or (side == "model" and settings.driver)
        # A pair is weighed by both of its flags, but not by a third arm's.
        is_known = is_known or (is_paired and side == strata.series_keys[-1] and len(by_value) == 2)
        if is_known or not 1 < len(by_value) <= MOST_FAILURE_TYPES:
            continue
        differ = len(by_verdict["n_rows"].unstack().drop_duplicates()) > 1
        if differ and (by_verdict["excess"] ** 2 > _MOST_ERRORS**2 * by_verdict["variance"]).any():
            found[side] = [*by_value.index[by_value["n_labels"] < _MOST_ROWS * by_value["n_rows"]]]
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
    sides = {side: item for side, item in sides.items() if item}
    if table and sides:
        # The audit is small, and alone clears most jobs. Its rows have no verdicts, nor strata.
        as_id = {key: ids.get(folded(n), key) for n, key in settings.breakdown.key_of.items()}
        own = {as_id.get(side, side): item for side, item in sides.items()}
        told = {*ids.values(), *table.keys}
        if told.issuperset([*own, *chain(*own.values())]) and not sharing(table.rows, own):
            return []
    if found := sharing(rows.each, sides, suspects):
        raise shared_draw(*found, settings)
    return []


def sharing(
    rows: DataFrame, sides: Mapping[str, list[str]], suspects: Suspects | None = None
) -> tuple[str, list[str]] | None:
    """Returns a side, and those of its values that have labels on the same items.

    `sides` has the columns that name an item. Without `suspects`, verdicts are taken to differ.
    """
    if not sides:
        return None
    items = sorted({*chain(*sides.values())})
    names = [key for key in dict.fromkeys([*SERIES_KEYS, *sides]) if key in rows.columns]
    keys = [as_name(F.col(key).cast("string")).alias(key) for key in dict.fromkeys(items + names)]
    # The first by their hash are a sample of whole items.
    order = F.xxhash64(F.lit(0), *(key for key in items if key not in sides))
    labelled = rows.filter(F.col("label") < MISSING).select(
        *keys, *(["verdict"] if suspects else [])
    )
    labels: pd.DataFrame = labelled.orderBy(order).limit(_MOST_COLLECTED).toPandas()
    for side, item in sides.items():
        own = labels.dropna(subset=[side, *(key for key in item if key != "day")])
        others = [key for key in SERIES_KEYS if key != side and key in own]
        own = own[own[side].isin(suspects[side]) & (own["verdict"] < MISSING)] if suspects else own
        own = own.drop_duplicates([*item, *others, side])
        places, values = pd.factorize(own[side], sort=True)
        both = _meetings(own, [*item, *others], places)
        alike = _meetings(own, [*item, *others, "verdict" if suspects else side], places)
        pairs, least = both.multiply(both > alike).tocoo(), _NEARLY_ALL * both.diagonal()
        is_shared = pairs.data >= np.maximum(least[pairs.row], _FEWEST_SHARED)
        if is_shared.any():
            return side, [*values[np.union1d(pairs.row[is_shared], pairs.col[is_shared])]]
    return None


def _meetings(labels: pd.DataFrame, item: list[str], places: np.ndarray) -> sparse.csr_array:
    """For each two of the labels' `places`, the number of items that both have."""
    items = labels.groupby(item, dropna=False).ngroup()
    has = sparse.csr_array((np.ones(len(labels)), (items, places)), shape=(len(labels),) * 2)
    return has.T @ has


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
    of_arms = " To compare the two, `paired_on` is enough."
    return SettingsError(
        f"{found} in {shown(column)} have labels on the same items, so a row's own flag did not "
        "decide whether it was labelled. Give every row of an item the flag that did, and set "
        f"`flagged_by: {{column: COLUMN}}`.{of_arms * (side != 'failure_type' and not values[2:])}"
    )
