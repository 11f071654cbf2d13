"""Failure types that share one verdict, so that each has a cell wherever there is traffic.

Such types come from the labels: from `failure_tags`, or from a column that only the audit has.
Days that were counted at different times may know different ones.
"""

from collections.abc import Callable, Collection

import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.cells.tags import refuse_too_many_types
from spec_metrics.settings.job import Settings
from spec_metrics.tables.counts import ANY_TYPE


def evidence_columns(settings: Settings) -> list[str]:
    """A type exists because these counts are above 0 in one of its cells."""
    return ["tp", "fn", "n_no_verdict_positives"] if settings.failure_tags else ["n_labelled"]


def types_labelled(cells: pd.DataFrame, settings: Settings) -> set[str]:
    is_shown = cells[evidence_columns(settings)].to_numpy().any(axis=1)
    return set(cells["failure_type"][is_shown].dropna())


def with_types(
    daily: pd.DataFrame, types: Collection[str], spelled: Callable[[str], str], settings: Settings
) -> pd.DataFrame:
    """The cells as if every day had been counted with `types`, and no others."""
    cells = Cells(daily, settings)
    if settings.failure_tags:
        own = cells.sums("failures")
        shared = daily[daily["failure_type"] == ANY_TYPE]
    else:
        own = cells.sums("failures", "labels")
        traffic = daily[daily["n_rows"] > 0].sort_values("failure_type")
        one_type_a_day = traffic[["day", "failure_type"]].drop_duplicates("day")
        shared = traffic.merge(one_type_a_day)
    refuse_too_many_types(len(shared), len(types))
    labels = daily[daily[own].fillna(0).to_numpy().any(axis=1)]
    labels = labels.assign(
        failure_type=labels["failure_type"].map(spelled, na_action="ignore"),
        **{name: 0 for name in cells.sums() if name not in own},
    )
    copies = (shared.assign(failure_type=kind, **dict.fromkeys(own, 0)) for kind in types)
    return Cells(pd.concat([labels, *copies]), settings).merged().frame
