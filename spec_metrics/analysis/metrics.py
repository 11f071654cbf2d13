"""The metrics frame: every period, model and failure type, rolled up to every level."""

import datetime as dt

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells import Cells
from spec_metrics.analysis.estimates import estimate
from spec_metrics.analysis.evidence import Audit, Evidence
from spec_metrics.analysis.mismatch import Mismatch, find_mismatches
from spec_metrics.analysis.periods import period_cells
from spec_metrics.analysis.weights import weighted_audit
from spec_metrics.errors import listed
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables import METRICS, REPORTED_COUNTS, TOTAL, stratum_keys


def build_metrics(
    daily: pd.DataFrame, settings: Settings, window: Window, run_id: str
) -> tuple[pd.DataFrame, list[str]]:
    """The frame and its warnings. `daily` is as `merge_cells` leaves it."""
    strata = settings.strata or ()
    keys = ["model", "failure_type", *stratum_keys(strata)]
    frames = []
    suspects: dict[str, set[str]] = {}
    for period in settings.reported_periods:
        cells = Cells(period_cells(daily, keys, period, window), strata, settings.stratified_by)
        audit = weighted_audit(cells, settings.design)
        mismatches = find_mismatches(cells, settings.design, cells.totals)
        for level in _levels(strata):
            frames.append(_roll_up(cells, audit, mismatches, level, settings).assign(period=period))
        # A skew too slight to show in one period is only warned of: a status must not depend on
        # which other periods the run happened to cover.
        if period == "day" and len(cells.judges.members) < len(cells.totals.members):
            mismatches = mismatches + find_mismatches(cells, settings.design, cells.judges)
        for mismatch in mismatches:
            rows = cells.judges.members[cells.judges.any(mismatch.cells)]
            suspects.setdefault(mismatch.advice(), set()).update(map(cells.name_of_judge, rows))

    metrics = pd.concat(frames, ignore_index=True)
    open_from = window.today - dt.timedelta(days=settings.late_label_days)
    ends, days = pd.factorize(metrics["period_end"])
    metrics["is_final"] = np.array([*(day < open_from for day in days), True])[ends]
    metrics["confidence"] = settings.confidence
    metrics["run_id"] = run_id
    warnings = [
        f"design_mismatch: `design` is {settings.design!r}, but for {listed(sorted(names), 3)} "
        + advice
        for advice, names in suspects.items()
    ]
    return metrics[[column.name for column in METRICS.columns(strata)]], warnings


def _levels(strata: tuple[str, ...]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys([(), *((name,) for name in strata), strata]))


def _roll_up(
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
