"""The cells of one kind of period, rolled up to every level."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells import Cells
from spec_metrics.analysis.estimates import Estimates, estimate
from spec_metrics.analysis.evidence import Audit, Evidence
from spec_metrics.analysis.mismatch import Mismatch, Suspects, find_mismatches
from spec_metrics.analysis.tags import of_one_type, with_all_failures, with_every_type
from spec_metrics.analysis.weights import weighted_audit
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.counts import ANY_TYPE, REPORTED_COUNTS, stratum_keys
from spec_metrics.tables.metrics import METRICS


def roll_up(
    frame: pd.DataFrame, settings: Settings, suspects: Suspects, pool_periods: bool
) -> pd.DataFrame:
    """Keys, counts, rates and statuses. `frame` has cells with `period_start` and `period_end`.

    Mismatches are noted in `suspects`. Periods that do not overlap may be pooled to find more.
    """
    if settings.failure_tags:
        frame = with_every_type(frame, "period_start", settings)
    own = Cells.of(frame, settings)
    cells = Cells.of(with_all_failures(frame), settings) if settings.failure_tags else own
    audits = [weighted_audit(cells, settings.design)]
    if settings.failure_tags:
        audits.append(audits[0].of_one_type(weighted_audit(own, settings.design, cells)))
    mismatches = find_mismatches(cells, settings.design, cells.totals)
    suspects.note(cells, mismatches)
    # A skew too slight to show in one period is only warned of: a status must not depend on
    # which other periods the run happened to cover.
    if pool_periods and len(cells.judges.members) < len(cells.totals.members):
        suspects.note(cells, find_mismatches(cells, settings.design, cells.judges))
    frames = [_level(own, audits, mismatches, level, settings) for level in levels(cells.strata)]
    return pd.concat(frames, ignore_index=True)


def levels(strata: tuple[str, ...]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys([(), *((name,) for name in strata), strata]))


def _level(
    cells: Cells,
    audits: list[Audit],
    mismatches: list[Mismatch],
    level: tuple[str, ...],
    settings: Settings,
) -> pd.DataFrame:
    """`audits`: all the labels and, with `failure_tags`, each type's failures against the rest."""
    groups = cells.split(cells.totals, level)
    parts = cells.split(groups, tuple(name for name in cells.stratified_by if name not in level))
    spoiled = np.zeros(len(groups.members), dtype=bool)
    for mismatch in mismatches:
        spoiled |= mismatch.spoils(groups, level)

    def estimated(audit: Audit) -> Estimates:
        evidence = Evidence.of_parts(
            cells.traffic.summed(parts.sum),
            audit.summed(parts.sum),
            settings.design,
            groups.of(parts).sum,
            cells.follows[parts.members],
        )
        return estimate(evidence, spoiled, settings)

    estimates = estimated(audits[0])
    if settings.failure_tags:
        is_type = cells.frame["failure_type"].to_numpy()[groups.members] != ANY_TYPE
        estimates = of_one_type(estimated(audits[1]), estimates, is_type, settings.design)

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
