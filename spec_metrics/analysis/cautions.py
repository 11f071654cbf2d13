"""Warnings about what the figures rest on, which no status carries."""

import datetime as dt

import numpy as np
import pandas as pd

from spec_metrics.errors import counted, listed, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.settings.spans import days_as_text
from spec_metrics.settings.window import today_in
from spec_metrics.stats.binomial import ALARM_LEVEL
from spec_metrics.tables.tally import HEAVIEST
from spec_metrics.tally.scale import AWAITED
from spec_metrics.tally.tally import Tally

# Up to this share of rows without a verdict moves a prevalence by less than most intervals' width.
_NOTABLE_SHARE = 0.01
# Weekends and holidays without labelling stay below this.
_NOTABLE_BARE_SHARE = 0.5
_LONGEST_GAP = 90


def cautions(daily: pd.DataFrame, settings: Settings, has_draws: bool = False) -> list[str]:
    checks = [_no_verdicts, _skipped_rows, _stray_days, _unlabelled_days, _unchecked_curves]
    checks += [] if has_draws else [_shared_labels]
    return [warning for check in checks if (warning := check(daily, settings))]


def rows_still_needed(tally: Tally) -> list[str]:
    """Once a day has changed, a later draw's rows cannot stand in for an earlier one's."""
    has_moved = ~np.isnan(tally.numbers(HEAVIEST))
    judges = tally.grouped_by("model", "failure_type")
    n_out = judges.sum(tally["n_labels"] * (has_moved & (tally["doubt"] == AWAITED)))
    if not (n_out > _NOTABLE_BARE_SHARE * judges.sum(tally.all_labels * has_moved)).any():
        return []
    return [
        f"The labellers have not reached {counted(int(n_out.max()), 'row')} of days that have "
        "changed since the draw. No other row can stand in for those, so the limits are wide. Have "
        "them labelled, or draw them again with `reissue`."
    ]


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


def _unchecked_curves(daily: pd.DataFrame, settings: Settings) -> str | None:
    if not (settings.experts and has_scores(settings)):
        return None
    return (
        "AUC, the ROC curve and the best threshold are not corrected by the experts' checks. They "
        "take an expert's label where there is one, and else the labellers', with their errors."
    )


def _no_verdicts(daily: pd.DataFrame, settings: Settings) -> str | None:
    if not daily["n_no_verdict"].any():
        return None
    labels = ["n_no_verdict_positives", "n_no_verdict_negatives"]
    counts = daily[["n_rows", "n_no_verdict", *labels]].groupby(daily["model"].fillna("")).sum()
    fix = "Have some of them labelled: `sample` draws from them too."
    if settings.audit_design.samples_traffic:
        counts = counts[~counts[labels].any(axis=1)]
    else:
        fix = "Labels that were picked by class cannot tell: have those rows judged."
    shares = (counts["n_no_verdict"] / counts["n_rows"]).sort_values(ascending=False)
    shares = shares[shares > _NOTABLE_SHARE]
    if shares.empty:
        return None
    worst = listed((f"{model}: {share:.1%}" for model, share in shares.items()), 3)
    return (
        f"No label speaks for the rows without a verdict ({worst}), so the limits of the "
        f"{'figures' if settings.method.is_graded else 'prevalence'} allow for any "
        f"{'label' if settings.method.is_graded else 'share of failures'} there. {fix}"
    )


def _skipped_rows(daily: pd.DataFrame, settings: Settings) -> str | None:
    """Every model and type has a copy of a row that was drawn for them all."""
    if "n_skipped" not in daily or not daily["n_skipped"].any():
        return None
    by_series = daily.groupby(["model", "failure_type"], dropna=False)["n_skipped"].sum()
    if settings.unit_keys:
        by_series = pd.Series(by_series.groupby(level=settings.unit_keys, dropna=False).max().sum())
    n_rows = counted(int(by_series.max()), "row")
    if settings.label.skipped is not None:
        return f"The labellers skipped {n_rows}, and the limits allow for any label there."
    return (
        f"The labellers left {n_rows} without a label above their last one. Whether they skipped "
        "those as hard, or only work in another order, does not show, so the limits allow for any "
        "label there. Have them labelled. Or have labellers write a word on each row that they "
        "skip, and name it: `label: {skipped: [skip]}`."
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
