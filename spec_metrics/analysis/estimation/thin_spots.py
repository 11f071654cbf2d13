"""Where limits hold less often than they should, though no status stands against the figures."""

import pandas as pd

from spec_metrics.errors import counted
from spec_metrics.settings.job import Settings
from spec_metrics.stats.interval import Mask
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.metrics import METRICS

# With fewer labels, every interval is too wide for anybody to lean on its ends.
_FEWEST_LABELS = 30
# A lower limit below this leaves room for errors that the labels did not meet.
_NEARLY_ALL = 0.95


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
