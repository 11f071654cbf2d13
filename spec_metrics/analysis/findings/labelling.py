"""What to label next, and whether the labels can be trusted."""

from collections.abc import Iterator

import pandas as pd

from spec_metrics.analysis.audits.queue import refuse_unfit
from spec_metrics.analysis.audits.top_up import next_draw
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.judges import Standing
from spec_metrics.analysis.findings.periods import Period
from spec_metrics.analysis.findings.view import View, once_a_view
from spec_metrics.errors import SettingsError, counted
from spec_metrics.formatting import Row, digits
from spec_metrics.settings.arguments import DrawGoal
from spec_metrics.words import isolated, rough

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


def _advice(sentence: str, is_due: bool = False, command: str = "") -> Finding:
    title, stop, detail = sentence.partition(". ")
    urgency, title = Urgency.NEXT if is_due else Urgency.NOTE, title + stop.strip()
    return Finding("next_labels", urgency, title, detail, command=command, section="labels")


@once_a_view
def _draw(view: View) -> pd.DataFrame:
    """It is for the whole job, as `sample` is, even where the view is of one judge."""
    return next_draw(view.period.rows_of(view.results.metrics), view.settings)


def obstacle_to_draw(view: View) -> str:
    try:
        refuse_unfit(view.settings, DrawGoal(budget=1))
    except SettingsError as error:
        return str(error)
    return ""


def next_labels(view: View) -> list[Finding]:
    draw = _draw(view)
    if "n_checks" in draw and len(noisy := draw.dropna(subset="n_checks")):
        return [_to_check(view, noisy)]
    return [_to_narrow(view, draw)]


def _to_check(view: View, draw: pd.DataFrame) -> Finding:
    budget, margin = int(draw["n_checks"].sum()), draw["half_width_checked"].max()
    sentence = (
        f"Have experts check {counted(budget, 'labelled row')}. The labellers' errors could move "
        "the figures, so more of their labels will not help."
    )
    if pd.notna(margin):
        sentence += (
            f" The checks should give the failure rate within about ±{digits(margin)} points."
        )
    return _advice(sentence, True, sample_command(view, budget, view.period, recheck=True))


def sample_command(view: View, budget: int, period: Period, recheck: bool | None = None) -> str:
    if not view.settings.audit_design.samples_traffic:
        return ""
    days, file = {"start": period.start, "end": period.end}, "experts" if recheck else "next"
    return view.command("sample", recheck=recheck, budget=budget, **days, file=f"{file}.csv")


def to_explain(view: View, days: Period, labels_to_tell: float) -> tuple[str, str]:
    """The advice, and the command, for verdicts that moved on those days for no known reason."""
    if pd.isna(labels_to_tell) or view.settings.method.is_graded:
        return f"Have more rows of {days} labelled.", ""
    draw = _draw(view)
    budget = max(int(labels_to_tell) * len(draw), int(draw["least"].sum()))
    advice = f"Label {counted(budget, 'row')} of {days}, which would probably tell."
    return advice, sample_command(view, budget, days)


def _to_narrow(view: View, draw: pd.DataFrame) -> Finding:
    if all(judge.standing is Standing.MISFIT for judge in view.judges):
        if view.settings.audit_design.samples_traffic:
            return _advice("More labels will not help until the job knows how they were picked.")
        return _advice("Label rows that are drawn at random from this traffic.", True)
    if n_awaited := int(draw["n_awaited"].sum()):
        return _advice(f"First finish the {counted(n_awaited, 'row')} that labellers already have.")
    budget, n_tied = int(draw["n_labels"].sum()), int(draw["n_tied"].sum())
    if 0 < budget <= n_tied:
        return _advice(
            f"Get one more vote on the {counted(n_tied, 'row')} where labellers tie.", True
        )
    if not budget:
        return _advice("No row with a verdict is left to label, so only new rows could say more.")
    kinds = [f"{draw[kind].sum():,.0f} {noun}" for kind, noun in _KINDS.items() if kind in draw]
    if view.settings.weight_column:
        rows = f"a fresh draw of {counted(budget, 'row')}, in place of the present labels"
    else:
        rows = counted(budget, "more row")
        rows += f": {' and '.join(kinds)}" if kinds else ", picked at random"
        rows += f", shared among {len(draw)} pairs of judge and failure type" * (len(draw) > 1)
    looseness = (draw["half_width"] / draw["corrected_prevalence"]).fillna(float("inf"))
    loosest = draw.loc[looseness.idxmax()].to_dict()
    is_due = not all(_is_close(level.row) for level in view.levels.values())
    opening = (
        "Label"
        if is_due
        else "The failure rate is known closely enough for most uses. For more, label"
    )
    sentence = f"{opening} {rows}. {_gain(view, loosest)}"
    return _advice(sentence, is_due, sample_command(view, budget, view.period))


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
    when = f", for {view.period}," if view.period.start else ""
    return (
        f"That should narrow the failure rate{whose}{when} from ±{digits(row['half_width'])} to "
        f"about ±{digits(row['half_width_after'])} points."
    )


def doubtful_labels(view: View) -> Iterator[Finding]:
    what = "each class means" if view.settings.label.scale else "counts as a failure"
    for row in view.agreement.to_dict("records"):
        if pd.isna(row["annotator"]) and not row["is_judge"] and is_doubtful(row):
            said = ("The labellers disagree.", agreement_in_words(row), f"Settle what {what}.")
            found = Finding("labellers_disagree", Urgency.CHECK, *said, section="labels")
            yield view.about(found, None, row["failure_type"])


def is_doubtful(row: Row) -> bool:
    """Whether the annotators agree too little, by the row of `agreement` for all of them."""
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
