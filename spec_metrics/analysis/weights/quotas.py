"""The rows of a sampling stratum that were labelled at one rate, and what each label stands for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.tables.sums import CONFUSION

# For each confusion cell, and whether the `flagged_by` model flagged the item: a value a cell.
Factors = dict[tuple[str, bool], Floats]

# The quota that drew a follower's label, by whether the `flagged_by` model flagged the item.
DRIVERS_QUOTAS = {True: "flagged", False: "unflagged"}


class Quota(NamedTuple):
    rows: Floats
    labels: Floats


def quotas_of(cells: SampledCells) -> dict[str, Quota]:
    traffic, audit = cells.traffic, cells.audit
    return {
        "judged": Quota(traffic.total, audit.total),
        "flagged": Quota(traffic.flagged, audit.flagged.total),
        "passed": Quota(traffic.passed, audit.passed.total),
        "unflagged": Quota(
            cells["n_rows"] - traffic.flagged, cells["n_labelled"] - audit.flagged.total
        ),
    }


def of_driver(cells: SampledCells, values: Floats) -> Floats:
    """For each cell, the sum over the `flagged_by` model's cells of its sampling stratum."""
    return cells.across_models(cells.settings.stratified_by).sum_beside(values * ~cells.follows)


def rows_for_each(
    cells: SampledCells, units: Callable[[str], Floats], least_rows: float = 0
) -> Factors:
    """The rows of each label's quota, divided by that quota's `units`, such as its labels."""
    quotas, own = quotas_of(cells), cells.design.quotas
    in_stratum = cells.sampling_strata.sum_beside
    shares = {
        name: ratio(np.maximum(in_stratum(quotas[name].rows), least_rows), in_stratum(units(name)))
        for name in set(own.values())
    }
    factors = {}
    for drawn, name in DRIVERS_QUOTAS.items():
        followed = np.array(0.0)
        if cells.follows.any():
            followed = ratio(of_driver(cells, quotas[name].rows), of_driver(cells, units(name)))
        for cell in CONFUSION:
            factors[cell, drawn] = np.nan_to_num(
                np.where(cells.follows, followed, shares[own[cell]])
            )
    return factors
