"""What to do, the most urgent first: about the judges, what changed, and the labels."""

from collections.abc import Iterator

import pandas as pd

from spec_metrics.report.answers.answers import Answers
from spec_metrics.report.answers.changes import Kind
from spec_metrics.report.answers.faults import faults
from spec_metrics.report.answers.finding import Finding, Urgency, naming, saying
from spec_metrics.report.answers.fitness import Fit
from spec_metrics.report.answers.gates import alert_in_words
from spec_metrics.report.answers.labelling import agreement_in_words, is_doubtful
from spec_metrics.report.answers.thresholds import PICKED
from spec_metrics.report.judges import Judge, Standing
from spec_metrics.report.periods import day_name
from spec_metrics.report.text import name
from spec_metrics.tables.alerts import INCONCLUSIVE

_ON_CHANGE = {
    Kind.WORSE: (Urgency.ACT, "Find out why failures rose."),
    Kind.DRIFT: (Urgency.ACT, "Find out why the judge drifted."),
    Kind.UNEXPLAINED: (Urgency.CHECK, "Find out why the flags moved."),
    Kind.BETTER: (Urgency.GOOD, ""),
}


def findings(answers: Answers) -> list[Finding]:
    found = [*_gates(answers), *faults(answers.view)]
    found += [f for check in (_changes, _fitness, _agreement, _next_steps) for f in check(answers)]
    return sorted(found, key=lambda finding: list(Urgency).index(finding.urgency))


def _gates(answers: Answers) -> Iterator[Finding]:
    view, alerts = answers.view, answers.view.alerts
    if alerts.empty:
        return
    fails = alerts["fails_gate"].astype(bool)
    day = alerts["gate_date"].iloc[0]
    when = f" on {day_name(day)}" if pd.notna(day) else ""
    for urgency, rows, one, many in (
        (Urgency.ACT, alerts[fails], "A gate failed", "gates failed"),
        (
            Urgency.CHECK,
            alerts[~fails & (alerts["outcome"] == INCONCLUSIVE)],
            "A gate is undecided",
            "gates are undecided",
        ),
    ):
        sentences = [
            (_whom(answers, row), alert_in_words(view, row)) for row in rows.to_dict("records")
        ]
        lead = one if len(rows) == 1 else f"{len(rows):,} {many}"
        yield from saying(urgency, f"{lead}{when}.", sentences)


def _whom(answers: Answers, alert: dict[str, object]) -> str:
    if pd.isna(alert["stratum_by"]):
        return "" if pd.isna(alert["model"]) else name(alert["model"], 40)
    return answers.view.title(alert, 40)


def _changes(answers: Answers) -> Iterator[Finding]:
    """A change that has passed is less urgent, and so is told apart from those that have not."""
    if len(answers.view.trend) and answers.view.changes.empty:
        lead, advice = "Changes over time were not tested.", "Look at the charts."
        yield Finding(Urgency.CHECK, lead, advice, section="trend")
    for kind, (urgency, lead) in _ON_CHANGE.items():
        for has_passed in (False, True):
            sentences = [
                (answers.view.title(change.episode.first, 40), change.sentence)
                for change in answers.changes
                if change.kind is kind and change.has_passed is has_passed
            ]
            if not has_passed:
                yield from saying(urgency, lead, sentences, "trend")
            elif urgency is Urgency.ACT:
                yield from saying(Urgency.CHECK, lead, sentences, "trend")


def _fitness(answers: Answers) -> Iterator[Finding]:
    """A judge that guesses has a finding of its own. The worst judges come first."""
    view = answers.view
    judges = [judge for judge in view.judges if judge.standing is Standing.INFORMATIVE]
    if own := [judge for judge in judges if not view.is_tag(judge.failure_type)]:
        judges = own

    def having(*fits: tuple[Fit, Fit]) -> list[Judge]:
        return [j for j in judges if answers.fitness[j].fits in fits]

    for urgency, lead, unfit in (
        (Urgency.ACT, "Do not count or filter with these flags.", having((Fit.NO, Fit.NO))),
        (
            Urgency.CHECK,
            "Do not filter with these flags.",
            having((Fit.YES, Fit.NO), (Fit.OPEN, Fit.NO)),
        ),
        (
            Urgency.CHECK,
            "Do not filter every segment with these flags.",
            [judge for judge in judges if answers.fitness[judge].is_patchy],
        ),
        (
            Urgency.CHECK,
            "Do not count with these flags.",
            having((Fit.NO, Fit.YES), (Fit.NO, Fit.OPEN)),
        ),
    ):
        worst_first = sorted(unfit, key=lambda judge: judge.row["youden_j"])
        sentences = [(view.title(j.row, 40), answers.fitness[j].errors) for j in worst_first]
        yield from saying(urgency, lead, sentences, "judges")
    yield from naming(
        view,
        pd.DataFrame([judge.row for judge in having((Fit.OPEN, Fit.OPEN))]),
        Urgency.CHECK,
        "Not yet shown fit for use:",
        "The labels do not settle it.",
    )


def _agreement(answers: Answers) -> Iterator[Finding]:
    view = answers.view
    sentences = [
        (view.type_name(row["failure_type"]) * (len(view.types) > 1), agreement_in_words(row))
        for row in view.agreement.to_dict("records")
        if pd.isna(row["annotator"]) and not row["is_judge"] and is_doubtful(row)
    ]
    yield from saying(Urgency.CHECK, "Settle what counts as a failure.", sentences, "labels")


def _next_steps(answers: Answers) -> Iterator[Finding]:
    moves = [(answers.view.title(t.judge.row, 40), t.sentence) for t in answers.thresholds]
    yield from saying(Urgency.NEXT, "Move a threshold.", moves, "flags", PICKED)
    labels = [("", advice.sentence) for advice in answers.labels if advice.is_due]
    yield from saying(Urgency.NEXT, "", labels[:1], "labels")
