"""Warnings about what the figures rest on, which no status carries."""

import datetime as dt
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.days import days_as_text
from spec_metrics.designs.design import Method
from spec_metrics.errors import counted, listed, shown
from spec_metrics.formatting import Row, or_missing, percent
from spec_metrics.settings.arguments import today_in
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.stats.binomial import ALARM_LEVEL
from spec_metrics.stats.interval import Mask
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import CONFUSION, HEAVIEST
from spec_metrics.tables.metrics import METRICS, OF_CLUSTERING
from spec_metrics.tables.strata import stratum_parts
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
    """Every judge and type has a copy of a row that was drawn for them all."""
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
    """Labels copied onto every judge's rows show as equal numbers of failures and non-failures."""
    if not settings.method.lacks_driver:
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
    # Two judges under equal quotas may meet by chance on one type, but hardly on all.
    suspects = is_copy.groupby(classes["model"]).all()
    if suspects.sum() < 2:
        return None
    return (
        f"{listed(suspects.index[suspects], 6)} seem to share their labels. If one judge's flags "
        "decided what was labelled, the others' figures are wrong until `flagged_by` names it."
    )


# Where limits hold less often than they should, though no status stands against the figures.

# With fewer labels, every interval is too wide for anybody to lean on its ends.
_FEWEST_LABELS = 30
# A lower limit below this leaves room for errors that the labels did not meet.
_NEARLY_ALL = 0.95


def thin_spot_cautions(metrics: pd.DataFrame, method: Method) -> list[str]:
    if not (n_thin := pools_without_errors(metrics, method).sum()):
        return []
    return [
        f"In {n_thin:,} of {counted(len(metrics), 'row')} of `metrics`, days or strata with quotas "
        "of their own are pooled, and no false flag or no missed failure was seen. If a large one "
        "has some, specificity or sensitivity may lie below its limit: label more of that day or "
        "stratum."
    ]


def pools_without_errors(metrics: pd.DataFrame, method: Method) -> Mask:
    quotas = {method.strata.names_in(METRICS)[name] for name in method.stratified_by}
    levels = [by for by in metrics["stratum_by"].unique() if quotas - set(by.split(","))]
    has_days = metrics["period_start"].notna() & (metrics["period_start"] != metrics["period_end"])
    is_pooled = metrics["stratum_by"].isin(levels) | has_days
    is_bare = (metrics["fp"] == 0) & (metrics["specificity_low"] > _NEARLY_ALL)
    is_bare |= (metrics["fn"] == 0) & (metrics["sensitivity_low"] > _NEARLY_ALL)
    is_thin = (is_pooled & is_bare).to_numpy() & _is_relied_on(metrics)
    return is_thin & method.design.favours_a_verdict


def _is_relied_on(metrics: pd.DataFrame) -> Mask:
    has_enough = metrics[list(CONFUSION)].sum(axis=1) >= _FEWEST_LABELS
    return (has_enough & (metrics["rates_status"] == "ok")).to_numpy()


# What the counts say about whether an audit is fit for its traffic.

Severity = Literal["ok", "warning", "error"]

# With fewer, even a perfect score leaves a lower limit under 72%.
LEAST_LABELS = 10
_MOST_LINES = 12


class Observation(NamedTuple):
    """`rows` and `share` repeat the figure in `found`, for programs."""

    topic: str
    subject: str
    found: str
    level: Severity = "ok"
    advice: str | None = None
    rows: int | None = None
    share: float | None = None


def verdict_findings(daily: pd.DataFrame, settings: Settings) -> Iterator[Observation]:
    counts = settings.method.once_each(daily).groupby("model", dropna=False)
    for model, row in counts[["n_rows", "n_no_verdict", "n_invalid"]].sum().iterrows():
        n_rows, n_lost, n_invalid = (int(count) for count in row)
        if not n_rows:
            continue
        found = (
            f"{counted(n_rows, 'row')}, {percent((n_lost - n_invalid) / n_rows)} missing, "
            f"{percent(n_invalid / n_rows)} invalid"
        )
        yield Observation("verdicts", or_missing(model), found, rows=n_lost, share=n_lost / n_rows)


