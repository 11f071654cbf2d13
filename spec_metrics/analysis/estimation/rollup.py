"""The cells of one kind of period, rolled up to every level."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.cells import as_declared
from spec_metrics.analysis.estimation.clusters import ClusteredGroups
from spec_metrics.analysis.estimation.estimates import Estimates, estimate
from spec_metrics.analysis.estimation.mismatch import Mismatch, Suspects, find_mismatches
from spec_metrics.analysis.estimation.one_type import of_one_type
from spec_metrics.analysis.estimation.unlabelled_days import (
    allowing_for_change,
    flag_rate_differs,
    of_labelled_days,
)
from spec_metrics.analysis.weights.followers import unseen_rows
from spec_metrics.analysis.weights.label_weights import weighted_audit
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.designs.evidence import Audit
from spec_metrics.stats.clustering import at_least_one
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.metrics import METRICS, OF_CLUSTERING
from spec_metrics.tables.strata import Level
from spec_metrics.tables.sums import DOUBTED, REPORTED


@dataclass(frozen=True)
class _Weighed:
    """Cells with their weighted labels.

    With `failure_tags`, `drawn_as` has all the failures in each type's cell, and `audits` has,
    after all the labels, each type's failures against the rest.
    """

    cells: SampledCells
    drawn_as: SampledCells
    audits: list[Audit]

    @classmethod
    def of(cls, own: SampledCells) -> Self:
        cells = own.as_drawn()
        audits = [weighted_audit(cells)]
        if own.settings.failure_tags:
            audits.append(audits[0].of_one_type(weighted_audit(own, cells)))
        return cls(own, cells, audits)

    def estimates(
        self, groups: Grouping, level: Level, spoiled: Mask, clusters: ClusteredGroups | None
    ) -> Estimates:
        cells, settings, design = self.cells, self.cells.settings, self.cells.design
        parts = cells.split(groups, tuple(n for n in settings.stratified_by if n not in level))
        traffic, follows = cells.traffic.summed(parts.sum), cells.follows[parts.members]

        def estimated(audit: Audit, own: SampledCells) -> Estimates:
            labels = audit.summed(parts.sum)
            evidence = design.evidence(traffic, labels, groups.of(parts), follows)
            if follows.any():
                unseen = unseen_rows(own, self.drawn_as, labels, parts, groups, settings.confidence)
                evidence = replace(evidence, unseen=unseen)
            if clusters:
                is_enough = design.has_enough(
                    labels.positives.total > 0, labels.negatives.total > 0
                )
                evidence = clusters.added_to(evidence, audit, is_enough[parts.ids])
            return estimate(evidence, spoiled, settings)

        estimates = estimated(self.audits[0], self.drawn_as)
        if not settings.failure_tags:
            return estimates
        is_type = cells.frame["failure_type"].to_numpy()[groups.members] != ANY_TYPE
        return of_one_type(estimated(self.audits[1], cells), estimates, is_type, design)


def roll_up(
    periods: SampledCells, suspects: Suspects, pool_periods: bool, levels: list[Level] | None = None
) -> pd.DataFrame:
    """Keys, counts, rates and statuses, at these `levels` or else at all.

    Mismatches are noted in `suspects`. Periods that do not overlap may be pooled to find more.
    """
    whole = _Weighed.of(periods.with_every_type())
    fewer_days = of_labelled_days(whole.cells)
    labelled = whole if fewer_days is None else _Weighed.of(fewer_days)
    cells = labelled.drawn_as
    mismatches = find_mismatches(cells, cells.totals)
    suspects.note(cells, mismatches)
    # A skew too slight to show in one period is only warned of: a status must not depend on
    # which other periods the run happened to cover.
    if pool_periods and len(cells.judges.members) < len(cells.totals.members):
        suspects.note(cells, find_mismatches(cells, cells.judges))
    parts = [_level(whole, labelled, mismatches, level) for level in levels or cells.strata.levels]
    # pandas would copy each column several times over.
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}
    return pd.DataFrame(columns, copy=False)


def _level(
    whole: _Weighed, labelled: _Weighed, mismatches: list[Mismatch], level: Level
) -> dict[str, np.ndarray]:
    """`labelled` has the same cells as `whole`, without the days that have no labels."""
    groups = whole.cells.split(whole.cells.totals, level)
    spoiled = np.zeros(len(groups.members), dtype=bool)
    for mismatch in mismatches:
        spoiled |= mismatch.spoils(whole.cells, groups, level)

    def estimated(clusters: ClusteredGroups | None) -> Estimates:
        estimates = whole.estimates(groups, level, spoiled, clusters)
        if labelled is whole:
            return estimates
        traffic = (
            whole.cells.traffic.summed(groups.sum),
            labelled.cells.traffic.summed(groups.sum),
        )
        differs = flag_rate_differs(*traffic, flag_effect)
        if not differs.any():
            return estimates
        of_fewer = labelled.estimates(groups, level, spoiled, clusters)
        return allowing_for_change(estimates, of_fewer, traffic, differs, settings.confidence)

    settings = whole.cells.settings
    clusters = ClusteredGroups(whole.drawn_as, groups) if settings.cluster else None
    flag_effect = clusters.flag_effect if clusters else np.array(1.0)
    estimates = estimated(clusters)
    columns = estimates.columns()
    columns |= {column.name: np.full(len(spoiled), np.nan) for column in OF_CLUSTERING}
    if clusters:
        columns |= {
            "n_labelled_clusters": clusters.n_labelled.astype("int64"),
            "design_effect": _design_effect(estimates, estimated(None)),
            "flag_design_effect": np.where(np.isnan(columns["flag_rate"]), np.nan, flag_effect),
        }
    return _as_columns(whole.cells, groups, level, columns)


def _design_effect(clustered: Estimates, independent: Estimates) -> Floats:
    wide, narrow = (e.rates["corrected_prevalence"] for e in (clustered, independent))
    effect = ratio(wide.high - wide.low, narrow.high - narrow.low) ** 2
    return np.where(wide.undefined, np.nan, at_least_one(effect))


def _as_columns(
    cells: SampledCells, groups: Grouping, level: Level, figures: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    def key(name: str) -> np.ndarray:
        return cells.frame[name].to_numpy()[groups.members]

    def throughout(text: str | None) -> np.ndarray:
        return np.array([text], dtype=object).repeat(len(groups.members))

    columns = {name: key(name) for name in ("period_start", "period_end", "model", "failure_type")}
    columns["stratum_by"] = throughout(cells.strata.stratum_by(level))
    for name, stored in cells.strata.names_in(METRICS).items():
        columns[stored] = key(cells.strata.key_of[name]) if name in level else throughout(None)
    columns |= {name: as_declared(name, groups.sum(cells[name])) for name, *_ in REPORTED}
    for name, *_ in DOUBTED:
        counts = cells[name] if name in cells.frame else np.full(len(cells.frame), np.nan)
        figures[name] = as_declared(name, groups.sum(counts))
    return columns | {METRICS.name_of(n, cells.strata): x for n, x in figures.items()}
