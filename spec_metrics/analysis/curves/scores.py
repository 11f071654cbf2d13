"""Tallies of scores: how many may be kept, their daily form, and their place in the tally."""

import json

import numpy as np
import pandas as pd

from spec_metrics.errors import counted, shown
from spec_metrics.settings.fields import name_key
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import scoring_of
from spec_metrics.tables.counts import ANY_TYPE, CONFUSION
from spec_metrics.tables.score_counts import MOST_TALLIES, SCORE_COUNTS, SCORE_SUMS, TALLY_VALUES
from spec_metrics.tables.tally import (
    HEAVIEST,
    IS_RERUN,
    OF_CLUSTERS,
    OF_REVIEWS,
    OF_TRAFFIC,
    SCORE_BAND,
    SUMS,
)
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
    sizes = np.sort(settings.once_each(daily)[list(CONFUSION)].to_numpy(dtype=float).ravel())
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
    """One row for each key, in order. A tag has its failures only; `any` has the non-failures."""
    if found.empty:
        return no_tallies(settings)
    if "tags" in found:
        tags = found["tags"].dropna().map(json.loads).explode().dropna()
        found = pd.concat([found, found.loc[tags.index].assign(failure_type=tags.to_numpy())])
    found = found.reindex(columns=no_tallies(settings).columns)
    found[IS_RERUN] = found[IS_RERUN].eq(True)
    tallies = Tally.of(found, settings.breakdown, sums=SCORE_SUMS).merged()
    return tallies.frame.astype(no_tallies(settings).dtypes)


def split_by_score(tally: Tally, scores: pd.DataFrame) -> Tally:
    """The tally with its labels in entries that `are_ranked`, by `score` and with `is_binned`."""
    tally = tally.without(*OF_CLUSTERS, SCORE_BAND).merged()
    is_kept, types = ~tally.is_audit, tally.names["failure_type"]
    # Stored days keep the spelling that a shared type had when they were counted.
    spellings = {name_key(kind): kind for kind in types if isinstance(kind, str)}
    others = set(scores["failure_type"].dropna()) - set(types)
    respelled = {kind: spellings.get(name_key(kind), kind) for kind in others}
    scores = (
        scores.assign(failure_type=scores["failure_type"].replace(respelled)) if others else scores
    )
    if OF_OTHER_TYPE in tally:
        # One type's curve holds its own failures against the non-failures of all.
        is_kept |= tally[OF_OTHER_TYPE]
        negatives = scores[~scores["is_failure"].astype(bool)]
        copies = (negatives.assign(failure_type=kind) for kind in types if kind != ANY_TYPE)
        scores = pd.concat([scores, *copies]).assign(**{OF_OTHER_TYPE: False})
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
    tallies = settings.once_each(tallies)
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
