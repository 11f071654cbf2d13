"""Days are labelled at different rates, so in a longer period each label weighs by its own day.

The weights are added to the daily cells as sums, which any period can then add up.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.weights.quotas import DRIVERS_QUOTAS, Factors, quotas_of, rows_for_each
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.settings.job import Settings
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.tables.sums import CONFUSION


class DayWeighted(NamedTuple):
    """`factors` has what a label of each cell weighs, and 0 where its day cannot say."""

    cells: pd.DataFrame
    factors: Factors | None


def weighted_by_day(daily: pd.DataFrame, settings: Settings) -> DayWeighted:
    if not settings.date or not settings.audit_design.quotas:
        return DayWeighted(daily, None)
    own = SampledCells(daily, settings).with_every_type()
    drawn_as = own.as_drawn()
    quotas = quotas_of(drawn_as)
    factors = rows_for_each(drawn_as, lambda name: quotas[name].labels)
    sums = _of_traffic(drawn_as, settings)
    for cell in CONFUSION:
        for drawn, n in own.labels_by_draw(cell).items():
            weight = factors[cell, drawn]
            parts = (n * weight, n * weight**2, n * (weight == 0))
            sums |= dict(zip(SampledCells.day_sums(cell, drawn), parts, strict=True))
    return DayWeighted(own.frame.assign(**sums), factors)


def _of_traffic(cells: SampledCells, settings: Settings) -> dict[str, Floats]:
    quotas, own = quotas_of(cells), cells.design.quotas
    in_stratum = cells.sampling_strata.sum_beside
    sums, chance = {}, {}
    for name in sorted({*own.values(), *(DRIVERS_QUOTAS.values() if settings.flagged_by else ())}):
        rows, labels = quotas[name]
        chance[name] = np.nan_to_num(ratio(in_stratum(labels), in_stratum(rows)))
        sums[f"{name}_on_labelled_days"] = rows * (chance[name] > 0)
        if settings.flagged_by:
            sums[f"{name}_squared_weights"] = np.nan_to_num(ratio(rows, chance[name]))
    # The labels that each cell would have if its day's were spread evenly.
    sums["labels_due_to_flagged"] = cells.traffic.flagged * chance[own["tp"]]
    sums["labels_due_to_passed"] = cells.traffic.passed * chance[own["tn"]]
    return sums
