"""Failure types that come from tags: one verdict and one audit serve every type."""

import json

import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.settings.job import Settings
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
    merged = Cells(pd.concat([cells, tagged]), settings).merged()
    refuse_too_many_types((merged.frame["failure_type"] == ANY_TYPE).sum(), len(types) + 1)
    return merged.with_every_type().frame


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


def has_tag(tags: pd.Series, kind: str) -> pd.Series:
    return tags.isin([text for text in tags.dropna().unique() if kind in json.loads(text)])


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
