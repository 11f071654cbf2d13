"""What the figures rest on: the design, its assumptions, the rows left out, and the inputs."""

from typing import Any

import pandas as pd

from spec_metrics.analysis.findings.periods import day_name
from spec_metrics.analysis.findings.view import View
from spec_metrics.errors import counted
from spec_metrics.formatting import Row
from spec_metrics.tables.differences import of_outcomes
from spec_metrics.words import CAVEATS, MARKS, NO_VERDICT_FATES, capital, name, readings

Facts = list[tuple[str, list[str]]]

_LONGEST = 400
_MOST_JUDGES = 12
_LEFT_OUT = {
    "n_undated": ("row", "left out for a missing or unreadable date"),
    "n_invalid_labels": ("label", "not recognised, and taken as no label"),
    "n_duplicated": ("repeated row", "counted once"),
    "n_unmatched": ("label", "left out for matching no verdict"),
}
_INTERVALS = {
    "guarded": "guarded Wilson",
    "wilson": "Wilson",
    "midp": "mid-p",
    "exact": "Clopper-Pearson",
}


def basis(view: View) -> Facts:
    settings = view.settings
    facts = [
        *((term, [line]) for term, line in readings(settings, " means")),
        ("How rows were picked", [_design(view)]),
        ("Assumptions", _assumptions(view)),
        ("Intervals", [_intervals(view)]),
        ("Rows left out", _left_out(view) or ["No row was left out."]),
        ("Inputs", _inputs(view)),
        ("Run", [_run(view.results.run)]),
    ]
    return [(term, [name(line, _LONGEST) for line in lines]) for term, lines in facts]


def caveats(view: View) -> list[tuple[str, str]]:
    """Each mark that a figure of the period has, with its meaning."""
    rows = pd.concat([view.totals, view.strata])
    seen = {*rows["rates_status"], *rows["prevalence_status"]}
    return [(mark, CAVEATS[status]) for status, mark in MARKS.items() if status in seen]


def notes(view: View) -> list[str]:
    """Messages that name settings and columns, and so are for whoever runs the job."""
    failed, alerts = view.results.failed_run, view.alerts
    missing = alerts["message"][alerts["stratum_by"].isna()] if len(alerts) else []
    found = [*([failed["error"]] if failed else []), *missing, *view.results.warnings]
    return [name(note, 900) for note in dict.fromkeys(found)]


def _design(view: View) -> str:
    settings = view.settings
    text = capital(of_outcomes(settings.audit_design.meaning, settings.method.is_graded))
    if quotas := [name for name in settings.stratified_by if name != settings.version]:
        text += f", with a quota for each {' and '.join(quotas)}"
    if settings.flagged_by:
        text += f", following the flags of {settings.flags_drawn_on}"
    return f"{text}."


def _assumptions(view: View) -> list[str]:
    within = " and ".join(view.settings.stratified_by)
    units = "rows are independent of each other"
    if cluster := " and ".join(view.settings.cluster):
        units = f"rows are independent unless they share their {cluster}"
    lines = [
        of_outcomes(view.settings.audit_design.assumption, view.settings.method.is_graded)
        + (f" This holds within each {within}." if within else ""),
        f"The labels{' of experts' * bool(view.settings.experts)} are right, and {units}.",
    ]
    if any(
        (rows["prevalence_status"] == "provisional").any() for rows in (view.totals, view.trend)
    ):
        lines.append(
            "A period that awaits labels is corrected by how the judge did in the "
            f"{counted(view.settings.calibration_days, 'day')} before, so it must not have drifted."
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
        fate = NO_VERDICT_FATES[view.settings.no_verdict]
        lines.append(
            f"Some rows have no usable verdict. They count in the correction, and are {fate}:"
        )
    for row in rows[:_MOST_JUDGES]:
        invalid = f", {row['n_invalid']:,} of them not recognised" if row["n_invalid"] else ""
        lines.append(f"{view.title(row)}: {row['n_no_verdict']:,} of {row['n_rows']:,}{invalid}.")
    if len(rows) > _MOST_JUDGES:
        lines.append(f"And fewer for {len(rows) - _MOST_JUDGES:,} more.")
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
    return lines or ["Rows in memory, which have no version."]


def _run(run: Row) -> str:
    text = str(run["run_id"])
    if _known(run, "finished_at"):
        text += f", finished on {day_name(run['finished_at'])} at {run['finished_at']:%H:%M} UTC"
    if version := _known(run, "package_version"):
        text += f", with spec-metrics {version}"
    return text
