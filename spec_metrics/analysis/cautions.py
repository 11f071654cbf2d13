"""Warnings about what the figures rest on, which no status carries."""

import datetime as dt

import numpy as np
import pandas as pd

from spec_metrics.errors import counted, listed, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import days_as_text
from spec_metrics.settings.window import today_in
from spec_metrics.stats.binomial import ALARM_LEVEL

# Up to this share of rows without a verdict moves a prevalence by less than most intervals' width.
_NOTABLE_SHARE = 0.01
# Weekends and holidays without labelling stay below this.
_NOTABLE_BARE_SHARE = 0.5
_LONGEST_GAP = 90


def cautions(daily: pd.DataFrame, settings: Settings) -> list[str]:
    checks = (_no_verdicts, _stray_days, _unlabelled_days, _shared_labels)
    return [warning for check in checks if (warning := check(daily, settings))]


def _stray_days(daily: pd.DataFrame, settings: Settings) -> str | None:
    """Days that have yet to come, and a few rows that lie far from all the others."""
    sizes = daily["n_rows"].groupby(daily["day"]).sum()
    if not sizes.any():
        return None
    numbers = np.array([day.toordinal() for day in sizes.index])
    stretch = np.cumsum(np.diff(numbers, prepend=numbers[0]) > _LONGEST_GAP)
    is_apart = sizes.groupby(stretch).transform("sum") < _NOTABLE_SHARE * sizes.sum()
    stray = sizes[(is_apart | (sizes.index > today_in(settings))) & (sizes > 0)]
    if stray.empty:
        return None
    return (
        f"{shown(settings.date)} dates {counted(stray.sum(), 'row')} in the future or far from "
        f"the rest: {days_as_text(stray.index, 3)}. If that is a slip, correct it; those days "
        "have results of their own."
    )


def _no_verdicts(daily: pd.DataFrame, settings: Settings) -> str | None:
    if settings.no_verdict != "exclude" or not daily["n_no_verdict"].any():
        return None
    counts = daily[["n_rows", "n_no_verdict"]].groupby(daily["model"].fillna("")).sum()
    shares = (counts["n_no_verdict"] / counts["n_rows"]).sort_values(ascending=False)
    shares = shares[shares > _NOTABLE_SHARE]
    if shares.empty:
        return None
    worst = listed((f"{model}: {share:.1%}" for model, share in shares.items()), 3)
    return (
        f"Rows without a verdict are left out of the rates and the prevalence ({worst}). "
        "If they fail more often than the rest, set `no_verdict` to how they are treated."
    )


def _unlabelled_days(daily: pd.DataFrame, settings: Settings) -> str | None:
    if settings.reported_periods == ("day",) or not settings.audit_design.samples_traffic:
        return None
    days = daily[["n_rows", "n_labelled"]].groupby(daily["day"]).sum()
    if len(days):
        # Labels of the last days may yet arrive, and a change in their flags shows in the status.
        days = days[days.index < days.index.max() - dt.timedelta(days=settings.late_label_days)]
    bare_share = days["n_rows"][days["n_labelled"] == 0].sum() / max(days["n_rows"].sum(), 1)
    if bare_share <= _NOTABLE_BARE_SHARE:
        return None
    if np.power(1 - bare_share, days["n_labelled"].sum()) >= ALARM_LEVEL:
        return None
    return (
        f"{bare_share:.0%} of the traffic older than `late_label_days` lies on days without "
        "labels. While their flag rate is like the other days', a period of several days "
        "assumes that a flag, and a pass, meant the same on them."
    )


def _shared_labels(daily: pd.DataFrame, settings: Settings) -> str | None:
    """Labels copied onto every model's rows show as equal numbers of failures and non-failures."""
    if not settings.audit_design.has_quota_by_verdict or settings.flagged_by:
        return None
    classes = pd.DataFrame(
        {
            "failures": daily["tp"] + daily["fn"] + daily["n_no_verdict_positives"],
            "labelled": daily["n_labelled"],
            "rows": daily["n_rows"],
        }
    )
    classes = classes.groupby([daily["failure_type"], daily["model"]]).sum().reset_index()
    is_partial = (classes["failures"] > 0) & (classes["labelled"] < classes["rows"])
    is_copy = classes.duplicated(["failure_type", "failures", "labelled"], keep=False) & is_partial
    # Two models under equal quotas may meet by chance on one type, but hardly on all.
    suspects = is_copy.groupby(classes["model"]).all()
    if suspects.sum() < 2:
        return None
    return (
        f"{listed(suspects.index[suspects], 6)} seem to share their labels. If one model's flags "
        "decided what was labelled, the others' figures are wrong until `flagged_by` names it."
    )
