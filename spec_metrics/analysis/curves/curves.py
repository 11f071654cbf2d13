"""AUC and ROC curves for the rows of `metrics`, from daily cells and daily tallies of scores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.curves.points import Ranked
from spec_metrics.analysis.curves.ranks import ranked
from spec_metrics.analysis.curves.thresholds import best_thresholds
from spec_metrics.analysis.weights.day_weights import weighted_by_day
from spec_metrics.analysis.weights.label_weights import label_weights, weighted_audit
from spec_metrics.analysis.weights.quotas import Factors
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.errors import SettingsError, listed, shown, suggestion
from spec_metrics.settings.goals import ThresholdGoal
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Span
from spec_metrics.stats.grouping import Codes, Grouping, positions_in
from spec_metrics.stats.interval import Floats
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.roc import MOST_POINTS, ROC
from spec_metrics.tables.sums import CONFUSION, by_day

# Overlapping periods each hold their own copy of a day's tallies, so they are taken in batches.
_TALLIES_A_BATCH = 2_000_000
_AUC = ["auc", "auc_low", "auc_high"]


@dataclass(frozen=True)
class Curves:
    """`daily` and `tallies` must hold every day of the periods that are asked about."""

    daily: pd.DataFrame
    tallies: pd.DataFrame
    settings: Settings

    def add_to(self, metrics: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`metrics` with its AUCs, and the `roc` table."""
        if self.tallies.empty:
            return metrics, self._as_table(metrics[:0], [])
        rows = metrics.reset_index(drop=True)
        areas, points = np.full((len(rows), len(_AUC)), np.nan), []
        for part in self._ranked(rows):
            auc = part.auc()
            areas[part.rows.index] = np.column_stack([auc.value, auc.low, auc.high])
            points.append(part.points(MOST_POINTS))
        with_auc = metrics.assign(**dict(zip(_AUC, areas.T, strict=True)))
        return with_auc, self._as_table(rows, points)

    def whole(self, metrics: pd.DataFrame, stratum_by: str | None) -> pd.DataFrame:
        """The `roc` table of one level, or of all, without thinning."""
        rows = _of_level(metrics, stratum_by)
        return self._as_table(rows, [part.points(None) for part in self._ranked(rows)])

    def best(
        self, metrics: pd.DataFrame, stratum_by: str | None, goal: ThresholdGoal
    ) -> pd.DataFrame:
        rows = _of_level(metrics, stratum_by)
        points = self._joined([part.points(None) for part in self._ranked(rows)])
        best = best_thresholds(rows, points, goal).join(rows["rates_status"])
        return pd.concat([self._keys_of(rows, best.columns), best], axis=1)

    def _ranked(self, metrics: pd.DataFrame) -> Iterator[Ranked]:
        strata = self.settings.breakdown
        stored = strata.names_in(METRICS)
        series = ["period_start", "model", "failure_type"]
        with_rates = metrics.dropna(subset=["sensitivity", "false_positive_rate"])
        for batch, spans in self._batches(with_rates):
            periods, tallies = self._weighted(spans)
            cells = periods.frame
            for level in strata.levels:
                names = [stored[name] for name in level]
                rows = batch[batch["stratum_by"] == strata.stratum_by(level)]
                row_of_cell = positions_in(
                    rows[[*series, *names]],
                    cells[[*series, *(strata.key_of[name] for name in level)]],
                )
                group = row_of_cell[tallies["cell"].to_numpy()]
                own, group = tallies[group >= 0], group[group >= 0]
                if self.settings.cluster:
                    effects = _bunching(periods, row_of_cell)[own["outcome"], group]
                    own = own.assign(weight_squared=own["weight_squared"] * effects)
                if part := ranked(rows, own, group, self.settings):
                    yield part

    def _batches(self, metrics: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, list[Span | None]]]:
        """Rows of some periods of one kind, which their first days tell apart."""
        if self.tallies.empty:
            return
        n_days = max(self.tallies["day"].nunique(), 1)
        n_undated = self.tallies["day"].isna().sum()
        for _, rows in metrics.groupby("period", sort=False):
            if rows["period_start"].isna().all():
                yield rows, [None]
                continue
            ends = rows[["period_start", "period_end"]].drop_duplicates()
            spans = sorted(Span(*pair) for pair in ends.itertuples(index=False))
            length = (spans[0].end - spans[0].start).days + 1
            each = n_undated + len(self.tallies) * min(length / n_days, 1)
            size = max(int(_TALLIES_A_BATCH / each), 1)
            for first in range(0, len(spans), size):
                some = spans[first : first + size]
                yield rows[rows["period_start"].isin([span.start for span in some])], [*some]

    @cached_property
    def _by_day(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`daily` and `tallies`, each with the sums of its labels' day weights."""
        daily, factors = weighted_by_day(self.daily, self.settings)
        keys, n = self.settings.breakdown.cell_keys, self.tallies["n_labelled"]
        weight = np.zeros(len(n))
        if factors:
            weight = _factor(factors, self.tallies, positions_in(daily[keys], self.tallies[keys]))
        sums = zip(
            by_day("n_labelled"), (n * weight, n * weight**2, n * (weight == 0)), strict=True
        )
        return daily, self.tallies.assign(**dict(sums))

    def _weighted(self, spans: list[Span | None]) -> tuple[SampledCells, pd.DataFrame]:
        """The periods' cells, and their tallies with the design's weights and their `cell`."""
        settings = self.settings
        keys = settings.breakdown.series_keys
        daily, tallies = self._by_day
        periods = SampledCells(daily, settings).in_periods(spans).with_every_type()
        cells, tallies = periods.frame, Cells(tallies, settings).in_periods(spans).frame
        if settings.failure_tags:
            tallies = _with_shared_negatives(tallies, set(cells["failure_type"]))
        cell = positions_in(cells[["period_start", *keys]], tallies[["period_start", *keys]])
        tallies, cell = tallies[cell >= 0], cell[cell >= 0]
        tallies = tallies.assign(cell=cell, outcome=_outcome(tallies))
        if settings.audit_design.has_given_weights:
            return periods, tallies
        mean, of_day = (_factor(f, tallies, cell) for f in label_weights(periods.as_drawn()))
        weights, squares, n = (tallies[name] for name in by_day("n_labelled"))
        return periods, tallies.assign(
            weight=n * mean + weights * of_day, weight_squared=n * mean**2 + squares * of_day**2
        )

    def _keys_of(self, rows: pd.DataFrame, beside: Iterable[str] = ()) -> pd.DataFrame:
        """A stratum gives way to the columns of `roc`, and to those `beside` it."""
        strata = self.settings.breakdown
        own = ROC.stratum_names(strata, beside)
        names = dict(zip(METRICS.stratum_names(strata), own, strict=True))
        return rows[[*(column.name for column in ROC.keys), *names]].rename(columns=names)

    def _joined(self, points: list[pd.DataFrame]) -> pd.DataFrame:
        if points:
            return pd.concat(points, ignore_index=True).sort_values(["row", "point"])
        types = {"string": object, "bigint": "int64", "boolean": bool, "double": float}
        empty = {column.name: pd.Series(dtype=types[column.type]) for column in ROC.values}
        return pd.DataFrame(empty).assign(row=np.zeros(0, dtype=int))

    def _as_table(self, rows: pd.DataFrame, parts: list[pd.DataFrame]) -> pd.DataFrame:
        points = self._joined(parts).reset_index(drop=True)
        shared = self._keys_of(rows).join(rows[["confidence", "run_id"]]).iloc[points["row"]]
        table = points.assign(**{name: shared[name].to_numpy() for name in shared})
        return table[[column.name for column in ROC.columns(self.settings.breakdown)]]


def _bunching(cells: SampledCells, row_of_cell: Codes) -> Floats:
    """For each of `CONFUSION` and each row, the design effect if a cluster's scores all agreed.

    The tallies do not say which scores share a cluster, so the limits allow for the worst.
    """
    n_rows = row_of_cell.max(initial=-1) + 1
    rows = Grouping(np.where(row_of_cell < 0, n_rows, row_of_cell), np.arange(n_rows + 1))
    audit, clusters = weighted_audit(cells, cells.as_drawn()), cells.labelled_clusters(rows)
    kinds = (audit.tp, audit.fn, audit.positives, audit.fp, audit.tn, audit.negatives)
    effects = np.array([clusters.bunching(kind.total, kind.squares) for kind in kinds])
    return effects.reshape(2, 3, -1).max(axis=1).repeat(2, axis=0)


def _outcome(tallies: pd.DataFrame) -> np.ndarray:
    """Each tally's position in `CONFUSION`."""
    return 2 * ~tallies["is_failure"].to_numpy(bool) + ~tallies["is_flagged"].to_numpy(bool)


def _factor(factors: Factors, tallies: pd.DataFrame, cell: np.ndarray) -> Floats:
    table = np.array([[factors[name, drawn] for drawn in (False, True)] for name in CONFUSION])
    return table[_outcome(tallies), tallies["drawn_flagged"].to_numpy(dtype=int), cell]


def _of_level(metrics: pd.DataFrame, stratum_by: str | None) -> pd.DataFrame:
    known = list(metrics["stratum_by"].unique())
    if stratum_by is not None and known and stratum_by not in known:
        raise SettingsError(
            f"`stratum_by` is {shown(stratum_by)}.{suggestion(str(stratum_by), known)} "
            f"Give one of {listed(known)}, or None for all of them."
        )
    rows = metrics if stratum_by is None else metrics[metrics["stratum_by"] == stratum_by]
    return rows.reset_index(drop=True)


def _with_shared_negatives(tallies: pd.DataFrame, types: set[str]) -> pd.DataFrame:
    negatives = tallies[~tallies["is_failure"].astype(bool)]
    copies = (negatives.assign(failure_type=kind) for kind in sorted(types - {ANY_TYPE}))
    return pd.concat([tallies, *copies], ignore_index=True)
