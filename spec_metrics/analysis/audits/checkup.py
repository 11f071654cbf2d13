"""What the counts say about whether an audit is fit for its traffic."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import pandas as pd

from spec_metrics.errors import counted
from spec_metrics.formatting import Row, or_missing, percent
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.metrics import METRICS, OF_CLUSTERING
from spec_metrics.tables.strata import stratum_parts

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
    counts = settings.once_each(daily).groupby("model", dropna=False)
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
    whole = settings.once_each(whole)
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
        f"{found}: {LEAST_LABELS} failures and {LEAST_LABELS} others",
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
    totals = settings.once_each(whole[whole["stratum_by"] == TOTAL])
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
