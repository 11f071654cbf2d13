"""What the figures rest on: the design, its assumptions, the rows left out, and the inputs."""

from typing import Any

import pandas as pd

from spec_metrics.errors import counted
from spec_metrics.formatting import Row
from spec_metrics.report.periods import day_name
from spec_metrics.report.text import name
from spec_metrics.report.view import View
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES

Facts = list[tuple[str, list[str]]]

_LONGEST = 400
_MOST_JUDGES = 12
_FATES = {
    "exclude": "They are left out of every rate",
    "negative": "They count as passed",
    "positive": "They count as flagged",
}
_LEFT_OUT = {
    "n_undated": ("row", "left out for a missing or unreadable date"),
    "n_invalid_labels": ("label", "not recognised, and taken as no label"),
    "n_duplicated": ("repeated row", "counted once"),
    "n_unmatched": ("label", "left out for matching no verdict"),
}
_INTERVALS = {"wilson": "Wilson", "midp": "mid-p", "exact": "Clopper-Pearson"}


def basis(view: View) -> Facts:
    settings = view.settings
    facts = [
        ("Flagged means", [settings.prediction.describe_positive()]),
        ("Failure means", [settings.label.describe_positive()]),
        ("Design", [_design(view)]),
        ("Assumptions", _assumptions(view)),
        ("Intervals", [_intervals(view)]),
        ("Rows left out", _left_out(view) or ["None."]),
        ("Inputs", _inputs(view)),
        ("Run", [_run(view.results.run)]),
    ]
    return [(term, [name(line, _LONGEST) for line in lines]) for term, lines in facts]


def statuses(view: View) -> list[tuple[str, str]]:
    """Each status but `ok` that a row of the period has, with its meaning."""
    present: dict[str, str] = {}
    for column, meanings in (
        ("rates_status", RATES_STATUSES),
        ("prevalence_status", PREVALENCE_STATUSES),
    ):
        seen = {*view.totals[column], *view.strata[column]} - {"ok"}
        present |= {status: meaning for status, meaning in meanings.items() if status in seen}
    return list(present.items())


def _design(view: View) -> str:
    settings = view.settings
    text = str(settings.audit_design)
    if settings.stratified_by:
        text += f", with a quota for each {' and '.join(settings.stratified_by)}"
    if settings.flagged_by:
        text += f", following the flags of {settings.flagged_by}"
    return f"{text}."


def _assumptions(view: View) -> list[str]:
    within = " and ".join(view.settings.stratified_by)
    units = "rows are independent of each other"
    if cluster := " and ".join(view.settings.cluster):
        units = f"rows are independent unless they share their {cluster}"
    lines = [
        view.settings.audit_design.assumption
        + (f" This holds within each {within}." if within else ""),
        f"The labels are right, and {units}.",
    ]
    if any(
        (rows["prevalence_status"] == "provisional").any() for rows in (view.totals, view.trend)
    ):
        lines.append(
            "A provisional prevalence takes sensitivity and specificity from the "
            f"{counted(view.settings.calibration_days, 'day')} before, so the judge must not "
            "have drifted."
        )
    return lines


def _intervals(view: View) -> str:
    return (
        f"{view.settings.confidence * 100:g}% for each figure alone, so among many figures a few "
        f"will miss. Directly measured rates use the {_INTERVALS[view.settings.interval]} method."
    )


def _left_out(view: View) -> list[str]:
    lines = [f"Only rows where {view.settings.where} were read."] if view.settings.where else []
    for role in ("source", "audit"):
        if query := view.settings.query_on(role):
            lines.append(f"The {role} was read through this query: {query}")
    rows = [j.row for j in view.judges if j.row["n_no_verdict"] and not view.is_tag(j.failure_type)]
    rows.sort(key=lambda row: -row["n_no_verdict"])
    if rows:
        lines.append(f"Some rows have no usable verdict. {_FATES[view.settings.no_verdict]}:")
    for row in rows[:_MOST_JUDGES]:
        invalid = f", {row['n_invalid']:,} of them not recognised" if row["n_invalid"] else ""
        lines.append(f"{view.title(row)}: {row['n_no_verdict']:,} of {row['n_rows']:,}{invalid}.")
    if len(rows) > _MOST_JUDGES:
        lines.append(f"And fewer for {counted(len(rows) - _MOST_JUDGES, 'more judge')}.")
    if view.results.run.get("outcome") == "unfinished":
        lines.append("The run has not recorded what else it left out.")
    for column, (noun, fate) in _LEFT_OUT.items():
        if number := _known(view.results.run, column):
            lines.append(f"In the run, {counted(number, noun)} {fate}.")
    return lines


def _known(run: Row, column: str) -> Any:
    return None if pd.isna(run.get(column)) else run[column]


def _inputs(view: View) -> list[str]:
    run, lines = view.results.run, []
    for role, label in (("source", "Verdicts"), ("audit", "Labels")):
        if location := _known(run, role) or getattr(view.settings, role):
            version, table_id = _known(run, f"{role}_version"), _known(run, f"{role}_table_id")
            line = f"{label}: {location}"
            line += ", no version recorded" if version is None else f", Delta version {version:.0f}"
            lines.append(line + (f" of table {table_id}" if table_id else ""))
    if view.settings.audit_kind:
        lines.append(f"The audit was read as {view.settings.describe_audit()}.")
    return lines or ["A DataFrame, which has no version."]


def _run(run: Row) -> str:
    text = str(run["run_id"])
    if _known(run, "finished_at"):
        text += f", finished on {day_name(run['finished_at'])} at {run['finished_at']:%H:%M} UTC"
    if version := _known(run, "package_version"):
        text += f", with spec-metrics {version}"
    return text
