"""Tallies of scores: how many may be kept, and their daily form."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.cells.tags import each_tag
from spec_metrics.errors import counted, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import scoring_of
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.score_counts import MOST_TALLIES, TALLY_VALUES
from spec_metrics.tables.sums import CONFUSION

MOST_EXACT = 1_000_000
# Binning moves an AUC by at most about pi / 2 / bins: under 0.001 with this many.
_AMPLE_BINS = 2_000
_FEWEST_BINS = 100
_TYPES = {"double": float, "bigint": "int64", "boolean": bool}


def bins_needed(daily: pd.DataFrame, settings: Settings) -> int | None:
    """How many scores each cell, label and verdict may keep. None if all of them."""
    if settings.failure_tags:
        daily = daily[daily["failure_type"] == ANY_TYPE]
    sizes = np.sort(daily[list(CONFUSION)].to_numpy(dtype=float).ravel())
    if sizes.sum() <= MOST_EXACT:
        return None

    def within(budget: float) -> float:
        kept_at_each_size = np.cumsum(sizes) + sizes * np.arange(len(sizes))[::-1]
        return np.interp(budget, [0, *kept_at_each_size], [0, *sizes])

    ample = min(_AMPLE_BINS, within(0.75 * MOST_TALLIES))
    return int(max(within(MOST_EXACT), ample, _FEWEST_BINS))


def no_tallies(settings: Settings) -> pd.DataFrame:
    types = dict.fromkeys(settings.breakdown.cell_keys, object)
    values = {column.name: _TYPES[column.type] for column in TALLY_VALUES}
    return pd.DataFrame({name: pd.Series(dtype=type_) for name, type_ in (types | values).items()})


def daily_tallies(found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """One row for each key, in order. A tag has its failures only; `any` has the non-failures."""
    if found.empty:
        return no_tallies(settings)
    if settings.failure_tags:
        found = pd.concat([found, each_tag(found[found["tags"].notna()])], ignore_index=True)
    tallies = Cells(found.reindex(columns=no_tallies(settings).columns), settings).merged()
    return tallies.frame.astype({c.name: _TYPES[c.type] for c in TALLY_VALUES})


def tally_cautions(tallies: pd.DataFrame, n_bins: int | None, settings: Settings) -> list[str]:
    warnings = []
    if settings.failure_tags:
        tallies = tallies[tallies["failure_type"] == ANY_TYPE]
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
