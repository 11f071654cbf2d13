"""Where limits hold less often than they should, though no status stands against the figures."""

import numpy as np
import pandas as pd

from spec_metrics.errors import counted, listed
from spec_metrics.formatting import or_missing
from spec_metrics.settings.job import Settings
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.tally import CLUSTER_KEY
from spec_metrics.tally.scale import NEGATIVE
from spec_metrics.tally.tally import Tally

# With fewer labels, every interval is too wide for anybody to lean on its ends.
_FEWEST_LABELS = 30
# A lower limit below this leaves room for errors that the labels did not meet.
_NEARLY_ALL = 0.95
_MUCH_HEAVIER = 2


def thin_spot_cautions(metrics: pd.DataFrame, settings: Settings) -> list[str]:
    if not (n_thin := pools_without_errors(metrics, settings).sum()):
        return []
    return [
        f"In {n_thin:,} of {counted(len(metrics), 'row')} of `metrics`, days or strata with quotas "
        "of their own are pooled, and no false flag or no missed failure was seen. If a large one "
        "has some, specificity or sensitivity may lie below its limit: label more of that day or "
        "stratum."
    ]


def pools_without_errors(metrics: pd.DataFrame, settings: Settings) -> Mask:
    quotas = {settings.breakdown.names_in(METRICS)[name] for name in settings.stratified_by}
    levels = [by for by in metrics["stratum_by"].unique() if quotas - set(by.split(","))]
    has_days = metrics["period_start"].notna() & (metrics["period_start"] != metrics["period_end"])
    is_pooled = metrics["stratum_by"].isin(levels) | has_days
    is_bare = (metrics["fp"] == 0) & (metrics["specificity_low"] > _NEARLY_ALL)
    is_bare |= (metrics["fn"] == 0) & (metrics["sensitivity_low"] > _NEARLY_ALL)
    is_thin = (is_pooled & is_bare).to_numpy() & _is_relied_on(metrics)
    return is_thin & settings.audit_design.favours_a_verdict


def _is_relied_on(metrics: pd.DataFrame) -> Mask:
    has_enough = metrics[list(CONFUSION)].sum(axis=1) >= _FEWEST_LABELS
    return (has_enough & (metrics["rates_status"] == "ok")).to_numpy()


def borrowed_chance_cautions(tally: Tally) -> list[str]:
    series = with_borrowed_chances(tally)
    names = [" / ".join(map(or_missing, row)) for row in series.itertuples(index=False)]
    if not names:
        return []
    return [
        f"The weights of {listed(names, 3)} look as if another model's flags had set them. Then "
        "its own flags on rows that had a small chance are missing from the labels, and the "
        "intervals may hold only 42% of the time. If so, set `design: by_flag` and `flagged_by`."
    ]


def with_borrowed_chances(tally: Tally) -> pd.DataFrame:
    """The series whose given weights are light and heavy on passed labels, but light on flags."""
    keys = ["model", "failure_type"]
    if "weight" not in tally or CLUSTER_KEY in tally:
        return pd.DataFrame(columns=keys)
    series, cells = tally.grouped_by(*keys), tally.grouped_by(*tally.strata.cell_keys)

    def weights_of(entries: Mask) -> tuple[Floats, Mask]:
        """Their typical size, and whether they vary within a cell."""
        names, own = ("n_labels", "weight", "weight_squared"), entries & tally.is_audit
        n, total, squares = (cells.sum(tally[name] * own) for name in names)
        is_uneven, of_cells = ratio(n * squares, total**2) > 1 + 1e-6, series.of(cells)
        return ratio(of_cells.sum(squares), of_cells.sum(total)), of_cells.any(is_uneven)

    # A lone model's weights may well follow its own score, which leaves its false flags alike.
    is_lone = len(tally.grouped_by("model").members) == 1
    flagged, flagged_vary = weights_of(tally.is_flagged & ((tally["label"] == NEGATIVE) | is_lone))
    passed, passed_vary = weights_of(~tally.is_flagged)
    are_light = ~flagged_vary & (passed > _MUCH_HEAVIER * np.nan_to_num(flagged))
    is_suspect = are_light & passed_vary & series.any(tally.labels * tally.is_flagged > 0)
    return tally.where(series.members[is_suspect]).frame[keys]
