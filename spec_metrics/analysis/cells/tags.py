"""Failure types that come from tags: one verdict and one audit serve every type."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.merging import merge_cells
from spec_metrics.analysis.estimation.estimates import Estimates
from spec_metrics.designs.design import Design
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.rates import RATES
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import Codes, Grouping, codes_of
from spec_metrics.stats.interval import Mask, difference, extreme_difference
from spec_metrics.tables.counts import ANY_TYPE, MOST_CELLS, MOST_FAILURE_TYPES


def cells_by_tag(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """From cells split by `tags`, a JSON list, to cells for `any` and for each type."""
    tagged = each_tag(cells[cells["tags"].notna()])
    types = sorted(tagged["failure_type"].unique())
    name = f"`failure_tags` is {shown(settings.failure_tags)}"
    if len(types) > MOST_FAILURE_TYPES:
        raise InputError(
            f"{name}, which has {len(types):,} values, such as {listed(types, 3)}. "
            f"The limit is {MOST_FAILURE_TYPES}: name a column of types."
        )
    if ANY_TYPE in types:
        raise InputError(f"{name}, which holds 'any', the name for all types together. Rename it.")
    keys = settings.breakdown.cell_keys
    merged = merge_cells(pd.concat([cells, tagged]), keys)
    refuse_too_many_types((merged["failure_type"] == ANY_TYPE).sum(), len(types) + 1)
    return with_every_type(merged, "day", settings)


def refuse_too_many_types(n_cells_each: int, n_types: int) -> None:
    if n_cells_each * n_types > MOST_CELLS:
        raise InputError(
            f"{n_types:,} failure types with {n_cells_each:,} cells each (day x model x strata) "
            f"are more than {MOST_CELLS:,} cells, which is the limit. Name fewer `strata`, or "
            "run over fewer days at a time."
        )


def each_tag(frame: pd.DataFrame) -> pd.DataFrame:
    """Each row once for each of its `tags`, with that tag as its failure type."""
    listing = frame.assign(failure_type=[json.loads(tags) for tags in frame["tags"]])
    return listing.explode("failure_type").dropna(subset=["failure_type"])


def tag_cautions(cells: pd.DataFrame, settings: Settings) -> list[str]:
    warnings = []
    untagged = cells[cells["tags"] == "[]"]
    if n_untagged := untagged["n_labelled"].sum():
        warnings.append(
            f"Counted under 'any' alone: {counted(n_untagged, 'labelled failure')} with no type "
            f"in {shown(settings.failure_tags)}."
        )
    types = {tag for tags in cells["tags"].dropna().unique() for tag in json.loads(tags)}
    if lists := sorted(tag for tag in types if set(tag) & set(",;|[")):
        warnings.append(
            f"Each of {listed(lists, 3)} in {shown(settings.failure_tags)} is taken as one type. "
            'Write several types as a JSON list: ["a", "b"].'
        )
    return warnings


def with_every_type(cells: pd.DataFrame, period: str, settings: Settings) -> pd.DataFrame:
    """A cell for every type beside each `any` cell, and equal to it but for the failures."""
    keys = [period, "model", *settings.breakdown.stratum_keys]
    places = Grouping.by(*(codes_of(cells[key]) for key in keys))
    is_any = (cells["failure_type"] == ANY_TYPE).to_numpy()
    whole, own = cells[is_any], failure_columns(cells)
    frames = [whole]
    for kind in sorted(set(cells["failure_type"]) - {ANY_TYPE}):
        is_kind = (cells["failure_type"] == kind).to_numpy()
        failures = {
            name: places.sum_beside(cells[name] * is_kind)[is_any].astype(cells[name].dtype)
            for name in own
        }
        frames.append(whole.assign(failure_type=kind, **failures))
    return pd.concat(frames, ignore_index=True)


def rows_of_any(cells: pd.DataFrame) -> Codes:
    """For each cell that `with_every_type` gave, the position of its `any` cell."""
    return np.arange(len(cells)) % max((cells["failure_type"] == ANY_TYPE).sum(), 1)


def with_all_failures(cells: pd.DataFrame) -> pd.DataFrame:
    """Each type's cell as its `any` cell, which is what the labels were drawn as."""
    whole = rows_of_any(cells)
    return cells.assign(**{name: cells[name].to_numpy()[whole] for name in failure_columns(cells)})


def of_one_type(own: Estimates, whole: Estimates, is_type: Mask, design: Design) -> Estimates:
    """`own` takes other types' failures for non-failures, so their rates come from `whole`."""
    shared = ("specificity", "false_positive_rate", "accuracy")
    rates = own.rates | {name: whole.rates[name] for name in shared}
    subtract = extreme_difference if design.favours_a_verdict else difference
    youden_j = subtract(rates["sensitivity"], rates["false_positive_rate"])
    rates["youden_j"] = rates["youden_j"].unless(is_type, youden_j)
    no_negatives = (whole.rates_status == "no_negatives") & (own.rates_status != "no_positives")
    status = np.where(no_negatives, whole.rates_status, own.rates_status)
    own = replace(own, rates=rates, rates_status=status)
    if design.samples_traffic:
        return own
    # Rogan-Gladen would need the flag rate without the other types' failures, which is unknown.
    unknown = [
        r for r in RATES.values() if r.basis in ("prevalence", "mix") and r.name not in shared
    ]
    has_traffic = own.prevalence_status != "no_traffic"
    return replace(
        own,
        rates=rates | {r.name: rates[r.name].unknown_where(is_type, r.lowest) for r in unknown},
        corrected_prevalence_unclipped=np.where(
            is_type, np.nan, own.corrected_prevalence_unclipped
        ),
        prevalence_method=np.where(is_type, np.array(None), own.prevalence_method),
        prevalence_status=np.where(is_type & has_traffic, "not_estimable", own.prevalence_status),
    )


def failure_columns(cells: pd.DataFrame) -> list[str]:
    return [n for n in cells if n.split("_")[0] in ("tp", "fn") or n == "n_no_verdict_positives"]
