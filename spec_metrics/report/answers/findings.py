"""What to do, the most urgent first: about the judges, what changed, and the labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import accumulate

import numpy as np
import pandas as pd

from spec_metrics.errors import counted
from spec_metrics.formatting import Row, against_limit, moved_by
from spec_metrics.rates import ALL_RATES
from spec_metrics.report.answers.answers import Answers
from spec_metrics.report.answers.changes import Kind
from spec_metrics.report.answers.fitness import Fit
from spec_metrics.report.answers.labelling import agreement_in_words, is_doubtful
from spec_metrics.report.answers.thresholds import PICKED
from spec_metrics.report.judges import Judge, Standing
from spec_metrics.report.periods import Period, day_name
from spec_metrics.report.strata import is_misfit
from spec_metrics.report.text import capital, in_words, name, segment, stratum_name
from spec_metrics.report.view import View
from spec_metrics.report.words import CAVEATS, MEASURES
from spec_metrics.tables.alerts import ALERTS, FAIL, INCONCLUSIVE, NOBODY_LOOKED
from spec_metrics.tables.comparison import COMPARED_RATES
from spec_metrics.tables.differences import CAUSES, of_outcomes
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.strata import stratum_parts

MOST_LISTED = 40
_LINE = 80
# With fewer labels of a class, a sound judge falls to chance in some of many strata by luck.
_TELLING_LABELS = 20
_MOST_WITHOUT_VERDICT = 0.1


class Urgency(Enum):
    """In the order of the list."""

    ACT = "Act"
    CHECK = "Check"
    GOOD = "Good"
    NEXT = "Next"
    NOTE = "Note"


_ON_CHANGE = {
    Kind.WORSE: (Urgency.ACT, "Find out why failures rose."),
    Kind.DRIFT: (Urgency.ACT, "Find out why the judge drifted."),
    Kind.UNEXPLAINED: (Urgency.CHECK, "Find out why the flags moved."),
    Kind.NEW_VERSION: (Urgency.NOTE, "The judge has a new version."),
    Kind.BETTER: (Urgency.GOOD, ""),
}


@dataclass(frozen=True)
class Finding:
    """It lists `groups` by name, or has `sentences`, each with whom it is about.

    `n_more` of either were left off. `section` is where the page says more.
    """

    urgency: Urgency
    lead: str
    advice: str = ""
    groups: list[str] = field(default_factory=list)
    sentences: list[tuple[str, str]] = field(default_factory=list)
    n_more: int = 0
    section: str = ""

    @property
    def n_open(self) -> int:
        """How many are shown before the fold: about a line of names, or a sentence or two."""
        if self.sentences:
            return min(len(self.sentences), 2 if self.urgency is Urgency.ACT else 1)
        ends = accumulate(len(group) + 2 for group in self.groups)
        return max(1, sum(end <= _LINE for end in ends))


def saying(
    urgency: Urgency,
    lead: str,
    sentences: list[tuple[str, str]],
    section: str = "",
    advice: str = "",
) -> Iterator[Finding]:
    """One finding for all the sentences, if there are any."""
    if sentences:
        kept = sentences[:MOST_LISTED]
        yield Finding(urgency, lead, advice, [], kept, len(sentences) - len(kept), section)


def naming(
    view: View, rows: pd.DataFrame, urgency: Urgency, lead: str, advice: str
) -> Iterator[Finding]:
    """One finding for all of `rows`, if there are any. It names totals and large strata first."""
    if rows.empty:
        return
    if view.settings.failure_tags:
        rows = _without_echoes(view, rows)
    largest = rows.sort_values("n_rows", ascending=False, kind="stable").head(MOST_LISTED)
    groups = [
        view.title(row, 40) + (f" in {where}" if (where := segment(stratum_parts(row))) else "")
        for row in largest.to_dict("records")
    ]
    yield Finding(urgency, lead, advice, groups, n_more=len(rows) - len(groups))


def _without_echoes(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """What is said of all types together is not said again of each tag."""
    places = [(row["model"], stratum_name(row)) for row in rows.to_dict("records")]
    is_tag = [view.is_tag(failure_type) for failure_type in rows["failure_type"]]
    said = {place for place, tag in zip(places, is_tag, strict=True) if not tag}
    return rows.loc[[not (tag and p in said) for p, tag in zip(places, is_tag, strict=True)]]


def findings(answers: Answers) -> list[Finding]:
    found = [*_gates(answers), *_faults(answers.view)]
    found += [f for check in (_changes, _fitness, _agreement, _next_steps) for f in check(answers)]
    return sorted(found, key=lambda finding: list(Urgency).index(finding.urgency))


def in_any_job(answers: Answers) -> Iterator[Finding]:
    """Those that need no flags and no failures."""
    yield from _gates(answers)
    for check in (_run, _misfits, _lately, _overdue, _silent):
        yield from check(answers.view)
    yield from _agreement(answers)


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
            (_whom(answers, row), _alert_in_words(view, row)) for row in rows.to_dict("records")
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
    what = "each class means" if view.settings.label.scale else "counts as a failure"
    yield from saying(Urgency.CHECK, f"Settle what {what}.", sentences, "labels")


def _next_steps(answers: Answers) -> Iterator[Finding]:
    moves = [(answers.view.title(t.judge.row, 40), t.sentence) for t in answers.thresholds]
    yield from saying(Urgency.NEXT, "Move a threshold.", moves, "flags", PICKED)
    labels = [("", advice.sentence) for advice in answers.labels if advice.is_due]
    yield from saying(Urgency.NEXT, "", labels[:1], "labels")


def _alert_in_words(view: View, alert: Row) -> str:
    measure = MEASURES.get(alert["metric"], alert["metric"].replace("_", " "))
    if pd.isna(alert["stratum_by"]):
        return f"There are no figures by which to judge {measure}."
    where = segment(view.settings.breakdown.parts_in(ALERTS, alert))
    subject = capital(measure) + (f" in {where}" if where else "")
    if pd.notna(alert["period_start"]):
        subject += f", {Period.of(alert)},"
    figure, limit = _figure_and_limit(alert)
    if pd.isna(alert["estimate"]):
        is_on_change = pd.isna(alert["at_least"]) and pd.isna(alert["at_most"])
        lack = "cannot be held against earlier days" if is_on_change else "is not known"
        return f"{subject} {lack}. {limit}."
    doubt = "" if alert["outcome"] == FAIL else ", and the labels do not settle that"
    # The cause is that of the move in the flags, which one of the judge's rates need not share.
    has_cause = alert["cause"] not in (None, "none") and alert["metric"] not in COMPARED_RATES
    cause = f" {CAUSES[alert['cause']]}." if has_cause else ""
    cause = of_outcomes(cause, view.settings.method.is_graded)
    unseen = " Nobody has looked at these rows yet." * (NOBODY_LOOKED in alert["message"])
    return f"{subject} {in_words(figure)}. {limit}{doubt}.{cause}{unseen}"


def _figure_and_limit(alert: Row) -> tuple[str, str]:
    for verb in ("rise", "fall"):
        if pd.notna(most := alert[f"{verb}s_at_most"]):
            is_share = ALL_RATES[alert["metric"]].is_percentage
            limit = f"{most * 100:.10g} points" if is_share else f"{most:.10g}"
            moved = moved_by(alert, "estimate", alert["metric"])
            return f"moved by {moved}", f"The limit is a {verb} of {limit}"
    side = "at_least" if pd.notna(alert["at_least"]) else "at_most"
    figure, limit = against_limit(alert, alert["metric"], alert[side])
    return f"is {figure}", f"It must be {side.replace('_', ' ')} {limit}"


def _faults(view: View) -> Iterator[Finding]:
    """What stands against the figures: a failed run, labels that do not fit or are missing."""
    for check in (_run, _misfits, _lately, _overdue, _chance, _blind_spots, _silent, _labels):
        yield from check(view)


def _run(view: View) -> Iterator[Finding]:
    if run := view.results.failed_run:
        lead = f"The last run failed on {day_name(run['started_at'])}."
        yield Finding(Urgency.ACT, lead, "These figures may be out of date.", section="notes")
    elif view.results.run.get("outcome") == "unfinished":
        lead = "The run that wrote these figures has not finished."
        advice = "It is still going, or was cut short. The next run mends that."
        yield Finding(Urgency.CHECK, lead, advice)
    if warnings := view.results.warnings:
        lead = f"The run left {counted(len(warnings), 'note')} on these figures,"
        yield Finding(Urgency.NOTE, lead, "for whoever runs the job.", section="notes")


def _totals(view: View, standing: Standing) -> pd.DataFrame:
    return pd.DataFrame([judge.row for judge in view.judges if judge.standing is standing])


def _chance(view: View) -> Iterator[Finding]:
    yield from naming(
        view,
        _totals(view, Standing.UNINFORMATIVE),
        Urgency.ACT,
        "No better than chance:",
        "Failures are flagged no more often than good rows. Do not act on these flags.",
    )
    yield from naming(
        view,
        _totals(view, Standing.DOUBTFUL),
        Urgency.CHECK,
        "May be guessing:",
        "The labels do not show these flags to beat chance.",
    )


def _blind_spots(view: View) -> Iterator[Finding]:
    strata, useful = view.strata, _totals(view, Standing.INFORMATIVE)
    is_telling = (
        np.minimum(strata["tp"] + strata["fn"], strata["fp"] + strata["tn"]) >= _TELLING_LABELS
    )
    blind = strata[(strata["youden_j"] <= 0) & is_telling & ~is_misfit(strata)]
    if len(useful) and len(blind):
        yield from naming(
            view,
            blind.merge(useful[["model", "failure_type"]]),
            Urgency.CHECK,
            "Blind spots:",
            "The judge did no better than chance there.",
        )


def _has_status(rows: pd.DataFrame, status: str) -> pd.Series:
    return (rows["rates_status"] == status) | (rows["prevalence_status"] == status)


def _outermost(view: View, in_totals: pd.Series, in_strata: pd.Series) -> pd.DataFrame:
    """The totals that have a fault, and the strata that have it where their total does not."""
    sound = view.totals.loc[~in_totals, ["model", "failure_type"]]
    parts = [view.totals[in_totals], view.strata[in_strata].merge(sound)]
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def _misfits(view: View) -> Iterator[Finding]:
    advice = {
        "design_mismatch": f"The job assumes that {view.settings.audit_design.meaning}, but the "
        "labels show otherwise. Do not use these figures. Find out how the rows were picked, and "
        "have the job's settings corrected.",
        "inconsistent": f"{CAVEATS['inconsistent']} Label rows drawn from this traffic.",
    }
    for status, what_to_do in advice.items():
        yield from naming(
            view,
            _outermost(view, _has_status(view.totals, status), _has_status(view.strata, status)),
            Urgency.ACT,
            "The labels do not fit the traffic:",
            what_to_do,
        )


def _lately(view: View) -> Iterator[Finding]:
    """Trouble after the headline period, or in so small a part of it that it does not show."""
    last = view.last_totals
    if last.empty or view.period.end is None:
        return
    already = {(j.model, j.failure_type) for j in view.judges if j.standing is Standing.MISFIT}
    is_new = [key not in already for key in zip(last["model"], last["failure_type"], strict=True)]
    yield from naming(
        view,
        last[is_misfit(last) & np.array(is_new)],
        Urgency.ACT,
        f"The labels do not fit the traffic of {Period.of(last.iloc[0])}:",
        "The judge, the traffic or the picking of rows may have changed. Label recent rows.",
    )


def _overdue(view: View) -> Iterator[Finding]:
    labelled = view.trend["period_end"][view.trend["n_labelled"] > 0]
    if view.selection.date is None and len(labelled):
        since = view.trend[view.trend["period_start"] > labelled.max()]
        if since["is_final"].any():
            advice = f"No row after {day_name(labelled.max())} has one."
            yield Finding(Urgency.CHECK, "Labels are overdue.", advice)


def _silent(view: View) -> Iterator[Finding]:
    """Judges whose rows have stopped, or come without a verdict."""
    advice = "There were rows earlier. Check that verdicts still arrive."
    yield from naming(view, view.stopped, Urgency.CHECK, "No rows in the latest period:", advice)
    rows = pd.concat([view.totals, view.last_totals] if len(view.last_totals) else [view.totals])
    rows = rows[rows["n_no_verdict"] > _MOST_WITHOUT_VERDICT * rows["n_rows"]]
    yield from naming(
        view,
        rows.drop_duplicates(["model", "failure_type"]),
        Urgency.CHECK,
        "Over a tenth of the rows got no verdict:",
        "Check that the judge works.",
    )


def _labels(view: View) -> Iterator[Finding]:
    def unmeasured(rows: pd.DataFrame) -> pd.Series:
        """A stratum whose every row is labelled has no more to give."""
        tied = rows.reindex(columns=[METRICS.name_of("n_tied", view.settings.breakdown)])
        has_more = rows["n_labelled"] + tied.sum(axis=1) < rows["n_rows"]
        has_more |= rows["n_rows"] == 0
        return rows["youden_j"].isna() & has_more

    def partly(rows: pd.DataFrame) -> pd.Series:
        """Labels that are merely yet to come need no action."""
        is_awaited = rows["prevalence_status"] == "provisional"
        return (rows["rates_status"] == "partly_audited") & ~is_awaited

    advice = "It takes both failures and good rows among them."
    lacking = _outermost(view, view.totals["youden_j"].isna(), unmeasured(view.strata))
    yield from naming(view, lacking, Urgency.CHECK, "Too few labels to measure:", advice)
    if lacking.empty:
        rows = _outermost(view, partly(view.totals), partly(view.strata))
        yield from naming(view, rows, Urgency.CHECK, "Part of the traffic has no labels:", "")
