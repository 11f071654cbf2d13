"""What to label next, and whether the labels can be trusted."""

from typing import NamedTuple

import pandas as pd

from spec_metrics.errors import counted
from spec_metrics.formatting import Row, digits
from spec_metrics.report.answers.changes import Change, Kind
from spec_metrics.report.judges import Standing
from spec_metrics.report.periods import Period
from spec_metrics.report.text import isolated, rough
from spec_metrics.report.view import View

# A count is good enough when its margin is this share of it.
CLOSE_ENOUGH = 0.1
# Krippendorff's bars for relying on labels, and for drawing tentative conclusions.
_RELIABLE, _TENTATIVE = 0.8, 0.667
_KINDS = {
    "n_flagged": "flagged",
    "n_passed": "passed",
    "n_positives": "known failures",
    "n_negatives": "known good rows",
}


class Advice(NamedTuple):
    sentence: str
    is_due: bool = False
    command: str = ""


def next_labels(view: View, draw: pd.DataFrame, changes: list[Change]) -> list[Advice]:
    """`draw` has a row for each judge and type that needs labels of its own."""
    if "n_checks" in draw and len(noisy := draw.dropna(subset="n_checks")):
        return [_to_check(view, noisy)]
    return [*_to_explain(view, draw, changes), _to_narrow(view, draw)]


def _to_check(view: View, draw: pd.DataFrame) -> Advice:
    budget, margin = int(draw["n_checks"].sum()), draw["half_width_checked"].max()
    sentence = (
        f"Have experts check {counted(budget, 'labelled row')}. The labellers' errors could move "
        "the figures, so more of their labels will not help."
    )
    if pd.notna(margin):
        sentence += (
            f" The checks should give the failure rate within about ±{digits(margin)} points."
        )
    command = _command(view, budget, view.period).replace("--budget", "--recheck --budget")
    return Advice(sentence, True, command.replace("next.csv", "experts.csv"))


def _command(view: View, budget: int, period: Period) -> str:
    if not view.settings.audit_design.samples_traffic:
        return ""
    days = f" --start {period.start} --end {period.end}" if period.start else ""
    return f"spec-metrics sample job.yaml --budget {budget}{days} --file next.csv"


def _to_explain(view: View, draw: pd.DataFrame, changes: list[Change]) -> list[Advice]:
    rows = [
        change.episode.rows[-1]
        for change in changes
        if change.kind is Kind.UNEXPLAINED and not change.has_passed
    ]
    rows = [row for row in rows if pd.notna(row["labels_to_tell"])]
    if not rows:
        return []
    row = min(rows, key=lambda row: (-row["period_end"].toordinal(), row["labels_to_tell"]))
    period = Period.of(row)
    budget = max(int(row["labels_to_tell"]) * len(draw), int(draw["least"].sum()))
    sentence = (
        f"Label {counted(budget, 'row')} of {period}. That would probably tell whether the "
        "failures changed or the judge did."
    )
    return [Advice(sentence, True, _command(view, budget, period))]


def _to_narrow(view: View, draw: pd.DataFrame) -> Advice:
    if all(judge.standing is Standing.MISFIT for judge in view.judges):
        if view.settings.audit_design.samples_traffic:
            return Advice("More labels will not help until the job knows how they were picked.")
        return Advice("Label rows that are drawn at random from this traffic.", True)
    if n_awaited := int(draw["n_awaited"].sum()):
        return Advice(f"First finish the {counted(n_awaited, 'row')} that labellers already have.")
    budget, n_tied = int(draw["n_labels"].sum()), int(draw["n_tied"].sum())
    if 0 < budget <= n_tied:
        return Advice(
            f"Get one more vote on the {counted(n_tied, 'row')} where labellers tie.", True
        )
    if not budget:
        return Advice("No row with a verdict is left to label, so only new rows could say more.")
    kinds = [f"{draw[kind].sum():,.0f} {noun}" for kind, noun in _KINDS.items() if kind in draw]
    if view.settings.weight_column:
        rows = f"a fresh draw of {counted(budget, 'row')}, in place of the present labels"
    else:
        rows = counted(budget, "more row")
        rows += f": {' and '.join(kinds)}" if kinds else ", picked at random"
        rows += f", shared among {len(draw)} pairs of judge and failure type" * (len(draw) > 1)
    looseness = (draw["half_width"] / draw["corrected_prevalence"]).fillna(float("inf"))
    loosest = draw.loc[looseness.idxmax()].to_dict()
    counters = [type_.counter.row if type_.counter else None for type_ in view.types]
    is_due = not all(row and _is_close(row) for row in counters)
    opening = (
        "Label"
        if is_due
        else "The failure rate is known closely enough for most uses. For more, label"
    )
    sentence = f"{opening} {rows}. {_gain(view, loosest)}"
    return Advice(sentence, is_due, _command(view, budget, view.period))


def _is_close(row: Row) -> bool:
    width = row["corrected_prevalence_high"] - row["corrected_prevalence_low"]
    return bool(width / 2 <= CLOSE_ENOUGH * row["corrected_prevalence"])


def _gain(view: View, row: Row) -> str:
    is_only = [(j.model, j.failure_type) for j in view.judges] == [
        (row["model"], row["failure_type"])
    ]
    whose = "" if is_only else f" of {isolated(view.title(row, 40))}"
    if pd.isna(row["half_width_after"]):
        return f"That should give a first measure{whose or ' of the judge'}."
    return (
        f"That should narrow the failure rate{whose} from ±{digits(row['half_width'])} to about "
        f"±{digits(row['half_width_after'])} points."
    )


def is_doubtful(row: Row) -> bool:
    """Of the row of `agreement` for all annotators."""
    return bool(row["alpha"] < _TENTATIVE)


def agreement_in_words(row: Row) -> str:
    if not row["n_items"]:
        return "No row has two labels, so nothing shows how often labellers disagree."
    text = (
        f"Labellers agree {rough(row['agreement'])} of the time, on "
        f"{counted(row['n_items'], 'row')} that two or more of them labelled."
    )
    if pd.isna(row["alpha"]):
        return f"{text} They all gave one answer, so that says little."
    limits = f", {row['alpha_low']:.2f} to {row['alpha_high']:.2f}" * pd.notna(row["alpha_low"])
    if is_doubtful(row):
        verdict = "too low to rely on: the judges are measured against a shaky standard"
    elif row["alpha_low"] >= _RELIABLE:
        verdict = "high enough to rely on"
    else:
        verdict = "enough for tentative conclusions"
    text += f" Allowing for chance (alpha {row['alpha']:.2f}{limits}), that is {verdict}."
    if row["n_ties"]:
        text += f" They were evenly split on {counted(row['n_ties'], 'row')}."
    if row["status"] == "audit_only":
        text += " Those rows were not picked at random, so agreement on others may differ."
    return text
