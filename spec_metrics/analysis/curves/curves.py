"""The daily scores, and from them the AUC and ROC curve of each row of `metrics`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spec_metrics.analysis.curves.points import Ranked, best_thresholds, ranked
from spec_metrics.analysis.estimation.rollup import keys_of
from spec_metrics.analysis.failure_types import scores_by_tag, scores_like
from spec_metrics.days import Span
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.errors import SettingsError, counted, listed, shown, suggestion
from spec_metrics.settings.arguments import ThresholdGoal
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import Scoring, scoring_of
from spec_metrics.stats.grouping import Codes, Grouping, positions_in
from spec_metrics.stats.interval import Floats
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import (
    CONFUSION,
    HEAVIEST,
    IS_RERUN,
    MOST_TALLIES,
    OF_CLUSTERS,
    OF_REVIEWS,
    OF_TRAFFIC,
    SCORE_BAND,
    SCORE_COUNTS,
    SCORE_SUMS,
    SUMS,
    TALLY_VALUES,
)
from spec_metrics.tables.metrics import METRICS, MOST_POINTS, ROC
from spec_metrics.tables.strata import Level
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.scale import MISSING, NO_DOUBT
from spec_metrics.tally.tally import Tally

MOST_EXACT = 1_000_000
# Binning moves an AUC by at most about pi / 2 / bins: under 0.001 with this many.
_AMPLE_BINS = 2_000
_FEWEST_BINS = 100
_TYPES = {"double": float, "bigint": "int64", "boolean": bool}


def bins_needed(daily: pd.DataFrame, settings: Settings) -> int | None:
    """How many scores each cell, label and verdict may keep. None if all of them."""
    sizes = np.sort(settings.method.once_each(daily)[list(CONFUSION)].to_numpy(dtype=float).ravel())
    if sizes.sum() <= MOST_EXACT:
        return None

    def within(budget: float) -> float:
        kept_at_each_size = np.cumsum(sizes) + sizes * np.arange(len(sizes))[::-1]
        return np.interp(budget, [0, *kept_at_each_size], [0, *sizes])

    ample = min(_AMPLE_BINS, within(0.75 * MOST_TALLIES))
    return int(max(within(MOST_EXACT), ample, _FEWEST_BINS))


def no_tallies(settings: Settings) -> pd.DataFrame:
    types = dict.fromkeys(settings.breakdown.cell_keys, object)
    values = {column.name: _TYPES[column.type] for column in (*TALLY_VALUES, *SCORE_COUNTS.added)}
    columns = types | values | {"drawn_flagged": object}
    return pd.DataFrame({name: pd.Series(dtype=type_) for name, type_ in columns.items()})


def daily_tallies(found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """One row for each key, in order."""
    if found.empty:
        return no_tallies(settings)
    found = scores_by_tag(found).reindex(columns=no_tallies(settings).columns)
    found[IS_RERUN] = found[IS_RERUN].eq(True)
    tallies = Tally.of(found, settings.breakdown, sums=SCORE_SUMS).merged()
    return tallies.frame.astype(no_tallies(settings).dtypes)


def split_by_score(tally: Tally, scores: pd.DataFrame) -> Tally:
    """The tally with its labels in entries that `are_ranked`, by `score` and with `is_binned`."""
    tally = tally.without(*OF_CLUSTERS, SCORE_BAND).merged()
    is_kept, scores = ~tally.is_audit | tally.marked(OF_OTHER_TYPE), scores_like(tally, scores)
    tally = tally.without(*(column.name for column in OF_REVIEWS))
    of_labels = {name: x * is_kept for name, x in tally.sums.items() if name not in OF_TRAFFIC}
    rest = tally.assign(**of_labels).frame.assign(score=np.nan, is_binned=0.0, are_ranked=False)
    is_rerun = scores.reindex(columns=[IS_RERUN])[IS_RERUN].eq(True).to_numpy()
    if IS_RERUN not in tally:
        scores, is_rerun = scores[~is_rerun], is_rerun[~is_rerun]
    flag = scores["is_flagged"].to_numpy(int)
    ranked = scores.assign(
        # Such a row has a place in the curves only as `no_verdict` gave it one.
        verdict=np.where(scores["score"].isna() & (flag == tally.scale.if_missing), MISSING, flag),
        label=scores["is_failure"].to_numpy(int),
        drawn_on=scores["drawn_flagged"].astype(float).fillna(MISSING).astype(int),
        is_binned=scores["is_binned"].to_numpy(float),
        doubt=NO_DOUBT,
        n_rows=0,
        n_late=0.0,
        **{IS_RERUN: is_rerun, HEAVIEST: tally.of_cells(HEAVIEST, scores)},
        n_labels=scores["n_labelled"].to_numpy(float),
        score=scores["score"].to_numpy(float),
        are_ranked=True,
    )
    both = pd.concat([rest, ranked[rest.columns]], ignore_index=True)
    # Stored rows come in any order, which must not reach the last digit of a sum.
    return Tally.of(both, tally.strata, tally.scale, (*SUMS, "is_binned")).merged()


def tally_cautions(tallies: pd.DataFrame, n_bins: int | None, settings: Settings) -> list[str]:
    warnings = []
    tallies = settings.method.once_each(tallies)
    if n_bins and tallies["is_binned"].any():
        warnings.append(
            f"The scores were binned, as more than {MOST_EXACT:,} rows are labelled: {n_bins:,} "
            "bins for each cell, label and verdict. AUC may be off by up to "
            f"{max(np.pi / 2 / n_bins, 1e-4):.2g}; `is_binned` marks the curves."
        )
    n_unscored = tallies["n_labelled"][tallies["score"].isna()].sum()
    if n_unscored and settings.score and scoring_of(settings, None).rule is None:
        warnings.append(
            f"Left out of the ROC curves: {counted(n_unscored, 'labelled row')} with a verdict "
            f"but no number in {shown(settings.score.column)}."
        )
    return warnings


# AUC and ROC curves for the rows of `metrics`, from the tally and the daily scores.

# Overlapping periods each hold their own copy of a day's tallies, so they are taken in batches.
_TALLIES_A_BATCH = 2_000_000
# From a new rule for one judge, and all the judges, to the settings that apply it.
ToPaste = Callable[[Mapping[str, str], Collection[str]], str]
_AUC = ["auc", "auc_low", "auc_high"]


@dataclass(frozen=True)
class Curves:
    """`tally` and `scores` must hold every day of the periods that are asked about."""

    tally: Tally
    scores: pd.DataFrame | None
    method: Method
    scoring_of: Callable[[str], Scoring]

    def add_to(self, metrics: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`metrics` with its AUCs, and the `roc` table."""
        if self.scores is None or self.scores.empty:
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
        self, metrics: pd.DataFrame, stratum_by: str | None, goal: ThresholdGoal, to_paste: ToPaste
    ) -> pd.DataFrame:
        rows = _of_level(metrics, stratum_by)
        points = self._joined([part.points(None) for part in self._ranked(rows)])
        best = best_thresholds(rows, points, goal).join(rows["rates_status"])
        models = metrics["model"].dropna().unique()
        rules = best["positive_when"].where(rows["stratum_by"] == TOTAL)
        best["settings"] = [
            to_paste({model: rule}, models) or None if pd.notna(rule) else None
            for model, rule in zip(rows["model"], rules, strict=True)
        ]
        return pd.concat([self._keys_of(rows, best.columns), best], axis=1)

    def _ranked(self, metrics: pd.DataFrame) -> Iterator[Ranked]:
        strata, method = self.tally.strata, self.method
        scorings = {model: self.scoring_of(model) for model in set(metrics["model"])}
        with_rates = metrics.dropna(subset=["sensitivity", "false_positive_rate"])
        for batch, spans in self._batches(with_rates):
            scored, *whole = (method.design.weigh(days.in_periods(spans)) for days in self._days)
            scored = scored.where(scored["are_ranked"])
            for level in strata.levels:
                rows = batch[batch["stratum_by"] == strata.stratum_by(level)]
                group = _row_of(scored, rows, level)
                if IS_RERUN in scored and method.version not in level:
                    group = np.where(scored[IS_RERUN], -1, group)
                own, group = scored.where(group >= 0), group[group >= 0]
                for tally in whole:
                    effect = _effects(tally, _row_of(tally, rows, level), len(rows))
                    squares = own["weight_squared"] * effect[own["label"], group]
                    own = own.assign(weight_squared=squares)
                if part := ranked(rows, own, group, scorings, method):
                    yield part

    def _batches(self, metrics: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, list[Span | None]]]:
        """Rows of some periods of one kind, which their first days tell apart."""
        if self.scores is None or self.scores.empty:
            return
        days = self.scores["day"]
        n_days, n_undated = max(days.nunique(), 1), days.isna().sum()
        for _, rows in metrics.groupby("period", sort=False):
            if rows["period_start"].isna().all():
                yield rows, [None]
                continue
            ends = rows[["period_start", "period_end"]].drop_duplicates()
            spans = sorted(Span(*pair) for pair in ends.itertuples(index=False))
            length = (spans[0].end - spans[0].start).days + 1
            each = n_undated + len(days) * min(length / n_days, 1)
            size = max(int(_TALLIES_A_BATCH / each), 1)
            for first in range(0, len(spans), size):
                some = spans[first : first + size]
                yield rows[rows["period_start"].isin([span.start for span in some])], [*some]

    @cached_property
    def _days(self) -> list[Sampled]:
        """The tally split by score and, if its rows come in clusters, as it is."""
        tallies = [split_by_score(self.tally, self.scores)]
        tallies += [self.tally] if self.method.is_clustered else []
        return [self.method.by_day(tally) for tally in tallies]

    def _keys_of(self, rows: pd.DataFrame, beside: Iterable[str] = ()) -> pd.DataFrame:
        """A stratum gives way to the columns of `roc`, and to those `beside` it."""
        strata = self.method.strata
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
        return table[[column.name for column in ROC.columns(self.method.strata)]]


def _row_of(tally: Sampled, rows: pd.DataFrame, level: Level) -> Codes:
    """Returns each entry's place among these rows of one level of `metrics`, or -1."""
    groups = tally.split(tally.totals, level)
    keys = pd.DataFrame(keys_of(tally, groups, level))
    return positions_in(rows[keys.columns], keys)[groups.ids]


def _effects(tally: Sampled, row: Codes, n_rows: int) -> Floats:
    """The scores do not say which of them lie in one unit, so the limits allow for the worst."""
    rows = Grouping(np.where(row < 0, n_rows, row), np.arange(n_rows + 1))
    return Units(tally.relabelled(tally.marked(OF_OTHER_TYPE), MISSING), rows).worst_effects()


def _of_level(metrics: pd.DataFrame, stratum_by: str | None) -> pd.DataFrame:
    known = list(metrics["stratum_by"].unique())
    if stratum_by is not None and known and stratum_by not in known:
        raise SettingsError(
            f"`stratum_by` is {shown(stratum_by)}.{suggestion(str(stratum_by), known)} "
            f"Give one of {listed(known)}, or None for all of them."
        )
    rows = metrics if stratum_by is None else metrics[metrics["stratum_by"] == stratum_by]
    return rows.reset_index(drop=True)
