"""The cells of one kind of period, rolled up to every level."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells import Cells
from spec_metrics.analysis.estimates import estimate
from spec_metrics.analysis.evidence import Audit, Evidence
from spec_metrics.analysis.mismatch import Mismatch, Suspects, find_mismatches
from spec_metrics.analysis.weights import weighted_audit
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.counts import REPORTED_COUNTS, stratum_keys
from spec_metrics.tables.metrics import METRICS


def roll_up(
    frame: pd.DataFrame, settings: Settings, suspects: Suspects, pool_periods: bool
) -> pd.DataFrame:
    """Keys, counts, rates and statuses. `frame` has cells with `period_start` and `period_end`.

    Mismatches are noted in `suspects`. Periods that do not overlap may be pooled to find more.
    """
    cells = Cells.of(frame, settings)
    audit = weighted_audit(cells, settings.design)
    mismatches = find_mismatches(cells, settings.design, cells.totals)
    suspects.note(cells, mismatches)
    # A skew too slight to show in one period is only warned of: a status must not depend on
    # which other periods the run happened to cover.
    if pool_periods and len(cells.judges.members) < len(cells.totals.members):
        suspects.note(cells, find_mismatches(cells, settings.design, cells.judges))
    frames = [_level(cells, audit, mismatches, level, settings) for level in levels(cells.strata)]
    return pd.concat(frames, ignore_index=True)


def levels(strata: tuple[str, ...]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys([(), *((name,) for name in strata), strata]))


def _level(
    cells: Cells,
    audit: Audit,
    mismatches: list[Mismatch],
    level: tuple[str, ...],
    settings: Settings,
) -> pd.DataFrame:
    groups = cells.split(cells.totals, level)
    parts = cells.split(groups, tuple(name for name in cells.stratified_by if name not in level))
    evidence = Evidence.of_parts(
        cells.traffic.summed(parts.sum),
        audit.summed(parts.sum),
        settings.design,
        groups.of(parts).sum,
    )
    spoiled = np.zeros(len(groups.members), dtype=bool)
    for mismatch in mismatches:
        spoiled |= mismatch.spoils(groups, level)
    estimates = estimate(evidence, spoiled, settings)

    def key(name: str) -> np.ndarray:
        return cells.frame[name].to_numpy()[groups.members]

    stored = dict(zip(cells.strata, METRICS.stratum_names(cells.strata), strict=True))
    columns: dict[str, object] = {
        name: key(name) for name in ("period_start", "period_end", "model", "failure_type")
    }
    columns["stratum_by"] = ",".join(stored[name] for name in level) or TOTAL
    for name, cell_key in zip(cells.strata, stratum_keys(cells.strata), strict=True):
        columns[stored[name]] = key(cell_key) if name in level else None
    columns |= {name: groups.sum(cells[name]).astype("int64") for name in REPORTED_COUNTS}
    for name, rate in estimates.rates.items():
        columns |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
    columns |= {name: value for name, value in vars(estimates).items() if name != "rates"}
    return pd.DataFrame(columns)