def make_up_findings(whole: pd.DataFrame, settings: Settings) -> Iterator[Observation]:
    """`whole` is the metrics of the whole window."""
    whole = settings.method.once_each(whole)
    for row in whole[whole["stratum_by"] == TOTAL].to_dict("records"):
        n_labels, share = row["n_labelled"], None
        found = f"{counted(n_labels, 'label')} on {counted(row['n_rows'], 'row')}"
        if settings.method.is_binary:
            n_labels = sum(row[cell] for cell in CONFUSION)
            share = (row["tp"] + row["fp"]) / n_labels if n_labels else None
            in_audit = f"{percent(share or 0)} of {counted(n_labels, 'label')}" * bool(n_labels)
            found = (
                f"flagged: {percent(row['flag_rate'])} of the traffic, {in_audit or 'no labels'}"
            )
        finding = Observation("make-up", _group(row), found, rows=n_labels, share=share)
        if "design_mismatch" in (row["rates_status"], row["prevalence_status"]):
            finding = finding._replace(
                level="warning", advice="Correct `design` or `stratified_by`."
            )
        yield finding
    for name in METRICS.stratum_names(settings.breakdown):
        split = whole[whole["stratum_by"] == name].groupby(name, dropna=False)
        sizes = split[["n_rows", "n_labelled"]].sum()
        shares = sizes / sizes.sum()
        apart = (shares["n_rows"] - shares["n_labelled"]).abs().fillna(0)
        for position in apart.reset_index(drop=True).nlargest(_MOST_LINES // 2).index:
            rows, labels = shares.iloc[position]
            found = f"{percent(rows)} of the traffic, {percent(labels)} of the labels"
            n_labels = int(sizes["n_labelled"].iloc[position])
            subject = f"{name}={or_missing(sizes.index[position])}"
            yield Observation("make-up", subject, found, rows=n_labels, share=labels)


def label_findings(whole: pd.DataFrame, settings: Settings) -> Iterator[Observation]:
    if not settings.method.is_binary:
        is_thin = (whole["n_labelled"] < 2 * LEAST_LABELS) | (whole["unaudited_share"] > 0)
        for row in whole[is_thin].nlargest(_MOST_LINES, "n_rows").to_dict("records"):
            found = f"{counted(row['n_rows'], 'row')}, {counted(row['n_labelled'], 'label')}"
            advice = "Label more of its rows, of every verdict."
            yield Observation("labels", _group(row), found, "warning", advice, row["n_labelled"])
        return
    groups = whole[whole["n_rows"] > 0].assign(
        failures=whole["tp"] + whole["fn"], others=whole["fp"] + whole["tn"]
    )
    is_thin = groups[["failures", "others"]].min(axis=1) < LEAST_LABELS
    thin = groups[is_thin | (groups["unaudited_share"] > 0)]
    found = f"{len(groups) - len(thin):,} of {counted(len(groups), 'group')} have enough"
    yield Observation(
        "labels",
        "all groups",
        f"{found}: {LEAST_LABELS} failures, {LEAST_LABELS} others, and no unaudited rows",
        rows=len(thin),
    )
    for row in thin.nlargest(_MOST_LINES, "n_rows").to_dict("records"):
        found = (
            f"{counted(row['n_rows'], 'row')}; labelled: {counted(row['failures'], 'failure')}, "
            f"{counted(row['others'], 'other')}"
        )
        n_labels = row["failures"] + row["others"]
        yield Observation("labels", _group(row), found, "warning", _advice(row), n_labels)


def cluster_findings(
    whole: pd.DataFrame, settings: Settings, is_guessed: bool
) -> Iterator[Observation]:
    if not settings.cluster:
        return
    if is_guessed:
        [name] = settings.cluster
        found = f"read as `cluster: [{name}]`, since its labelled rows fail together"
        yield Observation("clusters", name, found)
    totals = settings.method.once_each(whole[whole["stratum_by"] == TOTAL])
    clusters, effect = (METRICS.name_of(c.name, settings.breakdown) for c in OF_CLUSTERING[:2])
    for row in totals.to_dict("records"):
        found = f"{counted(row['n_labelled'], 'label')} in {counted(row[clusters], 'cluster')}"
        found += f", design effect {row[effect]:.1f}" if pd.notna(row[effect]) else ""
        finding = Observation("clusters", _group(row), found, rows=row[clusters])
        if "few_clusters" in (row["rates_status"], row["prevalence_status"]):
            finding = finding._replace(level="warning", advice="Label more clusters.")
        yield finding


def _advice(row: Row) -> str:
    if not row["failures"] + row["others"]:
        return "Label some of its rows; `spec-metrics sample` draws them."
    if row["failures"] < LEAST_LABELS:
        return "Label more rows; flagged ones (`design: by_flag`) find failures soonest."
    if row["others"] < LEAST_LABELS:
        return "Label more rows, above all unflagged ones."
    return f"Label the {percent(row['unaudited_share'])} of its traffic that no label speaks for."


def _group(row: Row) -> str:
    split = (f"{name}={or_missing(value)}" for name, value in stratum_parts(row))
    return " / ".join([or_missing(row["model"]), or_missing(row["failure_type"]), *split])
